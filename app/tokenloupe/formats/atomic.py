"""Writing so that a failure leaves the old state, never half of the new."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from tokenloupe.core.directories import cache_directory, config_directory, make_private
from tokenloupe.core.errors import InputError


@contextmanager
def atomic_file(path: Path, sync: bool = True) -> Iterator[Path]:
    """A path to write to, which takes the place and permissions of `path` if the block ends without error."""
    path = Path(os.path.expanduser(path))  # noqa: PTH111 - unlike Path.expanduser, it never raises
    draft = path.parent / f".{path.stem[:80]}.{uuid4().hex[:8]}.partial{path.suffix}"
    try:
        mode = _prepare(path)
        try:
            if mode is not None:
                draft.touch(0o600)  # never more open than the file that it replaces
            yield draft
            if sync:  # surviving a power cut is worth the wait, except on the interface thread
                with draft.open("r+b") as file:
                    os.fsync(file.fileno())
            if mode is not None:
                with suppress(OSError):  # some file systems have no permissions
                    draft.chmod(mode)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        cause = f"It cannot be written ({error.strerror or error})."
        raise InputError(path, cause, "Free some space, or choose another place.") from error


def _prepare(path: Path) -> int | None:
    """Make its folder, and give the mode that it must have. What tokenloupe keeps for itself is private."""
    for own in (config_directory(), cache_directory()):
        if path.is_relative_to(own):
            make_private(own)
    if path.is_relative_to(config_directory()):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        return 0o600
    path.parent.mkdir(parents=True, exist_ok=True)
    return stat.S_IMODE(path.stat().st_mode) if path.is_file() else None


def write_text(path: Path, text: str, sync: bool = True) -> None:
    with atomic_file(path, sync) as draft:
        draft.write_text(text, encoding="utf-8", newline="")
