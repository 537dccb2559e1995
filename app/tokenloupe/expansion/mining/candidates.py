"""What mining finds."""

from dataclasses import dataclass, replace

from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.core.wording import listed, percent
from tokenloupe.expansion.corpus import Corpus, even_sample
from tokenloupe.expansion.recipe import Language, Term


@dataclass(frozen=True)
class Candidate:
    term: Term
    label: str
    split: tuple[str, ...]  # today's tokens, as labels
    count: int
    saving: int  # tokens, in the mined lines
    rows: int  # added by this term and all before it


@dataclass(frozen=True)
class Limit:
    """What the pre-tokenizer lets a language save, as shares of today's tokens."""

    today: float
    lifted: float | None  # None where it does not cut at marks, or that cannot be changed
    example: tuple[str, ...]  # a word as it is cut; empty if none is cut at its marks
    scripts: tuple[str, ...]

    def sentence(self, is_lifted: bool) -> str:
        if not self.example:
            return f"No number of rows saves over {percent(self.today)}: no token spans two words."
        word, parts = "".join(self.example), " | ".join(self.example)
        cause = f"The pre-tokenizer cuts words at their marks ({word} becomes {parts})"
        if is_lifted and self.lifted:
            return (
                f"{cause}, which would stop the saving at {percent(self.today)}. "
                f"Lifted for {listed(self.scripts)} alone, the limit is {percent(self.lifted)}."
            )
        return f"{cause}, so no number of rows saves over {percent(self.today)}."


@dataclass(frozen=True)
class Mined:
    candidates: tuple[Candidate, ...]
    corpus_tokens: int  # in the mined lines; estimated from an even sample when they are many
    documents: int  # that were mined
    held_out: int  # documents kept for evaluation
    notes: tuple[str, ...] = ()
    language: Language | None = None  # for `expand`, with these terms
    limit: Limit | None = None

    def up_to(self, rows: int) -> "Mined":
        """As if only so many rows had been asked for."""
        taken = tuple(each for each in self.candidates if each.rows <= rows)
        language = self.language
        if language and language.merges and len(taken) < len(self.candidates):
            made = [left + right for left, right in language.merges]
            language = replace(
                language, merges=language.merges[: made.index(taken[-1].term.text) + 1 if taken else 0]
            )
        return replace(self, candidates=taken, language=language)


def corpus_tokens(tokenizer: Tokenizer, corpus: Corpus) -> int:
    size = sum(map(len, corpus.mining))
    sample = even_sample(corpus.mining)
    tokens = sum(map(len, tokenizer.encode_ids(sample)))
    return max(1, round(tokens * size / sum(map(len, sample))))
