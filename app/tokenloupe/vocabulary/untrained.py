"""Under-trained tokens, by the indicators of Land and Bartolo (2024), from the weights alone."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.display import shorten
from tokenloupe.core.errors import InputError
from tokenloupe.core.fit import judge_fit
from tokenloupe.core.matrix import Matrix, row_norms, unit_rows
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.core.wording import count
from tokenloupe.formats.loading import load_checkpoint
from tokenloupe.vocabulary.reach import NEVER_IN_UTF8, unreachable
from tokenloupe.vocabulary.source import Openable

Method = Literal["unused-direction", "mean-direction", "input-norm"]

_MIN_UNUSED = 3
_MAX_REFERENCE_ROWS = 4096
# A token is suspect within this share of the way from an unused row's score to the median score.
_SUSPECT_WITHIN = 0.4
_EXPLANATIONS: dict[Method, str] = {
    "unused-direction": "The score is 1 minus the cosine to the mean of {} that no text can reach.",
    "mean-direction": "No row is known to be unused, so the score is 1 minus the cosine to the mean of "
    "all rows. That is weaker evidence.",
    "input-norm": "The score is the input row's norm: with an untied head, only use makes a row grow.",
}


@dataclass(frozen=True)
class UntrainedToken:
    id: int
    text: str
    label: str
    score: float  # lower is more suspect
    suspect: bool  # below the threshold
    occurrences: int | None = None  # in the corpus, if one was scanned
    repeat_probability: float | None = None  # the model's best chance of copying it, if it was asked


@dataclass(frozen=True)
class Untrained:
    """Most suspect first, without special tokens and single bytes."""

    tokens: tuple[UntrainedToken, ...]
    suspect_ids: tuple[int, ...]  # all that are below the threshold, listed or not
    method: Method
    threshold: float
    median: float
    summary: str
    explanation: str

    @property
    def scale(self) -> str:
        return f"The median is {self.median:.3g}; below {self.threshold:.3g} a token counts as under-trained."


@dataclass(frozen=True)
class Scores:
    values: np.ndarray  # of every row, listed or not
    result: Untrained


def score_rows(model: str, tokenizer_source: Openable, k: int = 100) -> Scores:
    checkpoint = load_checkpoint(model)
    matrix, tokenizer = checkpoint.embedding, tokenizer_source.open()
    method, unused = _choose_method(checkpoint, tokenizer)
    if method == "input-norm":
        values = matrix.norms
    else:
        reference = unused if method == "unused-direction" else _spread(np.arange(len(matrix)))
        values = _distances_from_mean(matrix, reference)
    listed = np.flatnonzero(_listable(tokenizer, len(matrix)) & np.isfinite(values))
    if not len(listed):
        cause = "None of its rows is both finite and a token of several bytes."
        raise InputError(model, cause, "Doctor can tell what is wrong with it.")
    ranking = listed[np.argsort(values[listed], kind="stable")]
    median = float(np.median(values[listed]))
    floor = float(np.median(values[unused])) if len(unused) >= _MIN_UNUSED else 0.0
    # Unused rows that score much like the rest, as fresh noise does, mark no boundary.
    floor = floor if floor < median / 2 else 0.0
    threshold = floor + (median - floor) * _SUSPECT_WITHIN
    suspects = int(np.count_nonzero(values[listed] < threshold))
    tokens = tuple(
        UntrainedToken(i, tokenizer.text(i) or "", tokenizer.label(i), float(values[i]), place < suspects)
        for place, i in enumerate(ranking[:k].tolist())
    )
    explanation = _EXPLANATIONS[method].format(count(len(unused), "row"))
    suspect_ids = tuple(ranking[:suspects].tolist())
    summary = _summarise(tokenizer, matrix, method, suspect_ids)
    return Scores(values, Untrained(tokens, suspect_ids, method, threshold, median, summary, explanation))


def _choose_method(checkpoint: Checkpoint, tokenizer: Tokenizer) -> tuple[Method, np.ndarray]:
    """The indicator, and the rows known to be unused."""
    matrix = checkpoint.embedding
    never = (tokenizer.id_of_bytes(bytes([byte])) for byte in sorted(NEVER_IN_UTF8))
    has_bytes = tokenizer.spelling.byte_level or tokenizer.spelling.byte_fallback
    byte_ids = [token_id for token_id in never if token_id is not None] if has_bytes else []
    unused = _with_direction(matrix, np.array([*byte_ids, *range(tokenizer.size, len(matrix))], np.int64))
    # A checkpoint saved without its head was nearly always trained with a tied one.
    if checkpoint.has_head and not checkpoint.tied:
        return "input-norm", unused
    if len(unused) < _MIN_UNUSED:
        unused = _with_direction(matrix, np.union1d(unused, np.flatnonzero(unreachable(tokenizer))))
    return ("unused-direction" if len(unused) >= _MIN_UNUSED else "mean-direction"), unused


def _spread(ids: np.ndarray) -> np.ndarray:
    return ids[:: len(ids) // _MAX_REFERENCE_ROWS + 1]


def _with_direction(matrix: Matrix, ids: np.ndarray) -> np.ndarray:
    ids = _spread(ids[ids < len(matrix)])
    norms = row_norms(matrix.rows(ids))
    return ids[np.isfinite(norms) & (norms > 0)]


def _distances_from_mean(matrix: Matrix, reference: np.ndarray) -> np.ndarray:
    direction = unit_rows(np.nan_to_num(matrix.rows(reference), posinf=0, neginf=0).mean(axis=0))
    distances = np.empty(len(matrix), np.float32)
    for first, block in matrix.blocks():
        progress.report("Scoring rows", first, len(matrix))
        norms = row_norms(block)
        with np.errstate(all="ignore"):
            # A row of zeros has no direction, and is as untrained as a row can be.
            distances[first : first + len(block)] = np.where(norms == 0, 0, 1 - block @ direction / norms)
    return np.maximum(distances, 0)


def _listable(tokenizer: Tokenizer, rows: int) -> np.ndarray:
    listable = np.zeros(max(rows, tokenizer.size), dtype=bool)
    listable[: tokenizer.size] = [raw is not None and len(raw) > 1 for raw in tokenizer.all_bytes]
    listable[list(tokenizer.special_ids)] = False
    return listable[:rows]


def _summarise(tokenizer: Tokenizer, matrix: Matrix, method: Method, suspects: tuple[int, ...]) -> str:
    if judge_fit(tokenizer, matrix).verdict in ("does-not-fit", "partly"):
        return "This tokenizer does not fit the weights, so these may be the wrong names for the rows."
    if not suspects and method == "mean-direction":
        return "No token is clearly under-trained, though this model has no unused rows to compare with."
    if not suspects:
        return "No token looks under-trained."
    worst = shorten(tokenizer.label(suspects[0]), 30)
    if len(suspects) == 1:
        return f"One token looks under-trained, “{worst}”: the model may misread a text that contains it."
    return f"{len(suspects):,} tokens look under-trained, such as “{worst}”: the model may misread them."
