"""An evaluation without the user's data. Terms that were chosen are its subject, and stay."""

import re
from dataclasses import replace

from tokenloupe.expansion.corpus import everyday_english, general_text
from tokenloupe.expansion.evaluation.results import Evaluation
from tokenloupe.expansion.meaning.prompts import CHAT_QUESTIONS, PLAIN_QUESTIONS, SENTENCES
from tokenloupe.expansion.meaning.results import Meaning
from tokenloupe.expansion.pair import Harm, Piece, SplitExample

_TERMS_PICTURED = 5


def unquoted(found: Evaluation) -> Evaluation:
    """Prompts that were taken from the documents go, with what the models wrote after them."""
    if found.way != "terms":  # nobody chose these tokens, and a language's are words of the corpus
        found = replace(found, tokens=(), harm=replace(found.harm, samples=()))
    return replace(
        found,
        examples=_terms_as_example(found) or _everyday_example(found),
        prompts=found.prompts if found.has_own_prompts else (),
        meanings=tuple(map(unquoted_meaning, found.meanings)),
        harm=found.harm if _is_on_our_text(found.harm) else replace(found.harm, changes=(), samples=()),
    )


def _terms_as_example(found: Evaluation) -> tuple[SplitExample, ...]:
    commonest = sorted(found.tokens, key=lambda token: -token.uses)[:_TERMS_PICTURED]
    before = tuple(Piece(-1, piece, True) for token in commonest for piece in token.pieces)
    after = tuple(Piece(token.id, token.label, True) for token in commonest)
    return (SplitExample(before, after),) if after else ()


def unquoted_meaning(meaning: Meaning) -> Meaning:
    """A term that fits none of our questions is tried on a passage of the corpus; a relative is its word."""
    term = rf"\s?.{{1,{len(meaning.term) + 2}}}"
    frames = (frame.split("{}") for frame in (*CHAT_QUESTIONS, *PLAIN_QUESTIONS, *SENTENCES))
    ours = "|".join(re.escape(start.rstrip()) + term + re.escape(end) for start, end in frames)
    if not meaning.relative and re.fullmatch(rf"({ours})( It is a kind of \S+\.)?", meaning.question):
        return meaning
    return replace(meaning, question="", before="", after="", relative="")


def _everyday_example(found: Evaluation) -> tuple[SplitExample, ...]:
    changes = found.harm.changes[:_TERMS_PICTURED] if _is_on_our_text(found.harm) else ()
    before, after = (
        tuple(piece for each in changes for piece in getattr(each, side)) for side in ("before", "after")
    )
    return (SplitExample(before, after),) if changes else ()


def _is_on_our_text(harm: Harm) -> bool:
    ours = [" ".join(texts).split() for texts in (general_text(), everyday_english())]
    prose = " ".join(ours[0])
    return harm.words in map(len, ours) and all(sample.prompt in prose for sample in harm.samples)
