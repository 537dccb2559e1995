"""Finding, in a corpus, the terms that would save the most tokens."""

from pathlib import Path
from typing import Literal

from tokenloupe.core import notes
from tokenloupe.core.errors import InputError
from tokenloupe.expansion.corpus import read_corpus
from tokenloupe.expansion.mining.candidates import Candidate, Mined, corpus_tokens
from tokenloupe.expansion.mining.continued import continue_training
from tokenloupe.expansion.mining.language import mine_language
from tokenloupe.expansion.mining.words import mine_words
from tokenloupe.expansion.recipe import MAX_TERMS
from tokenloupe.expansion.reshaping.spelling import check_spells
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.loading import load_tokenizer

__all__ = ["MODES", "Candidate", "Mined", "Mode", "mine"]

Mode = Literal["words", "phrases", "continue", "language"]
MODES: tuple[Mode, ...] = ("words", "phrases", "continue", "language")


@notes.kept_in_result
def mine(model: str, data: DataSource, limit: int, mode: Mode = "words", lifts: bool = True) -> Mined:
    """Up to `limit` terms, best first. Any leading run of them is a sound choice too.

    For a language, `limit` counts rows, and `lifts` keeps its words from being cut at their marks.
    """
    if mode not in MODES:
        raise InputError(mode, "There is no such way to mine.", f"Use {', '.join(MODES)}.")
    if not 0 < limit <= MAX_TERMS:
        raise InputError("The number of terms", f"It is {limit:,}.", f"Ask for 1 to {MAX_TERMS:,}.")
    base, corpus = load_tokenizer(model), read_corpus(data)
    with base.guard():
        if mode == "language":
            fix = "Choose a model that knows this script, or give it another tokenizer (transplant)."
            check_spells(base, corpus.mining, Path(data.path).name, fix)
            mined = mine_language(base, corpus, limit, lifts)
        else:
            found = (
                continue_training(base, corpus, limit)
                if mode == "continue"
                else mine_words(base, corpus, limit, phrases=mode == "phrases")
            )
            mined = Mined(tuple(found), corpus_tokens(base, corpus), len(corpus.mining), len(corpus.held_out))
    if not mined.candidates:
        raise InputError(data.path, "Nothing in it would save a token.", "Choose a larger corpus.")
    if corpus.held_out:
        used = f"{mined.documents:,} of its {corpus.documents:,} documents"
        notes.note(f"{Path(data.path).name}: Counts are from {used}; others are kept back for testing.")
    return mined
