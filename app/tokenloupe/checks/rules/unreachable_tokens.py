from collections.abc import Iterator

from tokenloupe.checks.case import NEEDS_BASE, Case, Needs
from tokenloupe.checks.check import Check, Cost, Problem, Symptom
from tokenloupe.checks.evidence import example, line, table, token
from tokenloupe.checks.sentences import named
from tokenloupe.core import wording
from tokenloupe.core.reach import unreachable
from tokenloupe.core.reserved import is_reserved
from tokenloupe.core.tokenizer import Tokenizer

_NO_MERGES = "no merges build it"
_OUTSCORED = "its parts score higher together"
_CUT_FIRST = "the normaliser or pre-tokenizer alters or cuts its text"


def find(case: Case) -> Problem | None:
    tokenizer, base = case.tokenizer, case.base_reference
    with tokenizer.guard():
        faults = dict(_among(tokenizer, _own_entries(case)) if base else _at_the_end(tokenizer))
    if not faults and not base:
        raise Needs(f"{NEEDS_BASE} {case.sources.why_not('base_tokenizer')}")
    if not faults:
        return None
    ids = sorted(faults)
    text = tokenizer.text(ids[0]) or ""
    shown = line("as tokenized", tokenizer, tokenizer.encode_ids([text])[0])
    rows = ((token(tokenizer, item), item, faults[item]) for item in ids)
    return Problem(
        "warning",
        f"No text produces {wording.count(len(ids), 'added entry', 'added entries')} of the vocabulary "
        f"({named(tokenizer, ids)}). For {tokenizer.label(ids[0])}, {faults[ids[0]]}.",
        ids[:1000],
        (
            example("The text of the first", tokenizer, text, shown),
            table("Unreachable tokens", ["Token", "ID", "Why"], rows),
        ),
    )


def _own_entries(case: Case) -> list[int]:
    """Those that the fine-tune added. Another family's whole vocabulary has its own leftovers."""
    assert case.base_reference is not None
    difference = case.base_reference.difference
    is_transplant = len(difference.replaced) > case.tokenizer.size / 20
    return [] if is_transplant else [*difference.replaced, *difference.new]


def _at_the_end(tokenizer: Tokenizer) -> Iterator[tuple[int, str]]:
    """With no base: words after the last entry that a merge builds, where an edit by hand puts them."""
    for item in reversed(range(tokenizer.model_size) if tokenizer.algorithm == "BPE" else ()):
        if not _is_entry(tokenizer, item):
            continue
        if _model_builds(tokenizer, item):
            return
        if (tokenizer.text(item) or "").replace(" ", "").isalpha():
            yield item, _NO_MERGES


def _among(tokenizer: Tokenizer, ids: list[int]) -> Iterator[tuple[int, str]]:
    ids = [item for item in ids if _is_entry(tokenizer, item)]
    produced = tokenizer.encode_ids([tokenizer.text(item) or "" for item in ids])
    for item, own in zip(ids, produced, strict=True):
        # Probing the whole vocabulary takes a while, and most entries need no more than their own text.
        if item in own or not unreachable(tokenizer)[item]:
            continue
        if _model_builds(tokenizer, item):
            yield item, _CUT_FIRST
        else:
            yield item, _NO_MERGES if tokenizer.algorithm == "BPE" else _OUTSCORED


def _is_entry(tokenizer: Tokenizer, token_id: int) -> bool:
    """An added token is matched before the model runs, and a fallback byte after it."""
    piece = tokenizer.piece(token_id) or ""
    is_bypassed = token_id in tokenizer.added or token_id == tokenizer.unknown_id or piece.startswith("<0x")
    return bool(piece) and not is_bypassed and not is_reserved(piece)


def _model_builds(tokenizer: Tokenizer, token_id: int) -> bool:
    """BPE and Unigram form a piece inside a longer word only if they form it from its letters alone."""
    piece, spelling = tokenizer.piece(token_id) or "", tokenizer.spelling
    is_word_part = (spelling.continuation and piece.startswith(spelling.continuation)) or (
        spelling.word_end and not piece.endswith(spelling.word_end)
    )
    if is_word_part or tokenizer.algorithm not in ("BPE", "Unigram"):
        return True
    built = tokenizer.backend.model.tokenize(piece.removesuffix(spelling.word_end))
    return [each.id for each in built] == [token_id]


CHECK = Check(
    code="unreachable-tokens",
    title="No text produces some of the new tokens",
    means="The fine-tune put entries into the vocabulary that encoding never gives: BPE "
    "pieces without merges, "
    "or whose merges come too late; Unigram pieces that score below their parts; and pieces that the "
    "normaliser or pre-tokenizer never lets through. With no base, only a BPE's last entries are tried.",
    matters="The words are still split as before, so their rows are never trained and no tokens are saved.",
    fix="Add the words on the Expand page, which writes the merges too, or with add_tokens.",
    spares="The base's own unreachable entries, added tokens, and reserved placeholders.",
    find=find,
    symptoms=(Symptom.IGNORED,),
    follows=("no-vocabulary", "wrong-tokenizer"),
    cost=Cost.ROWS,
    applies=lambda case: not case.gguf,
    retrain=True,
)
