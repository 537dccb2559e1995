"""A term's relatives: other words that its tokens now cut, as `·chole` cuts cholelithiasis."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import regex

from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.expansion.corpus import general_text, read_corpus
from tokenloupe.expansion.edit import Form
from tokenloupe.expansion.edit.forms import old_splits
from tokenloupe.expansion.meaning.prompts import Subject
from tokenloupe.expansion.old_rows import old_rows
from tokenloupe.expansion.plan import Plan
from tokenloupe.expansion.reading.terms import read_terms
from tokenloupe.expansion.recipe import DEFAULT_METHOD

if TYPE_CHECKING:
    from tokenloupe.expansion.meaning.examiner import Examiner

Relatives = dict[str, dict[str, int]]  # by term: each word, with the term's token that it holds

_WORD = regex.compile(r"(?<= )[\p{L}\p{M}]+(?=[^\p{L}\p{M}\ufffd])")
_LEAD = "What is"
_BRANCHES, _WORD_TOKENS = 4, 6
_MOST_CHARS, _MOST_WORDS = 4_000_000, 50_000
# A word that the model suggests is real if its next piece is this likely, and it is read this clearly.
_REAL_CHANCE = 0.05
_REAL_MARGIN = 0.15


class RelativeFinder:
    """Finds each term's relatives once: they depend on the original model, and not on the new rows."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._terms = {token.id: token.term for token in plan.edit.tokens}
        self._real: Relatives = {}
        self._invented: Relatives = {}

    def added_to(self, subjects: list[Subject], examiner: "Examiner") -> list[Subject]:
        """The subjects, with their real relatives and those that a decoder only invents."""
        if not examiner.is_decoder:
            return subjects
        if missing := {subject.term for subject in subjects} - self._real.keys():
            self._find(missing, examiner.original)
        return [replace(s, relatives=self._real[s.term], invented=self._invented[s.term]) for s in subjects]

    @cached_property
    def _in_text(self) -> Relatives:
        data = self._plan.recipe.data
        words = common_words([*general_text(), *(read_corpus(data).mining if data else ())])
        return relatives_among(words, self._plan.edit.tokenizer, self._terms)

    def _find(self, terms: set[str], network: Any) -> None:
        edit = self._plan.edit
        stems = (token.old_ids for token in edit.tokens if token.role == "helper" and token.term in terms)
        chances = completions(network, edit.base, stems)
        suggested, known = relatives_among(list(chances), edit.tokenizer, self._terms), self._known(chances)
        for term in terms:
            own = suggested.get(term, {})
            real = self._in_text.get(term, {}) | {word: own[word] for word in own if word in known}
            self._real[term] = real
            self._invented[term] = {word: own[word] for word in own if word not in real}

    def _known(self, chances: Mapping[str, float]) -> set[str]:
        """The suggested words that the model knows well."""
        if self._plan.recipe.method != DEFAULT_METHOD:  # the dictionary may not have been built
            return set()
        base = self._plan.edit.base
        likely = [word for word, chance in chances.items() if chance > _REAL_CHANCE]
        splits = [(tuple(ids),) for ids in old_splits(base, list(map(Form, likely)))]
        readings = read_terms(old_rows(self._plan.checkpoint, base), splits)
        return {word for word, read in zip(likely, readings, strict=True) if read.margin > _REAL_MARGIN}


def common_words(documents: Iterable[str]) -> list[str]:
    """The words of the documents, the commonest first."""
    text = " ".join(["", *documents])[:_MOST_CHARS] + " "
    return [word for word, _ in Counter(_WORD.findall(text)).most_common(_MOST_WORDS)]


def relatives_among(words: Sequence[str], new: Tokenizer, terms: Mapping[int, str]) -> Relatives:
    """The words that new tokens cut. `terms` gives the term that each new ID was added for."""
    found: Relatives = {}
    for word, (_, *ids) in zip(words, new.encode_ids([f"so {word}" for word in words]), strict=True):
        for token_id in ids if len(ids) > 1 else ():
            if token_id in terms:
                found.setdefault(terms[token_id], {}).setdefault(word, token_id)
    return found


def completions(network: Any, old: Tokenizer, stems: Iterable[Sequence[int]]) -> dict[str, float]:
    """The words that a decoder makes of these pieces, the likeliest first. It invents most of them."""
    from tokenloupe.inference.sampling import likeliest_next, sample_ids
    from tokenloupe.inference.scoring import start_id

    lead = [start_id(network, old), *old.encode_ids([_LEAD])[0]]
    if not (starts := [[*lead, *stem] for stem in stems if old.bytes_of(stem).startswith(b" ")]):
        return {}
    pairs = zip(starts, likeliest_next(network, starts, _BRANCHES), strict=True)
    branches = sorted(((chance, [*ids, i]) for ids, best in pairs for i, chance in best), reverse=True)
    endings = sample_ids(network, [ids for _, ids in branches], _WORD_TOKENS, old.size, 0, 0)
    words: dict[str, float] = {}
    for (chance, ids), ending in zip(branches, endings, strict=True):
        if whole := _WORD.match(old.bytes_of([*ids[len(lead) :], *ending]).decode(errors="replace"), 1):
            words.setdefault(whole[0], chance)
    return words
