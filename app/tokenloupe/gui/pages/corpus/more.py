"""The tab of what a decision seldom needs: every measure, the histograms, words, documents and latency."""

from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QStackedWidget, QWidget

from tokenloupe.corpus.results import CorpusComparison
from tokenloupe.gui.pages.corpus.differences import DocumentsTab, WordsTab
from tokenloupe.gui.pages.corpus.latency import LatencyCard
from tokenloupe.gui.pages.corpus.links import Inspect, OpenOnCompare
from tokenloupe.gui.pages.corpus.measures import LengthsCard, MeasuresCard
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.switch import Switch
from tokenloupe.gui.widgets.text import column, row

_VIEWS = {
    "measures": ("Measures", "Fertility, Rényi efficiency and the others"),
    "lengths": ("Lengths", "Of documents and of tokens, and how many documents a context window takes"),
    "words": ("Words", "The words that cost most"),
    "documents": ("Documents", "Where the two best tokenizers differ most"),
    "latency": ("Latency", "Time a model on the corpus"),
}


class MoreTab(QWidget):
    def __init__(
        self,
        session: Session,
        inspect: Inspect,
        open_on_compare: OpenOnCompare,
        said_above: Callable[[], Sequence[str]],
    ) -> None:
        super().__init__()
        self.measures = MeasuresCard(said_above)
        self.lengths = LengthsCard()
        self.words = WordsTab(session, inspect, open_on_compare)
        self.documents = DocumentsTab(open_on_compare)
        self.latency = LatencyCard(session)
        self.switch = Switch(_VIEWS)
        self.switch.changed.connect(self._switched)
        self._stack = QStackedWidget()
        for view in (self.measures, self.lengths, self.words, self.documents, self.latency):
            self._stack.addWidget(view)
        self.setLayout(column(row(self.switch, None), (self._stack, 1), spacing=4))

    def clear(self) -> None:
        self.measures.clear()
        self.latency.reset()

    def show_comparison(self, comparison: CorpusComparison) -> None:
        for view in (self.measures, self.lengths, self.words, self.documents):
            view.show_comparison(comparison)
        self.latency.use_names(comparison.names)

    def _switched(self) -> None:
        self._stack.setCurrentIndex(list(_VIEWS).index(self.switch.value))
