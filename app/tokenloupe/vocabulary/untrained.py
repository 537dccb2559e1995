"""The list of a model's under-trained tokens, as the Embeddings page and `untrained` show it."""

from dataclasses import dataclass

import numpy as np

from tokenloupe.core.display import shorten
from tokenloupe.core.errors import InputError
from tokenloupe.core.fit import judge_fit
from tokenloupe.core.matrix import Matrix
from tokenloupe.core.reserved import is_reserved
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.core.wording import count, listed
from tokenloupe.formats.loading import load_checkpoint
from tokenloupe.rows.scores import Method
from tokenloupe.rows.untrained import UntrainedRows
from tokenloupe.sources import TokenizerSource

_SCORED_ZERO = " An added row, or one that would pass, scores 0 if it is the mean row, a copy or noise."
_EXPLANATIONS: dict[Method, str] = {
    "unused-direction": "The score is 1 minus the cosine to the mean of {} known to be unused.",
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
    special_ids: tuple[int, ...]  # the untrained special tokens, but for padding and reserved ones
    method: Method
    threshold: float
    median: float
    summary: str
    explanation: str
    notes: tuple[str, ...] = ()

    @property
    def scale(self) -> str:
        return f"The median is {self.median:.3g}; below {self.threshold:.3g} a token counts as under-trained."


@dataclass(frozen=True)
class Scores:
    values: np.ndarray  # of every row, listed or not
    result: Untrained


def score_rows(model: str, tokenizer_source: TokenizerSource, k: int = 100) -> Scores:
    checkpoint = load_checkpoint(model)
    matrix, tokenizer = checkpoint.embedding, tokenizer_source.open()
    rows = UntrainedRows(checkpoint, tokenizer)
    scale, signs = rows.scores, rows.find()
    values = scale.values.copy()
    missed = [
        token_id for token_id in signs if values[token_id] >= scale.threshold or token_id in tokenizer.added
    ]
    values[missed] = 0
    ordinary = np.flatnonzero(scale.is_ordinary & np.isfinite(values))
    if not len(ordinary):
        cause = "None of its rows is both finite and a token of several bytes."
        raise InputError(model, cause, "Doctor can tell what is wrong with it.")
    ranking = ordinary[np.argsort(values[ordinary], kind="stable")].tolist()
    tokens = tuple(
        UntrainedToken(i, tokenizer.text(i) or "", tokenizer.label(i), float(values[i]), i in signs)
        for i in ranking[:k]
    )
    suspects = tuple(token_id for token_id in ranking if token_id in signs)
    explanation = _EXPLANATIONS[scale.method].format(count(len(scale.unused), "row"))
    explanation += _SCORED_ZERO if scale.is_ordinary[missed].any() else ""
    unused = tokenizer.role_id("pad"), tokenizer.unknown_id
    markers = tuple(
        i
        for i in sorted(signs.keys() & tokenizer.special_ids)
        if i not in unused and not is_reserved(tokenizer.piece(i))
    )
    summary = _summarise(tokenizer, matrix, scale.method, suspects)
    if markers:
        names = listed([tokenizer.label(i) for i in markers])
        subject = count(len(markers), "special token was", "special tokens were")
        summary = f"{subject} never trained: {names}. {summary}"
    result = Untrained(
        tokens, suspects, markers, scale.method, scale.threshold, scale.median, summary, explanation
    )
    return Scores(values, result)


def _summarise(tokenizer: Tokenizer, matrix: Matrix, method: Method, suspects: tuple[int, ...]) -> str:
    if judge_fit(tokenizer, matrix).verdict in ("does-not-fit", "partly"):
        return "This tokenizer does not match the weights, so these may be the wrong names for the rows."
    if not suspects and method == "mean-direction":
        return "No token is clearly under-trained, though this model has no unused rows to compare with."
    if not suspects:
        return "No ordinary token looks under-trained."
    worst = shorten(tokenizer.label(suspects[0]), 30)
    if len(suspects) == 1:
        return f"One token looks under-trained, “{worst}”: the model may misread a text that contains it."
    return f"{len(suspects):,} tokens look under-trained, such as “{worst}”: the model may misread them."
