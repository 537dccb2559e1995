"""Writing so that a failure leaves the old state, never half of the new, and no output replaces an input."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from tokenloupe.core.directories import cache_directory, config_directory, make_private
from tokenloupe.core.errors import InputError

Input = str | os.PathLike[str] | None


@contextmanager
def atomic_file(path: Path, sync: bool = True) -> Iterator[Path]:
    """A path to write to, which takes the place and permissions of `path` if the block ends without error."""
    path = _expanded(path)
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


def check_not_input(out: Path, inputs: Iterable[Input]) -> None:
    """Raise if writing `out` would replace a file of these sources: files, folders or Hub IDs, as given."""
    real = os.path.realpath(_expanded(out))
    try:
        target = Path(real).stat()
    except (OSError, ValueError):
        return  # there is nothing to replace
    if not stat.S_ISREG(target.st_mode):
        kind = "a folder" if stat.S_ISDIR(target.st_mode) else "a device or a pipe"
        raise InputError(out, f"It is {kind}, not a file.", "Give the name of a file to write.")
    from tokenloupe.formats.inputs import input_files  # it imports the readers, which import this

    for source in (os.fspath(each) for each in inputs if each):
        for path, is_read in input_files(source):
            with suppress(OSError):
                if os.path.samestat(target, path.stat()) and (is_read or not _receipt(path).exists()):
                    whole = Path(source) == out
                    cause = "It is also an input" if whole else f"It belongs to the input {source}"
                    fix = "Choose another name for the output."
                    raise InputError(out, f"{cause}, and writing would replace it.", fix)


def note_output(path: Path) -> None:
    """Let a later run replace this file, while it is unchanged, though it lies in an input's folder."""
    with suppress(OSError):
        receipt = _receipt(_expanded(path))
        _prepare(receipt)
        receipt.touch()


def _receipt(path: Path) -> Path:
    """A list of terms looks like any corpus, so only a record can tell that we wrote it."""
    status = path.stat()
    return cache_directory() / "outputs" / f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}"


def _expanded(path: Path) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 - unlike Path.expanduser, it never raises
