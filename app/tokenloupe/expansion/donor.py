"""Rows from a donor model that already has the token, by way of the tokens that both models have.

For a few terms, the donor's row is written as a sparse sum of those tokens' rows, by orthogonal matching
pursuit (arXiv 2506.06607). The same sum of this model's rows is the new row.
"""

from dataclasses import dataclass, replace

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.errors import InputError
from tokenloupe.core.matrix import Matrix, row_norms, unit_rows
from tokenloupe.expansion.old_rows import old_rows
from tokenloupe.expansion.plan import Plan
from tokenloupe.expansion.rows import GIVEN, Rows, make_rows, starts_of
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer

_ATOMS = 16
_MOST_ANCHORS, _FEWEST_ANCHORS = 24_000, 200
_BATCH = 256
_PENALTY = 0.001  # of the ridge regression
_ALIKE, _SHARPNESS = 10, 20


@dataclass(frozen=True)
class Donated:
    rows: Rows  # only for the tokens that the donor has
    terms: tuple[str, ...]


def donate(plan: Plan, donor: str) -> Donated:
    theirs, their_tokenizer = load_checkpoint(donor), load_tokenizer(donor)
    edit, old = plan.edit, old_rows(plan.checkpoint, plan.edit.base)
    usable = list(enumerate(their_tokenizer.all_bytes[: len(theirs.embedding)]))
    ids = {raw: i for i, raw in reversed(usable) if raw and i not in their_tokenizer.special_ids}
    tokens = [token for token in edit.tokens if edit.tokenizer.token_bytes(token.id) in ids]
    if not tokens:
        raise InputError(
            donor, "It has none of the new terms as one token.", "Choose a donor from your field."
        )
    shared = [(i, ids[raw]) for i, raw in enumerate(edit.base.all_bytes) if raw in ids and old.is_trained[i]]
    if len(shared) < _FEWEST_ANCHORS:
        cause = f"It shares only {len(shared)} tokens with {plan.recipe.model}."
        raise InputError(donor, cause, "Choose a donor for the same language.")
    ours, anchors = np.array(shared[:: len(shared) // _MOST_ANCHORS + 1]).T
    wanted = [ids[edit.tokenizer.token_bytes(token.id) or b""] for token in tokens]

    def carried(source: Matrix, target: Matrix) -> np.ndarray:
        atoms = np.nan_to_num(source.rows(anchors))
        centre = atoms.mean(axis=0)
        chosen, weights = matching_pursuit(atoms - centre, source.rows(wanted) - centre, _ATOMS)
        # Round the mean, so that the weights sum to 1: scaling a head row wrecks its logit.
        mean = target.rows(ours).mean(axis=0)
        return np.stack(
            [mean + w @ (target.rows(ours[c]) - mean) for c, w in zip(chosen, weights, strict=True)]
        )

    rows = make_rows(plan, tokens, starts_of(plan, tokens))
    their_head = theirs.head if theirs.has_head else theirs.embedding
    head = None if old.head is None else carried(their_head, old.head)
    rows = replace(
        rows, methods=(GIVEN,) * len(tokens), embedding=carried(theirs.embedding, old.embedding), head=head
    )
    return Donated(rows, tuple(token.term for token in tokens if token.role == "term"))


def mapped_from(
    donor: Matrix, anchors: np.ndarray, wanted: np.ndarray, own: Matrix, twins: np.ndarray, mean: np.ndarray
) -> np.ndarray:
    """For a whole vocabulary, two quicker guesses at each wanted row, as distances from the `mean` row.

    They are a ridge regression, and a blend of the nearest anchors. `twins` are the anchors' IDs in `own`.
    """
    step = len(anchors) // _MOST_ANCHORS + 1
    theirs, ours = np.nan_to_num(donor.rows(anchors[::step])), np.nan_to_num(own.rows(twins[::step])) - mean
    centre = theirs.mean(axis=0)
    theirs -= centre
    gram, units = theirs.T @ theirs, unit_rows(theirs)
    penalty = _PENALTY * gram.diagonal().mean() * np.eye(len(gram), dtype=np.float32)
    mapping = np.linalg.solve(gram + penalty, theirs.T @ ours)
    guesses = np.empty((len(wanted), 2, own.width), np.float32)
    for first in range(0, len(wanted), _BATCH):
        progress.report("Matching the donor's rows", first, len(wanted))
        rows = np.nan_to_num(donor.rows(wanted[first : first + _BATCH])) - centre
        cosines = unit_rows(rows) @ units.T
        best = np.argpartition(cosines, -_ALIKE)[:, -_ALIKE:]
        weights = np.exp(_SHARPNESS * np.take_along_axis(cosines, best, 1))
        alike = (weights[:, None] @ ours[best])[:, 0] / weights.sum(axis=1, keepdims=True)
        guesses[first : first + _BATCH] = np.stack([rows @ mapping, alike], axis=1)
    return guesses


def matching_pursuit(atoms: np.ndarray, targets: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each target, the places of `count` atoms, and the least-squares weights that rebuild it."""
    count, lengths = min(count, *atoms.shape), np.maximum(row_norms(atoms), 1e-12)
    chosen, weights = np.zeros((len(targets), count), np.int64), np.zeros((len(targets), count), np.float32)
    for first in range(0, len(targets), _BATCH):
        part = slice(first, first + _BATCH)
        residual = targets[part]
        for step in range(count):
            progress.report("Matching the donor's rows", first + len(residual) * step / count, len(targets))
            scores = np.abs(residual @ atoms.T) / lengths
            np.put_along_axis(scores, chosen[part, :step], -1, axis=1)
            chosen[part, step] = scores.argmax(axis=1)
            basis = atoms[chosen[part, : step + 1]]
            fitted = np.linalg.pinv(basis @ basis.mT, hermitian=True) @ (basis @ targets[part, :, None])
            weights[part, : step + 1], residual = fitted[..., 0], targets[part] - (fitted.mT @ basis)[:, 0]
    return chosen, weights
