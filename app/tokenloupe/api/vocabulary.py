"""Comparing vocabularies, and finding under-trained tokens."""

import os
from dataclasses import replace

from tokenloupe.core import notes
from tokenloupe.core.downloads import same_commits
from tokenloupe.core.errors import InputError
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.loading import Source
from tokenloupe.sources import Loader, Setup, TokenizerSource
from tokenloupe.vocabulary import family
from tokenloupe.vocabulary.family import FamilyCard
from tokenloupe.vocabulary.occurrences import find_occurrences
from tokenloupe.vocabulary.overlap import Overlap, count_overlap, match
from tokenloupe.vocabulary.repetition import ask_to_repeat
from tokenloupe.vocabulary.untrained import Untrained, UntrainedToken, score_rows

__all__ = [
    "FamilyCard",
    "Overlap",
    "Untrained",
    "UntrainedToken",
    "compare_vocabularies",
    "family_card",
    "find_untrained",
]


@same_commits()
def compare_vocabularies(a: Source, b: Source, *, loader: Loader = "files") -> Overlap:
    """Count the tokens that two tokenizers share. `Ġthe`, `▁the` and WordPiece's `the` are one token."""
    first, second = (TokenizerSource(os.fspath(side), loader) for side in (a, b))
    return count_overlap(match(first.open(), second.open()), Setup(first, second).names)


def family_card(tokenizer: Source, *, loader: Loader = "files") -> FamilyCard:
    """Probe a tokenizer for its stages and scripts, and how it treats digits, spaces and rare characters."""
    return family.family_card(TokenizerSource(os.fspath(tokenizer), loader))


@same_commits()
@notes.kept_in_result
def find_untrained(
    model: Source,
    *,
    k: int = 100,
    tokenizer: Source | None = None,
    data: Source | None = None,
    field: str | None = None,
    repeat: bool = False,
) -> Untrained:
    """The `k` tokens whose rows look least trained, named by `tokenizer` or else by the model's own.

    With `data`, each is also counted in that corpus. With `repeat`, the model is run and asked to copy each.
    """
    if k < 1:
        raise InputError("k", f"{k} is not above 0.", "Ask for at least one token.")
    names = TokenizerSource(os.fspath(tokenizer or model))
    result = score_rows(os.fspath(model), names, k).result
    tokens, summaries = result.tokens, [result.summary]
    ids = [token.id for token in tokens]
    if data is not None:
        scan = find_occurrences(names, DataSource.of(data, field), [*ids, *result.suspect_ids])
        tokens = tuple(replace(t, occurrences=scan.times(t.id)) for t in tokens)
        summaries.append(scan.summary(result.suspect_ids))
    if repeat:
        test = ask_to_repeat(os.fspath(model), names, ids)
        tokens = tuple(replace(t, repeat_probability=test.probabilities[t.id]) for t in tokens)
        summaries.append(test.summary)
    return replace(result, tokens=tokens, summary=" ".join(summaries))
