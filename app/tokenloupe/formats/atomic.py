"""Writing so that a failure leaves the old state, never half of the new."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from tokenloupe.core.errors import InputError


@contextmanager
def atomic_file(path: Path, sync: bool = True) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` when the block ends without an error."""
    draft = path.with_name(f".{path.stem[:80]}.{uuid4().hex[:8]}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            if sync:  # surviving a power cut is worth the wait, except on the interface thread
                with draft.open("r+b") as file:
                    os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        cause = f"It cannot be written ({error.strerror or error})."
        raise InputError(path, cause, "Free some space, or choose another place.") from error


def write_text(path: Path, text: str, sync: bool = True) -> None:
    with atomic_file(path, sync) as draft:
        draft.write_text(text, encoding="utf-8", newline="")
