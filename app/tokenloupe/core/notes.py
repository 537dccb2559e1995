"""What was assumed or left out on the way to a result, such as a file's encoding or a Hub model's commit.

Readers call `note` wherever they are. Whoever shows a result wraps the work in `collect`. Work that is
cached must keep its notes, and give them again with the cached value.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import wraps
from typing import Any, ParamSpec, TypeVar

_P = ParamSpec("_P")
_Result = TypeVar("_Result")
_collectors: ContextVar[tuple[list[str], ...]] = ContextVar("notes", default=())


def note(*sentences: str) -> None:
    """Tell every `collect` block that is open. Each sentence names its file or model, and is kept once."""
    for notes in _collectors.get():
        notes.extend(sentence for sentence in sentences if sentence not in notes)


@contextmanager
def collect() -> Iterator[list[str]]:
    """A list that fills with the notes made inside the block. Outer blocks get them too."""
    notes: list[str] = []
    token = _collectors.set((*_collectors.get(), notes))
    try:
        yield notes
    finally:
        _collectors.reset(token)


def so_far() -> tuple[str, ...]:
    """The notes of the outermost `collect` block."""
    return tuple(next(iter(_collectors.get()), ()))


def kept_in_result(work: Callable[_P, _Result]) -> Callable[_P, _Result]:
    """Put the notes made during `work` before those in the `notes` of the dataclass that it returns."""

    @wraps(work)
    def run(*args: _P.args, **kwargs: _P.kwargs) -> _Result:
        with collect() as notes:
            result: Any = work(*args, **kwargs)
        return replace(result, notes=tuple(dict.fromkeys([*notes, *result.notes])))

    return run
