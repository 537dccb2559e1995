"""No output replaces an input."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tokenloupe.core.directories import cache_directory
from tokenloupe.core.errors import InputError
from tokenloupe.formats.atomic import write_text

Input = str | os.PathLike[str] | None


def check_not_input(out: Path, inputs: Iterable[Input]) -> None:
    """Raise if writing `out` would replace a file of these sources: files, folders or Hub IDs, as given."""
    real = os.path.realpath(os.path.expanduser(out))  # noqa: PTH111 - it never raises
    try:
        target = Path(real).stat()
    except (OSError, ValueError):
        return  # there is nothing to replace
    if not stat.S_ISREG(target.st_mode):
        kind = "a folder" if stat.S_ISDIR(target.st_mode) else "a device or a pipe"
        raise InputError(out, f"It is {kind}, not a file.", "Give the name of a file to write.")
    from tokenloupe.formats.inputs import input_files  # the readers are slow to import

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
    with suppress(OSError, RuntimeError, InputError):
        write_text(_receipt(path.expanduser()), "", sync=False)


def _receipt(path: Path) -> Path:
    """A list of terms looks like any corpus, so only a record can tell that we wrote it."""
    status = path.stat()
    return cache_directory() / "outputs" / f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}"
