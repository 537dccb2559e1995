"""A collator's batch, as `torch.save` or safetensors keep it."""

from collections.abc import Iterator
from pathlib import Path

from tokenloupe.core.errors import InputError
from tokenloupe.formats.data.fields import ID_FIELDS
from tokenloupe.formats.data.rows import Record


def batch_records(path: Path) -> Iterator[Record]:
    from tokenloupe.formats.checkpoints.pickles import read_pickle
    from tokenloupe.formats.checkpoints.safetensors import read_header
    from tokenloupe.formats.checkpoints.stored import LocalFile

    tensors = (read_header if path.suffix.lower() == ".safetensors" else read_pickle)(LocalFile(path))
    if "input_ids" not in tensors:
        raise InputError(path, "It holds no “input_ids”.", "Save one batch, as the collator returns it.")
    yield 1, {name: tensors[name].array().astype(int).tolist() for name in ID_FIELDS if name in tensors}
