"""A lane's chat template, to edit. An edit lives in the workspace; the tokenizer's files never change."""

from functools import partial
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtGui import QColor, QTextCursor, QTextFormat
from PySide6.QtWidgets import QButtonGroup, QPlainTextEdit, QTextEdit

from tokenloupe.compare.templating import TemplateUse
from tokenloupe.core.display import show_text
from tokenloupe.gui.session import Session
from tokenloupe.gui.theme import colours, font, theme
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.text import Label, button, row, set_tone, tip
from tokenloupe.sources import SIDES, Side

_SAVING = "Write a copy of the model or tokenizer that has this template."
_NOT_DEFAULT = "This is its template for tools. Repair saves only the default one."


class TemplateCard(Card):
    edited = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__("Chat template")
        self._session = session
        self.side: Side = "a"
        self._edits: dict[tuple[Side, str], str] = {}  # by lane and source
        self._uses: dict[tuple[Side, str], TemplateUse] = {}
        self._filled: tuple[Side, str] | None = None
        self._own_as_shown = ""
        self.side_buttons = {
            side: button(f"{side.upper()}'s", partial(self.choose, side), "quiet") for side in SIDES
        }
        group = QButtonGroup(self)
        for each in self.side_buttons.values():
            each.setCheckable(True)
            group.addButton(each)
        self.reset_button = button("Reset", self._reset, "link", "Go back to the tokenizer's own template")
        self.save_button = button("Save through Repair…", self._save, "link", _SAVING)
        self.header.insertLayout(1, row(*self.side_buttons.values(), spacing=0))
        self.header.addLayout(row(self.reset_button, self.save_button, spacing=0))
        self.editor = QPlainTextEdit()
        self.editor.setAccessibleName("Chat template")
        self.editor.setTabChangesFocus(True)
        self.editor.setAcceptDrops(False)
        self.editor.setMinimumHeight(40)
        self.editor.textChanged.connect(self._read_back)
        self.problem = Label(wrap=True)
        set_tone(self.problem, "bad")
        self.body.setContentsMargins(14, 6, 10, 8)
        self.body.setSpacing(3)
        self.body.addWidget(self.editor, 1)
        self.body.addWidget(self.problem)
        theme().changed.connect(self._restyle)
        session.setup_changed.connect(self._sources_changed)
        self._restyle()

    @property
    def templates(self) -> dict[Side, str]:
        """The edits of the tokenizers that are open."""
        return {side: self._edits[key] for side in SIDES if (key := self._key(side)) in self._edits}

    def _key(self, side: Side) -> tuple[Side, str]:
        return side, self._session.slots[side].source

    def choose(self, side: Side) -> None:
        self.side = side
        self._show()

    def show_uses(self, uses: dict[Side, TemplateUse]) -> None:
        for side, use in uses.items():
            earlier = self._uses.get(self._key(side))
            if self._filled == self._key(side) and (earlier is None or earlier.own != use.own):
                self._filled = None
            self._uses[self._key(side)] = use
        self._show()

    def _sources_changed(self) -> None:
        self._uses = {key: use for key, use in self._uses.items() if key == self._key(key[0])}
        self._show()

    def _show(self) -> None:
        open_sides = [side for side in SIDES if self._session.slots[side].source]
        if open_sides and self.side not in open_sides:
            self.side = open_sides[0]
        for side, each in self.side_buttons.items():
            each.setEnabled(side in open_sides)
            each.setChecked(side == self.side)
        key = self._key(self.side)
        use, is_edited = self._uses.get(key), key in self._edits
        if self._filled != key:
            self._fill(key, use.own if use else "")
        self.editor.setReadOnly(use is None)
        self.editor.setPlaceholderText(
            "Write a Jinja template here." if use else "The template appears once there is a conversation."
        )
        problem = use.failure if use and use.problem else ""
        self.problem.setText(f"✕ It {show_text(problem)}")
        self.problem.setVisible(bool(problem))
        self._mark_line(use.line if use else None)
        self.hint.show_text(
            "edited here; its files are unchanged" if is_edited else "type, and the tokens follow"
        )
        self.reset_button.setEnabled(is_edited)
        self.save_button.setEnabled(
            bool(use and is_edited and use.is_edited and use.is_default and not problem)
        )
        self.save_button.setToolTip(tip(_NOT_DEFAULT if use and not use.is_default else _SAVING))

    def _fill(self, key: tuple[Side, str], own: str) -> None:
        self._filled = None
        self.editor.setPlainText(own)
        self._own_as_shown = self._typed()  # Qt changes line ends, which Jinja reads alike
        if key in self._edits:
            self.editor.setPlainText(self._edits[key])
        self._filled = key

    def _typed(self) -> str:
        return self.editor.document().toRawText().replace("\u2029", "\n").replace("\u2028", "\n")

    def _read_back(self) -> None:
        if self._filled is None:
            return
        self._edits[self._filled] = self._typed()
        if self._edits[self._filled] == self._own_as_shown:
            del self._edits[self._filled]
        self.save_button.setEnabled(False)  # until it is known to render
        self.reset_button.setEnabled(self._filled in self._edits)
        self.edited.emit()

    def _reset(self) -> None:
        """As an edit, so that it can be undone."""
        self.editor.selectAll()
        self.editor.insertPlainText(self._own_as_shown)
        self.editor.moveCursor(QTextCursor.MoveOperation.Start)

    def _mark_line(self, line: int | None) -> None:
        block = self.editor.document().findBlockByNumber((line or 0) - 1)
        marked = QTextEdit.ExtraSelection()
        marked.cursor = QTextCursor(block)
        marked.cursor.movePosition(QTextCursor.MoveOperation.EndOfBlock, QTextCursor.MoveMode.KeepAnchor)
        marked.format.setBackground(QColor(colours().bad_fill))
        marked.format.setProperty(QTextFormat.Property.FullWidthSelection, True)
        self.editor.setExtraSelections([marked] if block.isValid() else [])

    def _restyle(self) -> None:
        self.editor.setFont(font(12, mono=True))
        self._show()

    def _save(self) -> None:
        from tokenloupe.gui.pages.doctor.repair_dialog import open_template_repair

        key = self._key(self.side)
        open_template_repair(self, self._session, key[1], self._edits[key])

    def save_state(self) -> list[dict[str, str]]:
        edits = self.templates.items()
        return [{"side": side, "of": self._key(side)[1], "text": text} for side, text in edits]

    def restore_state(self, saved: list[dict[str, Any]]) -> None:
        self._edits = {(each["side"], str(each["of"])): str(each["text"]) for each in saved}
        self._filled = None
        self._show()
        self.edited.emit()
