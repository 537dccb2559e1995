"""Where the rows of a language or of another tokenizer start, and the guesses that training then blends."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from tokenloupe.core import notes
from tokenloupe.core.errors import InputError
from tokenloupe.core.fit import judge_fit
from tokenloupe.core.matrix import Matrix
from tokenloupe.expansion.donor import mapped_from
from tokenloupe.expansion.edit import NewToken
from tokenloupe.expansion.old_rows import OldRows, old_rows
from tokenloupe.expansion.plan import Plan
from tokenloupe.expansion.recipe import Start, Transplant
from tokenloupe.expansion.reshaping.keeping import rarity_of
from tokenloupe.expansion.rows import Rows, make_rows, with_other_rows
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer

if TYPE_CHECKING:
    from tokenloupe.inference.training.blends import Blends

Donated = dict[str, np.ndarray]  # by "embedding" and "head": tokens × guesses × width, less the mean row

_WITH_DONOR = (0.6, 0.4, 0.2)  # the weights of the start, and of the donor's two guesses
_FEWEST_SHARED = 200
_LONGEST_TRAIT = 5  # pieces
GUESSES = 7


def start_rows(plan: Plan, method: str) -> Rows:
    """A token that the model cannot spell gets the mean row, which is hardly ever written."""
    tokens, blank = [_spelt(token) for token in plan.edit.tokens], Start("transformers")
    starts = [Start(method) if token.old_ids else blank for token in plan.edit.tokens]
    return with_other_rows(make_rows(plan, tokens, starts), plan, plan.resize)


def _spelt(token: NewToken) -> NewToken:
    return token if token.old_ids else replace(token, old_ids=(0,))


def _tables(old: OldRows) -> dict[str, tuple[Matrix, np.ndarray]]:
    head = {} if old.head is None else {"head": (old.head, old.mean_head)}
    return {"embedding": (old.embedding, old.mean_input), **head}


def donated_guesses(plan: Plan) -> Donated:
    """What the weights beside a transplanted tokenizer say of the new tokens; nothing if there are none."""
    edit, transplant = plan.edit, plan.recipe.reshape
    if not (isinstance(transplant, Transplant) and transplant.uses_weights and edit.tokens):
        return {}
    try:
        donor = load_checkpoint(transplant.tokenizer)
        theirs = {"embedding": donor.embedding, "head": donor.head if donor.has_head else donor.embedding}
    except InputError:
        return {}
    old, rows = old_rows(plan.checkpoint, edit.base), min(map(len, theirs.values()))
    shared = np.flatnonzero((edit.old_ids >= 0) & (edit.old_ids < old.size))
    shared = shared[(shared < rows) & old.is_trained[edit.old_ids[shared]]]
    fit = judge_fit(load_tokenizer(transplant.tokenizer), donor.embedding).verdict
    if len(shared) < _FEWEST_SHARED or fit == "does-not-fit":
        why = "they do not match that tokenizer" if fit == "does-not-fit" else "too few tokens are shared"
        notes.note(f"{transplant.tokenizer}: Its weights are not used, as {why}.")
        return {}
    wanted = np.array(list(edit.places))
    is_known = (wanted < rows) & np.array([bool(token.old_ids) for token in edit.tokens])
    return {
        key: is_known[:, None, None]
        * mapped_from(theirs[key], shared, wanted.clip(max=rows - 1), matrix, edit.old_ids[shared], mean)
        for key, (matrix, mean) in _tables(old).items()
    }


def with_donated(plan: Plan, rows: Rows, donated: Donated) -> Rows:
    tables, weights = _tables(old_rows(plan.checkpoint, plan.edit.base)), np.array(_WITH_DONOR, np.float32)
    changed = {
        key: mean + weights[0] * (getattr(rows, key) - mean) + weights[1:] @ donated[key]
        for key, (_, mean) in tables.items()
    }
    return replace(rows, **changed)


def blends_of(plan: Plan, start: Rows, donated: Donated, texts: Sequence[str]) -> "Blends":
    """`texts` are those that will be trained on."""
    from tokenloupe.inference.training.blends import Blends

    tables = _tables(old_rows(plan.checkpoint, plan.edit.base))
    splits = [_spelt(token).old_ids for token in plan.edit.tokens]
    ends = [[ids[0], ids[min(1, len(ids) - 1)], ids[-1]] for ids in splits]
    guesses = {}
    for key, (matrix, mean) in tables.items():
        pieces = (matrix.rows(column) for column in np.array(ends).T)
        average = np.stack([matrix.rows(ids).mean(axis=0) for ids in splits])
        own = np.stack([getattr(start, key), *pieces, average], axis=1) - mean
        guesses[key] = np.concatenate([own, donated[key]], axis=1) if donated else own
    weights = [_WITH_DONOR[0], 0, 0, 0, 0, *_WITH_DONOR[1:]] if donated else [1, 0, 0, 0, 0]
    kinds = [_kind(plan.edit.tokenizer.token_bytes(token.id) or b"") for token in plan.edit.tokens]
    numbers: dict[object, int] = {}
    traits = [
        [
            numbers.setdefault(trait, len(numbers))
            for trait in enumerate([(kind, min(len(ids), _LONGEST_TRAIT)), ids[0], ids[:2], ids[-1], place])
        ]
        for place, (ids, kind) in enumerate(zip(splits, kinds, strict=True))
    ]
    means = {key: mean for key, (_, mean) in tables.items()}
    return Blends(guesses, means, np.array(weights), np.array(kinds), np.array(traits), _shares(plan, texts))


def _kind(raw: bytes) -> int:
    """A number or not, and after a space or not."""
    return 2 * raw.strip().isdigit() + raw.startswith(b" ")


def _shares(plan: Plan, texts: Sequence[str]) -> np.ndarray:
    """A language's tokens were made for its corpus. Another tokenizer's follow Zipf's law."""
    edit = plan.edit
    ids, is_spelt = list(edit.places), [bool(token.old_ids) for token in edit.tokens]
    if plan.recipe.language:
        counts = Counter(chain.from_iterable(edit.tokenizer.encode_ids(texts)))
        return np.array([counts[i] + 0.3 for i in ids]) * is_spelt
    return is_spelt / (rarity_of(edit.tokenizer)[ids] + 10.0)
