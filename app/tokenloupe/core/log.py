"""The log file, for errors that nobody expected. People attach it to bug reports, so it quotes no data."""

import logging
import os
import re
from contextlib import suppress
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path

from tokenloupe.core.directories import log_path, make_private

_HEADING = "Traceback (most recent call last):"
# The frames, and the class of the error, which is all that comes before its message.
_TRACEBACK = re.compile(rf"^{re.escape(_HEADING)}\n(?:  .*\n)+[\w.<>]+", re.MULTILINE)
_GROUP_MARGIN = re.compile(r"^ +[|+] (Exception Group )?", re.MULTILINE)


def without_messages(details: str) -> str:
    """Tracebacks with the place and class of each error. Its message may quote the text that it failed on."""
    if _HEADING not in details:
        return details
    found = _TRACEBACK.findall(_GROUP_MARGIN.sub("", details))
    return "".join(f"{each} (its message is left out, as it may quote your data)\n" for each in found)


class _PrivateLog(RotatingFileHandler):
    def _open(self) -> TextIOWrapper:
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
        return os.fdopen(os.open(self.baseFilename, flags, 0o600), "a", encoding="utf-8", errors="replace")

    def format(self, record: logging.LogRecord) -> str:
        said = without_messages(super().format(record))
        return f"{logging.Formatter().formatTime(record)} {record.levelname} {record.name}: {said}"


def log_to_file(error: str = "") -> Path:
    """Send logging to the file from now on, starting with `error`."""
    with suppress(OSError):
        make_private(log_path().parent)
        handler = _PrivateLog(log_path(), maxBytes=1_000_000, backupCount=1, delay=True)
        logging.basicConfig(handlers=[handler], format="%(message)s")
    if error:
        logging.getLogger("tokenloupe").error("%s", error)
    return log_path()
