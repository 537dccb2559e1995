"""The measures as every table shows them: name, meaning and format, in one place."""

from collections.abc import Callable
from dataclasses import dataclass

from tokenloupe.corpus.decision import short_percent
from tokenloupe.corpus.results import CorpusResult


@dataclass(frozen=True)
class Measure:
    key: str  # the field of `CorpusResult`
    title: str
    meaning: str
    format: Callable[[float], str]
    by_word: bool = False
    is_loss: bool = False

    def value(self, result: CorpusResult) -> float | None:
        return None if self.by_word and result.unspaced else getattr(result, self.key)

    def text(self, result: CorpusResult) -> str:
        value = self.value(result)
        return "n/a" if value is None else self.format(value)


_count, _two, _three = "{:,}".format, "{:.2f}".format, "{:.3f}".format
_RENYI = "How evenly tokens are used, from 0 to 1 (Rényi efficiency of order 2.5). Higher is better."

MEASURES = (
    Measure(
        "tokens", "Tokens", "All tokens in the corpus, without special tokens. Fewer is cheaper.", _count
    ),
    Measure(
        "lost_share",
        "Lost",
        "Characters that are dropped or changed on the way to IDs and back, whitespace and case included. "
        "An equivalent Unicode form is no loss. A tokenizer that loses text looks cheaper than it is.",
        short_percent,
        is_loss=True,
    ),
    Measure(
        "unknown_tokens",
        "Unknown",
        "Unknown tokens, which stand for text that the model never sees.",
        _count,
        is_loss=True,
    ),
    Measure(
        "fertility",
        "Fertility",
        "Tokens per whitespace-separated word, counted in context. It means nothing for text without spaces.",
        _two,
        by_word=True,
    ),
    Measure("bytes_per_token", "Bytes/token", "UTF-8 bytes per token. Higher fits more in a context.", _two),
    Measure(
        "whole_word_share",
        "Whole words",
        "Whitespace-separated words kept as one known token, in context. Punctuation is part of its word.",
        short_percent,
        by_word=True,
    ),
    Measure(
        "byte_share",
        "Byte share",
        "Tokens that are a fallback byte or part of a character: high when the vocabulary lacks the script.",
        short_percent,
    ),
    Measure("renyi_declared", "Rényi (all)", f"{_RENYI} V is the declared vocabulary.", _three),
    Measure("renyi_observed", "Rényi (seen)", f"{_RENYI} V is the tokens observed here.", _three),
    Measure("vocabulary_used", "Distinct", "How many of the vocabulary's tokens occur here.", _count),
)
