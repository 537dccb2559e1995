"""Compare: one text through A and B, and the rows that it hits."""

from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication, QKeySequence, QShortcut
from PySide6.QtWidgets import QAbstractButton

from tokenloupe.compare.columns import Columns, lay_out_text
from tokenloupe.compare.comparison import Comparison
from tokenloupe.compare.lanes import TextOptions
from tokenloupe.compare.verdict import alarm_sentence
from tokenloupe.core.alignment import DROPPED
from tokenloupe.formats.identify import is_data
from tokenloupe.gui.jobs import Job
from tokenloupe.gui.pages.base import Page
from tokenloupe.gui.pages.compare.lanes_card import LanesCard
from tokenloupe.gui.pages.compare.loader_notice import LoaderNotice
from tokenloupe.gui.pages.compare.marks import Marks
from tokenloupe.gui.pages.compare.next_card import NextCard
from tokenloupe.gui.pages.compare.panes import Panes
from tokenloupe.gui.pages.compare.rows_card import RowsCard
from tokenloupe.gui.pages.compare.shown import Mark, Shown
from tokenloupe.gui.pages.compare.template_card import TemplateCard
from tokenloupe.gui.pages.compare.text_card import TextCard
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Action, VerdictBar
from tokenloupe.gui.widgets.files import view_menu
from tokenloupe.gui.widgets.report_button import Contents, ReportButton
from tokenloupe.gui.widgets.text import Label, button, column, tip
from tokenloupe.sources import SIDES, Setup, Side
from tokenloupe.workers.messages import Problem

if TYPE_CHECKING:
    from tokenloupe.gui.pages.compare.decoded_card import DecodedCard
    from tokenloupe.gui.pages.compare.why_dialog import WhyDialog
    from tokenloupe.report.slides.slide import Slide

_TEXT_SUFFIXES = (".txt", ".md", ".py", ".csv", ".tsv", ".jsonl", ".html", ".log", ".rst")


class ComparePage(Page):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.shown: Shown | None = None
        self.why: WhyDialog | None = None
        self._requested_text = ""
        self._shown_for: Setup | None = None
        self._to_doctor = "Open in Doctor →", lambda: session.page_requested.emit("doctor")
        self.verdict = VerdictBar()
        self.report = ReportButton(
            session, "comparison.html", self._report_contents, "quiet", can_quote=False
        )
        self.fit_button = button("Make it fit →", self._make_it_fit, "link")
        self.fit_button.hide()
        self.verdict.line.addWidget(self.fit_button)
        self.verdict.line.addWidget(self.report)
        self.notes = Label(role="muted", wrap=True)
        self.notes.hide()
        self.verdict.body.setSpacing(2)
        self.verdict.body.addWidget(self.notes)
        self.notices = {side: LoaderNotice(session, side) for side in SIDES}
        self.text_card = TextCard(session)
        self.lanes_card = LanesCard()
        self.rows_card = RowsCard(session)
        self.next_card = NextCard(session)
        self.template_card = TemplateCard(session)
        self.editor = self.text_card.editor
        self.lanes = self.lanes_card.lanes
        self.table = self.rows_card.table
        self.marks = Marks(session, self.editor, self.lanes, self.rows_card)
        self.panes = Panes(self.text_card, self.lanes_card, self.rows_card)
        self.setLayout(column(self.verdict, *self.notices.values(), (self.panes, 1), self.next_card))
        self.job = Job(self)
        self.job.partial.connect(self._show)
        self.job.finished.connect(self._show)
        self.job.failed.connect(self._failed)
        self._connect()
        self._arrange()

    def _connect(self) -> None:
        session, controls, keys = self.session, self.lanes_card, QKeySequence.StandardKey
        session.text_changed.connect(self.invalidate)
        session.setup_changed.connect(self._setup_changed)
        session.assessment_changed.connect(self._offer_to_fit)
        for changed in (session.assessment_changed, *(slot.changed for slot in session.slots.values())):
            changed.connect(self._explain_emptiness)
        for changed in (self.text_card.reading_changed, session.model.changed):
            changed.connect(self._arrange)
        for changed in (self.text_card.reading_changed, self.template_card.edited):
            changed.connect(self.invalidate)
        for asked in (self.lanes.activated, self.table.item_activated, controls.why_button.clicked):
            asked.connect(self.explain)
        for jump, key, step in (
            (controls.next_button, keys.FindNext, 1),
            (controls.previous_button, keys.FindPrevious, -1),
        ):
            jump.clicked.connect(lambda _, step=step: self.marks.jump(step))
            QShortcut(key, self, jump.click)
        controls.join_button.clicked.connect(lambda: session.make_tokens([self._split_word]))
        self.marks.selection_changed.connect(self._selection_changed)
        self.lanes.menu_requested.connect(self._pop_up_menu)
        QShortcut(keys.Copy, self.lanes, self._copy_token, context=Qt.ShortcutContext.WidgetShortcut)

    @property
    def options(self) -> TextOptions:
        is_chat = self.text_card.chat_template.isChecked()
        templates = self.template_card.templates if is_chat else {}
        return TextOptions(self.text_card.special_tokens.isChecked(), is_chat, templates)

    @property
    def _reads_ids(self) -> bool:
        return self.text_card.ids.isChecked()

    @cached_property
    def decoded_card(self) -> "DecodedCard":
        from tokenloupe.gui.pages.compare.decoded_card import DecodedCard

        return DecodedCard()

    def _arrange(self) -> None:
        is_chat = self.options.chat_template
        edits = is_chat and self.text_card.template_button.isChecked()
        has_model = self.session.model.status in ("loading", "ready")
        rows = self.rows_card if has_model else None
        below = self.decoded_card if self._reads_ids else self.template_card if edits else rows
        self.next_card.setVisible(below is self.rows_card)
        self.panes.arrange(below, below is self.template_card)

    def refresh(self) -> None:
        session = self.session
        self._requested_text = session.text
        if not session.setup.tokenizers or not session.text:
            self.job.cancel()
            self._clear()
        elif self._reads_ids:
            from tokenloupe.compare.id_lanes import lay_out_ids

            self.job.start(lay_out_ids, session.setup, session.text)
        else:
            self.job.start(lay_out_text, session.setup, session.text, self.options)
        self.next_card.reset(self.options)

    def _setup_changed(self) -> None:
        if not self.isVisible():  # a visible page has started its next job already
            self.job.cancel()
        # Lanes that only wait for a model's rows stay true.
        if replace(self.session.setup, model=None) != self._shown_for:
            self._clear()

    def _clear(self) -> None:
        self._present(None)
        for passing in filter(None, (*self.notices.values(), self.why)):
            passing.hide()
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
        self.lanes_card.empty.say(message)
        if session.assessment and session.assessment.alarm:
            self.verdict.say(alarm_sentence(session.assessment, session.setup.names), "bad", self._to_doctor)
        else:
            self.verdict.say("See how two tokenizers split one text, and what a model reads of it.")

    def _failed(self, problem: Problem) -> None:
        self._present(None)
        switch = self.text_card.ids if self._reads_ids else self.text_card.chat_template
        is_misread = switch.isChecked() and problem.subject in ("The text", "The conversation")
        action = ("Read as plain text", switch.toggle) if is_misread else ("Try again", self.refresh)
        self.verdict.say(str(problem), "bad", action)
        self.lanes_card.empty.say("The text could not be tokenized; it is unchanged.")
        self.session.fail_source(problem)

    def _show(self, columns: Columns) -> None:
        self._present(Shown(columns, self._requested_text))
        self.lanes_card.empty.say("The text holds nothing that becomes a token.")
        if not columns.complete:
            self.verdict.say("This is the start of the text; the rest is being tokenized…")
            return
        verdict = columns.comparison.verdict
        self.verdict.say(verdict.sentence, verdict.tone, self._next_step(columns.comparison))
        for notice in self.notices.values():
            if self._reads_ids or (self.shown is not None and self.shown.has_failed_template):
                notice.withdraw()
            else:
                notice.check_soon(self.options)

    def _next_step(self, comparison: Comparison) -> Action | None:
        uses = comparison.conversation.uses if comparison.conversation else {}
        if faulty := [side for side, use in uses.items() if use.problem or use.dropped]:
            is_open = self.text_card.template_button.isChecked() and self.template_card.side in faulty
            return None if is_open else ("Edit the template", partial(self.edit_template, faulty[0]))
        return (
            self._to_doctor if comparison.verdict.tone in ("warning", "bad") and not self._reads_ids else None
        )

    def _offer_to_fit(self) -> None:
        side = self.session.assessment.misfit if self.session.assessment else None
        self.fit_button.setVisible(side is not None and self.shown is not None)
        if side and (name := self.session.setup.names.get(side)):
            self.fit_button.setToolTip(tip(f"Write a copy of the model that reads the IDs of {name}"))

    def _make_it_fit(self) -> None:
        if self.session.assessment and (side := self.session.assessment.misfit):
            self.session.transplant_requested.emit(self.session.setup.tokenizers[side].source)

    def edit_template(self, side: Side) -> None:
        self.template_card.choose(side)
        self.text_card.template_button.setChecked(True)
        self.template_card.editor.setFocus()

    def _present(self, shown: Shown | None) -> None:
        self.shown = shown
        self._shown_for = self.session.setup if shown else None
        self.report.setVisible(bool(shown))
        self._offer_to_fit()
        for view in (self.lanes_card, self.rows_card, self.marks):
            view.show_comparison(shown)
        comparison = shown.columns.comparison if shown is not None else None
        conversation = comparison.conversation if comparison else None
        self.notes.setText(" ".join(comparison.notes) if comparison else "")
        self.notes.setVisible(bool(self.notes.text()))
        self.next_card.chat = conversation.chat if conversation else None
        if conversation:
            self.template_card.show_uses(conversation.uses)
        if self._reads_ids:
            self.decoded_card.show_decoded(comparison.decoded if comparison else None)
        self.panes.share()

    def slides(self, quote_data: bool) -> list["Slide"]:
        from tokenloupe.report.slides.comparison import comparison_slides, continuation_slide
        from tokenloupe.report.slides.slide import missing, working

        session = self.session
        if self.job.running or any(slot.status == "loading" for slot in session.slots.values()):
            return [working("split", "Tokenizing the text…")]
        if self.shown is None and session.text and session.setup.tokenizers:
            return [missing("split", self.verdict.label.text(), "bad")]
        if self.shown is None:
            return [
                missing(
                    "split", "Nothing is compared yet. Press Esc, choose two tokenizers, and type a text."
                )
            ]
        slides = comparison_slides(self.shown.columns.comparison, self.shown.text, session.setup)
        if self.next_card.job.running:
            slides.append(working("next", "Running the model…"))
        elif self.next_card.results:
            slides.append(continuation_slide(self.next_card.results, self.shown.text, session.setup))
        return slides

    def _report_contents(self) -> Contents | None:
        from tokenloupe.report.comparison import comparison_report, decoding_report

        if not self.shown:
            return None
        if self._reads_ids:
            return partial(decoding_report, self.session.setup, self.shown.typed)
        return partial(comparison_report, self.session.setup, self.shown.typed, self.options)

    @property
    def _split_word(self) -> str:
        if not self.shown or not self.marks.selected or self._reads_ids:
            return ""
        return self.shown.split_word_at(self.marks.selected)

    def _selection_changed(self) -> None:
        self.lanes_card.join_button.setEnabled(bool(self._split_word))
        if self.why and self.why.isVisible():
            self.explain()

    def explain(self) -> None:
        from tokenloupe.gui.pages.compare.why_dialog import WhyDialog

        if not self.shown or not self.marks.selected or self._reads_ids:
            return
        start, end = self.shown.region_span(self.marks.selected)
        self.why = self.why or WhyDialog(self)
        self.why.follow(self.session.setup, self.shown.text, start, end, self.options.special_tokens)
        self.why.show()

    def _pop_up_menu(self, mark: Mark, point: QPoint) -> None:
        assert self.shown is not None
        self.marks.select(mark)
        ids, copy = self.shown.lanes[mark.side].encoding.ids, QGuiApplication.clipboard().setText
        menu = view_menu(self.lanes)
        menu.addAction("Copy token", self._copy_token)
        menu.addAction("Copy ID", lambda: copy(str(ids[mark.place])))
        menu.addAction(
            f"Copy all of {mark.side.upper()}'s IDs", lambda: copy(str(ids[ids != DROPPED].tolist()))
        )
        conversation = self.shown.columns.comparison.conversation
        if rendered := conversation and conversation.uses[mark.side].rendered:
            menu.addAction(
                f"Copy the text that {mark.side.upper()}'s template writes", lambda: copy(rendered)
            )
        menu.addSeparator()
        menu.addAction("Why?", self.explain).setEnabled(not self._reads_ids)
        if word := self._split_word:
            menu.addAction(f"Make “{word}” one token…", lambda: self.session.make_tokens([word]))
        menu.popup(point)

    def _copy_token(self) -> None:
        if self.shown and self.marks.selected:
            QGuiApplication.clipboard().setText(self.shown.token(self.marks.selected).text)

    def accept_drop(self, path: Path) -> bool:
        # A tokenizer may have any name, so here only data that is surely text is taken.
        is_text = path.suffix.lower() in _TEXT_SUFFIXES and is_data(path)
        if is_text:
            self.text_card.open_file(path)
        return is_text

    def save_state(self) -> dict[str, Any]:
        switches = {name: switch.isChecked() for name, switch in self._switches().items()}
        return switches | {"templates": self.template_card.save_state()}

    def restore_state(self, state: dict[str, Any]) -> None:
        for name, switch in self._switches().items():
            switch.setChecked(bool(state.get(name)))
        self.template_card.restore_state(state.get("templates", []))

    def _switches(self) -> dict[str, QAbstractButton]:
        return {
            "special_tokens": self.text_card.special_tokens,
            "chat_template": self.text_card.chat_template,
            "edit_template": self.text_card.template_button,
            "ids": self.text_card.ids,
            "flowing": self.lanes_card.flow_button,
        }
