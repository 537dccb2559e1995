"""A weight file on the Hub, of which only the byte ranges in use are downloaded."""

import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from mmap import ACCESS_READ, mmap
from pathlib import Path

from xxhash import xxh3_128

from tokenloupe.core import progress, wording
from tokenloupe.core.directories import cache_directory, make_private
from tokenloupe.core.errors import InputError
from tokenloupe.core.roles import is_head_name
from tokenloupe.formats.atomic import write_text
from tokenloupe.formats.checkpoints.safetensors import MAX_HEADER_BYTES
from tokenloupe.formats.checkpoints.stored import LocalFile, WeightFile
from tokenloupe.formats.hub.cache import Entry, Snapshot
from tokenloupe.formats.hub.waiting import require_network, require_space, run_tasks

_HEADERS = "headers"
_ATTEMPTS = 4  # in a row that bring no byte
_PAUSE = 0.5  # seconds, for each failure so far
_BLOCK_BYTES = 1 << 22


class RemoteFile(WeightFile):
    def __init__(self, snapshot: Snapshot, name: str, entry: Entry) -> None:
        self.snapshot = snapshot
        self.file_name = name
        self.name = f"{snapshot.repo}/{name}"
        self.size, self.blob = entry

    @property
    def path(self) -> Path | None:  # type: ignore[override]
        path = self.snapshot.files / self.file_name
        return path if path.is_file() else None

    def read(self, start: int, length: int) -> bytes:
        length = min(length, self.size - start)
        if length <= 0:
            return b""
        path, offset = self.place(start, length, _HEADERS)
        return LocalFile(path).read(offset, length)

    def place(self, start: int, length: int, label: str) -> tuple[Path, int]:
        if path := self.path:
            return path, start
        wanted = _Range(self, start, length)
        # Short, so that the size after it still fits on the model's card.
        _download([wanted], label if label == _HEADERS else "the head" if is_head_name(label) else "rows")
        return wanted.path, 0

    def holds(self, start: int, length: int) -> bool:
        return bool(self.path) or _Range(self, start, length).is_here()


def fetch_headers(files: Sequence[RemoteFile]) -> None:
    """A large model has a hundred shards, so their headers are fetched side by side."""
    files = [file for file in files if file.size > 8 and file.name.endswith(".safetensors")]
    _download([_Range(file, 0, 8) for file in files], _HEADERS)
    headers = (_Range(file, 8, int.from_bytes(file.read(0, 8), "little")) for file in files)
    _download([h for h in headers if 0 < h.length <= min(MAX_HEADER_BYTES, h.file.size - 8)], _HEADERS)


class _Range:
    """Its file is named by content, so commits share it. A receipt has the length and checksum so far."""

    def __init__(self, file: RemoteFile, start: int, length: int) -> None:
        self.file = file
        self.start = start
        self.length = length
        self.path = file.snapshot.ranges / f"{file.blob[:24]}-{start}-{length}"
        self.received = 0
        self.digest = xxh3_128()

    def is_here(self) -> bool:
        """Whole and undamaged. A large one is hashed again only if something has touched its file."""
        self.received = 0
        with suppress(OSError, ValueError):
            received, checksum, stamp = self.path.with_suffix(".receipt").read_text("ascii").split()
            is_touched = stamp != self._stamp()
            if is_touched or not int(received) == self.length > _BLOCK_BYTES:
                with self.path.open("rb") as file:
                    self.digest = xxh3_128(mmap(file.fileno(), int(received), access=ACCESS_READ))
                if self.digest.hexdigest() != checksum:
                    return False
            self.received = int(received)
            if is_touched and self.received == self.length:
                self._write_receipt()
        return self.received == self.length

    def fetch(self, stop: threading.Event) -> None:
        """Go on from what is here, if that is sound. Processes that want the same bytes take turns."""
        from huggingface_hub.utils import WeakFileLock

        from tokenloupe.formats.hub.client import explained

        with explained(self.file.name, self.file.snapshot.repo):
            make_private(cache_directory())
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with WeakFileLock(self.path.with_suffix(".lock")):
                failures = 0
                if not self.is_here() and not self.received:
                    self.path.unlink(missing_ok=True)  # not overwritten: another process may have it mapped
                    self.digest = xxh3_128()
                while (before := self.received) < self.length and not stop.wait(_PAUSE * failures):
                    self._receive(stop)
                    failures = failures + 1 if self.received == before else 0
                    if failures == _ATTEMPTS:
                        got = f"{wording.size(before)} of {wording.size(self.length)}"
                        fix = "Check the network and try again: it will go on from there."
                        raise InputError(self.file.name, f"The download broke off at {got}.", fix)

    def _receive(self, stop: threading.Event) -> None:
        from tokenloupe.formats.hub.client import fetch_range

        file, span = self.file, (self.start + self.received, self.start + self.length)
        with self.path.open("ab") as output:
            output.truncate(self.received)
            for chunk in fetch_range(file.snapshot, file.file_name, file.size, *span):
                output.write(chunk)
                self.digest.update(chunk)
                self.received += len(chunk)
                if stop.is_set():
                    break
                if self.received % _BLOCK_BYTES < len(chunk) and self.received < self.length:
                    output.flush()
                    self._write_receipt()
            output.flush()
            if self.length > _BLOCK_BYTES:  # from now on the receipt alone vouches for it
                os.fsync(output.fileno())
        self._write_receipt()

    def _stamp(self) -> str:
        status = self.path.stat()
        return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"

    def _write_receipt(self) -> None:
        with suppress(InputError):  # the bytes are then hashed or fetched again
            receipt = f"{self.received} {self.digest.hexdigest()} {self._stamp()}"
            write_text(self.path.with_suffix(".receipt"), receipt, sync=False)


def _download(ranges: Sequence[_Range], what: str) -> None:
    """The first report, with the full size, comes before the first request."""
    if not (ranges := [each for each in ranges if not each.is_here()]):
        return
    file, total = ranges[0].file, sum(each.length for each in ranges)

    def received() -> int:
        return sum(each.received for each in ranges)

    require_network(file.name)
    require_space(file.name, total - received(), file.snapshot.ranges, "TOKENLOUPE_HOME")
    tasks = [each.fetch for each in ranges]
    run_tasks(file.name, tasks, lambda: progress.report(f"Downloading {what}", received(), total, "bytes"))
