"""What an expansion replaced, kept in the expanded model so that reverting needs no original."""

import io
import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import numpy as np

from tokenloupe.core.errors import blame

_VERSION = 1


@dataclass(frozen=True)
class Undo:
    files: Mapping[str, bytes | None]  # each replaced or removed file as it was; None if it did not exist
    padding: Mapping[
        str, np.ndarray
    ]  # by tensor, the overwritten reserved and padding rows, in a float type that holds them

    def to_bytes(self) -> bytes:
        absent = sorted(name for name, content in self.files.items() if content is None)
        entries = {"undo.json": json.dumps({"version": _VERSION, "absent": absent}).encode()}
        entries |= {f"files/{name}": content for name, content in self.files.items() if content is not None}
        for name, rows in self.padding.items():
            np.save(saved := io.BytesIO(), rows)
            entries[f"padding/{name}"] = saved.getvalue()
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name, content in entries.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)
        return buffer.getvalue()


def undo_name(batch_number: int) -> str:
    return f"tokenloupe/undo-{batch_number}.zip"


def read_undo(path: Path) -> Undo:
    with blame(path, "It cannot be read", "Restore the file."), zipfile.ZipFile(path) as archive:
        header = json.loads(archive.read("undo.json"))
        if header["version"] != _VERSION:
            raise ValueError(f"it has version {header['version']}")
        files: dict[str, bytes | None] = dict.fromkeys(header["absent"])
        padding = {}
        for entry in archive.namelist():
            kind, _, name = entry.partition("/")
            if kind == "files":
                files[name] = archive.read(entry)
            elif kind == "padding":
                padding[name] = np.load(io.BytesIO(archive.read(entry)), allow_pickle=False)
        if stray := [
            name for name in files if PureWindowsPath(name).anchor or ".." in PureWindowsPath(name).parts
        ]:
            raise ValueError(f"{stray[0]} lies outside the model's folder")
    return Undo(files, padding)
