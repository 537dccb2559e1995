"""The text, with its examples and switches."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QMenu

from tokenloupe.compare.lanes import TextOptions
from tokenloupe.compare.samples import SAMPLES, sample_text
from tokenloupe.core import wording
from tokenloupe.core.limits import MAX_COMPARE_BYTES
from tokenloupe.formats.text import read_user_text
from tokenloupe.gui.jobs import Job
from tokenloupe.gui.pages.compare.editor import PART, TextEditor
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.text import ElidedLabel, button, row, tip
from tokenloupe.sources import TokenizerSummary


class TextCard(Card):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.editor = TextEditor()
        self.editor.setMinimumHeight(30)
        self.editor.edited.connect(session.set_text)
        self.editor.refused.connect(session.notify)
        self.editor.part_changed.connect(self._show_part)
        self._part = ElidedLabel(role="muted")
        self._earlier = button("‹", lambda: self._turn(-PART), "quiet", "Earlier part of the text")
        self._later = button("›", lambda: self._turn(PART), "quiet", "Later part of the text")
        self.examples = QMenu(self)
        for title in SAMPLES:
            self.examples.addAction(title, partial(self._use_sample, title))
        examples_button = button("Examples ▾", role="quiet")
        examples_button.setMenu(self.examples)
        self.open_button = button("Open file…", self.ask_for_file, "quiet", "Open a text file, verbatim")
        self.special_tokens = QCheckBox("Special tokens")
        self.chat_template = QCheckBox("Chat template")
        self.special_tokens.setToolTip(
            tip("Add the markers that a tokenizer puts around a text, such as [CLS] or BOS.")
        )
        self.body.setContentsMargins(10, 6, 12, 5)
        self.body.setSpacing(0)
        self.body.addWidget(self.editor, 1)
        switches = examples_button, self.open_button, self.special_tokens, self.chat_template
        self.body.addLayout(row(self._earlier, self._later, (self._part, 1), *switches))
        self._reading = Job(self)
        self._reading.finished.connect(self._opened)
        session.text_changed.connect(self._show_text)
        session.setup_changed.connect(self._describe_chat_switch)
        self._describe_chat_switch()
        self._show_text()
        self._show_part()

    @property
    def options(self) -> TextOptions:
        return TextOptions(self.special_tokens.isChecked(), self.chat_template.isChecked())

    def ask_for_file(self) -> None:
        if path := files.ask_open_file(self, "Open a text"):
            self.open_file(path)

    def open_file(self, path: Path) -> None:
        self._reading.start(read_user_text, path, MAX_COMPARE_BYTES)

    def _opened(self, text: str) -> None:
        self._session.set_text(text)
        for note in self._reading.notes:
            self._session.notify(wording.without_flags(note))

    def _use_sample(self, title: str) -> None:
        self._session.set_text(sample_text(title))
        self.chat_template.setChecked(title == "A chat" and self.chat_template.isEnabled())

    def _show_text(self) -> None:
        self.editor.show_text(self._session.text)

    def _turn(self, step: int) -> None:
        self.editor.show_part(self.editor.part.start + step)

    def _show_part(self) -> None:
        part, length = self.editor.part, len(self.editor.text)
        in_parts = len(part) < length
        self._part.setText(
            f"Characters {part.start + 1:,} to {part.stop:,} of {length:,}" if in_parts else ""
        )
        for arrow, more in ((self._earlier, part.start > 0), (self._later, part.stop < length)):
            arrow.setVisible(in_parts)
            arrow.setEnabled(more)

    def _describe_chat_switch(self) -> None:
        summaries = (self._session.a.summary, self._session.b.summary)
        usable = any(isinstance(each, TokenizerSummary) and each.has_chat_template for each in summaries)
        self.chat_template.setEnabled(usable)
        meaning = (
            "Wrap the text in each tokenizer's chat markers. "
            "Lines that begin System:, User: or Assistant: start a message."
        )
        self.chat_template.setToolTip(tip(meaning if usable else "Neither tokenizer has a chat template."))
