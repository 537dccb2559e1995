"""The table behind the vocabulary browser: plain arrays, so that filtering needs no tokenizer."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.reach import unreachable
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.sources import Setup, TokenizerSource
from tokenloupe.vocabulary.overlap import ABSENT, Overlap, Status, count_overlap, match
from tokenloupe.vocabulary.packed import TokenTexts
from tokenloupe.vocabulary.traits import Kind, traits_of

IN_A, IN_B = 1, 2  # bits of the columns that say on which side something holds


@dataclass(frozen=True)
class VocabularyTable:
    overlap: Overlap
    texts: TokenTexts
    a_ids: np.ndarray
    b_ids: np.ndarray
    statuses: np.ndarray
    scripts: np.ndarray
    kinds: np.ndarray
    added: np.ndarray
    special: np.ndarray
    alphabetical: np.ndarray  # each entry's place in that order

    def __len__(self) -> int:
        return len(self.a_ids)

    def sides(self, mask_a: np.ndarray, mask_b: np.ndarray) -> np.ndarray:
        """Masks by ID as a column of `IN_A` and `IN_B`."""
        return _sides(mask_a, self.a_ids, mask_b, self.b_ids)


FILTERS: dict[str, Callable[[VocabularyTable], np.ndarray]] = {
    "all": lambda table: np.ones(len(table), dtype=bool),
    "shared": lambda table: table.statuses <= Status.MOVED,
    "same-id": lambda table: table.statuses == Status.SAME_ID,
    "moved": lambda table: table.statuses == Status.MOVED,
    "only-a": lambda table: table.statuses == Status.ONLY_A,
    "only-b": lambda table: table.statuses == Status.ONLY_B,
    "added": lambda table: table.added > 0,
    "special": lambda table: table.special > 0,
}


def build_table(a_source: TokenizerSource | None, b_source: TokenizerSource | None) -> VocabularyTable:
    a, b = _open(a_source), _open(b_source)
    progress.report("Matching the vocabularies", 0, 3)
    matching = match(a, b)
    a_ids, b_ids = matching.a_ids, matching.b_ids
    progress.report("Matching the vocabularies", 1, 3)
    traits_a, traits_b = traits_of(a), traits_of(b)
    progress.report("Matching the vocabularies", 2, 3)
    # Each entry's place in A's columns followed by B's.
    places = np.where(a_ids == ABSENT, a.size + b_ids, a_ids)
    both = a.all_bytes + b.all_bytes
    texts = [both[place] or b"" for place in places.tolist()]
    keys = [raw.lstrip(b" ").lower() for raw in texts]
    return VocabularyTable(
        overlap=count_overlap(matching, Setup(a_source, b_source).names),
        texts=TokenTexts.of(texts),
        a_ids=a_ids,
        b_ids=b_ids,
        statuses=matching.statuses,
        scripts=np.concatenate([traits_a.scripts, traits_b.scripts])[places],
        kinds=np.concatenate([traits_a.kinds, traits_b.kinds])[places],
        added=_sides(_is_added(a), a_ids, _is_added(b), b_ids),
        special=_sides(traits_a.kinds == Kind.SPECIAL, a_ids, traits_b.kinds == Kind.SPECIAL, b_ids),
        alphabetical=np.argsort(sorted(range(len(keys)), key=keys.__getitem__)).astype(np.int32),
    )


def find_unreachable(
    a_source: TokenizerSource | None, b_source: TokenizerSource | None
) -> tuple[np.ndarray, np.ndarray]:
    """A job of its own, because it encodes every token and the table need not wait for that."""
    return unreachable(_open(a_source)), unreachable(_open(b_source))


def _open(source: TokenizerSource | None) -> Tokenizer:
    """A side that is not open counts as a vocabulary without tokens."""
    return source.open() if source else Tokenizer("", '{"model": {"type": "BPE", "vocab": {}, "merges": []}}')


def _is_added(tokenizer: Tokenizer) -> np.ndarray:
    return np.isin(traits_of(tokenizer).kinds, (Kind.ADDED, Kind.SPECIAL))


def _sides(mask_a: np.ndarray, a_ids: np.ndarray, mask_b: np.ndarray, b_ids: np.ndarray) -> np.ndarray:
    # The appended False is what ABSENT, being -1, picks.
    in_a, in_b = np.append(mask_a, False)[a_ids], np.append(mask_b, False)[b_ids]
    return (IN_A * in_a + IN_B * in_b).astype(np.uint8)
