"""Starting the first worker, and the first screen's work, while the window's process is still importing Qt.

These jobs only fill caches. Whatever fails in them fails again in the job that can show why.
"""

import gc
import os

from tokenloupe.workers import messages
from tokenloupe.workers.process import LIBRARY_SETTINGS, Worker


def start_first_worker() -> Worker:
    os.environ.update(LIBRARY_SETTINGS | dict(os.environ))  # the window imports numpy too
    # BLAS threads wait for each other, and during a launch the window holds one of their cores.
    worker = Worker(settings={"OPENBLAS_NUM_THREADS": "1"})
    worker.run(messages.WARM_UP, messages.encode((_import_readers, (), {})), may_download=False)
    return worker


def warm_up(worker: Worker, sources: dict[str, str]) -> None:
    """Have the worker open the sources, which are given by slot name, and judge their fit."""
    worker.run(messages.WARM_UP, messages.encode((_prepare, (sources,), {})), may_download=False)


def use_all_cores() -> None:
    """Lift the first worker's limit on BLAS threads, once the launch is over."""
    from threadpoolctl import threadpool_limits

    from tokenloupe.core.scan import CORES

    threadpool_limits(CORES, "blas")


def _import_readers() -> None:
    gc.disable()  # a launch allocates much and frees little
    from tokenloupe.compare import columns, inspection  # noqa: F401
    from tokenloupe.formats import checkpoints, tokenizers  # noqa: F401


def _prepare(sources: dict[str, str]) -> None:
    from tokenloupe.compare.rows import assess
    from tokenloupe.sources import SIDES, Setup, TokenizerSource, describe_tokenizer

    a, b = (TokenizerSource(sources[side]) if sources.get(side) else None for side in SIDES)
    setup = Setup(a, b, sources.get("model") or None)
    try:
        for source in setup.tokenizers.values():
            describe_tokenizer(source)
        if setup.model:
            assess(setup)
    finally:
        gc.freeze()
        gc.enable()
