"""A weight file on the Hub, of which only the ranges in use are downloaded."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tokenloupe.core.roles import is_head_name
from tokenloupe.formats.checkpoints.safetensors import MAX_HEADER_BYTES
from tokenloupe.formats.checkpoints.stored import LocalFile, WeightFile
from tokenloupe.formats.hub.transfer import download

if TYPE_CHECKING:
    from tokenloupe.formats.hub.repository import HubRepository

_HEADER = "headers"


class RemoteFile(WeightFile):
    def __init__(self, repository: "HubRepository", name: str) -> None:
        self._repository, self.file_name = repository, name
        self.name, self.size = repository.subject(name), repository.size(name)

    @property
    def path(self) -> Path | None:  # type: ignore[override]
        return self._repository.snapshot.file(self.file_name)

    def read(self, start: int, length: int) -> bytes:
        length = min(length, self.size - start)
        if length <= 0:
            return b""
        path, offset = self.place(start, length, _HEADER)
        return LocalFile(path).read(offset, length)

    def place(self, start: int, length: int, label: str) -> tuple[Path, int]:
        if path := self.path:
            return path, start
        transfer = self._repository.transfer(self.file_name, (start, length))
        # Short, so that the size after it still fits on the model's card.
        what = label if label == _HEADER else "the head" if is_head_name(label) else "rows"
        download([transfer], f"Downloading {what}")
        return transfer.target, 0

    def holds(self, start: int, length: int) -> bool:
        return bool(self.path) or self._repository.transfer(self.file_name, (start, length)).target.is_file()


def fetch_headers(repository: "HubRepository", files: Sequence[RemoteFile]) -> None:
    """A large model has a hundred shards, so their headers are fetched side by side."""
    message = f"Downloading {_HEADER}"
    files = [file for file in files if file.size > 8 and file.name.endswith(".safetensors")]
    download([repository.transfer(file.file_name, (0, 8)) for file in files], message)
    lengths = {file: int.from_bytes(file.read(0, 8), "little") for file in files}
    plausible = (file for file in files if 0 < lengths[file] <= min(MAX_HEADER_BYTES, file.size - 8))
    download([repository.transfer(file.file_name, (8, lengths[file])) for file in plausible], message)
