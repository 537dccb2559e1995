"""A model that can be run, the one that it is set against, and what running them will cost."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from tokenloupe.behaviour.base import find_base
from tokenloupe.core import notes, progress, wording
from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.errors import InputError
from tokenloupe.core.special_ids import declared_stops, is_control
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.checkpoints.adapter import AdapterCheckpoint
from tokenloupe.formats.checkpoints.stored import MappedTensor
from tokenloupe.formats.checkpoints.trainer import resolve_step
from tokenloupe.formats.hub.cache import cached_commit
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
from tokenloupe.formats.location import Folder, locate, split_options
from tokenloupe.formats.text import read_json_object
from tokenloupe.formats.tokenizers import NoVocabulary

_CONFIGS = ("config.json", "generation_config.json")
_EFFICIENCY = 0.6  # of a whole network, against bare matrix products
_WIDENING = 150  # operations that a weight's trip from memory is worth, once in each pass
_DISK_BYTES_PER_SECOND = 5e8
_WORTH_SAYING, _WORTH_ASKING = 5, 60  # seconds


class NotADecoder(InputError):
    """The model does not predict the next token."""


class Costly(InputError):
    """Running needs a download or a long time, and the request says to ask first."""


@dataclass(frozen=True)
class Model:
    source: str
    name: str  # for sentences
    checkpoint: Checkpoint
    tokenizer: Tokenizer
    stops: tuple[int, ...]

    @property
    def rows(self) -> int:
        return self.checkpoint.tensors[self.checkpoint.roles.embeddings[0]].shape[0]


@dataclass(frozen=True)
class Pair:
    model: Model
    other: Model | None = None
    base: str | None = None  # the model's, whether it is `other` or not

    @property
    def models(self) -> list[Model]:
        return [self.model, self.other] if self.other else [self.model]

    @property
    def shares_vocabulary(self) -> bool:
        return self.other is not None and _same_tokens(self.model.tokenizer, self.other.tokenizer)


def open_pair(source: str, against: str | None = None) -> Pair:
    """`against` is None for the model's base, which is then not downloaded, and "" for no other model."""
    progress.report("Opening the model")
    model = open_model(source)
    base = find_base(source)
    other = open_model(against, model.tokenizer) if against else None
    if against is None and base:
        other = open_base(model, base)
    if other and other.name == model.name:
        names = short_name(source, 2), short_name(other.source, 2)
        model = replace(model, name=names[0])
        other = replace(other, name=names[1] if names[0] != names[1] else "the other copy")
    return Pair(model, other, base)


def open_base(model: Model, base: str) -> Model | None:
    """None, with a note, if it cannot be run or is not on this machine."""
    repo, _, revision = split_options(base)[0].partition("@")
    is_needed_anyway = isinstance(model.checkpoint, AdapterCheckpoint)
    try:
        if isinstance(locate(base), Folder) or cached_commit(repo, revision or "main"):
            other = open_model(base, model.tokenizer)
            if is_needed_anyway or not _download([other]):
                return other
        notes.note(f"{model.name}: Its base, {base}, is not on this machine; name it to have it downloaded.")
    except InputError as error:
        notes.note(f"{model.name}: Its base cannot be run, so it runs alone. {error}")
    return None


def open_model(source: str, fallback: Tokenizer | None = None) -> Model:
    """`fallback` is for weights without a tokenizer, as a Trainer's steps often are."""
    checkpoint = load_checkpoint(source)
    check_predicts(checkpoint)
    try:
        tokenizer = load_tokenizer(source)
    except NoVocabulary:
        if fallback is None:
            raise
        notes.note(f"{short_name(source)}: It has no tokenizer, so {short_name(fallback.name)}'s is used.")
        tokenizer = fallback
    # PEFT reads no config from an adapter's folder.
    place = resolve_step(
        locate(checkpoint.base.name if isinstance(checkpoint, AdapterCheckpoint) else source)
    )
    declared = declared_stops({name: read_json_object(place.fetch(name)) for name in _CONFIGS})
    return Model(source, short_name(source), checkpoint, tokenizer, declared[1] if declared else ())


def check_predicts(checkpoint: Checkpoint) -> None:
    """Raise unless it is a decoder that can be run here."""
    if checkpoint.kind != "decoder":
        does = "fills in a masked word" if checkpoint.kind == "encoder" else "answers a text"
        cause = f"It is an {checkpoint.kind}, so it does not predict each token from those before it."
        fix = (
            f"On the Compare page it {does}." if checkpoint.has_head else "Its rows work on the other pages."
        )
        raise NotADecoder(checkpoint.name, cause, fix)
    task = checkpoint.adapter.config.get("task_type") if isinstance(checkpoint, AdapterCheckpoint) else None
    if not (checkpoint.has_head and checkpoint.roles.embeddings) or task not in (None, "CAUSAL_LM"):
        cause = "It has no head that predicts tokens."
        raise NotADecoder(checkpoint.name, cause, "Open the language model that it was made from.")
    progress.report("Loading torch")
    from tokenloupe.inference.network import check_runnable

    check_runnable(checkpoint)


def short_name(source: str, parts: int = 1) -> str:
    place, options = split_options(source)
    name = "/".join(re.split(r"[/\\]", place.rstrip("/\\"))[-parts:])
    name = re.sub(r"(@[0-9a-f]{7})[0-9a-f]{33}$", r"\1", name)
    return f"{name} at step {options['step']}" if options.get("step", "").isdecimal() else name


@lru_cache(maxsize=4)
def _same_tokens(first: Tokenizer, second: Tokenizer) -> bool:
    """Whether an ID that both have means the same, but for markers that were renamed."""
    return first.backend is second.backend or all(
        ours == theirs or (is_control(first, token_id) and is_control(second, token_id))
        for token_id, (ours, theirs) in enumerate(zip(first.all_bytes, second.all_bytes, strict=False))
    )


def announce_cost(models: Sequence[Model], tokens: int, passes: int, ask_first: bool = False) -> None:
    """Say how long reading so many tokens in so many passes will take each model, if it is worth saying."""
    from tokenloupe.inference.network import free_memory, operations_per_second

    seconds = 0.0
    for model in models:
        weights = model.checkpoint.parameters
        seconds += weights * (2 * tokens / _EFFICIENCY + passes * _WIDENING / 2) / operations_per_second()
        if (size := _size(model.checkpoint)) > free_memory("cpu"):
            seconds += passes * size / _DISK_BYTES_PER_SECOND
    download = _download(models)
    after = f", after a download of {wording.size(download)}" * bool(download)
    names = wording.listed([model.name for model in models])
    sentence = f"Running {names} takes about {wording.duration(seconds)}{after}."
    if ask_first and (download or seconds > _WORTH_ASKING):
        raise Costly("", sentence, "")
    if download or seconds > _WORTH_SAYING:
        progress.announce(sentence)


def _size(checkpoint: Checkpoint) -> int:
    return sum(each.byte_count for each in checkpoint.tensors.values() if isinstance(each, MappedTensor))


def _download(models: Sequence[Model]) -> int:
    """Whole files are fetched, so a tensor that is here already comes again with them."""
    stored = (getattr(model.checkpoint, "base", model.checkpoint) for model in models)
    absent = {each.name: each for each in stored if not all(t.is_local for t in each.tensors.values())}
    return sum(map(_size, absent.values()))


@contextmanager
def networks_of(models: Sequence[Model]) -> Iterator[list[Any]]:
    """Mapped, and kept for the next request. What fails within the block is blamed on the first model."""
    from tokenloupe.inference.network import running

    with ExitStack() as stack:
        yield [stack.enter_context(running(model.source)) for model in reversed(models)][::-1]
