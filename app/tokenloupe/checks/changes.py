"""What training changed: how far each row moved between two checkpoints."""

import math
import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tokenloupe.checks.case import optional
from tokenloupe.checks.evidence import Token, token
from tokenloupe.checks.findings import DoctorRequest
from tokenloupe.checks.sources import Sources
from tokenloupe.checks.vocabularies import difference
from tokenloupe.core import wording
from tokenloupe.core.checkpoint import Checkpoint, MatrixName
from tokenloupe.core.errors import Choice, InputError
from tokenloupe.core.matrix import Matrix, row_norms
from tokenloupe.core.neighbours import nearest_to_rows
from tokenloupe.core.scan import scan
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.checkpoints.adapter import Adapter
from tokenloupe.formats.checkpoints.effective import LayerChange
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
from tokenloupe.rows.differences import differing_rows
from tokenloupe.rows.statistics import profile
from tokenloupe.rows.untrained import UntrainedRows

LayerName = Literal["embedding", "head"]
_MOST_MOVED = 100
_NEIGHBOURS = 10


@dataclass(frozen=True)
class Moved:
    token: Token
    distance: float


@dataclass(frozen=True)
class Movement:
    """`distances` has a value per row, in lengths of a typical row; NaN for a row that is new."""

    matrix: LayerName
    distances: np.ndarray
    most_moved: tuple[Moved, ...]
    new_tokens: int
    never_moved: tuple[Token, ...]  # new tokens whose rows are still as they started

    @property
    def moved_rows(self) -> int:
        return int(np.count_nonzero(self.distances > 0))


@dataclass(frozen=True)
class AdapterSummary:
    method: str
    rank: int | None
    alpha: float | None
    targets: tuple[str, ...]
    trainable_parameters: int
    embedding: str  # what it does to the embedding, in words
    head: str
    touches_vocabulary: bool


@dataclass(frozen=True)
class TrainingChanges:
    after: str
    before: str | None
    movements: tuple[Movement, ...]  # the embedding's, then an untied head's
    adapter: AdapterSummary | None
    verdict: str
    steps: tuple[Choice, ...] = ()  # other checkpoints of the same run


@dataclass(frozen=True)
class Neighbourhood:
    """A token's nearest rows, each with its cosine. `before` is empty for a row that is new."""

    token: Token
    before: tuple[tuple[Token, float], ...]
    after: tuple[tuple[Token, float], ...]


def training_changes(model: str, base: str | None = None, before: str | None = None) -> TrainingChanges:
    """`model` against `before`, such as an earlier step, or else against its base."""
    sources = Sources(DoctorRequest(model, base))
    adapter = _summarise(sources.adapter) if sources.adapter else None
    if sources.checkpoint is None and adapter:
        return TrainingChanges(
            model, None, (), adapter, "The adapter's base is needed to show how rows moved."
        )
    checkpoint = sources.checkpoint or load_checkpoint(model)
    steps = tuple(choice for choice in checkpoint.alternatives if "#step=" in choice.source)
    before = before or sources.base_source or next((choice.source for choice in reversed(steps)), None)
    if before is None:
        return TrainingChanges(
            model, None, (), adapter, "Choose the base, or an earlier step, to compare with."
        )
    earlier = load_checkpoint(before)
    tokenizer, old_tokenizer = sources.own, optional(lambda: load_tokenizer(before))
    origin = sources.base_tokenizer or old_tokenizer
    new = sorted(
        {*(difference(tokenizer, origin).new if tokenizer and origin else ()), *sources.initialised_ids}
    )
    names: list[LayerName] = ["embedding"]
    if checkpoint.has_head and earlier.has_head and not (checkpoint.tied and earlier.tied):
        names.append("head")
    movements = tuple(_movement(name, checkpoint, earlier, tokenizer, new) for name in names)
    return TrainingChanges(sources.model_source, before, movements, adapter, _verdict(movements), steps)


def _movement(
    name: LayerName, checkpoint: Checkpoint, earlier: Checkpoint, tokenizer: Tokenizer | None, new: list[int]
) -> Movement:
    now, then = getattr(checkpoint, name), getattr(earlier, name)
    if now.width != then.width:
        cause = f"Its rows have {then.width:,} values and those of {checkpoint.name} have {now.width:,}."
        raise InputError(earlier.name, cause, "Choose the model that the fine-tune started from.")
    distances = np.full(len(now), np.nan, dtype=np.float32)
    distances[: len(then)] = 0
    changed, typical = differing_rows(now, then), profile(then).norm or 1.0

    def measure(part: slice) -> None:
        distances[changed[part]] = row_norms(now.rows(changed[part]) - then.rows(changed[part])) / typical

    scan(len(changed), now.width, measure, f"Measuring the {name}")
    order = np.argsort(-np.nan_to_num(distances, posinf=0), kind="stable")[:_MOST_MOVED]
    most = tuple(
        Moved(token(tokenizer, item), float(distances[item])) for item in order if distances[item] > 0
    )
    # A row that the earlier model lacks has no known start, but an untrained one still looks it.
    unseen = [item for item in new if len(then) <= item < len(now)]
    still = {item for item in new if item < len(distances) and distances[item] == 0}
    if tokenizer:
        side: MatrixName = "output" if name == "head" else "input"
        still |= UntrainedRows(checkpoint, tokenizer, new).never_learnt(unseen, side).keys()
    return Movement(name, distances, most, len(new), tuple(token(tokenizer, item) for item in sorted(still)))


def _verdict(movements: tuple[Movement, ...]) -> str:
    parts = []
    for movement in movements:
        if not movement.moved_rows:
            parts.append(f"no {'old ' * bool(movement.new_tokens)}row of the {movement.matrix} moved")
        elif movement.most_moved:
            rows = wording.count(movement.moved_rows, "row")
            parts.append(f"{rows} of the {movement.matrix} moved, {movement.most_moved[0].token} most")
    sentence = "; ".join(parts) or "the rows cannot be compared"
    still = {item.id for movement in movements for item in movement.never_moved}
    ending = (
        f" {len(still):,} of {wording.count(movements[0].new_tokens, 'new token')} never moved."
        if still
        else ""
    )
    return f"{sentence[0].upper()}{sentence[1:]}.{ending}"


def neighbourhood(after: str, before: str, token_id: int, matrix: LayerName = "embedding") -> Neighbourhood:
    tokenizer = optional(lambda: load_tokenizer(after))

    def nearest(source: str) -> tuple[tuple[Token, float], ...]:
        rows: Matrix = getattr(load_checkpoint(source), matrix)
        if not 0 <= token_id < len(rows):
            return ()
        names = optional(lambda: load_tokenizer(source)) or tokenizer
        allowed = np.arange(len(rows)) < (names.size if names else len(rows))
        (found,) = nearest_to_rows(rows, [token_id], _NEIGHBOURS, allowed=allowed)
        return tuple(
            (token(names, item), float(score)) for item, score in zip(found.ids, found.scores, strict=True)
        )

    return Neighbourhood(token(tokenizer, token_id), nearest(before), nearest(after))


def _summarise(adapter: Adapter) -> AdapterSummary:
    config, layers = adapter.config, (adapter.embedding, adapter.head)
    in_vocabulary = tuple(f"{layer.module}." for layer in layers if layer.module)
    others = [
        tensor
        for name, tensor in adapter.tensors.items()
        if not any(module in name for module in in_vocabulary)
    ]
    # Frozen matrices are saved along after a resize, and tied layers twice; neither is trained.
    trained = [
        tensor
        for layer in layers[: 1 if _are_one(adapter) else 2]
        for tensor in (layer.trained_copy, layer.lora_a, layer.lora_b, layer.magnitude, layer.token_rows)
        if tensor
    ]
    trained += [adapter.head.bias] if adapter.head.bias and adapter.head.trained_copy else []
    adapted = (re.search(r"([^.]+)\.(lora_|ia3_|vera_)", name) for name in adapter.tensors)
    return AdapterSummary(
        method=str(config.get("peft_type") or "PEFT").replace("LORA", "LoRA"),
        rank=config.get("r"),
        alpha=config.get("lora_alpha"),
        targets=tuple(sorted({match[1] for match in adapted if match})),
        trainable_parameters=sum(math.prod(tensor.shape) for tensor in (*others, *trained)),
        embedding=_in_words(adapter.embedding),
        head=_in_words(adapter.head),
        touches_vocabulary=any(layer.trains for layer in layers),
    )


def _are_one(adapter: Adapter) -> bool:
    follows_tokens = adapter.head.token_rows and not isinstance(
        adapter.config.get("trainable_token_indices"), dict
    )
    return bool(adapter.embedding.trains and (adapter.config.get("ensure_weight_tying") or follows_tokens))


def _in_words(layer: LayerChange) -> str:
    if layer.trained_copy:
        return "trained in full"
    if layer.lora_rows:
        return "trained through LoRA"
    if layer.token_ids:
        return f"{wording.count(len(layer.token_ids), 'row')} trained"
    return "saved, but frozen" if layer.saved_base else "not touched"
