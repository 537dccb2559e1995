"""Opening a source by name. What was opened is kept until its files change."""

import os
from collections import OrderedDict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.hub.settings import cache_variables
from tokenloupe.formats.location import Folder, Location, locate

Source = str | os.PathLike[str]
Stamp = tuple[tuple[int, int, int] | None, ...]
_Opened = TypeVar("_Opened", Tokenizer, Checkpoint)


def stamp(paths: Iterable[Path]) -> Stamp:
    """A value that changes when any of the files does."""

    def of(path: Path) -> tuple[int, int, int] | None:
        try:
            status = os.stat(path)  # noqa: PTH116 - a keystroke asks for twenty
        except (OSError, ValueError):
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    return tuple(map(of, paths))


@dataclass
class _Kept(Generic[_Opened]):
    opened: _Opened
    version: object
    watched: list[Path]  # while none of them changes, the source need not even be looked for again
    sight: object


class _Opener(Generic[_Opened]):
    def __init__(self, read: Callable[[Location], _Opened], capacity: int) -> None:
        self._read: Callable[[Location], _Opened] = read
        self._capacity = capacity
        self._kept: OrderedDict[str, _Kept[_Opened]] = OrderedDict()

    def open(self, source: Source) -> _Opened:
        name = os.fspath(source)
        kept = self._kept.pop(name, None)
        if kept is None or kept.sight != (cache_variables(), stamp(kept.watched)):
            kept = self._look_again(locate(name), kept)
        self._kept[name] = kept
        if len(self._kept) > self._capacity:
            self._kept.popitem(last=False)
        return kept.opened

    def _look_again(self, location: Location, kept: _Kept[_Opened] | None) -> _Kept[_Opened]:
        signposts: list[Path] = location.signposts()

        def version(opened: _Opened) -> object:
            return location.revision, stamp(
                [*(signposts if isinstance(location, Folder) else ()), *opened.files]
            )

        opened: _Opened = (
            kept.opened if kept and kept.version == version(kept.opened) else self._read(location)
        )
        watched = list(dict.fromkeys([*signposts, *opened.files]))
        return _Kept(opened, version(opened), watched, (cache_variables(), stamp(watched)))


# The window imports this module for its jobs' names, and should not pay for the readers.
def _read_tokenizer(location: Location) -> Tokenizer:
    from tokenloupe.formats.tokenizers import read_tokenizer

    return read_tokenizer(location)


def _read_checkpoint(location: Location) -> Checkpoint:
    from tokenloupe.formats.checkpoints import read_checkpoint

    return read_checkpoint(location)


_tokenizers = _Opener(_read_tokenizer, capacity=6)
_checkpoints = _Opener(_read_checkpoint, capacity=3)


def load_tokenizer(source: Source) -> Tokenizer:
    """The tokenizer of a Hub ID, folder or file, as its files say."""
    return _tokenizers.open(source)


def load_checkpoint(source: Source) -> Checkpoint:
    """The checkpoint of a Hub ID, folder or file. Only headers are read until a tensor is asked for."""
    return _checkpoints.open(source)
