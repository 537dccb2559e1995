"""Opening a set of weights: one file or many shards, each read as its content says."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tokenloupe.core import wording
from tokenloupe.core.checkpoint import Tensor
from tokenloupe.core.errors import Choice, InputError
from tokenloupe.formats.checkpoints.names import is_index, sibling_shards, stays_inside, weight_candidates
from tokenloupe.formats.checkpoints.safetensors import read_header
from tokenloupe.formats.checkpoints.stored import AGAIN, Incomplete, LocalFile, WeightFile
from tokenloupe.formats.hub.repository import HubRepository
from tokenloupe.formats.identify import reject_dangling_link, reject_impostor, reject_other_kind
from tokenloupe.formats.location import Folder, Location, with_option
from tokenloupe.formats.text import read_json_object

_COMPANIONS = re.compile(
    r"(\w*config|params|tokenizer|vocab|special_tokens_map|added_tokens|trainer_state|tekken)\.json"
    r"|(vocab|merges)\.txt|(tokenizer|spiece|sentencepiece\.bpe)\.model|chat_template\.jinja"
)


@dataclass
class Weights:
    file_format: str = "safetensors"
    tensors: dict[str, Tensor] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_config(path: Path | None) -> dict[str, Any]:
    if path:
        reject_impostor(path)
    return read_json_object(path)


def chosen_weights(location: Location) -> str | None:
    """The file that the user pointed at, unless it only stands for its folder, as config.json does."""
    chosen = location.options.get("file") or location.chosen
    return chosen if chosen and (is_index(chosen) or not _COMPANIONS.fullmatch(chosen)) else None


def _name_lists(location: Location, ask: bool) -> Iterator[list[str]]:
    """The files on this machine, then all that the source has; only with `ask` may that take a request."""
    if not isinstance(location, HubRepository):
        yield location.names()
        return
    yield location.local_names()
    listing = location.listing() if ask else location.known_listing
    yield [name for name in listing or () if "/" not in name]
    yield [name for name in listing or () if name.endswith(".gguf")]  # large ones get a folder each


def first_present(location: Location, names: Sequence[str], ask: bool = True) -> str | None:
    """The first of the names that the source has, without downloading it."""
    return next((name for present in _name_lists(location, ask) for name in names if name in present), None)


def find_weights(location: Location, ask: bool = True) -> list[str]:
    """A name for each set of weights that the source may mean. Downloaded ones come first."""
    if chosen := chosen_weights(location):
        return [chosen]
    return next(filter(None, map(weight_candidates, _name_lists(location, ask))), [])


def open_files(location: Location, names: list[str]) -> dict[str, WeightFile]:
    """Those of the files that exist. Of a file on the Hub, only the header is downloaded."""
    if isinstance(location, HubRepository):
        return location.open_weights(names)
    return {name: LocalFile(path) for name in names if (path := location.fetch(name))}


def shard_names(location: Location, entry: str) -> list[str]:
    """The files that hold the tensors of a weight file, an index or a shard."""
    if not is_index(entry):
        return sibling_shards(entry)
    if (path := location.fetch(entry)) is None:
        return [entry]
    weight_map = read_config(path).get("weight_map")
    if not isinstance(weight_map, dict) or not weight_map:
        raise InputError(path, "It lists no shards.", AGAIN)
    if not all(map(stays_inside, weight_map.values())):
        raise InputError(path, "It names a shard outside its own folder.", AGAIN)
    return sorted(set(weight_map.values()))


def read_weights(location: Location, entry: str) -> Weights:
    """With the option `#partial=yes`, what is missing or cut short is a note instead of an error."""
    partial = location.options.get("partial") == "yes"
    names = shard_names(location, entry)
    files = open_files(location, names)
    index = location.fetch(entry) if is_index(entry) else None
    weights = Weights(files=[file.path for file in files.values() if file.path])
    weights.files += [index] if index else []
    problems: list[InputError] = []
    if missing := [name for name in names if name not in files]:
        problems.append(_missing_files(location, missing, len(names)))
    for file in files.values():
        try:
            weights.file_format, tensors = _read_file(file)
        except Incomplete as problem:
            problems.append(problem)
            tensors = dict(read_header(file, allow_cut=True)) if _is_safetensors(file) else {}
        weights.tensors |= tensors
    if problems and not (partial and weights.tensors):
        choice = Choice("Open the part that is here", with_option(location.source, "partial", "yes"))
        raise InputError(
            problems[0].subject, problems[0].cause, problems[0].fix, [choice][: len(weights.tensors)]
        )
    weights.notes += [f"{Path(problem.subject).name}: {problem.cause}" for problem in problems]
    if index and not problems:
        absent = sorted(read_json_object(index)["weight_map"].keys() - weights.tensors.keys())
        if absent:
            listed = wording.count(len(absent), "tensor")
            weights.notes.append(f"{entry} lists {listed} that no shard holds, such as {absent[0]}.")
    return weights


def _missing_files(location: Location, missing: list[str], total: int) -> InputError:
    subject = location.subject(missing[0]) if isinstance(location, HubRepository) else missing[0]
    if isinstance(location, Folder):
        subject = str(location.path / missing[0])
        reject_dangling_link(Path(subject))
    if total == 1:
        return InputError(subject, "There is no such file.", "Check its name, or download the model again.")
    others = f", with {len(missing) - 1} more of the {total}" if len(missing) > 1 else ""
    return InputError(subject, f"This shard is missing{others}.", "Download or copy the whole model again.")


def _is_safetensors(file: WeightFile) -> bool:
    start = file.read(0, 8)
    if file.path is None:  # spare a request: no other format starts with a small number
        return len(start) == 8 and start[4:] == bytes(4) and not start.startswith(b"PK\x03\x04")
    return file.read(8, 1) == b"{"


def _read_file(file: WeightFile) -> tuple[str, dict[str, Tensor]]:
    if _is_safetensors(file):
        return "safetensors", dict(read_header(file))
    from tokenloupe.formats.checkpoints.pickles import LEGACY_MAGIC, ZIP_MAGIC, read_pickle

    start = file.read(0, 32)
    if start.startswith(ZIP_MAGIC) or LEGACY_MAGIC in start:
        return "PyTorch", read_pickle(file)
    if file.path:
        reject_impostor(file.path)
        reject_other_kind(file.path, "a checkpoint", "Choose the model's folder or its weights.")
    raise InputError(
        file.name,
        "It is not a safetensors, PyTorch or GGUF file.",
        "Choose the model's folder or its weights. If these are its weights, download them again.",
    )
