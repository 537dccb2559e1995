"""How far each weight of a network moved, read a block of rows at a time and without torch."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tokenloupe.core import notes, progress, wording
from tokenloupe.core.checkpoint import Checkpoint, Tensor
from tokenloupe.core.matrix import Matrix
from tokenloupe.core.scan import scan
from tokenloupe.formats.checkpoints.adapter import Adapter, AdapterCheckpoint
from tokenloupe.formats.checkpoints.changes import alters_the_base, change_of, is_understood, modules_of
from tokenloupe.formats.checkpoints.counterparts import Counterparts
from tokenloupe.formats.checkpoints.effective import EffectiveBias, EffectiveTensor, LayerChange
from tokenloupe.formats.checkpoints.stored import MappedTensor, numpy_dtype, transposed

_LAYER = re.compile(r"((?:.*?\.)??\d+)\.")
_PLAIN_DTYPES = ("float64", "float32", "float16", "bfloat16")


@dataclass(frozen=True)
class Shift:
    """How far a weight, or the changed weights of a layer, moved. Both figures are Frobenius norms."""

    name: str
    distance: float  # NaN if a value is not finite
    norm: float | None  # before the change; None if that weight cannot be read

    @property
    def relative(self) -> float | None:
        return self.distance / self.norm if self.norm else None


@dataclass(frozen=True)
class _Weight:
    """A stored tensor, and the LoRA on it if there is one."""

    stored: Tensor | None = None  # None if the base lacks it, or cannot be opened
    lora: LayerChange | None = None
    is_transposed: bool = False  # GPT-2 stores its linear layers as inputs by outputs


def amounts(shifts: Sequence[Shift]) -> tuple[list[float], bool]:
    """Values that compare with each other, and whether they are shares of the weights rather than distances.

    A weight that was all zeros, as a bias can be, has no share: it counts as wholly changed.
    """
    if any(shift.norm is None for shift in shifts):
        return [shift.distance for shift in shifts], False
    return [shift.distance / (shift.norm or shift.distance or 1) for shift in shifts], True


def as_text(amount: float, is_relative: bool) -> str:
    if math.isnan(amount):
        return "not finite"
    digits = np.format_float_positional(amount * (100 if is_relative else 1), 3, fractional=False, trim="-")
    return digits + "%" * is_relative


def layer_of(name: str) -> str | None:
    """Such as `model.layers.3`; None outside the numbered layers."""
    return match[1] if (match := _LAYER.match(name)) else None


def weight_shifts(
    after: Checkpoint | Adapter, before: Checkpoint | Adapter | None
) -> tuple[list[Shift], bool]:
    """In the network's order, without the embedding and the head; and whether all could be measured.

    A lone `Adapter` is one without its base. The weights that an adapter leaves alone are not listed.
    """
    now = _weights(after)
    then = _weights(before) if before else {}
    earlier_names = Counterparts(then)
    shifts = []
    unread = []
    start, earlier_start = _start_of(after), _start_of(before)
    if start != earlier_start:
        notes.note(
            f"Not measured: the LoRA, which started from {start or earlier_start} and not from zero. "
            "That start is not saved with it. Compare it with an earlier step of the same run."
        )
    for done, name in enumerate(sorted(now, key=_in_order)):
        progress.report("Measuring each layer", done, len(now))
        weight, earlier = now[name], then.get(earlier_names.of(name) or "", _Weight())
        is_same = _is_same(weight.stored, earlier.stored)
        if is_same and not (weight.lora or earlier.lora):
            continue
        if start != earlier_start and (weight.lora or earlier.lora):
            continue
        shift = _from_factors(name, weight, earlier) if is_same else None
        if shift := shift or _from_values(name, weight, earlier):
            shifts.append(shift)
        elif weight.stored is None or "float" in weight.stored.dtype or not weight.stored.dtype.islower():
            unread.append(name)
    if unread:
        notes.note(
            f"Not measured: {wording.count(len(unread), 'weight')}, such as {unread[0]}. They are new, "
            "of another shape, quantised, or not downloaded."
        )
    if any(shift.norm is None for shift in shifts):
        notes.note(
            "The base's layers are missing, quantised or not downloaded, so a change is given by its own "
            "size and not as a share of the weight. DoRA's rescaling, if any, is then left out."
        )
    adapter = _adapter_of(after)
    modules = modules_of(adapter.tensors).items() if adapter else ()
    is_known = not adapter or all(is_understood(module, parts, adapter.config) for module, parts in modules)
    return shifts, is_known and start == earlier_start and not unread


def _adapter_of(model: Checkpoint | Adapter | None) -> Adapter | None:
    if isinstance(model, AdapterCheckpoint):
        return model.adapter
    return model if isinstance(model, Adapter) else None


def _start_of(model: Checkpoint | Adapter | None) -> str:
    """Such as "pissa", for a LoRA whose first value was taken out of the base."""
    adapter = _adapter_of(model)
    return str(adapter.config["init_lora_weights"]) if adapter and alters_the_base(adapter.config) else ""


def layer_shifts(weights: list[Shift]) -> list[Shift]:
    """Each numbered layer, by those of its weights that changed."""
    layers: defaultdict[str, list[Shift]] = defaultdict(list)
    for weight in weights:
        if layer := layer_of(weight.name):
            layers[layer].append(weight)
    shifts = []
    for layer, own in layers.items():
        changed = [weight for weight in own if weight.distance] or own
        norms = [weight.norm for weight in changed if weight.norm is not None]
        distance = math.hypot(*(weight.distance for weight in changed))
        shifts.append(Shift(layer, distance, math.hypot(*norms) if len(norms) == len(changed) else None))
    return shifts


def _in_order(name: str) -> list[str]:
    return [word.zfill(9) if word.isdecimal() else word for word in name.split(".")]


def _weights(model: Checkpoint | Adapter) -> dict[str, _Weight]:
    if isinstance(model, Adapter):
        return _adapted({}, model, ())
    if isinstance(model, AdapterCheckpoint):
        adapter = model.adapter
        head = adapter.head.module if model.base.has_head else ""
        return _adapted(_weights(model.base), adapter, (adapter.embedding.module, head))
    vocabulary = (*model.roles.embeddings, model.roles.head)
    return {name: _Weight(tensor) for name, tensor in model.tensors.items() if name not in vocabulary}


def _adapted(base: dict[str, _Weight], adapter: Adapter, left_out: tuple[str, ...]) -> dict[str, _Weight]:
    weights, names, config = dict(base), Counterparts(base), adapter.config
    unknown = []
    for module, parts in modules_of(adapter.tensors).items():
        if module in left_out:
            continue
        if not is_understood(module, parts, config):
            unknown.append(module)
            continue
        change = change_of(module, parts, config)
        name = names.of(f"{module}.weight") or f"{module}.weight"
        if change.lora_a and change.lora_b:
            weights[name] = _with_lora(change.saved_base or base.get(name, _Weight()).stored, change, adapter)
        elif whole := change.trained_copy or parts.get("weight"):
            weights[name] = _Weight(whole)
        name = names.of(f"{module}.bias") or f"{module}.bias"
        if change.lora_bias:
            bias = change.bias or base.get(name, _Weight()).stored
            weights[name] = _Weight(EffectiveBias(bias, change.lora_bias, change.scaling))
        elif change.bias:
            weights[name] = _Weight(change.bias)
    if unknown:
        notes.note(
            f"Not measured: {wording.count(len(unknown), 'module')}, such as {unknown[0]}. "
            "Only LoRA and DoRA "
            f"on plain matrices, and whole copies, are computed; this adapter is {adapter.method}."
        )
    return weights


def _with_lora(stored: Tensor | None, change: LayerChange, adapter: Adapter) -> _Weight:
    assert change.lora_a and change.lora_b
    shape = change.lora_b.shape[0], change.lora_a.shape[1]
    is_square = shape[0] == shape[1]
    if change.is_lookup:
        return _Weight(stored, change)
    is_flipped = adapter.config.get("fan_in_fan_out") if is_square else stored and stored.shape == shape[::-1]
    return _Weight(stored, change, bool(is_flipped))


def _is_same(one: Tensor | None, other: Tensor | None) -> bool:
    if isinstance(one, MappedTensor) and isinstance(other, MappedTensor):
        return (one.file.name, one.offset, one.shape) == (other.file.name, other.offset, other.shape)
    return one is other


def _is_readable(weight: _Weight) -> bool:
    stored, lora = weight.stored, weight.lora
    if stored is None or stored.dtype not in _PLAIN_DTYPES or not stored.is_local or 0 in stored.shape:
        return False
    if not (lora and lora.lora_a and lora.lora_b):
        return True
    shape = lora.lora_b.shape[0], lora.lora_a.shape[1]
    return stored.shape == (shape[::-1] if weight.is_transposed or lora.is_lookup else shape)


def _from_factors(name: str, weight: _Weight, earlier: _Weight) -> Shift | None:
    """Two LoRAs on one matrix, or one against none, without forming B @ A. None if the rows are needed."""
    is_readable = _is_readable(weight) and _is_readable(earlier)
    loras = [(sign, each.lora) for sign, each in ((1, weight), (-1, earlier)) if each.lora]
    if is_readable and (earlier.lora or any(lora.magnitude for _, lora in loras)):
        return None
    factors = [
        (sign * lora.scaling * _values(lora.lora_b), _values(lora.lora_a))
        for sign, lora in loras
        if lora.lora_a and lora.lora_b
    ]
    if len({(len(b), a.shape[1]) for b, a in factors}) > 1 or any(b.shape[1] != len(a) for b, a in factors):
        return None
    b, a = np.hstack([b for b, _ in factors]), np.vstack([a for _, a in factors])
    with np.errstate(all="ignore"):
        square = float(np.sum((b.T @ b) * (a @ a.T)))
    norm = None
    if is_readable:
        matrix = _matrix(earlier, False)
        norm = _root(sum(scan(*matrix.shape, lambda part: _square(matrix.take(part)))))
    return Shift(name, _root(square), norm)


def _from_values(name: str, weight: _Weight, earlier: _Weight) -> Shift | None:
    if not (weight.stored and earlier.stored and _is_readable(weight) and _is_readable(earlier)):
        return None
    if weight.stored.shape != earlier.stored.shape:
        return None
    is_transposed = weight.is_transposed or earlier.is_transposed
    now, then = _matrix(weight, is_transposed), _matrix(earlier, is_transposed)
    # Saving in a coarser type is not training, so the earlier values are rounded in the same way.
    dtype = weight.stored.dtype
    rounded = numpy_dtype(dtype) if "16" in dtype and dtype != earlier.stored.dtype else np.float32

    def squares(part: slice) -> tuple[float, float]:
        old = then.take(part)
        return _square(now.take(part) - old.astype(rounded, copy=False).astype(np.float32)), _square(old)

    distance, norm = np.sum(scan(*now.shape, squares), axis=0)
    return Shift(name, _root(distance), _root(norm))


def _matrix(weight: _Weight, is_transposed: bool) -> Matrix:
    stored = weight.stored
    assert stored is not None
    if len(stored.shape) != 2:
        shape = math.prod(stored.shape[:-1]), math.prod(stored.shape[-1:])
        if isinstance(stored, MappedTensor) and stored.strides is None:
            return replace(stored, shape=shape).matrix()
        return Matrix(stored.array().reshape(shape))
    stored = transposed(stored) if is_transposed else stored
    return (EffectiveTensor(stored, weight.lora) if weight.lora else stored).matrix()


def _values(factor: Tensor) -> np.ndarray:
    return factor.matrix().take(slice(None)).astype(np.float64)


def _square(values: np.ndarray) -> float:
    return float(np.vecdot(values, values).sum(dtype=np.float64))


def _root(square: float) -> float:
    return math.sqrt(max(0.0, square)) if math.isfinite(square) else math.nan
