"""Starting the first worker, and its first loads, while the window's process is still importing Qt."""

import gc
import os
import sys

from tokenloupe.workers import messages
from tokenloupe.workers.process import LIBRARY_SETTINGS, Worker


def start_warm_worker(a: str = "", b: str = "", model: str = "") -> Worker:
    os.environ.update(LIBRARY_SETTINGS | dict(os.environ))  # the window imports numpy too
    worker = Worker()
    worker.run(0, messages.encode((warm_up, (a, b, model), {})), may_download=False)
    return worker


def warm_up(a: str, b: str, model: str) -> None:
    """Only fills caches. Whatever fails here fails again in the job that can show why."""
    gc.disable()  # a launch allocates much and frees little
    try:
        _load(a, b, model)
    finally:
        gc.freeze()
        gc.enable()
        _return_freed_memory()


def _return_freed_memory() -> None:
    """Parsing a large vocabulary leaves hundreds of megabytes that glibc would keep."""
    if sys.platform == "linux":
        import ctypes

        getattr(ctypes.CDLL(None), "malloc_trim", int)(0)


def _load(a: str, b: str, model: str) -> None:
    from tokenloupe.compare import columns, inspection  # noqa: F401
    from tokenloupe.compare.rows import assess
    from tokenloupe.compare.sources import Setup, TokenizerSource, describe_tokenizer

    setup = Setup(TokenizerSource(a) if a else None, TokenizerSource(b) if b else None, model or None)
    for source in setup.tokenizers.values():
        describe_tokenizer(source)
    if model:
        assess(setup)
