"""Writing a model's copy, which takes its name only if transformers would load it."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.errors import InputError
from tokenloupe.formats.checkpoints.adapter import read_adapter
from tokenloupe.formats.loading import load_checkpoint
from tokenloupe.formats.location import locate
from tokenloupe.formats.writer import Files, LeftOut, TensorEdit, write_checkpoint
from tokenloupe.saving.resize import layout_of


def write_model(
    source: str,
    out: Path,
    edits: Mapping[str, TensorEdit],
    files: Files,
    finish: Callable[[Path], None] | None = None,
) -> tuple[LeftOut, ...]:
    """As `write_checkpoint`. A copy that changes neither a tensor nor the config needs no judge."""

    def check(draft: Path) -> None:
        if (edits or "config.json" in files) and not read_adapter(locate(draft)):
            _check_loads(load_checkpoint(source), load_checkpoint(draft), edits)
        if finish:
            finish(draft)

    return write_checkpoint(source, out, edits=edits, files=files, finish=check)


def misfits(checkpoint: Checkpoint) -> dict[str, str] | None:
    """By tensor, how it differs from what transformers builds. None if transformers cannot build it."""
    if not (layout := layout_of(checkpoint)):
        return None
    found = {name: f"{layout.architecture} needs {name}, which is not stored." for name in layout.missing}
    for name, shape in layout.shapes.items():
        if (stored := checkpoint.tensors[name].shape) != shape:
            found[name] = (
                f"{name} has the shape {list(stored)}, and {layout.architecture} needs {list(shape)}."
            )
    return found


def _check_loads(source: Checkpoint, copy: Checkpoint, edited: Collection[str]) -> None:
    """What was amiss in the source, such as packed weights, is not held against the copy."""
    if (before := misfits(source)) is None:
        return
    after = misfits(copy)
    problems = [text for name, text in (after or {}).items() if name in edited or name not in before]
    if after is None or problems:
        why = problems[0] if problems else "transformers cannot build it from the new config."
        fix = "Resize it with its publisher's own code, and run Doctor on the result."
        raise InputError(source.name, f"The copy would not load. {why} Nothing was written.", fix)
