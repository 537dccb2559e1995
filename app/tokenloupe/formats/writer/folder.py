"""An output folder that appears whole or not at all."""

import errno
import os
import platform
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from tokenloupe.core import wording
from tokenloupe.core.errors import InputError, blame
from tokenloupe.formats.checkpoints.names import ADAPTER_CONFIG

# A draft names its machine and process, so that one left by a killed run can be told from one in use.
_MACHINE = f"{zlib.crc32(platform.node().encode()):08x}"
_DRAFT = re.compile(rf"\..*\.{_MACHINE}-(?P<pid>\d+)-[0-9a-f]{{8}}\.partial", re.DOTALL)
_ELSEWHERE = "Choose a new or empty folder."


def check_output(out: Path, source: Path | None = None) -> Path:
    """The real path of `out`, if a model may be written there."""
    with blame(out, "It cannot be used as the output folder", _ELSEWHERE):
        real = out.expanduser().resolve()
        if source is not None and real == source.resolve():
            raise InputError(out, "It is the source model's own folder, which is never changed.", _ELSEWHERE)
        if real.exists() and not real.is_dir():
            raise InputError(out, "It is a file, not a folder.", _ELSEWHERE)
        remove_abandoned_drafts(real)
        if real.exists() and any(real.iterdir()):
            raise InputError(out, "It is not empty, and old files would override the new ones.", _ELSEWHERE)
        if not (parent := _existing_parent(real)).is_dir():
            raise InputError(out, f"{parent} is a file, not a folder.", _ELSEWHERE)
    return real


@contextmanager
def atomic_folder(out: Path, byte_count: int = 0) -> Iterator[Path]:
    """A folder to fill with about `byte_count` bytes. It becomes `out` unless the block raises."""
    real = check_output(out)
    # A folder that exists is filled, not replaced: it may be a shell's, or a mount, and has its permissions.
    home = real if real.exists() else real.parent
    draft = home / f".{real.name[:60]}.{_MACHINE}-{os.getpid()}-{uuid4().hex[:8]}.partial"
    try:
        home.mkdir(parents=True, exist_ok=True)
        remove_abandoned_drafts(real.parent)
        if byte_count > (free := shutil.disk_usage(home).free):
            cause = f"The model needs {wording.size(byte_count)}, and the disk has {wording.size(free)} free."
            raise InputError(out, cause, "Free some space, or choose another disk.")
        try:
            draft.mkdir()
            yield draft
            if home == real:
                _move_up(draft)
            else:
                draft.rename(real)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        cause = f"It cannot be written ({error.strerror or error}). Nothing was left behind."
        raise InputError(out, cause, "Free some space, or choose another place.") from error


def _move_up(draft: Path) -> None:
    """The config goes last, so that nothing loads before all is there."""
    if any(entry != draft for entry in draft.parent.iterdir()):
        raise OSError(errno.ENOTEMPTY, "something else has written to it meanwhile")
    for entry in sorted(draft.iterdir(), key=lambda entry: entry.name in ("config.json", ADAPTER_CONFIG)):
        entry.rename(draft.parent / entry.name)


def remove_abandoned_drafts(parent: Path) -> None:
    """Delete what killed runs on this machine left half-written in `parent`."""
    with suppress(OSError):
        for entry in list(parent.iterdir()):
            if (match := _DRAFT.fullmatch(entry.name)) and not _is_running(int(match["pid"])):
                shutil.rmtree(entry, ignore_errors=True)


def _is_running(pid: int) -> bool:
    import psutil

    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return not isinstance(error, psutil.NoSuchProcess)


def _existing_parent(path: Path) -> Path:
    return next(parent for parent in (*path.parents, path) if parent.exists())
