"""Where bytes become text.

People save text in any encoding, so chardet names it. A model's files and our own are Unicode by their
format, and the programs that load them guess nothing, so neither do we.
"""

import codecs
import json
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from tokenloupe.core import notes, wording
from tokenloupe.core.errors import InputError, blame
from tokenloupe.core.limits import MAX_JSON_BYTES

_EVIDENCE_BYTES = 16_384  # chardet's statistics look no further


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


def decode(
    pieces: Iterable[bytes], path: Path, encoding: str | None, say: Callable[[str], None]
) -> Iterator[str]:
    """A user's text, with its line ends as they are. `say` is told of an encoding that had to be guessed.

    Pieces should end where a line does. ASCII is the same in every encoding, so the first piece that holds
    anything else decides, however late it comes.
    """
    decoder, line = None, 1
    for piece in chain(pieces, [b""]):
        if decoder is None and (encoding or not _is_plain(piece)):
            encoding = encoding or _detect(piece, say)
            with blame(encoding, "There is no such text encoding", "Use a name such as utf-8 or cp1250."):
                "".encode(encoding)
                decoder = codecs.getincrementaldecoder(encoding)()
        try:
            text = decoder.decode(piece, final=not piece) if decoder else piece.decode()
        except UnicodeError as error:
            line += piece.count(b"\n", 0, getattr(error, "start", 0))
            name = str(encoding).removesuffix("-sig").upper()
            cause = f"Line {line} is not valid {name}: the file is binary, damaged or in another encoding."
            raise InputError(path, cause, "Name its encoding (--encoding), or save it as UTF-8.") from None
        yield text.removeprefix("\ufeff") if line == 1 else text
        line += text.count("\n")


def _is_plain(raw: bytes) -> bool:
    """UTF-16 and ISO-2022 can do without high bytes, but not without NUL and ESC."""
    return raw.isascii() and b"\0" not in raw and b"\x1b" not in raw


def _detect(piece: bytes, say: Callable[[str], None]) -> str:
    import chardet

    evidence = b"".join(line for line in piece.splitlines(keepends=True) if not _is_plain(line))
    found = chardet.detect(evidence, max_bytes=_EVIDENCE_BYTES, compat_names=False)["encoding"]
    if found in (None, "ascii", "utf-8", "utf-8-sig"):
        return "utf-8"
    say(f"Its encoding is taken to be {found} (--encoding), so check its letters.")
    return str(found)


def read_user_text(path: Path, limit: int, encoding: str | None = None) -> str:
    """A whole text file that a person saved, verbatim but for its BOM."""
    pieces = [read_bytes(path, limit)]
    return "".join(decode(pieces, path, encoding, lambda sentence: notes.note(f"{path.name}: {sentence}")))


def start_as_text(start: bytes) -> str:
    """The first bytes of a model's file, to tell its format by."""
    return start.decode(json.detect_encoding(start), errors="replace")


def read_text(path: Path, limit: int = MAX_JSON_BYTES) -> str:
    """A model's file or one of ours: UTF-8, -16 or -32."""
    raw = read_bytes(path, limit)
    with blame(path, "It is not text", "Choose a text file, or save it as UTF-8."):
        return raw.decode(json.detect_encoding(raw))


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
