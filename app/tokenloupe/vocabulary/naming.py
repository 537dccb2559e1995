"""A name, a script and a kind for every row of a matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from tokenloupe.sources import TokenizerSource
from tokenloupe.vocabulary.packed import TokenTexts
from tokenloupe.vocabulary.traits import KINDS, SCRIPTS, Kind, traits_of


@dataclass(frozen=True)
class RowTraits:
    """By row. A row without a token is named by its number."""

    texts: TokenTexts
    scripts: np.ndarray
    kinds: np.ndarray
    label_ranks: np.ndarray  # where labels compete for room, the lowest wins

    def describe(self, row: int) -> str:
        script = f" · {SCRIPTS[self.scripts[row]]}" if self.scripts[row] else ""
        return f"{KINDS[self.kinds[row]]}{script}"


def name_rows(labeller: TokenizerSource | None, rows: int, misfits: Sequence[range] = ()) -> RowTraits:
    """`misfits` are the rows for which the labeller does not fit; they stay unnamed."""
    scripts, kinds = np.zeros(rows, np.uint8), np.full(rows, Kind.NO_TOKEN, np.uint8)
    spellings: list[bytes | None] = []
    if labeller is not None:
        tokenizer = labeller.open()
        traits, spellings = traits_of(tokenizer), tokenizer.all_bytes[:rows]
        scripts[: len(spellings)], kinds[: len(spellings)] = traits.scripts[:rows], traits.kinds[:rows]
        if tokenizer.spelling.continuation:  # as `Tokenizer.label` shows them
            spellings = [(tokenizer.piece(i) or "").encode() or None for i in range(len(spellings))]
    spellings += [None] * (rows - len(spellings))
    for row in (row for row in chain.from_iterable(misfits) if row < rows):
        spellings[row], scripts[row], kinds[row] = None, 0, Kind.NO_TOKEN
    texts = TokenTexts.of([b"#%d" % row if raw is None else raw for row, raw in enumerate(spellings)])
    # Low IDs are the frequent tokens, and whole words say more about a region than fragments do.
    is_word = (kinds == Kind.WORD_START) & (texts.exact.lengths > 4)
    return RowTraits(texts, scripts, kinds, np.arange(rows) + np.where(is_word, 0, rows))
