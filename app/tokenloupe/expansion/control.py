"""The control that a version 1 expansion stores beside rows that were trained with a next-token loss."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tokenloupe.core.errors import blame

_VERSION = 1


def control_name(first_id: int) -> str:
    """The file that holds a batch's control rows, named by the batch's first new ID."""
    return f"tokenloupe/control-{first_id}.npz"


@dataclass(frozen=True)
class Control:
    """The rows of the terms' old pieces, after the training that the new rows had."""

    ids: tuple[int, ...]
    embedding: np.ndarray
    head: np.ndarray | None
    bias: np.ndarray | None
    others: Mapping[str, tuple[int, np.ndarray]] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> "Control":
        with blame(path, "It cannot be read", "Restore the file."), np.load(path) as saved:
            if saved["version"] != _VERSION:
                raise ValueError(f"it has version {saved['version']}")
            return cls(tuple(saved["ids"].tolist()), saved["embedding"], saved.get("head"), saved.get("bias"))
