"""Compare: one text through A and B, with hover and selection linked among editor, lanes, strip and table."""

import re
from pathlib import Path
from typing import Any

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication, QKeySequence, QShortcut
from PySide6.QtWidgets import QMenu, QSplitter, QStackedWidget

from tokenloupe.compare.columns import Columns, lay_out_text
from tokenloupe.compare.inspection import Selection
from tokenloupe.compare.sources import SIDES, Side, TokenizerSummary
from tokenloupe.compare.verdict import alarm_sentence
from tokenloupe.core.alignment import DROPPED, SPLIT
from tokenloupe.core.wording import count
from tokenloupe.gui.jobs import Job
from tokenloupe.gui.pages.base import Page
from tokenloupe.gui.pages.compare.lanes_view import LanesView
from tokenloupe.gui.pages.compare.loader_notice import LoaderNotice
from tokenloupe.gui.pages.compare.next_card import NextCard
from tokenloupe.gui.pages.compare.shown import Mark, Shown
from tokenloupe.gui.pages.compare.strip import RowStrip
from tokenloupe.gui.pages.compare.text_card import TextCard
from tokenloupe.gui.pages.compare.token_table import TokenTable
from tokenloupe.gui.pages.compare.why_dialog import WhyDialog
from tokenloupe.gui.session import Session
from tokenloupe.gui.theme import colours, theme
from tokenloupe.gui.widgets.card import Card, EmptyState, VerdictBar
from tokenloupe.gui.widgets.files import view_menu
from tokenloupe.gui.widgets.frame import IfItFits
from tokenloupe.gui.widgets.report_button import Contents, ReportButton
from tokenloupe.gui.widgets.text import Label, button, column, row, set_tone
from tokenloupe.workers.messages import Problem

_LEGEND = (
    "Filled, with an edge: A and B split this part differently.\n"
    "Underlined ID: the same split, but another ID.\n"
    "Plain: the same token and ID.\n"
    "Dashed: text that is unknown to the tokenizer, or dropped."
)
_TEXT_SUFFIXES = (".txt", ".md", ".py", ".csv", ".tsv", ".jsonl", ".html", ".log", ".rst")


def _counts(shown: Shown) -> str:
    numbers = [lane.token_count for lane in shown.lanes.values()]
    if len(numbers) == 1:
        return count(numbers[0], "token")
    both = (
        f"{count(numbers[0], 'token')} each"
        if len(set(numbers)) == 1
        else "A {:,} tokens, B {:,}".format(*numbers)
    )
    return f"{both} · filled: other split · underlined: other ID"


class ComparePage(Page):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.shown: Shown | None = None
        self.selected: Mark | None = None
        self.hover: Mark | None = None
        self.why: WhyDialog | None = None
        self._anchor: tuple[Side, int] = ("a", 0)  # keeps the selection in place while the text is edited
        self._requested_text = ""
        self._own_selection: Selection | None = None
        self._build()
        self.job = Job(self)
        self.job.partial.connect(self._show)
        self.job.finished.connect(self._show)
        self.job.failed.connect(self._failed)
        self._connect()

    def _build(self) -> None:
        self.verdict = VerdictBar()
        self.report = ReportButton(self.session, "comparison.html", self._report_contents, "quiet")
        self.verdict.line.addWidget(self.report)
        self.notices = {side: LoaderNotice(self.session, side) for side in SIDES}
        self.text_card = TextCard(self.session)
        self.editor, self.lanes, self.empty = self.text_card.editor, LanesView(), EmptyState()
        self._lanes_card = Card("Segmentation")
        self.previous_button = button("‹", lambda: self.jump(-1), "quiet", "Previous difference (Shift+F3)")
        self.next_button = button("Next difference ›", lambda: self.jump(1), "quiet", "Next difference (F3)")
        self.why_button = button(
            "Why?", self.explain, "link", "Follow the selected token through both pipelines"
        )
        self.flow_button = button(
            "Flowing text", role="quiet", tooltip="A and B side by side, for long documents"
        )
        self.flow_button.setCheckable(True)
        self.join_button = button(
            "Make one token", self._make_token, "link", "Add the selected word to the model's vocabulary"
        )
        controls = self.flow_button, self.previous_button, self.next_button, self.why_button, self.join_button
        self._lanes_card.header.addLayout(row(*controls, spacing=2))
        self._lanes_or_empty = QStackedWidget()
        self._lanes_or_empty.addWidget(self.empty)
        self._lanes_or_empty.addWidget(self.lanes)
        self._lanes_card.body.setContentsMargins(14, 7, 6, 4)
        self._lanes_card.body.addWidget(self._lanes_or_empty, 1)
        self.strip, self.table, self.strip_note = RowStrip(), TokenTable(self.session), Label(role="muted")
        self._rows_card = Card("Rows hit")
        self._rows_card.header.addWidget(self.strip_note)
        self._rows_card.body.setContentsMargins(14, 7, 14, 4)
        self._rows_card.body.addLayout(column(self.strip, (IfItFits(self.table), 1), spacing=2))
        self.next_card = NextCard(self.session)
        splitter = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=8)
        for card, share in ((self.text_card, 0), (self._lanes_card, 5), (self._rows_card, 4)):
            splitter.addWidget(card)
            splitter.setStretchFactor(splitter.count() - 1, share)
        splitter.setSizes([88, 290, 270])
        self.setLayout(column(self.verdict, *self.notices.values(), (splitter, 1), self.next_card))

    def _connect(self) -> None:
        self.editor.replaced.connect(self._start_from_the_top)
        self.session.text_changed.connect(self.invalidate)
        self.session.setup_changed.connect(self._clear)
        self.session.assessment_changed.connect(self._explain_emptiness)
        for slot in self.session.slots.values():
            slot.changed.connect(self._explain_emptiness)
        for switch in (self.text_card.special_tokens, self.text_card.chat_template):
            switch.toggled.connect(self.invalidate)
        self.flow_button.toggled.connect(self.lanes.set_flowing)
        for chosen in (self.lanes.chosen, self.strip.chosen, self.table.item_chosen):
            chosen.connect(self.select)
        for activated in (self.lanes.activated, self.table.item_activated):
            activated.connect(self.explain)
        self.lanes.hovered.connect(self._hover)
        self.table.hovered.connect(self._hover)
        self.lanes.menu_requested.connect(self._pop_up_menu)
        self.editor.pointed_at.connect(lambda position: self._hover(self._mark_at(position)))
        self.editor.caret_moved.connect(self._follow_caret)
        theme().changed.connect(self._show_marks)
        keys = QKeySequence.StandardKey
        QShortcut(keys.FindNext, self, lambda: self.jump(1))
        QShortcut(keys.FindPrevious, self, lambda: self.jump(-1))
        QShortcut(
            keys.Copy, self.lanes, lambda: self._copy("text"), context=Qt.ShortcutContext.WidgetShortcut
        )

    def refresh(self) -> None:
        session, options = self.session, self.text_card.options
        self.next_card.reset(options)
        if session.setup.tokenizers and session.text:
            self._requested_text = session.text
            self.job.start(lay_out_text, session.setup, session.text, options)
        else:
            self.job.cancel()
            self._clear()

    def _start_from_the_top(self) -> None:
        self._anchor = "a", 0
        self.lanes.verticalScrollBar().setValue(0)
        self.table.scrollToTop()

    def _clear(self) -> None:
        if not self.isVisible():
            self.job.cancel()
        self._present(None)
        for notice in self.notices.values():
            notice.hide()
        if self.why:
            self.why.close()
        self._explain_emptiness()

    def _explain_emptiness(self) -> None:
        if self.shown is not None:
            return
        session = self.session
        if not session.setup.tokenizers:
            loading = "loading" in (session.a.status, session.b.status)
            message = "Loading the tokenizers…" if loading else "Choose a tokenizer as A or B, above."
        else:
            message = "Tokenizing…" if session.text else "Type or paste a text, or pick one of the examples."
        self.empty.say(message)
        if session.assessment and session.assessment.alarm:
            self.verdict.say(
                alarm_sentence(session.assessment), "bad", ("Open in Doctor →", self._open_doctor)
            )
        else:
            self.verdict.say(
                message if session.setup.tokenizers else "See how two tokenizers split one text."
            )

    def _failed(self, problem: Problem) -> None:
        self._present(None)
        self.verdict.say(str(problem), "bad", ("Try again", self.refresh))
        self.empty.say("The text could not be tokenized; it is unchanged.")
        self.session.fail_source(problem)

    def _report_contents(self) -> Contents | None:
        from tokenloupe.report.comparison import comparison_report

        return (
            (comparison_report, self.session.setup, self.shown.text, self.text_card.options)
            if self.shown
            else None
        )

    def _open_doctor(self) -> None:
        self.session.page_requested.emit("doctor")

    def _show(self, columns: Columns) -> None:
        self._present(Shown(columns, self._requested_text))
        verdict = columns.comparison.verdict
        self.empty.say("The text holds nothing that becomes a token.")
        if not columns.complete:
            self.verdict.say("This is the start of the text; the rest is being tokenized…")
            return
        doctor = ("Open in Doctor →", self._open_doctor) if verdict.tone in ("warning", "bad") else None
        self.verdict.say(verdict.sentence, verdict.tone, doctor)
        for notice in self.notices.values():
            notice.check_soon(self.text_card.options)

    def _present(self, shown: Shown | None) -> None:
        self.shown, self.selected, self.hover = shown, None, None
        self.lanes.show_comparison(shown)
        self.table.show_comparison(shown)
        summaries = {side: self.session.slots[side].summary for side in SIDES}
        sizes = {side: each.size for side, each in summaries.items() if isinstance(each, TokenizerSummary)}
        self.strip_note.setText(self.strip.show_comparison(shown, sizes))
        set_tone(self.strip_note, "bad" if self.strip.end > self.strip.rows else "")
        assessment = shown.columns.comparison.assessment if shown else None
        self._rows_card.hint.show_text(
            assessment.labels_note if assessment else "Choose a model to see its rows."
        )
        self._lanes_or_empty.setCurrentWidget(self.lanes if shown else self.empty)
        self._lanes_card.hint.show_text(_counts(shown) if shown else "", _LEGEND)
        differs = bool(shown and shown.kinds.any())
        self.previous_button.setEnabled(differs)
        self.next_button.setEnabled(differs)
        self.why_button.setEnabled(bool(shown))
        self.report.setVisible(bool(shown))
        if shown:
            side, position = self._anchor
            self.selected = shown.mark_at(position, side) or shown[0]
            if self.isVisible() and self.session.selection in (None, self._own_selection):
                self._publish()
            if self.editor.hasFocus() and (typed := self._mark_at(self.editor.caret - 1)):
                self.lanes.reveal(typed)
        self._show_marks()

    def _mark_at(self, position: int) -> Mark | None:
        return self.shown.mark_at(position, self._anchor[0]) if self.shown and position >= 0 else None

    def _follow_caret(self, position: int) -> None:
        if (mark := self._mark_at(position)) and mark != self.selected:
            self.select(mark, move_caret=False)

    def select(self, mark: Mark, move_caret: bool = True) -> None:
        assert self.shown is not None
        token = self.shown.token(mark)
        self.selected, self._anchor = mark, (mark.side, token.start)
        self.lanes.reveal(mark)
        if move_caret:
            self.editor.reveal(min(token.start, len(self.editor.text)))
        self._show_marks(reveal=True)
        self._publish()
        if self.why and self.why.isVisible():
            self.explain()

    def _publish(self) -> None:
        assert self.shown is not None and self.selected is not None
        marks = filter(None, (self.selected, self.shown.counterpart(self.selected)))
        ids = {mark.side: at for mark in marks if (at := self.shown.token(mark).id) != DROPPED}
        self._own_selection = Selection(ids.get("a"), ids.get("b"), self.selected.side) if ids else None
        if self._own_selection != self.session.selection:
            self.session.select(self._own_selection)

    def _hover(self, mark: Mark | None) -> None:
        if mark != self.hover:
            self.hover = mark
            self._show_marks()

    def _show_marks(self, reveal: bool = False) -> None:
        self.lanes.set_marks(self.selected, self.hover)
        self.table.set_marks(self.selected, self.hover, reveal)
        self.strip.set_selected(self.selected)
        self.join_button.setEnabled(bool(self.selected and self.word_at(self.selected)))
        spans = []
        for mark in filter(None, (self.hover, self.selected)):
            if self.shown and self.shown.text == self.editor.text:
                token = self.shown.token(mark)
                spans.append(
                    (
                        token.start,
                        token.end,
                        colours().fill(mark.side) if mark == self.selected else colours().border,
                    )
                )
        self.editor.highlight(spans)

    def jump(self, step: int) -> None:
        if self.shown and (mark := self.shown.next_difference(self.selected, step)):
            self.select(mark)

    def explain(self, mark: Mark | None = None) -> None:
        if not self.shown or not (mark := mark or self.selected):
            return
        region = self.shown.region(mark)
        start, end = self.shown.columns.comparison.alignment.text_edges[region : region + 2].tolist()
        self.why = self.why or WhyDialog(self)
        self.why.follow(
            self.session.setup, self.shown.text, start, end, self.text_card.options.special_tokens
        )
        self.why.show()

    def word_at(self, mark: Mark) -> str:
        """The word around a token, if either tokenizer splits it; else nothing."""
        assert self.shown is not None
        token, text = self.shown.token(mark), self.shown.text
        origin = max(0, token.start - 60)
        for match in re.finditer(r"\w+(?:[.\-]\w+)*", text[origin : token.end + 60]):
            start, end = origin + match.start(), origin + match.end()
            if start < token.end and end > token.start:
                ends = [
                    (self.shown.mark_at(start, side), self.shown.mark_at(end - 1, side))
                    for side in self.shown.lanes
                ]
                is_split = (
                    any(first != last for first, last in ends)
                    or self.shown.kinds[self.shown.region(mark)] == SPLIT
                )
                return match[0] if is_split else ""
        return ""

    def _make_token(self) -> None:
        if self.selected and (word := self.word_at(self.selected)):
            self.session.make_tokens([word])

    def token_menu(self, mark: Mark) -> QMenu:
        menu = view_menu(self.lanes)
        menu.addAction("Why?", self.explain)
        if word := self.word_at(mark):
            menu.addAction(f"Make “{word}” one token…", self._make_token)
        menu.addSeparator()
        menu.addAction("Copy token", lambda: self._copy("text"))
        menu.addAction("Copy ID", lambda: self._copy("id"))
        menu.addAction(f"Copy all of {mark.side.upper()}'s IDs", lambda: self._copy("ids"))
        return menu

    def _pop_up_menu(self, mark: Mark, point: QPoint) -> None:
        self.select(mark)
        self.token_menu(mark).popup(point)

    def _copy(self, what: str) -> None:
        if self.shown and self.selected:
            ids = self.shown.lanes[self.selected.side].encoding.ids
            value = (
                ids[ids != DROPPED].tolist()
                if what == "ids"
                else getattr(self.shown.token(self.selected), what)
            )
            QGuiApplication.clipboard().setText(str(value))

    def accept_drop(self, path: Path) -> bool:
        is_text = path.suffix.lower() in _TEXT_SUFFIXES and path.name not in ("vocab.txt", "merges.txt")
        if is_text:
            self.text_card.open_file(path)
        return is_text

    def save_state(self) -> dict[str, Any]:
        return {name: switch.isChecked() for name, switch in self._switches().items()}

    def restore_state(self, state: dict[str, Any]) -> None:
        for name, switch in self._switches().items():
            switch.setChecked(bool(state.get(name)))

    def _switches(self) -> dict[str, Any]:
        card = self.text_card
        return {
            "special_tokens": card.special_tokens,
            "chat_template": card.chat_template,
            "flowing": self.flow_button,
        }
