"""The text, with its examples and the switches that say how it is read."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QRect, Qt, Signal
from PySide6.QtWidgets import QCheckBox, QMenu

from tokenloupe.compare.samples import GPT2_IDS, SAMPLES, TOOL_CHAT, sample_text
from tokenloupe.core import wording
from tokenloupe.core.chat import Chat
from tokenloupe.core.limits import MAX_COMPARE_BYTES
from tokenloupe.formats.text import read_user_text
from tokenloupe.gui.jobs import Job
from tokenloupe.gui.pages.compare.editor import PART, PLACEHOLDER, TextEditor
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.text import ElidedLabel, button, row, tip
from tokenloupe.sources import TokenizerSummary

if TYPE_CHECKING:
    from tokenloupe.formats.data import DataSource
    from tokenloupe.gui.widgets.reading_choices import ReadingChoices

_CHAT = (
    "Render the text under each tokenizer's chat template. Paste JSON messages, with their tools if any, "
    "or begin lines with System:, User: or Assistant:."
)
_LONGEST_LINE = 300  # characters
_IDS = "Read the text as token IDs and decode them: a list, a printed tensor, a batch, or a line of a log."


class TextCard(Card):
    reading_changed = Signal()  # a switch was turned

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.editor = TextEditor()
        self.editor.setMinimumHeight(30)
        self.editor.edited.connect(session.set_text)
        self.editor.refused.connect(session.notify)
        self.editor.part_changed.connect(self._show_part)
        self.editor.pasted.connect(self._recognise)
        self.editor.replaced.connect(self._read_as_plain)
        self._part = ElidedLabel(role="muted")
        self._earlier = button("‹", lambda: self._turn(-PART), "quiet", "Earlier part of the text")
        self._later = button("›", lambda: self._turn(PART), "quiet", "Later part of the text")
        self.examples = QMenu(self)
        for title in SAMPLES:
            self.examples.addAction(title, partial(self._use_sample, title))
        self.examples.addSeparator()
        self.examples.addAction("A chat with tools, in JSON", partial(self._show_chat, TOOL_CHAT))
        self.examples.addAction("GPT-2's IDs, from a log", self._use_ids)
        examples_button = button("Examples ▾", role="quiet")
        examples_button.setMenu(self.examples)
        self.open_button = button("Open file…", self.ask_for_file, "quiet", "Open a text file, verbatim")
        self.special_tokens = QCheckBox("Special tokens")
        self.chat_template = QCheckBox("Chat template")
        self.ids = QCheckBox("Paste IDs")
        self.template_button = button(
            "Edit…", None, "quiet", "Edit a chat template, and see the tokens change"
        )
        self.template_button.setCheckable(True)
        self.chat_template.setToolTip(tip(_CHAT))
        self.ids.setToolTip(tip(_IDS))
        self.special_tokens.setToolTip(
            tip("Add the markers that a tokenizer puts around a text, such as [CLS] or BOS.")
        )
        self.body.setContentsMargins(10, 6, 12, 5)
        self.body.setSpacing(0)
        self.body.addWidget(self.editor, 1)
        openers = self._earlier, self._later, (self._part, 1), examples_button, self.open_button
        self._controls = row(
            *openers, self.special_tokens, self.chat_template, self.template_button, self.ids
        )
        self.body.addLayout(self._controls)
        self.choices: ReadingChoices | None = None
        self._file_text: str | None = None
        self._reading = Job(self)
        self._reading.finished.connect(self._opened)
        for switch in (self.special_tokens, self.chat_template, self.template_button, self.ids):
            switch.toggled.connect(partial(self._switched, switch))
        session.text_changed.connect(self._show_text)
        session.chat_requested.connect(self._show_chat)
        self.template_button.hide()
        self._show_text()
        self._show_part()

    @property
    def height_around_lines(self) -> int:
        margins = self.body.contentsMargins()
        inside = margins.top() + self._controls.sizeHint().height() + margins.bottom()
        return inside + 2 * (self.frameWidth() + round(self.editor.document().documentMargin()))

    def lines_of_text(self, most: int) -> int:
        """How many lines the editor needs, up to `most`."""
        metrics = self.editor.fontMetrics()
        room = QRect(0, 0, max(100, self.editor.width() - 24), 0)
        start = self.editor.text[: most * _LONGEST_LINE]
        height = metrics.boundingRect(room, Qt.TextFlag.TextWordWrap, start + " ").height()
        return max(1, min(most, round(height / metrics.lineSpacing())))

    def _switched(self, switch: object, is_on: bool) -> None:
        if is_on and switch in (self.ids, self.chat_template):
            (self.chat_template if switch is self.ids else self.ids).setChecked(False)
        self.special_tokens.setEnabled(not self.ids.isChecked())
        self.template_button.setVisible(self.chat_template.isChecked())
        self.editor.setPlaceholderText(
            _IDS if self.ids.isChecked() else _CHAT if self.chat_template.isChecked() else PLACEHOLDER
        )
        self.reading_changed.emit()

    def _recognise(self) -> None:
        """Messages and IDs that are pasted as the whole text are read as what they are."""
        from tokenloupe.compare.pasted_ids import looks_like_ids, looks_like_messages

        if looks_like_ids(self.editor.text):
            self.ids.setChecked(True)
        elif looks_like_messages(self.editor.text) and self._has_template():
            self.chat_template.setChecked(True)

    def _read_as_plain(self) -> None:
        """Another page has put a text here, and the switches were for the one before."""
        if not self.editor.hasFocus():
            self.ids.setChecked(False)
            self.chat_template.setChecked(False)

    def _has_template(self) -> bool:
        summaries = self._session.a.summary, self._session.b.summary
        return any(isinstance(each, TokenizerSummary) and each.has_chat_template for each in summaries)

    def _show_chat(self, chat: Chat) -> None:
        self._session.set_text(_one_message_a_line(chat))
        self.special_tokens.setChecked(False)
        self.chat_template.setChecked(True)

    def ask_for_file(self) -> None:
        if path := files.ask_open_file(self, "Open a text"):
            self.open_file(path)

    def open_file(self, path: Path) -> None:
        from tokenloupe.formats.data import DataSource
        from tokenloupe.gui.widgets.reading_choices import ReadingChoices

        if self.choices is None:
            self.choices = ReadingChoices(self)
            self.choices.chosen.connect(self._read)
            self._controls.insertWidget(self._controls.indexOf(self.open_button) + 1, self.choices.encoding)
        self._read(DataSource(str(path)))

    def _read(self, file: "DataSource") -> None:
        from tokenloupe.formats.data import Preview

        assert self.choices is not None
        # A list of terms in a text file is what has an encoding to choose, and nothing else.
        self.choices.offer(file, Preview("text", "plain", 1, 0, (), (), (), (), (), None), are_terms=True)
        self._reading.start(read_user_text, Path(file.path), MAX_COMPARE_BYTES, file.encoding)

    def _opened(self, text: str) -> None:
        switches = [switch for switch in (self.ids, self.chat_template) if switch.isChecked()]
        self._file_text = text
        self._session.set_text(text)
        for switch in switches:
            switch.setChecked(True)
        for note in self._reading.notes:
            self._session.notify(wording.without_flags(note))

    def _use_sample(self, title: str) -> None:
        self._session.set_text(sample_text(title))
        self.ids.setChecked(False)
        self.chat_template.setChecked(title == "A chat" and self._has_template())

    def _use_ids(self) -> None:
        self._session.set_text(GPT2_IDS)
        self.ids.setChecked(True)

    def _show_text(self) -> None:
        self.editor.show_text(self._session.text)
        if self.choices and self._session.text != self._file_text:  # reading it again would undo the edit
            self.choices.hide()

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


def _one_message_a_line(chat: Chat) -> str:
    """The editor shows few lines, which indented JSON would fill with brackets."""
    record = json.loads(chat.as_json())
    dump = partial(json.dumps, ensure_ascii=False)
    messages = ",\n".join(map(dump, record.pop("messages", ())))
    rest = "".join(f',\n"{key}": {dump(value)}' for key, value in record.items())
    return f'{{"messages": [{messages}]{rest}}}'
