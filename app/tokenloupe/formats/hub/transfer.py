"""Downloading a file or a range of one. It resumes, and several processes may ask for the same bytes."""

import hashlib
import re
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tokenloupe.core import progress, wording
from tokenloupe.core.errors import Cancelled, InputError
from tokenloupe.formats.hub.waiting import over_network

if TYPE_CHECKING:
    from requests import Response

_CHUNK_BYTES = 1 << 20


@dataclass
class Transfer:
    subject: str
    address: str  # below the endpoint
    file_size: int
    start: int
    length: int
    target: Path  # exists only when it is complete
    partial: Path
    sha256: str | None = None
    # A server that ignores ranges sends the bytes before `start` too.
    to_skip: int = 0
    skipped: int = 0

    @property
    def received(self) -> int:
        for path in (self.partial, self.target):
            with suppress(OSError):
                return min(path.stat().st_size, self.length)
        return 0

    def run(self, stop: threading.Event) -> None:
        try:
            self.partial.parent.mkdir(parents=True, exist_ok=True)
            with _locked(self.partial.with_suffix(".lock"), stop):
                if not self.target.is_file():
                    self._receive_all(stop)
                    self._verify()
                    self.target.parent.mkdir(parents=True, exist_ok=True)
                    self.partial.replace(self.target)
        except OSError as error:
            cause = f"It cannot be saved in {self.partial.parent} ({error.strerror or error})."
            fix = "Free some space, or set TOKENLOUPE_HOME to another place, and try again."
            raise InputError(self.subject, cause, fix) from error

    def _receive_all(self, stop: threading.Event) -> None:
        from urllib3.exceptions import HTTPError

        from tokenloupe.formats.hub import client

        self.partial.touch()
        failures, has_connected = 0, False
        while (before := self.received) < self.length:
            first, last = self.start + before, self.start + self.length - 1
            headers = {"Range": f"bytes={first}-{last}"} if last - first + 1 < self.file_size else None
            try:
                with client.request(self.subject, self.address, stop, headers) as response:
                    has_connected = True
                    self._receive(response, first, stop)
            except client.Unreachable:
                if not has_connected:
                    raise
            except HTTPError:
                pass  # the connection dropped; what came before is kept
            if self.received == before:
                failures += 1
                if failures == client.ATTEMPTS:
                    got = f"{wording.size(before)} of {wording.size(self.length)}"
                    fix = "Check the network and try again: it will go on from there."
                    raise InputError(self.subject, f"The download broke off at {got}.", fix)
                client.pause(client.FIRST_PAUSE * 2 ** (failures - 1), stop)
            else:
                failures = 0

    def _receive(self, response: "Response", first: int, stop: threading.Event) -> None:
        position, end = self._first_byte_sent(response, first), self.start + self.length
        self.to_skip, self.skipped = first - position, 0
        with self.partial.open("ab", buffering=0) as file:
            # Unlike `iter_content`, this hands over what has come so far, so a drop loses nothing.
            while chunk := response.raw.read1(_CHUNK_BYTES, decode_content=True):
                wanted = memoryview(chunk)[max(0, first - position) : max(0, end - position)]
                while wanted:
                    wanted = wanted[file.write(wanted) :]
                position += len(chunk)
                self.skipped = min(self.to_skip, self.skipped + len(chunk))
                if stop.is_set():
                    raise Cancelled
                # A body that is read to its end leaves the connection open for the next request.
                if position > end or (position == end and response.status_code == 200):
                    return

    def _first_byte_sent(self, response: "Response", first: int) -> int:
        from tokenloupe.formats.hub.client import CHECK_ENDPOINT, host

        size = str(self.file_size)
        if response.status_code == 206:
            sent = re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", response.headers.get("Content-Range", ""))
            if sent and int(sent[1]) <= first and sent[2] in (size, "*"):
                return int(sent[1])
        elif (
            "Content-Encoding" in response.headers
            or response.headers.get("Content-Length") == size
            or (
                "Content-Length" not in response.headers
                and "html" not in response.headers.get("Content-Type", "")
            )
        ):
            return 0
        raise InputError(self.subject, f"{host()} sent something other than this file.", CHECK_ENDPOINT)

    def _verify(self) -> None:
        if not self.sha256:
            return
        with self.partial.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if digest != self.sha256:
            self.partial.unlink()
            raise InputError(self.subject, "It arrived damaged: its checksum is wrong.", "Try again.")


@contextmanager
def _locked(path: Path, stop: threading.Event) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = FileLock(path)
    while not lock.is_locked:
        if stop.is_set():
            raise Cancelled
        with suppress(Timeout):
            lock.acquire(timeout=0.2)
    try:
        yield
    finally:
        lock.release()


def download(transfers: Sequence[Transfer], message: str) -> None:
    """The first report, with the full size, comes before the first request."""
    transfers = [transfer for transfer in transfers if not transfer.target.is_file()]
    if not transfers:
        return
    _check_space(transfers)

    def report() -> None:
        extra = sum(transfer.to_skip for transfer in transfers)
        done = sum(transfer.received + transfer.skipped for transfer in transfers)
        total = sum(transfer.length for transfer in transfers) + extra
        progress.report(message + (" (the server ignores ranges)" if extra else ""), done, total, "bytes")

    over_network(transfers[0].subject, [transfer.run for transfer in transfers], report)


def _check_space(transfers: Sequence[Transfer]) -> None:
    needed = sum(transfer.length - transfer.received for transfer in transfers)
    place = next(filter(Path.exists, transfers[0].partial.absolute().parents))
    if needed > (free := shutil.disk_usage(place).free):
        cause = f"The download needs {wording.size(needed)}, and {place} has {wording.size(free)} free."
        fix = "Free some space, clear the cache, or set TOKENLOUPE_HOME to a larger disk."
        raise InputError(transfers[0].subject, cause, fix)
