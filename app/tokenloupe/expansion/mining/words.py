"""Ranking words and phrases by the tokens that they would save."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field

from tokenloupe.core import progress
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.expansion.corpus import Corpus
from tokenloupe.expansion.edit import Form, Refused, VocabularyEdit, problem_with
from tokenloupe.expansion.edit.forms import old_splits
from tokenloupe.expansion.mining import units
from tokenloupe.expansion.mining.candidates import Candidate
from tokenloupe.expansion.occurrences import Occurrences, count_terms, spacing_of
from tokenloupe.expansion.plan import with_variants
from tokenloupe.expansion.recipe import Term


@dataclass
class _Entry:
    term: Term
    found: Occurrences
    split: list[int]
    bare_length: int  # 1 when the form without a space is not added
    words: list["_Entry"] = field(default_factory=list)  # of a phrase
    covered: int = 0  # occurrences that chosen phrases have taken
    is_chosen: bool = False

    @property
    def saving(self) -> int:
        """Given what has been chosen so far: a phrase and its words do not both get the credit."""
        shortened = sum(len(word.split) - 1 for word in self.words if word.is_chosen)
        spaced = max(0, self.found.spaced - self.covered) * (len(self.split) - 1 - shortened)
        return spaced + self.found.bare * max(0, self.bare_length - 1 - shortened)


def mine_words(base: Tokenizer, corpus: Corpus, limit: int, phrases: bool) -> list[Candidate]:
    spacing = spacing_of(base)
    found = units.count_words(corpus, spacing)
    longer = [
        *units.find_unspaced_words(corpus, limit),
        *(units.find_phrases(corpus, limit) if phrases else ()),
    ]
    found |= count_terms(corpus.text, longer, spacing)
    draft, chosen = VocabularyEdit(base), list[Candidate]()
    for entry in _best_first(_entries(base, _merge_spellings(base, found))):
        progress.report("Ranking terms", len(chosen), limit)
        try:
            draft.add(Form(entry.term.text))
        except Refused:
            continue
        for variant in entry.term.variants or ():
            try:
                draft.add(Form.parse(variant))
            except Refused:
                entry.bare_length = 1
        count, labels = entry.found.spaced + entry.found.bare, tuple(map(base.label, entry.split))
        chosen.append(Candidate(entry.term, entry.term.text, labels, count, entry.saving, draft.rows))
        entry.is_chosen = True
        for word in entry.words:
            word.covered += entry.found.spaced + (entry.found.bare if word is not entry.words[0] else 0)
        if len(chosen) == limit:
            break
    return chosen


def _merge_spellings(base: Tokenizer, found: dict[str, Occurrences]) -> dict[str, Occurrences]:
    """Spellings that the normaliser makes alike count as their commonest."""
    if base.backend.normalizer is None:
        return found
    merged: dict[str, tuple[str, Occurrences]] = {}
    for text, entry in sorted(found.items(), key=lambda item: -item[1].spaced - item[1].bare):
        _, total = merged.setdefault(base.backend.normalizer.normalize_str(text), (text, Occurrences()))
        total.spaced += entry.spaced
        total.bare += entry.bare
    return dict(merged.values())


def _entries(base: Tokenizer, found: dict[str, Occurrences]) -> list[_Entry]:
    terms = [
        with_variants(Term(text), entry, base) for text, entry in found.items() if not problem_with(text)
    ]
    bare = [term.text for term in terms if term.variants]
    bare_splits = dict(zip(bare, old_splits(base, [Form(text, "bare") for text in bare]), strict=True))
    entries = {
        term.text: _Entry(term, found[term.text], split, len(bare_splits.get(term.text, [0])))
        for term, split in zip(terms, old_splits(base, [Form(term.text) for term in terms]), strict=True)
    }
    for text, entry in entries.items():
        if " " in text:
            entry.words = [entries[word] for word in text.split(" ") if word in entries]
    return list(entries.values())


def _best_first(entries: list[_Entry]) -> Iterator[_Entry]:
    """Savings only fall as others are chosen, so one that is still the best when looked at again is next."""
    heap = [(-entry.saving, entry.term.text, entry) for entry in entries if entry.saving > 0]
    heapq.heapify(heap)
    while heap:
        negative, text, entry = heapq.heappop(heap)
        if entry.saving == -negative:
            yield entry
        elif entry.saving > 0:
            heapq.heappush(heap, (-entry.saving, text, entry))
