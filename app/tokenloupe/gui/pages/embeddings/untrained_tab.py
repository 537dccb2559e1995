"""Row norms and under-trained tokens, with a scan of the user's corpus and the repeat-after-me test."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt

from tokenloupe.core.wording import percent
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.identify import is_data
from tokenloupe.gui.jobs import Lane
from tokenloupe.gui.pages.embeddings.norm_plot import NormPlot
from tokenloupe.gui.pages.embeddings.tab import Tab
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.data_picker import DataPicker
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import Label, button, column, row
from tokenloupe.sources import TokenizerSource
from tokenloupe.vocabulary.occurrences import find_occurrences
from tokenloupe.vocabulary.projection import norms_of
from tokenloupe.vocabulary.repetition import FAILS_BELOW, ask_to_repeat
from tokenloupe.vocabulary.untrained import UntrainedToken, score_rows

_LISTED_AT_LEAST, _LISTED_AT_MOST, _ASKED_TO_REPEAT = 100, 5000, 100
_REPEAT_TIP = (
    f"Runs the model and asks it to copy each of the first {_ASKED_TO_REPEAT} tokens. A token that it gives "
    f"less than {percent(FAILS_BELOW)} is confirmed as under-trained. Needs a decoder that fits in memory."
)


class UntrainedTab(Tab):
    shown_sources = ("model",)
    title = "Under-trained"
    purpose = "Row norms along the IDs, and the tokens that the model hardly met in training."

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.picker = DataPicker()
        self.norms = self.follow(norms_of, lambda: (session.setup.model,) if session.setup.model else None)
        self.traits = self.follow_row_traits()
        self.scores = self.follow(score_rows, self._to_score, Lane.LONG)
        self.scan = self.follow(find_occurrences, self._to_scan, Lane.LONG)
        self.repeats = self.follow(ask_to_repeat, self._to_repeat, Lane.LONG, on_request=True)
        self.show_progress_of(self.norms, "Measuring rows")
        self.chart = NormPlot()
        self.table = DataTable("Under-trained tokens", ())
        self.repeat_button = button("Ask the model to repeat them", self.repeats.restart, "link", _REPEAT_TIP)
        self.findings = Label(wrap=True)
        self.listing = Card("Most suspect")
        self.listing.header.addWidget(self.repeat_button)
        scan_tip = "Counts these tokens in your data. Fine-tuning on them is how they get trained."
        self.listing.body.addLayout(row(Label("Look for them in", tooltip=scan_tip), (self.picker, 1)))
        steps = ((self.scores, "Scoring rows"), (self.scan, "Scanning"), (self.repeats, "Loading the model"))
        self.statuses = [result.status(message) for result, message in steps]
        for widget in (*self.statuses, self.findings):
            self.listing.body.addWidget(widget)
        self.listing.body.addWidget(self.table, 1)
        self.content.setLayout(column((self.chart, 4), (self.listing, 5)))
        for changed in (self.norms.changed, self.traits.changed, self.scores.changed):
            changed.connect(self._show_chart)
        for changed in (self.scores.changed, self.scan.changed, self.repeats.changed):
            changed.connect(self._show_list)
        self.scores.job.finished.connect(self.invalidate)  # the scan waits for the list
        self.picker.changed.connect(self._scan_again)
        self.picker.show_notes_of(self.scan.job)
        self.table.item_chosen.connect(lambda token: session.select_row(token.id))
        self.table.item_activated.connect(self._open_excerpt)
        self.chart.plot.point_chosen.connect(session.select_row)
        session.selection_changed.connect(lambda: self.chart.mark(session.selection))

    def _to_score(self) -> tuple[str, TokenizerSource, int] | None:
        assessment = self.session.assessment
        labeller = assessment.labeller if assessment else None
        model = self.session.setup.model
        return (model, labeller, _LISTED_AT_MOST) if model and labeller else None

    def _listed(self) -> Sequence[UntrainedToken]:
        result = self.scores.value.result if self.scores.value else None
        return result.tokens[: max(_LISTED_AT_LEAST, len(result.suspect_ids))] if result else ()

    def _to_scan(self) -> tuple[TokenizerSource, DataSource, set[int]] | None:
        scored, data = self._to_score(), self.picker.source()
        if not (scored and data and self.scores.value):
            return None
        return (
            scored[1],
            data,
            {*self.scores.value.result.suspect_ids, *(token.id for token in self._listed())},
        )

    def _to_repeat(self) -> tuple[str, TokenizerSource, list[int]] | None:
        scored, ids = self._to_score(), [token.id for token in self._listed()[:_ASKED_TO_REPEAT]]
        return (*scored[:2], ids) if scored and ids else None

    def _scan_again(self) -> None:
        """Even for the same file, which may have been mended."""
        self.scan.drop()
        self.invalidate()

    def show_verdict(self) -> None:
        self.show_model_card()
        if not self.is_ready(self.norms, self.session.model):
            return
        assessment, summary = self.session.assessment, self.session.model_summary
        can_repeat = summary is not None and summary.kind == "decoder" and summary.has_head
        self.repeat_button.setEnabled(can_repeat and bool(self._listed()) and not self.repeats.job.running)
        self.listing.setVisible(not assessment or assessment.labeller is not None)
        if scores := self.scores.value:
            found = scores.result
            self.verdict.say(found.summary, "warning" if found.suspect_ids or found.special_ids else "")
        elif assessment and assessment.labeller is None:
            sentence = (
                "No tokenizer here matches these weights. Open the model's own as A to score its tokens."
            )
            self.verdict.say(sentence, "warning")
        elif self.scores.stopped:
            self.verdict.say("The rows were not scored.", "warning", ("Try again", self.scores.restart))
        else:
            self.verdict.say("Scoring the rows…")

    def _show_chart(self) -> None:
        self.chart.show_rows(self.norms.value, self.traits.value, self.scores.value)
        self.show_verdict()

    def _show_list(self) -> None:
        result = self.scores.value.result if self.scores.value else None
        scan, repeats = self.scan.value, self.repeats.value
        method = f"{result.explanation} {result.scale}" if result else ""
        self.listing.hint.show_text("the lower the score, the less it was trained" if result else "", method)
        sentences = [scan.summary(result.suspect_ids)] if scan and result else []
        sentences += [repeats.summary] if repeats else []
        self.findings.setText(" ".join(sentences))
        self.findings.setVisible(bool(sentences))
        columns = self._columns(method)
        self.table.set_columns(columns)
        if scan and scan.found:  # those in the corpus come first
            self.table.sortByColumn(len(columns) - 2, Qt.SortOrder.DescendingOrder)
        else:
            self.table.sortByColumn(-1, Qt.SortOrder.AscendingOrder)
        self.table.set_items(self._listed())
        self.show_verdict()

    def _columns(self, score_tip: str) -> list[Column]:
        scan, repeats = self.scan.value, self.repeats.value
        columns = [
            Column("Token", lambda token: token.label, width=170 if scan else 0, mono=True),
            Column(
                "Verdict",
                lambda token: "× under-trained" if token.suspect else "low",
                width=120,
                tooltip="Low: among the lowest scores, but above the threshold, or added and trained since.",
                colour=lambda token: "bad" if token.suspect else "muted",
            ),
            Column("ID", lambda token: token.id, "d", 72),
            Column("Score", lambda token: token.score, ".4f", 76, score_tip),
        ]
        if repeats:
            chances = repeats.probabilities

            def colour(token: UntrainedToken) -> str | None:
                return "bad" if repeats.conclusive and chances.get(token.id, 1) < FAILS_BELOW else None

            columns.append(
                Column(
                    "Repeats", lambda token: chances.get(token.id), percent, 72, _REPEAT_TIP, colour=colour
                )
            )
        if scan:
            excerpts = {i: f"  {hit.first_document:,}: {hit.excerpt}" for i, hit in scan.found.items()}
            excerpt_tip = "The document's number and the text around the token. A double click opens it."
            columns += [
                Column("In corpus", lambda token: scan.times(token.id), ",", 80, "How often it occurs."),
                Column("  First seen", lambda token: excerpts.get(token.id, ""), tooltip=excerpt_tip),
            ]
        return columns

    def _open_excerpt(self, token: UntrainedToken) -> None:
        if self.scan.value and token.id in self.scan.value.found:
            self.session.open_on_compare(self.scan.value.found[token.id].excerpt)

    def accept_drop(self, path: Path) -> bool:
        if wanted := is_data(path):
            self.picker.set_source(DataSource(str(path)))
        return wanted

    def save_state(self) -> dict[str, Any]:
        return {"measure": self.chart.measure.key, "data": self.picker.save_state()}

    def restore_state(self, state: dict[str, Any]) -> None:
        self.chart.measure.choose(state.get("measure"))
        self.picker.restore_state(state["data"] if isinstance(state.get("data"), dict) else {})
