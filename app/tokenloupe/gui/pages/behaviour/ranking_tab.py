"""The training samples, and the tokens, on which the model is worst or has changed most."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSpinBox

from tokenloupe.behaviour.inputs import Request
from tokenloupe.behaviour.ranking import MAX_SAMPLES, RankedSample, RankedToken, Ranking, rank
from tokenloupe.behaviour.verdict import chance
from tokenloupe.gui.pages.behaviour.view import View
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.switch import Switch
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import Label, column, row

_MOST = 100_000
_ORDERS = {
    "worst": ("Worst", "Samples by their mean surprise; tokens by their share of the loss."),
    "changed": ("Changed most", "By how far the two models lie apart."),
}
_BITS = Column("Surprise", lambda each: each.bits, ".2f", 56, "The model's, in bits per token")
_AGAINST = Column("Against", lambda each: each.other_bits, ".2f", 68, "The other model's surprise")
_KL = Column("Change", lambda each: each.kl, ".2f", 52, "How far their predictions lie apart: KL, in nats")
_SAMPLES = (
    Column("No.", lambda each: each.place + 1, ",", 56, "Its number in the data"),
    Column("Text", lambda each: each.excerpt),
    _BITS,
    _AGAINST,
    _KL,
    Column("Stop", lambda each: each.stop, chance, 92, "The chance of stopping where its answer ends"),
)
_TOKENS = (
    Column("Token", lambda each: each.label, mono=True),
    Column("Count", lambda each: each.count, ",", 60),
    _BITS,
    _AGAINST,
    _KL,
)


class RankingTab(View):
    sample_chosen = Signal(int)  # its place in the data

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._shown: Ranking | None = None
        self.order = Switch(_ORDERS)
        self.limit = QSpinBox(minimum=1, maximum=_MOST, singleStep=100)
        self.limit.setKeyboardTracking(False)
        self.limit.setValue(MAX_SAMPLES)
        self.limit.setSuffix(" samples")
        self.limit.setAccessibleName("Most samples to score")
        self.samples = DataTable("Samples", _SAMPLES)
        self.tokens = DataTable("Tokens", _TOKENS)
        cards = (
            Card("Samples", "double-click to open one"),
            Card("Tokens", "double-click for its worst sample"),
        )
        for card, table in zip(cards, (self.samples, self.tokens), strict=True):
            card.body.setContentsMargins(8, 8, 4, 4)
            card.header.setContentsMargins(6, 0, 0, 0)
            card.body.addWidget(table, 1)
        controls = row(self.order, None, Label("At most", "muted"), self.limit)
        self.setLayout(column(controls, (row((cards[0], 5), (cards[1], 4)), 1), spacing=6))
        self.order.changed.connect(self._reorder)
        self.limit.valueChanged.connect(lambda: self.run(may_be_costly=False))
        self.samples.item_activated.connect(lambda each: self.sample_chosen.emit(each.place))
        self.tokens.item_activated.connect(lambda each: self.sample_chosen.emit(each.worst_sample))
        self.tokens.item_chosen.connect(lambda each: session.show_token(each.id, each.label))

    def start(self, request: Request) -> None:
        self.job.start(rank, request, self.limit.value())

    def _reorder(self) -> None:
        for table in (self.samples, self.tokens):
            table.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.show_result(self._shown)

    def show_result(self, result: Ranking | None) -> None:
        self._shown = result
        is_alone = bool(result and not result.names[1:])
        self.order.buttons["changed"].setEnabled(not is_alone)
        samples, tokens = (list(result.samples), list(result.tokens)) if result else ([], [])
        if self.order.value == "changed":
            samples.sort(key=_change, reverse=True)
            tokens.sort(key=_change, reverse=True)
        for table, columns, items in ((self.samples, _SAMPLES, samples), (self.tokens, _TOKENS, tokens)):
            table.set_items(items)
            for each in (_AGAINST, _KL):
                table.setColumnHidden(columns.index(each), all(each.value(item) is None for item in items))

    def judge(self, result: Ranking) -> tuple[str, str]:
        return result.verdict, result.tone


def _change(item: RankedSample | RankedToken) -> float:
    if item.kl is not None:
        return item.kl
    return 0 if item.other_bits is None else abs(item.bits - item.other_bits)
