"""What measuring a corpus gives."""

from dataclasses import dataclass

from tokenloupe.core.habits import Habit
from tokenloupe.corpus.causes import Cause
from tokenloupe.corpus.decision import Decision


@dataclass(frozen=True)
class CorpusResult:
    """One tokenizer on one corpus, without special tokens. A ratio is None where it would divide by zero."""

    tokenizer: str
    data: str
    documents: int
    bytes: int
    words: int
    tokens: int
    unknown_tokens: int
    characters: int
    lost_characters: int  # dropped or changed by a round trip, whitespace included
    lost_whitespace: int
    byte_tokens: int
    whole_words: int
    vocabulary_size: int
    vocabulary_used: int
    fertility: float | None
    bytes_per_token: float | None
    whole_word_share: float | None
    unknown_share: float | None
    lost_share: float | None
    byte_share: float | None
    renyi_declared: float | None  # V is the whole vocabulary
    renyi_observed: float | None  # V is the tokens that occur
    unspaced: bool  # much of the text has no spaces, so measures by word mean little
    most_lost: tuple[tuple[str, int], ...]
    document_lengths: tuple[tuple[int, int], ...]  # tokens, and how many documents have that many
    token_lengths: tuple[tuple[int, int], ...]  # whole characters, and how many tokens have that many
    templated_documents: int = 0  # conversations that were counted as the chat template writes them
    dropping_documents: int = 0  # those of which it leaves out a part
    dropped_parts: tuple[str, ...] = ()  # such as "tool calls"
    notes: tuple[str, ...] = ()  # on how the corpus was read

    def share_fitting(self, context: int) -> float:
        """The share of documents with at most `context` tokens."""
        return sum(count for length, count in self.document_lengths if length <= context) / self.documents


@dataclass(frozen=True)
class Split:
    ids: tuple[int, ...]
    labels: tuple[str, ...]


@dataclass(frozen=True)
class Word:
    """A word as each tokenizer splits it after a space."""

    text: str
    count: int
    splits: tuple[Split, ...]

    def tokens(self, tokenizer: int) -> int:
        return len(self.splits[tokenizer].ids)


@dataclass(frozen=True)
class Document:
    number: int  # from 1
    text: str  # cut if very long
    tokens: tuple[int, ...]


@dataclass(frozen=True)
class Part:
    """A file, a language or a column's value, under each tokenizer."""

    name: str
    documents: int
    characters: int
    tokens: tuple[int, ...]
    lost_share: tuple[float, ...]
    dropping_documents: tuple[int, ...]
    is_rest: bool  # what belongs to no other part
    winners: tuple[str, ...] = ()
    margin: float | None = None
    causes: tuple[tuple[Cause, ...], ...] = ()  # of a language, for each tokenizer; counted on its start
    language: str = ""  # in English, where `name` is a language's code

    @property
    def title(self) -> str:
        return self.language or self.name


@dataclass(frozen=True)
class Breakdown:
    by: str  # "file", "folder", "language" or a column
    is_quoted: bool  # the parts' names are the user's data
    is_detected: bool  # they are languages as a model reads them
    parts: tuple[Part, ...]  # largest first
    verdict: str = ""


@dataclass(frozen=True)
class CorpusComparison:
    """Several tokenizers on one corpus."""

    names: tuple[str, ...]  # short, for sentences and charts
    verdict: str
    decision: Decision
    results: tuple[CorpusResult, ...]
    breakdown: Breakdown | None
    habits: tuple[tuple[Habit, ...], ...]  # for each tokenizer: digits, then indentation
    notes: tuple[str, ...]
    overlap: tuple[int, ...] = ()  # entries shared with the first tokenizer, by decoded bytes
    pair: tuple[int, int] | None = None  # the winner and its closest rival: the two that differ below
    differing_words: tuple[Word, ...] = ()
    differing_documents: tuple[Document, ...] = ()
    fragmented_words: tuple[tuple[Word, ...], ...] = ()  # for each tokenizer
