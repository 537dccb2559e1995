"""Going through the rows of a matrix a block at a time, in little memory."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

import numpy as np

from tokenloupe.core import progress

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# Small enough that a converted block stays in the processor's cache.
_BLOCK_VALUES = 1 << 20
_T = TypeVar("_T")


def block_slices(rows: int, width: int) -> list[slice]:
    step = max(1, _BLOCK_VALUES // max(1, width))
    return [slice(first, min(first + step, rows)) for first in range(0, rows, step)]


def scan(rows: int, width: int, work: Callable[[slice], _T], message: str = "") -> list[_T]:
    """The result of `work` for each block of rows, in order.

    It runs on all cores, so `work` should release the GIL, as numpy does. Floating-point warnings are off.
    Progress is reported under `message`, if there is one, and a cancel is noticed between blocks.
    """
    parts = block_slices(rows, width)
    remaining = iter(parts)
    results: dict[int, _T] = {}

    def share(reports: bool) -> None:
        with np.errstate(all="ignore"):
            for part in remaining:
                progress.check_cancelled()
                if reports:
                    progress.report(message, part.start, rows)
                results[part.start] = work(part)

    helpers = min(CORES, len(parts)) - 1
    with ThreadPoolExecutor(max(1, helpers)) as pool:
        shares = [pool.submit(copy_context().run, share, False) for _ in range(helpers)]
        share(bool(message))  # listeners expect the caller's own thread
    for each in shares:
        each.result()
    return [results[part.start] for part in parts]
