"""Where tokenloupe keeps its own files. `TOKENLOUPE_HOME` moves them all."""

import os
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
    """For all that can be made again."""
    return _directory("cache")


def config_directory() -> Path:
    return _directory("config")


def log_path() -> Path:
    return _directory("log") / "tokenloupe.log"
