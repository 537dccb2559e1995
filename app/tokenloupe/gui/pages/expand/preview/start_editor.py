"""Choosing a method, with the old tokens that it uses where it takes some."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from tokenloupe.expansion.initialisers import INITIALISERS
from tokenloupe.expansion.methods import similar_tokens
from tokenloupe.expansion.preview import find_tokens
from tokenloupe.expansion.recipe import Start
from tokenloupe.expansion.workflow import Workflow
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.text import column, row, tip

Named = tuple[tuple[int, str], ...]


class TokenField(QWidget):
    """Old tokens, typed as the screens show them and separated by spaces."""

    tokens_chosen = Signal(object)  # their IDs

    def __init__(self, state: Workflow, name: str) -> None:
        super().__init__()
        self._state = state
        self._shown: Named = ()
        self.edit = QLineEdit()
        self.edit.setAccessibleName(name)
        self.edit.setToolTip(tip("Old tokens, separated by spaces. A word means its token after a space."))
        self.job = Job(self)
        self.suggesting = Job(self, Lane.LONG)
        self.setLayout(column(self.edit, JobStatus(self.job, "Looking up tokens"), spacing=2))
        self.edit.editingFinished.connect(self._look_up)
        self.edit.textEdited.connect(self.suggesting.cancel)
        self.job.finished.connect(self._found)
        self.suggesting.finished.connect(self._show)

    def show_tokens(self, ids: tuple[int, ...]) -> None:
        self.job.cancel()
        self.suggesting.cancel()
        self._show(tuple((i, self._state.labels.get(i, "?")) for i in ids))

    def suggest(self, term: str) -> None:
        self._show(())
        self.suggesting.start(similar_tokens, self._state.order().accepted, term)

    def _show(self, tokens: Named) -> None:
        self._shown = tokens
        self.edit.setText(" ".join(label for _, label in tokens))
        self.edit.setCursorPosition(0)

    def _look_up(self) -> None:
        if self.edit.text().split() != [label for _, label in self._shown]:
            self.job.start(find_tokens, self._state.model, self.edit.text(), self._shown)

    def _found(self, tokens: Named) -> None:
        self._show(tokens)
        self._state.labels |= dict(tokens)
        self.tokens_chosen.emit(tuple(token_id for token_id, _ in tokens))


class StartEditor(QWidget):
    """The method of some terms, which may differ from that of the rest."""

    changed = Signal()

    def __init__(self, state: Workflow) -> None:
        super().__init__()
        self._state = state
        self._terms: list[str] = []
        self.method = QComboBox()
        self.tokens = TokenField(state, "Tokens for this term")
        self.method.setAccessibleName("Method for this term")
        self.method.addItem("As for all terms", "")
        self.method.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        for name, initialiser in INITIALISERS.items():
            self.method.addItem(initialiser.title, name)
        self.tokens.setFixedWidth(260)
        self.setLayout(row(self.method, (self.tokens, 1)))
        self.method.currentIndexChanged.connect(self._method_chosen)
        self.tokens.tokens_chosen.connect(self._store)

    def edit(self, terms: list[str]) -> None:
        self._terms = terms
        own = self._state.starts.get(terms[0]) if terms else None
        self.setEnabled(bool(terms))
        self.method.blockSignals(True)
        self.method.setCurrentIndex(self.method.findData(own.method if own else ""))
        self.method.setItemText(0, f"As for all: {INITIALISERS[self._state.start.method].title.lower()}")
        self.method.blockSignals(False)
        self._show_tokens(own.tokens if own else ())

    def _method(self) -> str:
        return self.method.currentData() or self._state.start.method

    def _show_tokens(self, ids: tuple[int, ...]) -> None:
        is_centroid = self._method() == "centroid"
        self.tokens.setVisible(is_centroid or self.method.currentData() == "copy")
        self.tokens.edit.setPlaceholderText(
            "Similar tokens" if is_centroid else "The token to copy, then Enter"
        )
        if is_centroid and not ids and self._terms:
            self.tokens.suggest(self._terms[0])
        else:
            self.tokens.show_tokens(ids)

    def _method_chosen(self) -> None:
        self._store(())

    def _store(self, ids: tuple[int, ...]) -> None:
        needs_token = INITIALISERS[self._method()].needs_token
        ids = ids[:1] if needs_token else ids
        for term in self._terms:
            if ids or (self.method.currentData() and not needs_token):
                self._state.starts[term] = Start(self._method(), ids)
            else:
                self._state.starts.pop(term, None)
        self._show_tokens(ids)
        self.changed.emit()
