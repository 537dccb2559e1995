"""The errors a user can meet."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple


class Choice(NamedTuple):
    """A source to open instead, offered when a file is ambiguous."""

    label: str
    source: str


class InputError(Exception):
    """Bad input: what it is about (usually a file), what is wrong with it, and the way out."""

    def __init__(self, subject: object, cause: str, fix: str, choices: Sequence[Choice] = ()) -> None:
        self.subject = str(subject)
        self.cause = cause
        self.fix = fix
        self.choices = tuple(choices)
        super().__init__(self.subject, cause, fix, self.choices)

    def __str__(self) -> str:
        return f"{self.subject}: {self.cause} {self.fix}"


class Cancelled(BaseException):
    """The user stopped the work. Not an `Exception`, so that no handler swallows it by accident."""


def is_rust_panic(error: BaseException) -> bool:
    # pyo3 makes this class at run time, so it cannot be imported, and it is not an `Exception`.
    return type(error).__name__ == "PanicException"


@contextmanager
def blame(subject: object, cause: str, fix: str) -> Iterator[None]:
    """Turn whatever a library raises on bad input, Rust panics included, into an `InputError`."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except BaseException as error:
        if not isinstance(error, Exception) and not is_rust_panic(error):
            raise
        detail = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
        first_line = (detail.strip().splitlines() or [type(error).__name__])[0][:300].rstrip(".")
        raise InputError(subject, f"{cause} ({first_line}).", fix) from error
