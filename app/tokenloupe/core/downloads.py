"""Lets the worker that answers typing refuse downloads, so that another one can do them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_allowed: ContextVar[bool] = ContextVar("downloads allowed", default=True)


class DownloadNeeded(BaseException):
    """The job must run again where downloads are allowed. Not an `Exception`, so that it always gets out."""


@contextmanager
def downloads_allowed(allowed: bool) -> Iterator[None]:
    token = _allowed.set(allowed)
    try:
        yield
    finally:
        _allowed.reset(token)


def before_network_request() -> None:
    if not _allowed.get():
        raise DownloadNeeded
