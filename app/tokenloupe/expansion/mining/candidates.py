"""What mining finds."""

from dataclasses import dataclass

from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.expansion.corpus import Corpus
from tokenloupe.expansion.recipe import Term

_SAMPLE_CHARS = 100_000


@dataclass(frozen=True)
class Candidate:
    term: Term
    label: str
    split: tuple[str, ...]  # today's tokens, as labels
    count: int
    saving: int  # tokens, in the mined lines
    rows: int  # added by this term and all before it


@dataclass(frozen=True)
class Mined:
    candidates: tuple[Candidate, ...]
    corpus_tokens: int  # in the mined lines; estimated from an even sample when they are many
    documents: int  # that were mined
    held_out: int  # documents kept for evaluation
    notes: tuple[str, ...] = ()


def corpus_tokens(tokenizer: Tokenizer, corpus: Corpus) -> int:
    size = sum(map(len, corpus.mining))
    sample = [text[:_SAMPLE_CHARS] for text in corpus.mining[:: size // _SAMPLE_CHARS + 1]]
    tokens = sum(map(len, tokenizer.encode_ids(sample)))
    return max(1, round(tokens * size / sum(map(len, sample))))
