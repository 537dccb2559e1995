"""A clean copy of a model's folder, with some rows and small files changed."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from tokenloupe.core import progress
from tokenloupe.core.checkpoint import Checkpoint, Tensor
from tokenloupe.core.errors import InputError
from tokenloupe.formats.checkpoints.adapter import read_adapter
from tokenloupe.formats.checkpoints.names import ADAPTER_WEIGHTS
from tokenloupe.formats.checkpoints.safetensors import read_safetensors
from tokenloupe.formats.checkpoints.shards import shard_names
from tokenloupe.formats.checkpoints.trainer import resolve_step
from tokenloupe.formats.checkpoints.weights import find_weights, first_present
from tokenloupe.formats.loading import load_checkpoint
from tokenloupe.formats.location import Folder, locate
from tokenloupe.formats.writer.belongings import LeftOut, sort_files
from tokenloupe.formats.writer.folder import atomic_folder, check_output
from tokenloupe.formats.writer.stream import Part, size_of, whole_file, write_parts
from tokenloupe.formats.writer.tensors import UNQUANTISED, TensorEdit, safetensors_parts
from tokenloupe.formats.writer.tokenizer import json_text, tokenizer_names

Files = Mapping[str, str | bytes | None]

_MODEL, _ADAPTER = "model.safetensors", "adapter_model.safetensors"


@dataclass(frozen=True)
class Plan:
    """What a copy will hold, before any of it is written."""

    contents: Mapping[str, list[Part]]
    left_out: tuple[LeftOut, ...]

    @property
    def sizes(self) -> dict[str, int]:
        return {name: size_of(parts) for name, parts in self.contents.items()}


def model_folder(source: str) -> Path:
    """The folder that a copy is made from: downloaded if need be, and for a training run, its step."""
    return resolve_step(locate(source)).whole_folder()


def local_checkpoint(source: str) -> Checkpoint:
    """The checkpoint with all its files on this machine; one on the Hub may have been opened in parts."""
    return load_checkpoint(source if isinstance(locate(source), Folder) else model_folder(source))


def write_checkpoint(
    source: str,
    out: Path,
    *,
    edits: Mapping[str, TensorEdit],
    files: Files,
    finish: Callable[[Path], None] | None = None,
) -> tuple[LeftOut, ...]:
    """Stream a copy of `source` to `out`. `files` replaces, adds or (with None) leaves out small files.

    For an adapter, `edits` name the adapter's own tensors. `finish` is given the complete folder just before
    it takes its name: it may add files, or raise to leave nothing.
    """
    check_output(out, model_folder(source))
    plan = plan_checkpoint(source, edits=edits, files=files)
    total, done = sum(plan.sizes.values()), 0
    with atomic_folder(out, total) as draft:
        for name, parts in plan.contents.items():
            for written in write_parts(draft / name, parts):
                done += written
                progress.report("Writing the model", done, total, "bytes")
        if finish:
            finish(draft)
    return plan.left_out


def write_files(out: Path, files: Files) -> None:
    """A folder of small files alone, all or nothing."""
    with atomic_folder(out) as draft:
        for name, text in files.items():
            if text is not None:
                (draft / name).write_bytes(text.encode() if isinstance(text, str) else text)


def plan_checkpoint(source: str, *, edits: Mapping[str, TensorEdit], files: Files) -> Plan:
    location, weights = resolve_step(locate(source)), _weights(source, edits)
    carried, left_out = side_files(source, files)
    contents: dict[str, list[Part]] = {}
    for name in carried:
        try:
            if path := location.fetch(name):
                contents[name] = whole_file(path)
        except InputError:
            left_out.append(LeftOut(name, "could not be downloaded"))
    for name, text in files.items():
        if text is not None:
            contents[name] = [text.encode() if isinstance(text, str) else text]
    return Plan(contents | weights, tuple(left_out))


def side_files(source: str, files: Files) -> tuple[list[str], list[LeftOut]]:
    """The files that a copy takes over as they are, and what it leaves out. No weights are downloaded."""
    location = resolve_step(locate(source))
    entries = [first_present(location, ADAPTER_WEIGHTS)] if read_adapter(location) else find_weights(location)
    weights = {name for entry in entries if entry for name in (entry, *shard_names(entry, location.fetch))}
    carried, left_out = sort_files(location, weights)
    unfit = [name for name in tokenizer_names(location.names()) if files.get(name, "") is None]
    return (
        [name for name in carried if name not in files],
        [
            *(each for each in left_out if each.name not in files),
            *(LeftOut(name, "cannot hold the new vocabulary") for name in unfit),
        ],
    )


def _weights(source: str, edits: Mapping[str, TensorEdit]) -> dict[str, list[Part]]:
    shards = _shards(source)
    if missing := sorted(edits.keys() - {name for tensors, _ in shards.values() for name in tensors}):
        raise InputError(source, f"{missing[0]} is not stored as a plain tensor.", UNQUANTISED)
    contents: dict[str, list[Part]] = {}
    weight_map: dict[str, str] = {}
    data_size = 0
    for file_name, (tensors, path) in shards.items():
        parts = safetensors_parts(source, tensors, edits, _metadata(path) if path else {})
        contents[file_name] = whole_file(path) if path and edits.keys().isdisjoint(tensors) else parts
        weight_map |= dict.fromkeys(tensors, file_name)
        data_size += size_of(parts[1:])
    if len(shards) > 1:
        index = {"metadata": {"total_size": data_size}, "weight_map": dict(sorted(weight_map.items()))}
        contents[f"{_MODEL}.index.json"] = [json_text(index).encode()]
    return contents


def _shards(source: str) -> dict[str, tuple[Mapping[str, Tensor], Path | None]]:
    """For each weights file to write: its tensors, and the safetensors file that holds just those."""
    folder = model_folder(source)
    if adapter := read_adapter(resolve_step(locate(source))):
        if adapter.is_mlx:  # its tensors are read under PEFT's names, and must be written under its own
            return {adapter.files[0].name: (read_safetensors(adapter.files[0]), adapter.files[0])}
        path = folder / _ADAPTER
        return {_ADAPTER: (read_safetensors(path), path) if path.is_file() else (adapter.tensors, None)}
    if not find_weights(resolve_step(locate(source))):  # only a tokenizer
        return {}
    checkpoint = load_checkpoint(source)
    if "gguf" in checkpoint.file_format.lower():
        fix = "Open the Hugging Face checkpoint that it was made from, and convert the result to GGUF."
        raise InputError(source, "A GGUF file cannot be written back.", fix)
    checkpoint = local_checkpoint(source)
    paths = [path for path in dict.fromkeys(checkpoint.files) if path.suffix == ".safetensors"]
    stored = {path: read_safetensors(path) for path in paths}
    if not set(checkpoint.tensors) <= {name for tensors in stored.values() for name in tensors}:
        return {_MODEL: (checkpoint.tensors, None)}
    return {path.name if len(paths) > 1 else _MODEL: (tensors, path) for path, tensors in stored.items()}


def _metadata(path: Path) -> dict[str, str]:
    with path.open("rb") as file:
        return json.loads(file.read(int.from_bytes(file.read(8), "little"))).get("__metadata__") or {}
