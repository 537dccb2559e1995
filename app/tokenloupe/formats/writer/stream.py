"""A file described as a list of parts, so that its size is known first and little of it is ever in memory."""

import errno
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from io import FileIO
from pathlib import Path

from tokenloupe.core.errors import InputError

_KERNEL_CHUNK = 64 << 20
_BUFFER_CHUNK = 8 << 20
_NO_KERNEL_COPY = {errno.EXDEV, errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP, errno.EPERM}


@dataclass(frozen=True)
class Copied:
    """Bytes that lie in another file."""

    path: Path
    offset: int
    size: int


@dataclass(frozen=True)
class Computed:
    """Bytes that are made only when their turn comes."""

    make: Callable[[], bytes | memoryview]
    size: int


Part = bytes | Copied | Computed


def whole_file(path: Path) -> list[Part]:
    return [Copied(path, 0, path.stat().st_size)]


def size_of(parts: Sequence[Part]) -> int:
    return sum(len(part) if isinstance(part, bytes) else part.size for part in parts)


def write_parts(path: Path, parts: Sequence[Part]) -> Iterator[int]:
    """Write the file, yielding the size of each chunk as it is done."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileIO(path, "x") as target:
        for part in parts:
            if isinstance(part, Copied):
                yield from _copy(part, target)
            else:
                yield _write(target, part if isinstance(part, bytes) else part.make())
        os.fsync(target.fileno())


def _write(target: FileIO, data: bytes | memoryview) -> int:
    view, done = memoryview(data), 0
    while done < len(view):
        done += target.write(view[done:])
    return done


def _copy(part: Copied, target: FileIO) -> Iterator[int]:
    kernel_copy = getattr(os, "copy_file_range", None)
    with FileIO(part.path) as source:
        source.seek(part.offset)
        left = part.size
        while left:
            done = 0
            if kernel_copy:
                try:
                    done = kernel_copy(source.fileno(), target.fileno(), min(left, _KERNEL_CHUNK))
                except OSError as error:
                    if error.errno not in _NO_KERNEL_COPY:
                        raise
            if not done:
                kernel_copy = None
                done = _write(target, source.read(min(left, _BUFFER_CHUNK)))
            if not done:
                cause = "It was cut short while being copied."
                raise InputError(part.path, cause, "Wait until nothing is writing to it, and try again.")
            left -= done
            _start_flushing(target, done)
            yield done


def _start_flushing(target: FileIO, size: int) -> None:
    # Linux then writes the chunk out while the next is copied, which leaves the final fsync little to do.
    if size >= _BUFFER_CHUNK and (advise := getattr(os, "posix_fadvise", None)):
        advise(target.fileno(), target.tell() - size, size, 4)  # POSIX_FADV_DONTNEED
