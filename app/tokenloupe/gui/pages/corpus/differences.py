"""The tabs of words and of documents that stand out."""

from PySide6.QtWidgets import QComboBox

from tokenloupe.core import wording
from tokenloupe.core.display import shorten, show_text
from tokenloupe.corpus.results import CorpusComparison
from tokenloupe.gui.pages.corpus.links import Inspect, OpenOnCompare
from tokenloupe.gui.pages.corpus.splits import LinkTable
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Card, EmptyState
from tokenloupe.gui.widgets.table import Column
from tokenloupe.gui.widgets.text import button

_DEFAULT_TERMS = 20


def _as_link(_: object) -> str:
    return "a_edge"


def _short(comparison: CorpusComparison) -> list[str]:
    return [shorten(show_text(name), 22) for name in comparison.names]


class WordsTab(Card):
    def __init__(self, session: Session, inspect: Inspect, open_on_compare: OpenOnCompare) -> None:
        super().__init__("Words", "Click one to see it on Compare; Ctrl-click to select several.")
        self._shown: tuple[int, ...] = ()
        self._session = session
        self._comparison: CorpusComparison | None = None
        self.listing = QComboBox()
        self.listing.setAccessibleName("Which words")
        self.listing.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.listing.activated.connect(self._fill)
        self.wizard_button = button(
            "", self._make_tokens, tooltip="Open the expansion wizard with these words"
        )
        self.header.addWidget(self.listing)
        self.header.addWidget(self.wizard_button)
        self.table = LinkTable("Words", link_column=0)
        self.table.item_activated.connect(lambda word: open_on_compare(" " + word.text, self._shown))
        self.table.token_chosen.connect(lambda tokenizer, token_id, _: inspect(tokenizer, token_id))
        self.table.selectionModel().selectionChanged.connect(self._name_the_button)
        self.table.model().modelReset.connect(self._name_the_button)
        self.empty = EmptyState()
        self.body.addWidget(self.table, 1)
        self.body.addWidget(self.empty, 1)

    def show_comparison(self, comparison: CorpusComparison) -> None:
        self._comparison = comparison
        chosen = self.listing.currentText()
        self.listing.clear()
        names = self.table.names = _short(comparison)
        if comparison.pair:
            self.listing.addItem(
                "Where {} and {} differ most".format(*(names[at] for at in comparison.pair)), None
            )
        for index, name in enumerate(names):
            self.listing.addItem(f"Most fragmented by {name}", index)
        self.listing.setCurrentIndex(max(0, self.listing.findText(chosen)))
        self._fill()

    def _fill(self) -> None:
        assert self._comparison is not None
        names, focus = self.table.names, self.listing.currentData()
        pair = self._comparison.pair or ()
        shown = self._shown = pair if focus is None else tuple(dict.fromkeys([focus, *pair]))[:2]
        columns = [
            Column(
                "Word", lambda word: word.text, width=190, colour=_as_link, tooltip="As it is after a space"
            ),
            Column("Count", lambda word: word.count, ",", 72, "How often it occurs in the corpus"),
        ]
        if focus is None:
            words = self._comparison.differing_words
            meaning = "Tokens that {1} needs for this word over the whole corpus, less those that {0} needs"
            gap = Column(
                "Difference",
                lambda word: word.count * (word.tokens(shown[1]) - word.tokens(shown[0])),
                "+,",
                90,
                meaning.format(*(names[at] for at in shown)),
            )
        else:
            words = self._comparison.fragmented_words[focus]
            meaning = (
                f"Tokens that {names[focus]} would save over the whole corpus if this word were one token"
            )
            gap = Column(
                "Extra tokens", lambda word: word.count * (word.tokens(focus) - 1), ",", 100, meaning
            )
        columns.append(gap)
        self.table.split_columns = {len(columns) + place: index for place, index in enumerate(shown)}
        for at in shown:
            split = Column(f"  Split by {names[at]}", lambda word, at=at: " ".join(word.splits[at].labels))  # type: ignore[misc]
            columns.append(split)
        self.table.set_columns(columns)
        self.table.set_items(words)
        self.table.setVisible(bool(words))
        self.empty.setVisible(not words)
        reason = (
            "Both need the same number of tokens for every frequent word."
            if focus is None
            else "No frequent word is split."
        )
        self.empty.say(f"{reason} Choose another list or another corpus.")

    def _terms(self) -> list[str]:
        return [word.text for word in self.table.selected_items() or self.table.items[:_DEFAULT_TERMS]]

    def _name_the_button(self) -> None:
        count = len(self._terms())
        which = wording.count(count, "word") if self.table.selected_items() else f"the top {count}"
        self.wizard_button.setText(f"Make tokens of {which}…")
        self.wizard_button.setVisible(count > 0)

    def _make_tokens(self) -> None:
        self._session.make_tokens(self._terms())


class DocumentsTab(Card):
    def __init__(self, open_on_compare: OpenOnCompare) -> None:
        super().__init__("Documents that differ most", "Click a text to open it on Compare.")
        self.table = LinkTable("Documents", link_column=1)
        self.table.item_activated.connect(lambda document: open_on_compare(document.text, self._pair))
        self._pair: tuple[int, ...] = ()
        self.empty = EmptyState()
        self.body.addWidget(self.table, 1)
        self.body.addWidget(self.empty, 1)

    def show_comparison(self, comparison: CorpusComparison) -> None:
        documents = comparison.differing_documents
        self.table.setVisible(bool(documents))
        self.empty.setVisible(not documents)
        if not comparison.pair:
            self.empty.say("Add a second tokenizer above to see where they differ.")
            return
        one, other = self._pair = comparison.pair
        a, b = (_short(comparison)[at] for at in comparison.pair)
        self.empty.say(f"{a} and {b} need the same number of tokens for every document.")
        self.table.set_columns(
            [
                Column("Number", lambda each: each.number, ",", 72, "Its place among the documents, from 1"),
                Column("Text", lambda each: each.text[:300], colour=_as_link),
                Column(a, lambda each: each.tokens[one], ",", 72, f"Tokens under {a}"),
                Column(b, lambda each: each.tokens[other], ",", 72, f"Tokens under {b}"),
                Column(
                    "Difference",
                    lambda each: each.tokens[other] - each.tokens[one],
                    "+,",
                    72,
                    f"{b} less {a}",
                ),
            ]
        )
        self.table.set_items(documents)
