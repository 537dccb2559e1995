"""What training changed: how far each layer and each row moved between two checkpoints, and the loss."""

import math
import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tokenloupe.checks.case import optional
from tokenloupe.checks.evidence import Token, token
from tokenloupe.checks.findings import DoctorRequest
from tokenloupe.checks.layers import Shift, amounts, as_text, layer_shifts, weight_shifts
from tokenloupe.checks.loss_verdict import loss_verdict
from tokenloupe.checks.sources import Sources
from tokenloupe.checks.vocabularies import difference, id_in
from tokenloupe.core import notes, progress, wording
from tokenloupe.core.checkpoint import Checkpoint, MatrixName
from tokenloupe.core.errors import Choice, InputError
from tokenloupe.core.matrix import Matrix, row_norms
from tokenloupe.core.neighbours import nearest_to_rows
from tokenloupe.core.scan import scan
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.checkpoints.adapter import Adapter, BaseMissing, read_adapter
from tokenloupe.formats.checkpoints.effective import LayerChange
from tokenloupe.formats.checkpoints.losses import LossCurve, read_losses
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
from tokenloupe.formats.location import locate, split_options, with_option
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

    @property
    def description(self) -> str:
        rank = f" of rank {self.rank}" if self.rank else ""
        alpha = f" (alpha {self.alpha})" if self.alpha else ""
        targets = f" on {', '.join(self.targets)}" if self.targets else ""
        return (
            f"{self.method}{rank}{alpha}{targets}, with {self.trainable_parameters:,} trainable parameters. "
            f"It {'trains' if self.touches_vocabulary else 'does not train'} the vocabulary "
            f"(embedding: {self.embedding}; head: {self.head})."
        )


@dataclass(frozen=True)
class TrainingChanges:
    after: str
    before: str | None
    movements: tuple[Movement, ...]  # the embedding's, then an untied head's
    adapter: AdapterSummary | None
    verdict: str
    steps: tuple[Choice, ...] = ()  # other checkpoints of the same run
    weights: tuple[Shift, ...] = ()  # every tensor but the embedding and the head, in the network's order
    layers: tuple[Shift, ...] = ()
    losses: tuple[LossCurve, ...] = ()
    notes: tuple[str, ...] = ()  # what is approximate, or was left out

    @property
    def loss_verdict(self) -> str:
        return loss_verdict(self.losses)


@dataclass(frozen=True)
class Neighbourhood:
    """A token's nearest rows, each with its cosine. `before` is empty for a row that is new."""

    token: Token
    before: tuple[tuple[Token, float], ...]
    after: tuple[tuple[Token, float], ...]


@notes.kept_in_result
def training_changes(model: str, base: str | None = None, before: str | None = None) -> TrainingChanges:
    """`model` against `before`, such as an earlier step, or else against its base.

    The loss is published first, since the layers of a large model take a while to read.
    """
    sources = Sources(DoctorRequest(model, base))
    adapter = _summarise(sources.adapter) if sources.adapter else None
    losses = read_losses(locate(model))
    found = TrainingChanges(sources.model_source, None, (), adapter, "Measuring the layers…", losses=losses)
    progress.publish(found)
    if sources.checkpoint is None and sources.adapter:
        notes.note(f"The adapter's base is needed to show how rows moved. {sources.why_not('checkpoint')}")
        measured = weight_shifts(sources.adapter, _lone_adapter(before) if before else None)
        return _with_weights(replace(found, before=before), *measured)
    checkpoint = sources.checkpoint or load_checkpoint(model)
    steps = tuple(choice for choice in checkpoint.alternatives if "#step=" in choice.source)
    before = before or sources.base_source or next((choice.source for choice in reversed(steps)), None)
    if before is None:
        return replace(found, verdict="Choose the base, or an earlier step, to compare with.")
    if base and sources.adapter and before != base and "base" not in split_options(before)[1]:
        before = with_option(before, "base", base) if read_adapter(locate(before)) else before
    earlier = load_checkpoint(before)
    found = replace(found, before=before, steps=steps, movements=_movements(sources, checkpoint, earlier))
    return _with_weights(found, *weight_shifts(checkpoint, earlier))


def _lone_adapter(source: str) -> Adapter:
    if adapter := read_adapter(locate(source)):
        return adapter
    raise BaseMissing(source, "An adapter without its base cannot be compared with it.", "Give the base.")


def _with_weights(found: TrainingChanges, weights: list[Shift], is_whole: bool) -> TrainingChanges:
    layers = layer_shifts(weights)
    verdict = f"{_layers_verdict(weights, layers, is_whole)} {_rows_verdict(found.movements)}".strip()
    return replace(found, weights=tuple(weights), layers=tuple(layers), verdict=verdict)


def _movements(sources: Sources, checkpoint: Checkpoint, earlier: Checkpoint) -> tuple[Movement, ...]:
    tokenizer, old_tokenizer = sources.own, optional(lambda: load_tokenizer(earlier.name))
    origin = sources.base_tokenizer or old_tokenizer
    new = sorted(
        {*(difference(tokenizer, origin).new if tokenizer and origin else ()), *sources.initialised_ids}
    )
    moved = difference(tokenizer, old_tokenizer).moved if tokenizer and old_tokenizer else {}
    if moved:
        notes.note("Tokens have other IDs than before, so each row is compared with that of the same string.")
    names: list[LayerName] = ["embedding"]
    if checkpoint.has_head and earlier.has_head and not (checkpoint.tied and earlier.tied):
        names.append("head")
    movements = []
    for name in names:
        try:
            now, then = getattr(checkpoint, name), getattr(earlier, name)
        except InputError as error:
            notes.note(f"The {name}'s rows were not compared. {error.cause}")
            continue
        if now.width != then.width:
            cause = f"Its rows have {then.width:,} values and those of {checkpoint.name} have {now.width:,}."
            raise InputError(earlier.name, cause, "Choose the model that the fine-tune started from.")
        movements.append(_movement(name, checkpoint, _distances(now, then, moved), tokenizer, new))
    return tuple(movements)


def _distances(now: Matrix, then: Matrix, moved: dict[int, int]) -> np.ndarray:
    """`moved` has the earlier ID of each token that had another."""
    origins = np.arange(len(now))
    for item in moved.keys() & range(len(now)):
        origins[item] = moved[item]
    is_old = origins < len(then)
    distances = np.where(is_old, 0, np.nan).astype(np.float32)
    # float32 holds any earlier value exactly, so even a difference as small as rounding is training's.
    is_widened = now.dtype == "float32" != then.dtype
    changed = np.flatnonzero(is_old) if moved or is_widened else differing_rows(now, then)
    typical = profile(then).norm or 1.0

    def measure(part: slice) -> None:
        ids = changed[part]
        distances[ids] = row_norms(now.rows(ids) - then.rows(origins[ids])) / typical

    scan(len(changed), now.width, measure, "Measuring the rows")
    return distances


def _movement(
    name: LayerName,
    checkpoint: Checkpoint,
    distances: np.ndarray,
    tokenizer: Tokenizer | None,
    new: list[int],
) -> Movement:
    order = np.argsort(-np.nan_to_num(distances, posinf=0), kind="stable")[:_MOST_MOVED]
    most = tuple(
        Moved(token(tokenizer, item), float(distances[item])) for item in order if distances[item] > 0
    )
    # A row that the earlier model lacks has no known start, but an untrained one still looks it.
    unseen = [item for item in new if item < len(distances) and np.isnan(distances[item])]
    still = {item for item in new if item < len(distances) and distances[item] == 0}
    if tokenizer:
        side: MatrixName = "output" if name == "head" else "input"
        still |= UntrainedRows(checkpoint, tokenizer, new).never_learnt(unseen, side).keys()
    return Movement(name, distances, most, len(new), tuple(token(tokenizer, item) for item in sorted(still)))


def _layers_verdict(weights: list[Shift], layers: list[Shift], is_whole: bool) -> str:
    changed = [weight for weight in weights if weight.distance]
    if broken := [weight for weight in weights if math.isnan(weight.distance)]:
        return (
            f"There is NaN or infinity in {wording.count(len(broken), 'weight')}, first in {broken[0].name}."
        )
    moved = [layer for layer in layers if layer.distance]
    if not (moved or is_whole):
        return "The change in the layers could not be measured."
    if not changed:
        return "No layer changed."
    if not moved:
        return f"No layer changed, but {wording.listed([weight.name for weight in changed], most=2)} did."
    values, is_relative = amounts(moved)
    most = values.index(max(values))
    where = f"{moved[most].name} most, by {as_text(values[most], is_relative)}"
    return f"{wording.count(len(moved), 'layer')} changed, {where}."


def _rows_verdict(movements: tuple[Movement, ...]) -> str:
    if not movements:
        return ""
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
        names = optional(lambda: load_tokenizer(source)) or tokenizer
        row = id_in(names, tokenizer, token_id) if names and tokenizer else None
        row = token_id if row is None else row
        if not 0 <= row < len(rows):
            return ()
        allowed = np.arange(len(rows)) < (names.size if names else len(rows))
        (found,) = nearest_to_rows(rows, [row], _NEIGHBOURS, allowed=allowed)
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
        method=adapter.method,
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
