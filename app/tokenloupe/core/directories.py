"""Where tokenloupe keeps its own files. `TOKENLOUPE_HOME` moves them all."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path


def _directory(kind: str) -> Path:
    if home := os.environ.get("TOKENLOUPE_HOME"):
        return Path(home, kind)
    return _platform_directory(kind)


@cache
def _platform_directory(kind: str) -> Path:
    import platformdirs

    return getattr(platformdirs, f"user_{kind}_path")("tokenloupe", appauthor=False)


def cache_directory() -> Path:
    """The folder for files that can be made or downloaded again."""
    return _directory("cache")


def config_directory() -> Path:
    return _directory("config")


def log_path() -> Path:
    return _directory("log") / "tokenloupe.log"


def make_private(folder: Path) -> None:
    """Create one of these folders for its user alone, or close one that an earlier release left open."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with suppress(OSError):  # some file systems have no permissions
        if folder.stat().st_mode & 0o077:
            folder.chmod(0o700)
        for path in () if folder == cache_directory() else folder.iterdir():
            if path.is_file() and not path.is_symlink() and path.stat().st_mode & 0o077:
                path.chmod(0o600)
