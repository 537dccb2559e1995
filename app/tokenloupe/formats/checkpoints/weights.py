"""Opening a set of weights: one file or many shards, each read as its content says."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tokenloupe.core import wording
from tokenloupe.core.checkpoint import Tensor
from tokenloupe.core.errors import Choice, InputError
from tokenloupe.formats.checkpoints.names import is_index, means_weights, weight_candidates
from tokenloupe.formats.checkpoints.safetensors import read_header
from tokenloupe.formats.checkpoints.shards import shard_names
from tokenloupe.formats.checkpoints.stored import Incomplete, LocalFile, WeightFile
from tokenloupe.formats.hub.repository import HubRepository
from tokenloupe.formats.identify import reject_dangling_link, reject_impostor, reject_other_kind
from tokenloupe.formats.location import Folder, Location, with_option
from tokenloupe.formats.text import read_json_object


@dataclass
class Weights:
    file_format: str = "safetensors"
    tensors: dict[str, Tensor] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def chosen_weights(location: Location) -> str | None:
    chosen = location.options.get("file") or location.chosen
    return chosen if chosen and means_weights(chosen) else None


def first_present(location: Location, names: Sequence[str]) -> str | None:
    """The first of the names that the source has, without downloading it."""
    present = location.names()
    return next((name for name in names if name in present), None)


def find_weights(location: Location) -> list[str]:
    """A name for each set of weights that the source may mean."""
    if chosen := chosen_weights(location):
        return [chosen]
    return (
        location.weight_sets() if isinstance(location, HubRepository) else weight_candidates(location.names())
    )


def open_files(location: Location, names: list[str]) -> dict[str, WeightFile]:
    """Those of the files that exist. Of a file on the Hub, only the header is downloaded."""
    if isinstance(location, HubRepository):
        return location.open_weights(names)
    return {name: LocalFile(path) for name in names if (path := location.fetch(name))}


def read_weights(location: Location, entry: str) -> Weights:
    """With the option `#partial=yes`, what is missing or cut short is a note instead of an error."""
    partial = location.options.get("partial") == "yes"
    names = shard_names(entry, location.fetch)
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
