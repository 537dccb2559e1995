"""A clean copy of a model's folder, with some rows and small files changed."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from tokenloupe.core import progress
from tokenloupe.core.checkpoint import Checkpoint, Tensor
from tokenloupe.core.errors import InputError, blame
from tokenloupe.formats.checkpoints.adapter import read_adapter
from tokenloupe.formats.checkpoints.safetensors import read_safetensors
from tokenloupe.formats.checkpoints.trainer import resolve_step
from tokenloupe.formats.loading import load_checkpoint
from tokenloupe.formats.location import Folder, locate
from tokenloupe.formats.text import read_json
from tokenloupe.formats.writer.folder import atomic_folder, check_output
from tokenloupe.formats.writer.stream import Part, size_of, whole_file, write_parts
from tokenloupe.formats.writer.tensors import UNQUANTISED, TensorEdit, safetensors_parts
from tokenloupe.formats.writer.tokenizer import json_text

Files = Mapping[str, str | bytes | None]

# Other copies of the weights, and a trainer's state, would no longer match what is written.
_WEIGHTS = re.compile(
    r".*\.(safetensors|bin|pt|pth|ckpt|distcp|gguf|h5|msgpack|onnx|onnx_data|ot|tflite|npz|pkl)(\.index\.json)?"
)
_MODEL_FILES = re.compile(r".*/|\w*(config|token|vocab|merges|piece|tekken|template|model|module)|LICENSE")
_OWN_FOLDERS = ("additional_chat_templates", "tokenloupe")
_LARGEST_SIDE_FILE = 200_000_000
_MODEL, _ADAPTER = "model.safetensors", "adapter_model.safetensors"


@dataclass(frozen=True)
class Plan:
    """What a copy will hold, before any of it is written."""

    folder: Path  # the source's
    contents: Mapping[str, list[Part]]
    left_out: tuple[str, ...]

    @property
    def sizes(self) -> dict[str, int]:
        return {name: size_of(parts) for name, parts in self.contents.items()}

    def is_copied(self, name: str) -> bool:
        """Whether the file is the source's, byte for byte."""
        return (self.folder / name).is_file() and self.contents[name] == whole_file(self.folder / name)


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
    drop_tensors: Collection[str] = (),
    finish: Callable[[Path], None] | None = None,
) -> None:
    """Stream a copy of `source` to `out`. `files` replaces, adds or (with None) leaves out small files.

    For an adapter, `edits` name the adapter's own tensors. `finish` is given the complete folder just before
    it takes its name: it may add files, or raise to leave nothing.
    """
    check_output(out, model_folder(source))
    plan = plan_checkpoint(source, edits=edits, files=files, drop_tensors=drop_tensors)
    total, done = sum(plan.sizes.values()), 0
    with atomic_folder(out, total) as draft:
        for name, parts in plan.contents.items():
            for written in write_parts(draft / name, parts):
                done += written
                progress.report("Writing the model", done, total, "bytes")
        if finish:
            finish(draft)


def plan_checkpoint(
    source: str, *, edits: Mapping[str, TensorEdit], files: Files, drop_tensors: Collection[str] = ()
) -> Plan:
    folder = model_folder(source)
    with blame(folder, "Its files cannot be read", "Check their permissions."):
        # A file that was chosen by itself may lie among others that have nothing to do with the model.
        is_loose = bool(locate(source).chosen)
        names = [name for name in _side_files(folder) if not is_loose or _MODEL_FILES.match(name)]
        contents = {name: whole_file(folder / name) for name in names if name not in files}
        weights = _weights(source, edits, drop_tensors)
        present = sorted(entry.name for entry in folder.iterdir() if not entry.name.startswith("."))
    for name, text in files.items():
        if text is not None:
            contents[name] = [text.encode() if isinstance(text, str) else text]
    contents |= weights
    kept = {name.partition("/")[0] for name in contents}
    return Plan(folder, contents, tuple(name for name in present if name not in kept))


def _side_files(folder: Path) -> Iterable[str]:
    for entry in sorted(folder.iterdir()):
        is_wanted = entry.is_file() and not entry.name.startswith(".") and not _WEIGHTS.fullmatch(entry.name)
        if is_wanted and entry.stat().st_size <= _LARGEST_SIDE_FILE:
            yield entry.name
    # sentence-transformers keeps its pooling and dense layers in folders of their own.
    modules = read_json(folder / "modules.json") if (folder / "modules.json").is_file() else []
    wanted = {*_OWN_FOLDERS, *(module.get("path") for module in modules)}
    for entry in sorted(folder.iterdir()):
        if entry.is_dir() and entry.name in wanted:
            yield from (path.relative_to(folder).as_posix() for path in entry.rglob("*") if path.is_file())


def _weights(source: str, edits: Mapping[str, TensorEdit], dropped: Collection[str]) -> dict[str, list[Part]]:
    shards = _shards(source)
    names = {name for tensors, _ in shards.values() for name in tensors}
    if missing := sorted({*edits, *dropped} - names):
        raise InputError(source, f"{missing[0]} is not stored as a plain tensor.", UNQUANTISED)
    contents: dict[str, list[Part]] = {}
    weight_map: dict[str, str] = {}
    data_size = 0
    for file_name, (tensors, path) in shards.items():
        kept = {name: tensor for name, tensor in tensors.items() if name not in dropped}
        if not kept:
            continue
        parts = safetensors_parts(source, kept, edits, _metadata(path) if path else {})
        is_unchanged = len(kept) == len(tensors) and not any(name in edits for name in kept)
        contents[file_name] = whole_file(path) if path and is_unchanged else parts
        weight_map |= dict.fromkeys(kept, file_name)
        data_size += size_of(parts[1:])
    if len(shards) > 1:
        index = {"metadata": {"total_size": data_size}, "weight_map": dict(sorted(weight_map.items()))}
        contents[f"{_MODEL}.index.json"] = [json_text(index).encode()]
    return contents


def _shards(source: str) -> dict[str, tuple[Mapping[str, Tensor], Path | None]]:
    """For each weights file to write: its tensors, and the safetensors file that holds just those."""
    folder = model_folder(source)
    if adapter := read_adapter(resolve_step(locate(source))):
        path = folder / _ADAPTER
        return {_ADAPTER: (read_safetensors(path), path) if path.is_file() else (adapter.tensors, None)}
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
