"""The one list of tokenizers that are compared. Until the user changes it, it follows Compare's two."""

from functools import partial
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtGui import QFontMetrics, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QWidget

from tokenloupe.core import wording
from tokenloupe.core.display import show_text
from tokenloupe.core.errors import Choice
from tokenloupe.core.progress import Progress
from tokenloupe.corpus.names import names_of
from tokenloupe.formats.location import without_link
from tokenloupe.gui.session import Session
from tokenloupe.gui.slot import Slot
from tokenloupe.gui.theme import font
from tokenloupe.gui.widgets.source_picker import SourcePicker
from tokenloupe.gui.widgets.text import Label, button, column, row, set_tone, tip
from tokenloupe.sources import TokenizerSource

_GAP = 6
_LONGEST_NAME = 40
_WIDEST_NAME = 230


class Entry(QFrame):
    """A tokenizer's name, which can be edited, and how its loading goes."""

    def __init__(self, slot: Slot, is_own: bool) -> None:
        super().__init__()
        self.slot = slot
        self.is_own = is_own  # otherwise the slot is Compare's
        self.source = TokenizerSource(slot.source, slot.loader)
        self.setProperty("role", "card")
        self.name = QLineEdit(maxLength=_LONGEST_NAME * 3)
        self.name.setProperty("role", "source")
        self.name.setAccessibleName(f"Name of {slot.source}")
        self.state = Label(role="muted")
        self.reload_button = button("Reload", slot.reload, "link")
        self.remove_button = button("✕", role="quiet", tooltip=f"Remove {slot.source}")
        self.setLayout(line := row(self.name, self.state, self.reload_button, self.remove_button, spacing=2))
        line.setContentsMargins(8, 2, 2, 2)
        slot.job.progressed.connect(self._show_progress)

    def show_state(self, name: str) -> None:
        slot, summary = self.slot, self.slot.summary
        if not self.name.isModified():
            self.name.setText(name)
            self.name.setCursorPosition(0)
        width = QFontMetrics(font(14, bold=True)).horizontalAdvance(name) + 10
        self.name.setFixedWidth(max(60, min(width, _WIDEST_NAME)))
        facts = (summary.headline, *summary.notes) if summary else ()
        self.name.setToolTip(tip("\n".join((slot.source, *facts, "Click to rename it."))))
        self.state.setText("loading…" if slot.status == "loading" else "")
        self.state.setVisible(slot.status == "loading")
        self.reload_button.setVisible(slot.status == "failed" or slot.changed_on_disk)
        set_tone(self, "bad" if slot.problem else "warning" if summary and summary.notes else "")

    def _show_progress(self, step: Progress) -> None:
        if step.overall:
            self.state.setText(f"loading {step.overall:.0%}")


class _Flow(QWidget):
    """Widgets side by side, on as many lines as they need."""

    def __init__(self) -> None:
        super().__init__()
        self._widgets: list[QWidget] = []

    def arrange(self, widgets: list[QWidget]) -> None:
        self._widgets = widgets
        height = max((each.sizeHint().height() for each in widgets), default=0)
        x = y = 0
        for widget in widgets:
            width = widget.sizeHint().width()
            if x and x + width > self.width():
                x = 0
                y += height + _GAP
            widget.setGeometry(x, y, width, height)
            widget.show()
            x += width + _GAP
        self.setFixedHeight(y + height)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.arrange(self._widgets)

    def showEvent(self, event: QShowEvent) -> None:
        self.arrange(self._widgets)  # the style sheet has only now given them their sizes


class TokenizerList(QWidget):
    changed = Signal()  # which tokenizers are ready
    renamed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._follows_compare = True
        self._own: list[Entry] = []
        self._followed: list[Entry] = []
        self._names: dict[str, str] = {}  # those that the user gave, by `_key`
        self._flow = _Flow()
        self._caption = Label("Example:", "muted", tooltip="A tokenizer of your own replaces these")
        self.picker = SourcePicker(
            "Add a tokenizer",
            "Add a tokenizer: Hub ID or path",
            for_tokenizer=True,
            suggest=lambda: [
                Choice(slot.source, slot.source) for slot in (session.a, session.b) if slot.source
            ],
        )
        self.picker.field.setFixedWidth(215)
        self.picker.chosen.connect(self.add)
        for widget in (self._caption, self.picker):
            widget.setParent(self._flow)
        self.problems = Label(wrap=True)
        self.setLayout(column(self._flow, self.problems, spacing=4))
        for slot in (session.a, session.b):
            slot.changed.connect(self._compare_changed)
        self._compare_changed()

    @property
    def entries(self) -> list[Entry]:
        followed = [entry.source for entry in self._followed]
        return [*self._followed, *(entry for entry in self._own if entry.source not in followed)]

    @property
    def sources(self) -> list[TokenizerSource]:
        """Those that have opened. One that fails costs the others no results."""
        return [entry.source for entry in self.entries if entry.slot.summary]

    @property
    def names(self) -> tuple[str, ...]:
        """Of `sources`."""
        return tuple(name for entry, name in self._named() if entry.slot.summary)

    @property
    def is_loading(self) -> bool:
        return any(entry.slot.status == "loading" for entry in self.entries)

    def add(self, typed: str) -> None:
        if not typed:
            return
        self.picker.show_source("")
        if self._is_example:
            self._follows_compare = False
        source = TokenizerSource(without_link(typed))
        if known := next((entry for entry in self._own if entry.source == source), None):
            known.slot.reload()
        else:
            self._own.append(self._open(source))
        self.stop_following()
        self._session.close_example()

    def remove(self, entry: Entry) -> None:
        self.stop_following(without=entry.source)

    def save_state(self) -> dict[str, Any]:
        return {
            "tokenizers": [entry.source.source for entry in self._own],
            "loaders": [entry.source.loader for entry in self._own],
            "with_compare": self._follows_compare,
            "names": dict(self._names),
        }

    def restore_state(self, state: dict[str, Any]) -> None:
        """Earlier releases stored only the tokenizers beyond Compare's two, as `with_compare` says."""
        loaders = dict(enumerate(state.get("loaders", ())))
        wanted = dict.fromkeys(
            TokenizerSource("" + source, "transformers" if loaders.get(place) == "transformers" else "files")
            for place, source in enumerate(state.get("tokenizers", ()))
        )
        self._names = {key: "" + name for key, name in state.get("names", {}).items()}
        self._follows_compare = state.get("with_compare") is not False
        self._keep(list(wanted))

    @property
    def _is_example(self) -> bool:
        return bool(self._followed) and self._session.shows_example and not self._own

    def stop_following(self, without: TokenizerSource | None = None) -> None:
        entries = self.entries if self._follows_compare else self._own
        self._follows_compare = False
        self._keep([entry.source for entry in entries if entry.source != without])

    def _keep(self, sources: list[TokenizerSource]) -> None:
        known = {entry.source: entry for entry in self._own}
        self._own = [known.pop(source) if source in known else self._open(source) for source in sources]
        for entry in known.values():
            self._close(entry)
        self._follow()

    def _compare_changed(self) -> None:
        self._follows_compare |= not self._own
        self._follow()

    def _follow(self) -> None:
        slots = (self._session.b, self._session.a) if self._follows_compare else ()
        wanted = {TokenizerSource(slot.source, slot.loader): slot for slot in slots if slot.source}
        known = {(entry.source, entry.slot): entry for entry in self._followed}
        self._followed = [
            known.pop(each) if each in known else self._entry(each[1], False)
            for each in reversed(wanted.items())
        ]
        for entry in known.values():
            self._close(entry)
        self._update()

    def _open(self, source: TokenizerSource) -> Entry:
        """Each has a slot of its own, so that none waits for another or displaces it."""
        slot = Slot(self._session, "a")
        slot.open(source.source, source.loader)
        for entry in self._followed:
            if entry.source == source and entry.slot.source == source.source:
                slot.summary = entry.slot.summary  # it is open already, so the results stay
        slot.changed.connect(self._update)
        return self._entry(slot, is_own=True)

    def _entry(self, slot: Slot, is_own: bool) -> Entry:
        entry = Entry(slot, is_own)
        entry.setParent(self._flow)
        entry.name.editingFinished.connect(partial(self._rename, entry))
        entry.remove_button.clicked.connect(lambda: self.remove(entry))
        return entry

    def _close(self, entry: Entry) -> None:
        entry.name.blockSignals(True)
        if entry.is_own:
            entry.slot.blockSignals(True)
            entry.slot.open("")
            entry.slot.deleteLater()
        entry.hide()
        entry.deleteLater()

    def _rename(self, entry: Entry) -> None:
        if entry.name.isModified():
            entry.name.setModified(False)
            self._names[_key(entry.source)] = entry.name.text().strip()[:_LONGEST_NAME]
            self._show()
            self.renamed.emit()

    def _named(self) -> list[tuple[Entry, str]]:
        sources = [entry.source for entry in self.entries]
        names = names_of(sources, [self._names.get(_key(source), "") for source in sources])
        return list(zip(self.entries, names, strict=True))

    def _update(self) -> None:
        self._show()
        self.changed.emit()

    def _show(self) -> None:
        for entry in self._own:
            entry.setVisible(entry in self.entries)
        said = []
        for entry, name in self._named():
            entry.show_state(name)
            if problem := entry.slot.problem:
                said.append(f"✕ {wording.without_flags(str(problem))}")
            elif entry.slot.summary:
                said += [f"{name}: {note}" for note in entry.slot.summary.notes]
        self.problems.setText("\n".join(map(show_text, said)))
        self.problems.setVisible(bool(said))
        set_tone(self.problems, "bad" if any(entry.slot.problem for entry in self.entries) else "warning")
        self._caption.setVisible(self._is_example)
        widgets: list[QWidget] = [*self.entries, self.picker]
        self._flow.arrange([self._caption] * self._is_example + widgets)


def _key(source: TokenizerSource) -> str:
    return source.source if source.loader == "files" else f"{source.source} ({source.loader})"
