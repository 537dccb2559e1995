"""Training only the new rows, and a control that gets the same training and no new tokens."""

import io
import math
import time
from collections import Counter
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.errors import InputError, blame
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.corpus.samples import GENERAL
from tokenloupe.expansion.corpus import read_corpus
from tokenloupe.expansion.old_rows import old_rows
from tokenloupe.expansion.plan import Plan, make_plan
from tokenloupe.expansion.proof.passages import choose_passages
from tokenloupe.expansion.recipe import Recipe
from tokenloupe.expansion.rows import GIVEN, Rows, initial_rows
from tokenloupe.formats.data import DataSource, read_documents
from tokenloupe.inference.training.steps import optimise, schedule

_CONTROL_VERSION = 1
_TOKENS_IN_FLIGHT = 256


def control_name(first_id: int) -> str:
    """Named by its batch's first new ID, so that later batches do not replace it."""
    return f"tokenloupe/control-{first_id}.npz"


@dataclass(frozen=True)
class Settings:
    passages: int = 8  # for each new token
    epochs: int = 2
    rate: float = 1.0  # times the default learning rate

    def check(self) -> None:
        if self.passages < 1 or self.epochs < 1 or not 0 < self.rate < math.inf:
            cause = "The passages, epochs and learning rate must all be above 0."
            raise InputError("The training settings", cause, "Leave them at their defaults.")


@dataclass(frozen=True)
class Training:
    """The record of a run, as the manifest keeps it."""

    method: str  # rows, lora or prefix
    settings: Settings
    passages: int
    device: str
    seconds: float
    losses: tuple[float, ...]
    control_losses: tuple[float, ...]  # empty when only distilling, which leaves the original as it is
    unseen: tuple[str, ...] = ()  # terms that the corpus lacks, so that nothing taught them
    is_split: bool = True  # False when the corpus was too small to keep lines out

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> "Training":
        lists = {key: tuple(value[key]) for key in ("losses", "control_losses", "unseen")}
        return cls(**{**value, **lists, "settings": Settings(**value["settings"])})


@dataclass(frozen=True)
class Control:
    """The trained rows of the old tokens that the terms are made of today."""

    ids: tuple[int, ...]
    embedding: np.ndarray
    head: np.ndarray | None
    bias: np.ndarray | None

    def to_bytes(self) -> bytes:
        arrays = {key: np.asarray(value) for key, value in asdict(self).items() if value is not None}
        np.savez(buffer := io.BytesIO(), allow_pickle=False, version=_CONTROL_VERSION, **arrays)
        return buffer.getvalue()

    @classmethod
    def read(cls, path: Path) -> "Control":
        with blame(path, "It cannot be read", "Restore the file."), np.load(path) as saved:
            if saved["version"] != _CONTROL_VERSION:
                raise ValueError(f"it has version {saved['version']}")
            return cls(tuple(saved["ids"].tolist()), saved["embedding"], saved.get("head"), saved.get("bias"))


@dataclass(frozen=True)
class Refined:
    rows: Rows
    training: Training
    control: Control | None
    first_id: int

    @property
    def extras(self) -> dict[str, Any]:
        return {"training": asdict(self.training)}

    @property
    def attachments(self) -> dict[str, bytes]:
        return {control_name(self.first_id): self.control.to_bytes()} if self.control else {}


def training_bytes(checkpoint: Checkpoint, tokens: int = 0) -> int:
    """Beyond the network itself: a step's activations and logits, and the original's states of `tokens`."""
    config, (rows, width) = checkpoint.text_config, checkpoint.embedding.shape
    layers = config.get("num_hidden_layers") or config.get("n_layer") or config.get("num_layers") or 32
    return 4 * (_TOKENS_IN_FLIGHT * (24 * layers * width + 6 * rows) + (tokens + 6000) * width)


def check_memory(model: str, tokens: int = 0) -> str:
    """Where training would run, in words. Raises, before anything is loaded, if it does not fit."""
    from tokenloupe.core import wording
    from tokenloupe.formats.loading import load_checkpoint
    from tokenloupe.inference.network import check_runnable, free_memory, place

    checkpoint = load_checkpoint(model)
    check_runnable(checkpoint)
    try:
        device, dtype = place(checkpoint, extra := training_bytes(checkpoint, tokens))
    except InputError as error:
        fix = "Export it with the training script (--training-script), and run that on a larger machine."
        raise InputError(model, error.cause.replace("Running", "Training"), fix) from None
    needed = extra + dtype.itemsize * sum(math.prod(t.shape) for t in checkpoint.tensors.values())
    where = {"cpu": "the processor", "cuda": "the GPU (CUDA)", "mps": "the GPU (MPS)"}[device]
    return (
        f"Runs on {where}, in about {wording.size(needed)} of the {wording.size(free_memory(device))} free."
    )


def training_passages(
    data: DataSource | None, new: Tokenizer, first_id: int, settings: Settings, seed: int
) -> tuple[list[str], Counter[int], bool]:
    """The passages, each new ID's count of them, and whether the corpus has lines left to evaluate on."""
    if data is None:
        raise InputError("Training", "It needs a corpus.", "Choose one (--data) in which the terms occur.")
    settings.check()
    corpus = read_corpus(data)
    texts, uses = choose_passages(corpus.mining, new, first_id, settings.passages, seed)
    if not texts:
        raise InputError(data.path, "None of the new terms occurs in it.", "Choose a corpus with them.")
    return texts, uses, bool(corpus.held_out)


def refine(recipe: Recipe, settings: Settings, given: Rows | None = None) -> Refined:
    """Starts from the recipe's initialiser, or from `given` rows. Publishes a `Curve` after each step."""
    from tokenloupe.inference.network import load_network
    from tokenloupe.inference.training.lessons import Lessons
    from tokenloupe.inference.training.trainable import TrainableRows

    started, plan = time.monotonic(), make_plan(recipe)
    edit, is_decoder = plan.edit, plan.checkpoint.kind == "decoder"
    texts, uses, is_split = training_passages(
        recipe.data, edit.tokenizer, edit.base.size, settings, recipe.seed
    )
    unseen = tuple(term for term, forms in edit.forms.items() if not any(map(uses.get, forms.values())))
    tokens = sum(map(len, edit.base.encode_ids(texts)))
    check_memory(recipe.model, tokens)
    network = load_network(recipe.model, training_bytes(plan.checkpoint, tokens)).requires_grad_(False)
    start, control = initial_rows(plan, given), _untrained_control(plan)
    lessons = Lessons(network, edit.base, edit.tokenizer, texts, is_decoder)
    if is_decoder:
        lessons.add_general(list(read_documents(GENERAL.data)), recipe.seed, control.ids)
    steps = schedule([len(passage.new) for passage in lessons.passages], settings.epochs, recipe.seed)

    def train(ids: Any, first: Any, stage: str, steps_after: int) -> tuple[Any, tuple[float, ...]]:
        rows = TrainableRows(network, edit.base.size, ids, first, lessons.sample)
        draw = np.random.default_rng(recipe.seed)
        loss = partial(lessons.loss, rows, is_control=first is control, draw=draw)
        losses = optimise(rows.groups(settings.rate), steps, loss, stage, steps_after)
        values = {key: rows.result(key) for key in ("embedding", "head", "bias")}
        return replace(first, **values), tuple(round(loss, 4) for loss in losses)

    new_ids = [token.id for token in edit.tokens]
    rows, losses = train(new_ids, start, "Training the new rows", len(steps) * lessons.predicts)
    trained, control_losses = (
        train(control.ids, control, "Training the control", 0) if lessons.predicts else (None, ())
    )
    device, seconds = network.device.type, round(time.monotonic() - started, 1)
    training = Training(
        "rows", settings, len(texts), device, seconds, losses, control_losses, unseen, is_split
    )
    return Refined(replace(rows, methods=(GIVEN,) * len(new_ids)), training, trained, edit.base.size)


def _untrained_control(plan: Plan) -> Control:
    old = old_rows(plan.checkpoint, plan.edit.base)
    ids = sorted({piece for token in plan.edit.tokens for piece in token.old_ids})
    head = None if old.head is None else old.head.rows(ids)
    return Control(tuple(ids), old.embedding.rows(ids), head, None if old.bias is None else old.bias[ids])
