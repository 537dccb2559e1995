"""Starting the first worker, and the first screen's work, while the window's process is still importing Qt.

These jobs only fill caches. Whatever fails in them fails again in the job that can show why.
"""

import gc
import os
import sys
import threading
from contextlib import suppress

from tokenloupe.workers import messages
from tokenloupe.workers.process import LIBRARY_SETTINGS, Worker

_SHORT_TEXT = 20_000  # characters; a longer one gets its first screen ahead of the rest
_SEARCH_NICENESS = 5


def start_first_worker() -> Worker:
    os.environ.update(LIBRARY_SETTINGS | dict(os.environ))  # the window imports numpy too
    # BLAS threads wait for each other, and during a launch the window holds one of their cores.
    worker = Worker(settings={"OPENBLAS_NUM_THREADS": "1"})
    worker.run(messages.WARM_UP, messages.encode((_import_readers, (), {})), may_download=False)
    return worker


def warm_up(worker: Worker, sources: dict[str, str], text: str) -> None:
    """Open the sources, by slot name, and look up the first token of `text`."""
    short_text = text if len(text) <= _SHORT_TEXT else ""
    worker.run(messages.WARM_UP, messages.encode((_prepare, (sources, short_text), {})), may_download=False)


def use_all_cores() -> None:
    """Lift the first worker's limit on BLAS threads, once the launch is over."""
    from threadpoolctl import threadpool_limits

    from tokenloupe.core.scan import CORES

    threadpool_limits(CORES, "blas")


def _import_readers() -> None:
    gc.disable()  # a launch allocates much and frees little
    from tokenloupe.compare import columns, inspection  # noqa: F401
    from tokenloupe.formats import checkpoints, tokenizers  # noqa: F401


def _prepare(sources: dict[str, str], text: str) -> None:
    from tokenloupe.compare.rows import assess
    from tokenloupe.sources import SIDES, Setup, TokenizerSource, describe_tokenizer

    a, b = (TokenizerSource(sources[side]) if sources.get(side) else None for side in SIDES)
    setup = Setup(a, b, sources.get("model") or None)
    try:
        for source in setup.tokenizers.values():
            describe_tokenizer(source)
        firsts = [source.open().encode(text).ids[:1] for source in setup.tokenizers.values() if text]
        if setup.model:
            _start_first_search(setup.model, {int(at) for ids in firsts for at in ids})
            assess(setup)
    finally:
        gc.freeze()
        gc.enable()


def _start_first_search(model: str, ids: set[int]) -> None:
    """On whichever core is idle while the worker judges the fit and answers the window."""
    from tokenloupe.compare.inspection import PANEL_NEIGHBOURS, recall_nearest
    from tokenloupe.formats.loading import load_checkpoint

    matrix = load_checkpoint(model).embedding

    def search() -> None:
        with suppress(Exception):
            if sys.platform == "linux":
                os.nice(_SEARCH_NICENESS)  # there it is the thread's own
            recall_nearest(matrix, [at for at in ids if at < len(matrix)], PANEL_NEIGHBOURS, "cosine")

    sys.setswitchinterval(messages.GIL_TURN)
    threading.Thread(target=search, daemon=True).start()
