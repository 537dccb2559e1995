"""An evaluation on screen: the numbers that matter first, and the evidence in further tabs."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QLayout, QScrollArea, QTabWidget, QWidget

from tokenloupe.core.display import show_text
from tokenloupe.expansion.evaluation.results import Evaluation, TokenResult
from tokenloupe.expansion.pair import Continued, Piece
from tokenloupe.gui.pages.expand.controls import DRIFTS, holding, wrapping_table
from tokenloupe.gui.pages.expand.example import ExampleView
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.chip import Chip
from tokenloupe.gui.widgets.frame import Frame
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import ElidedLabel, Label, column, row, set_tone, tip
from tokenloupe.report import expansion as report
from tokenloupe.report.document import MARKS
from tokenloupe.report.headline import DRIFT, headline_figures

_TILES = 6
_ANSWERS_SHOWN = 500  # each row's height is measured
_TOKEN_COLUMNS = (
    Column("New token", lambda t: t.label, width=160, tooltip="Those that drift most come first", mono=True),
    Column(
        "Drift",
        lambda t: t.drift,
        ".2f",
        60,
        DRIFT,
        colour=lambda t: "warning" if (t.drift or 0) > 1 else None,
    ),
    Column("Uses", lambda t: t.uses, ",", 60, "In the held-out text"),
    Column("Was", lambda t: " ".join(t.pieces), tooltip="The pieces that it replaces", mono=True),
    Column(
        "Nearest", lambda t: " ".join(t.neighbours[:5]), tooltip="Old tokens with the nearest rows", mono=True
    ),
    Column("Review", lambda t: report.review_text(t) or None, tooltip="Questions and decisions"),
)
_CHANGE_COLUMNS = (
    Column(
        "Everyday words before", lambda c: " ".join(p.label for p in c.before), tooltip="Old split", mono=True
    ),
    Column("After", lambda c: " ".join(p.label for p in c.after), tooltip="New split", mono=True),
    Column("Times", lambda c: c.count, ",", 60, "In the general text"),
)


_ANSWER_COLUMNS = (
    Column("Question", lambda m: m.question or m.term, width=190, tooltip="The worst terms come first"),
    Column("Meaning", lambda m: m.summary, width=84, tooltip="From both answers", colour=lambda m: m.tone),
    Column(
        "Drift", lambda m: m.reading_drift if m.answer_drift is None else m.answer_drift, ".2f", 56, DRIFTS
    ),
    Column("The original answers", lambda m: " ".join(m.before.split()), tooltip="Greedily"),
    Column("The expanded model answers", lambda m: " ".join(m.after.split()), tooltip="Greedily"),
)


def _continuations(name: str, first: str) -> DataTable:
    def colour(item: Continued) -> str | None:
        return "muted" if item.before == item.after else None

    columns = (
        Column(first, lambda item: item.prompt, tooltip="What both models were given"),
        Column("The original goes on", lambda item: item.before, tooltip="Both get the same random draws"),
        Column(
            "The expanded model goes on",
            report.continued_text,
            tooltip="With any new tokens that it wrote",
            colour=colour,
        ),
    )
    return wrapping_table(name, columns)


class EvaluationView(QTabWidget):
    def __init__(self, session: Session, pricing: QLayout, prompt_box: QWidget) -> None:
        super().__init__()
        self._session = session
        self._result: Evaluation | None = None
        self.example = ExampleView(session)
        self.tiles = [
            (Label(role="figure"), Label(wrap=True), ElidedLabel(role="muted")) for _ in range(_TILES)
        ]
        grid = QGridLayout()
        for place, tile in enumerate(self.tiles):
            grid.addLayout(column(row(tile[0], (tile[1], 1)), tile[2], spacing=0), *divmod(place, 3))
            grid.setColumnStretch(place % 3, 1)
        self.risks = Label(wrap=True)
        self.risks.setAlignment(Qt.AlignmentFlag.AlignTop)
        risks = QScrollArea(widgetResizable=True)  # however many there are, the controls stay in view
        risks.setWidget(self.risks)
        risks.setMinimumHeight(18)
        self.harm = Label(wrap=True)
        self.limits = Label(wrap=True)
        self.tokens = DataTable("New tokens by drift", _TOKEN_COLUMNS)
        self.tokens.item_chosen.connect(self._choose)
        self.prompts = _continuations("Prompts", "Prompt")
        self.samples = _continuations("Samples", "Opening")
        self.answers = wrapping_table("Answers about each term", _ANSWER_COLUMNS)
        self.changes = DataTable("Everyday words that change", _CHANGE_COLUMNS)
        prompt_box.setFixedHeight(52)
        for title, layout in (
            ("Summary", column(self.example, grid, (risks, 1), pricing, spacing=8)),
            ("Answers", column(self.answers)),
            ("Worst tokens", column(self.tokens)),
            ("Prompts", column(prompt_box, (self.prompts, 1))),
            ("General text", column(self.harm, (row((self.samples, 3), (self.changes, 2)), 1))),
            ("Not measured", column(self.limits, None)),
        ):
            layout.setContentsMargins(0, 10, 0, 0)
            self.addTab(Frame(holding(layout)), title)

    def show_evaluation(self, found: Evaluation) -> None:
        self._result = found
        figures = headline_figures(found)
        for place, (value, caption, note) in enumerate(self.tiles):
            for label in (value, caption, note):
                label.setVisible(place < len(figures))
            for figure in figures[place : place + 1]:
                value.setText(f"{MARKS[figure.tone]} {figure.value}".strip())
                value.setToolTip(tip(figure.meaning))
                set_tone(value, figure.tone)
                caption.setText(figure.caption)
                caption.setToolTip(tip(figure.meaning))
                note.show_text(figure.note)
        before, after = (found.examples[0].before, found.examples[0].after) if found.examples else ((), ())
        self.example.show_chips(
            [Chip(piece.label, piece.id, "a" if piece.changed else "") for piece in before],
            [Chip(piece.label, self._link(piece), "b" if piece.changed else "") for piece in after],
        )
        self.risks.setText("\n".join(f"• {show_text(risk)}" for risk in found.risks))
        self.risks.setVisible(bool(found.risks))
        set_tone(self.risks, "" if found.tone == "good" else found.tone)
        self.tokens.set_items(found.tokens)
        self.prompts.set_items(found.prompts)
        self.harm.setText(report.harm_sentence(found))
        for table, items in ((self.samples, found.harm.samples), (self.changes, found.harm.changes)):
            table.set_items(items)
            table.setVisible(bool(items))
        self.answers.set_items(found.meanings[:_ANSWERS_SHOWN])
        self.setTabVisible(1, bool(found.meanings))
        self.setTabVisible(2, bool(found.tokens))
        self.setTabVisible(3, found.base.bits_per_byte is not None)
        self.limits.setText("\n\n".join(f"• {item}" for item in found.not_measured))

    def _has_new_rows(self) -> bool:
        return self._result is not None and self._session.setup.model == self._result.expanded.source

    def _link(self, piece: Piece) -> int | None:
        return piece.id if not piece.changed or self._has_new_rows() else None

    def _choose(self, token: TokenResult) -> None:
        if self._has_new_rows():
            self._session.select_row(token.id)
        else:
            self._session.notify("Open the expanded model at the top to see this token's row.")
