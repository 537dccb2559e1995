"""Text and JSON files, however they were saved."""

import codecs
import json
from pathlib import Path
from typing import Any

from tokenloupe.core import wording
from tokenloupe.core.errors import InputError, blame
from tokenloupe.core.limits import MAX_JSON_BYTES

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_bytes(path: Path, limit: int) -> bytes:
    with blame(path, "It cannot be read", "Check the path and its permissions."), path.open("rb") as file:
        size = path.stat().st_size
        # `read` reserves all that it is asked for. Only a pipe or a growing file holds more than its size.
        raw = b"" if size > limit else file.read(size + 1)
        if len(raw) > size:
            raw += file.read(limit + 1 - len(raw))
        if max(len(raw), size) > limit:
            raise InputError(
                path, f"It is larger than the limit of {wording.size(limit)}.", "Use a smaller file."
            )
    return raw


def sniff_encoding(start: bytes) -> str:
    """The codec that a file's first bytes point to; it drops the BOM, if there is one."""
    for bom, encoding in _BOMS:
        if start.startswith(bom):
            return encoding
    even, odd = start[0:4096:2].count(0), start[1:4096:2].count(0)
    if max(even, odd) > max(1, len(start[:4096]) // 8, 8 * min(even, odd)):
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8"


def decode_text(raw: bytes, subject: object) -> str:
    """The text with its line ends as they are. A file that is not Unicode is read as Windows-1252."""
    encoding = sniff_encoding(raw)
    try:
        return raw.decode(encoding)
    except UnicodeDecodeError as error:
        # Any whole UTF-8 character shows that the file is damaged UTF-8, not Windows-1252.
        if encoding == "utf-8" and b"\0" not in raw and raw.decode(errors="ignore").isascii():
            try:
                return raw.decode("cp1252")
            except UnicodeDecodeError:
                pass
        cause = f"It is not text: byte {error.start:,} is not valid {encoding.removesuffix('-sig').upper()}."
        raise InputError(subject, cause, "Choose a text file, or save it as UTF-8.") from None


def read_text(path: Path, limit: int = MAX_JSON_BYTES) -> str:
    return decode_text(read_bytes(path, limit), path)


def read_json(path: Path) -> Any:
    text = read_text(path)
    with blame(path, "It is not valid JSON", "If it was cut short, download or save it again."):
        return json.loads(text)


def read_json_object(path: Path | None) -> dict[str, Any]:
    """A config file's contents; empty when there is no such file."""
    value = read_json(path) if path else {}
    if not isinstance(value, dict):
        raise InputError(
            path, "It should hold a JSON object.", "Restore the file from the model's publisher."
        )
    return value
