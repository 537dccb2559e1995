"""Step 1: type, import or mine the terms."""

from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QComboBox, QLineEdit, QPlainTextEdit, QStackedWidget

from tokenloupe.core.display import show_text
from tokenloupe.core.wording import count, paragraph
from tokenloupe.expansion.mining import Mined, mine
from tokenloupe.expansion.terms_file import TermList, read_terms_file
from tokenloupe.expansion.workflow import Workflow
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.data.rows import Ambiguous
from tokenloupe.formats.identify import is_data
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.expand.mined_view import MinedView
from tokenloupe.gui.pages.expand.steps.base import FirstStep
from tokenloupe.gui.pages.expand.terms_dialog import TermsDialog
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.card import Card, EmptyState
from tokenloupe.gui.widgets.data_picker import DataPicker
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.text import Label, button, column, row, set_tone, tip
from tokenloupe.workers.messages import Problem

_MINED_TERMS = 5000
_FIRST_BUDGET = 100
_MODES = {
    "words": "Words, codes and identifiers",
    "phrases": "Words and phrases",
    "continue": "Continue the tokenizer's training",
}


class TermsStep(FirstStep):
    way = "terms"
    offer = "Add terms…"
    title = "Terms"
    summary = (
        "Make your own words single tokens that keep their meaning. Type them, or mine them from your text."
    )

    def __init__(self, state: Workflow, session: Session) -> None:
        super().__init__(state, session)
        self.importing = Job(self)
        self.mining = Job(self, Lane.LONG)
        self.dialog: TermsDialog | None = None
        self._list: DataSource | None = None  # the last one imported
        self._lines_imported: set[str] = set()
        self.importing.finished.connect(self._imported)
        self.mining.finished.connect(self._mined)
        self.lay_out((row((self._own_card(), 1), (self._mining_card(), 3)), 1))

    def _own_card(self) -> Card:
        card = Card("Your terms")
        self.editor = QPlainTextEdit()
        self.markers = QLineEdit()
        self.editor.setAccessibleName("Terms, one per line")
        self.editor.setPlaceholderText("One per line: words, codes such as E11.9, or phrases")
        self.editor.setTabChangesFocus(True)
        self.editor.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.markers.setAccessibleName("Control markers")
        self.markers.setPlaceholderText("<|tool|> <|end_tool|>")
        self.import_button = button("Import…", self._browse, "link", "A list in text, CSV, xlsx or JSON")
        self.notes = Label(wrap=True)
        set_tone(self.notes, "warning")
        self.reread_button = button("Read it another way…", self._ask_how, "link")
        self._show_notes(())
        self.pieces_button = button("", self._drop_pieces, "link")
        card.header.addWidget(self.import_button)
        markers = Label(
            "Control markers", "muted", tooltip="Added as special tokens. Separate them with spaces."
        )
        status = JobStatus(self.importing, "Reading the list")
        self.importing.failed.connect(partial(self._import_failed, status))
        card.body.addLayout(
            column(
                (self.editor, 1),
                status,
                self.notes,
                self.reread_button,
                self.pieces_button,
                markers,
                self.markers,
                spacing=4,
            ),
            1,
        )
        self.editor.textChanged.connect(self._typed)
        self.markers.textChanged.connect(self._typed)
        return card

    def _mining_card(self) -> Card:
        card = Card("Mine a corpus", "It also gives counts, passages and text to distil on")
        self.picker = DataPicker()
        self.mode = QComboBox()
        self.mode.setAccessibleName("What to mine")
        self.mode.setToolTip(tip("Continued training also finds parts of words, at one row each."))
        for name, title in _MODES.items():
            self.mode.addItem(title, name)
        self.mine_button = button("Mine", self._mine, tooltip="Rank terms by the tokens they would save")
        self.found = MinedView(self.session)
        self.empty = EmptyState()
        self.results = QStackedWidget()
        self.results.addWidget(self.empty)
        self.results.addWidget(self.found)
        controls = row(self.mode, self.mine_button, (JobStatus(self.mining, "Mining"), 100), None)
        card.body.addLayout(column(self.picker, controls, (self.results, 1)), 1)
        self.picker.changed.connect(self._data_chosen)
        self.picker.show_notes_of(self.mining)
        self.found.budget_chosen.connect(self._budget_chosen)
        return card

    def enter(self) -> None:
        self.take_data(self.picker.source())
        typed, markers = self.state.typed, self.state.markers
        if self.editor.toPlainText() != typed:
            self.editor.setPlainText(typed)
        self.markers.setText(markers)
        self._show_mined()

    def reset(self) -> None:
        self.mining.cancel()
        self.importing.cancel()
        self._show_notes(())

    def add(self, texts: list[str]) -> None:
        lines = self.state.typed.rstrip().split("\n") if self.state.typed.strip() else []
        listed = set(map(str.strip, lines))
        self.state.typed = "\n".join(
            [*lines, *(t for t in texts if not t.strip() or t.strip() not in listed)]
        )
        self.enter()

    def accept_drop(self, path: Path) -> bool:
        if is_list := path.is_file() and is_data(path):
            self._import(DataSource(str(path)))
        return is_list

    def save_state(self) -> dict[str, Any]:
        return {"data": self.picker.save_state(), "mode": self.mode.currentData()}

    def restore_state(self, saved: dict[str, Any]) -> None:
        self.picker.restore_state(saved.get("data", {}))
        self.mode.setCurrentIndex(max(0, self.mode.findData(saved.get("mode"))))

    def _browse(self) -> None:
        if path := files.ask_open_file(
            self, "Import terms", "Lists (*.txt *.csv *.tsv *.xlsx *.json);;All files (*)"
        ):
            self._import(DataSource(str(path)))

    def _import(self, source: DataSource, replaces_last: bool = False) -> None:
        self._list = source
        self._lines_imported = self._lines_imported if replaces_last else set()
        self._show_notes(())
        self.importing.start(read_terms_file, source)

    def _import_failed(self, status: JobStatus, problem: Problem) -> None:
        self.reread_button.show()
        if problem.kind == Ambiguous.__name__:
            status.hide()
            self._ask_how()

    def _ask_how(self) -> None:
        assert self._list
        dialog = self.dialog = TermsDialog(self, self._list)
        dialog.accepted.connect(lambda: self._import(dialog.picker.source() or DataSource(""), True))
        dialog.open()

    def _show_notes(self, notes: tuple[str, ...]) -> None:
        self.notes.setText(show_text(paragraph(notes)))
        for widget in (self.notes, self.reread_button):
            widget.setVisible(bool(notes))

    def _imported(self, listed: TermList) -> None:
        if listed.language:
            self._show_notes(
                ("It holds a language's pieces. Close the wizard, and choose “Add a language”.",)
            )
            return
        terms = listed.terms
        self._show_notes(self.importing.notes)
        kept = [line for line in self.state.typed.split("\n") if line not in self._lines_imported]
        self.state.typed = "\n".join(kept)
        self.state.variants |= {term.text: term.variants for term in terms if term.variants}
        self.state.meanings |= {term.text: term.meaning for term in terms if term.meaning}
        self.state.pieces += tuple(term for term in terms if term.kind == "piece")
        self.state.markers = " ".join(
            [*self.state.markers.split(), *(t.text for t in terms if t.kind == "special")]
        )
        words = [" ".join(term.text.splitlines()) for term in terms if term.kind == "word"]
        self._lines_imported = set(words) - set(kept)
        self.add(words)

    def _drop_pieces(self) -> None:
        self.state.pieces = ()
        self._summarise()

    def _typed(self) -> None:
        if self.sender() is self.markers:
            self.state.markers = self.markers.text()
        else:
            # Unlike toPlainText, this keeps no-break spaces.
            self.state.typed = (
                self.editor.document().toRawText().replace("\u2029", "\n").replace("\u2028", "\n")
            )
        self._summarise()

    def _data_chosen(self, data: DataSource | None) -> None:
        self.take_data(data)
        self.mining.cancel()
        self._show_mined()

    def _mine(self) -> None:
        if self.state.data:
            self.mining.start(mine, self.state.model, self.state.data, _MINED_TERMS, self.mode.currentData())

    def _mined(self, mined: Mined) -> None:
        self.state.mined = mined
        self.state.budget = min(len(mined.candidates), self.state.budget or _FIRST_BUDGET)
        self._show_mined()

    def _show_mined(self) -> None:
        mined, can_mine = self.state.mined, bool(self.state.model and self.state.data)
        self.mine_button.setEnabled(can_mine)
        self.results.setCurrentIndex(mined is not None)
        if mined is not None:
            self.found.show_mined(mined, self.state.budget)
        elif can_mine:
            self.empty.say(
                "Find the terms that would save the most tokens in this corpus.", ("Mine it", self._mine)
            )
        else:
            self.empty.say(
                f"Choose {'a corpus' if self.state.model else 'a model'} to see what is worth a token."
            )
        self._summarise()

    def _budget_chosen(self, terms: int) -> None:
        self.state.budget = terms
        self._summarise()

    def _summarise(self) -> None:
        texts = [term.text for term in self.state.terms()]
        distinct, blanks = len(set(texts) - {""}), texts.count("")
        self.pieces_button.setText(f"Remove {count(len(self.state.pieces), 'imported piece')}")
        self.pieces_button.setVisible(bool(self.state.pieces))
        if not self.state.model:
            self.verdict.say("Choose a model at the top: new tokens need rows in its embedding.", "info")
        elif not distinct:
            self.verdict.say(
                "Which terms should become single tokens? Type them, import a list, or mine a corpus."
            )
        else:
            extra = ((blanks, "blank line"), (len(texts) - distinct - blanks, "duplicate"))
            skipped = " and ".join(count(number, noun) for number, noun in extra if number)
            sentence = f"{count(distinct, 'term')} chosen." + (
                f" {skipped} will be skipped." if skipped else ""
            )
            self.verdict.say(sentence, "warning" if skipped else "")
        self.changed.emit()
