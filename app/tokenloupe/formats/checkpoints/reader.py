"""From a location to its checkpoint: which step, which files, and whether it is an adapter."""

import re
from collections.abc import Callable
from pathlib import Path

from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.errors import Choice, InputError
from tokenloupe.formats.checkpoints.adapter import open_adapter, read_adapter
from tokenloupe.formats.checkpoints.names import ADAPTER_WEIGHTS, STANDARD_WEIGHTS, has_weights
from tokenloupe.formats.checkpoints.packed import name_packed_tensors
from tokenloupe.formats.checkpoints.shards import read_config
from tokenloupe.formats.checkpoints.stored import LocalFile
from tokenloupe.formats.checkpoints.trainer import resolve_step, step_choices, step_of
from tokenloupe.formats.checkpoints.weights import find_weights, read_weights
from tokenloupe.formats.hub.repository import HubRepository
from tokenloupe.formats.identify import reject_dangling_link
from tokenloupe.formats.location import Folder, Location, with_option

_OTHER_FRAMEWORKS = {".onnx": "ONNX", ".h5": "TensorFlow", ".msgpack": "Flax", ".distcp": "FSDP shards"}
_UNFINISHED = re.compile(r".*\.(incomplete|crdownload|part|partial|download|aria2)")


def read_checkpoint(location: Location, open_base: Callable[[str], Checkpoint]) -> Checkpoint:
    resolved = resolve_step(location)
    steps = step_choices(location)
    current = with_option(location.source, "step", step_of(resolved))
    others = tuple(choice for choice in steps if choice.source != current)
    try:
        adapter = read_adapter(resolved)
        checkpoint = open_adapter(adapter, open_base) if adapter else _read_model(resolved)
    except InputError as error:
        error.choices += others
        error.args = (*error.args[:3], error.choices)
        raise
    checkpoint.alternatives += others
    if resolved is not location and "step" not in location.options:
        checkpoint.notes += (f"This is step {int(step_of(resolved)):,}, the newest that the Trainer saved.",)
    return checkpoint


def _read_model(location: Location) -> Checkpoint:
    entries = find_weights(location)
    if not entries:
        raise _no_weights(location)
    if len(entries) > 1:
        choices = [Choice(name, with_option(location.source, "file", name)) for name in entries]
        raise InputError(location.source, "It holds several sets of weights.", "Choose one.", choices)
    if gguf := _read_gguf(location, entries[0]):
        return gguf
    weights = read_weights(location, entries[0])
    config_path = location.fetch("config.json")
    config = read_config(config_path)
    tensors, packing_notes = name_packed_tensors(location.source, weights.tensors, config)
    return Checkpoint(
        location.source,
        tensors,
        config,
        file_format=weights.file_format,
        files=weights.files + ([config_path] if config_path else []),
        notes=weights.notes + packing_notes + _config_notes(config_path),
    )


def _read_gguf(location: Location, entry: str) -> Checkpoint | None:
    if isinstance(location, Folder):
        if (path := location.fetch(entry)) and LocalFile(path).read(0, 4) == b"GGUF":
            from tokenloupe.formats.gguf.checkpoint import read_gguf_checkpoint

            return read_gguf_checkpoint(location.source, path)
    elif entry.lower().endswith(".gguf"):
        from tokenloupe.formats.gguf.ranged import read_ranged_checkpoint

        return read_ranged_checkpoint(location, entry)
    return None


def _config_notes(path: Path | None) -> list[str]:
    return [] if path else ["There is no config.json, so the tensors alone say what this model is."]


def _no_weights(location: Location) -> InputError:
    if isinstance(location, HubRepository) and (folders := location.other_folders(has_weights)):
        choices = [Choice(f"The model in {title}", source) for title, source in folders.items()]
        return InputError(location.source, "Its weights are in another folder.", "Choose one.", choices)
    names = location.names()
    if isinstance(location, Folder):
        for name in (*STANDARD_WEIGHTS, *ADAPTER_WEIGHTS):
            reject_dangling_link(location.path / name)
        if any(location.path.glob("global_step*")):
            cause = "It holds only DeepSpeed's partitions of the weights."
            return InputError(location.source, cause, "Gather them with the folder's zero_to_fp32.py.")
    for name in names:
        if _UNFINISHED.fullmatch(name):
            return InputError(location.source, f"{name} is an unfinished download.", "Download it again.")
        if framework := _OTHER_FRAMEWORKS.get(Path(name).suffix):
            cause = f"Its weights are stored as {framework} ({name}), which tokenloupe does not read."
            return InputError(location.source, cause, "Open the safetensors or PyTorch version of the model.")
    return InputError(
        location.source,
        "It has no weights: no model.safetensors, pytorch_model.bin, GGUF file or adapter.",
        "Choose the model's folder. If this is only a tokenizer, open it as A or B.",
    )
