"""Where unsaved work is kept: a locked file for each window, and a folder for what was displaced. No Qt."""

from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from tokenloupe.core.directories import config_directory, make_private
from tokenloupe.core.display import shorten, show_text
from tokenloupe.core.errors import InputError, blame
from tokenloupe.gui.workspace import (
    SUFFIX,
    Workspace,
    last_states,
    load_workspace,
    newest_first,
    save_workspace,
)

if TYPE_CHECKING:
    from filelock import BaseFileLock

_QUICK_TO_READ = 200_000  # bytes


def earlier_directory() -> Path:
    return config_directory() / "earlier"


def earlier_work() -> list[Path]:
    return newest_first(earlier_directory().glob(f"*{SUFFIX}"))


def keep_as_earlier(workspace: Workspace) -> None:
    save_workspace(workspace, _earlier_path(workspace), sync=False)


def _earlier_path(saved: Workspace | None) -> Path:
    """Named by its content, so that the same work is kept once."""
    import hashlib  # the launch does not wait for it

    name = hashlib.sha256(saved.work().encode()).hexdigest() if saved else uuid4().hex
    return earlier_directory() / f"{name[:16]}{SUFFIX}"


def describe(path: Path) -> str:
    """When it was last worked on, and enough of it to know it by."""
    when = about = ""
    with suppress(OSError, InputError):
        status = path.stat()
        when = f"{datetime.fromtimestamp(status.st_mtime).astimezone():%d %b %Y, %H:%M}"
        if status.st_size < _QUICK_TO_READ:
            saved = load_workspace(path)
            model = Path(saved.sources["model"].source).name if "model" in saved.sources else ""
            text = shorten(" ".join(saved.text[:200].split()), 40)
            about = " · ".join(filter(None, (saved.page.title(), shorten(model, 24), text)))
    return show_text(" · ".join(filter(None, (when, about))) or path.name)


class LastState:
    """One window's file, which it holds with a lock for as long as it is open."""

    def __init__(self, opened_with: Workspace) -> None:
        self._opened_with = opened_with
        self._path: Path | None = None
        self._lock: BaseFileLock | None = None

    def save(self, workspace: Workspace) -> bool:
        """True if other work had to make way, as can happen the first time."""
        if self._path:
            save_workspace(workspace, self._path)
            return False
        with blame(config_directory(), "The last state cannot be kept", "Check its permissions."):
            make_private(config_directory())
            self._release()  # of an attempt that failed
            path, self._lock = _first_free()
            displaced = path.exists() and self._set_aside(path)
            save_workspace(workspace, path)
            self._path = path
            # Those of other windows that have since been closed, or have crashed.
            for other in last_states() if self._lock else ():
                if other != path and (lock := _try_lock(other)):
                    try:
                        displaced |= self._set_aside(other)
                        other.unlink(missing_ok=True)
                    finally:
                        lock.release()
        return displaced

    def close(self, workspace: Workspace) -> None:
        """Save once more, so that the window closed last is the one to come back."""
        try:
            self.save(workspace)
            if len(last_states()) > 1:  # another window may be open, and its menu should offer this at once
                keep_as_earlier(workspace)
        finally:
            self._release()

    def _release(self) -> None:
        if self._lock:
            self._lock.release()

    def _set_aside(self, path: Path) -> bool:
        try:
            saved = load_workspace(path, pin=False)
        except InputError:  # a file that this release cannot read is kept too
            saved = None
        if saved and saved.work() == self._opened_with.work():
            return False
        earlier_directory().mkdir(0o700, exist_ok=True)
        path.replace(_earlier_path(saved))
        return True


def _first_free() -> "tuple[Path, BaseFileLock | None]":
    with suppress(OSError, NotImplementedError):
        for number in count(1):
            path = config_directory() / f"last{f'-{number}' * (number > 1)}{SUFFIX}"
            if lock := _try_lock(path):
                return path, lock
    # Without locks, as on some network drives, only a new name is sure to be nobody else's.
    return config_directory() / f"last-{uuid4().hex[:8]}{SUFFIX}", None


def _try_lock(path: Path) -> "BaseFileLock | None":
    from filelock import FileLock, Timeout  # slow to import, and so left until the window shows

    lock = FileLock(path.with_suffix(".lock"), timeout=0, mode=0o600, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        return None
    return lock
