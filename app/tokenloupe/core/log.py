"""The log file, for errors that nobody expected."""

import logging
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

from tokenloupe.core.directories import log_path


def log_to_file(error: str = "") -> Path:
    """Send logging to the file from now on, starting with `error`."""
    with suppress(OSError):
        log_path().parent.mkdir(parents=True, exist_ok=True)
        handler = RotatingFileHandler(
            log_path(), maxBytes=1_000_000, backupCount=1, encoding="utf-8", delay=True
        )
        logging.basicConfig(handlers=[handler], format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    if error:
        logging.getLogger("tokenloupe").error("%s", error)
    return log_path()
