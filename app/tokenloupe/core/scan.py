"""Dot products of queries with every row: vector kernels on the stored bytes, on all cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.matrix import Matrix, row_norms

_KERNEL_TYPES = {"float32": "f32", "float16": "f16", "bfloat16": "bf16"}
_BFLOAT16_INSTRUCTIONS = ("genoa", "sapphireamx", "neonbfdot", "svebfdot", "sme")
# Past this, converting the rows and multiplying matrices is faster, except with bfloat16 instructions.
_FEW_QUERIES = {"float32": 12, "float16": 32, "bfloat16": 32}
_BLOCK_VALUES = 1 << 21
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def kernels() -> ModuleType | None:
    try:
        import numkong
    except ImportError:  # no build for this platform; numpy gives the same answers
        return None
    return numkong


def has_bfloat16_instructions() -> bool:
    library = kernels()
    return library is not None and any(map(library.get_capabilities().get, _BFLOAT16_INSTRUCTIONS))


def dot_products(matrix: Matrix, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row of products per query, and how far each query was moved by rounding it to the stored dtype.

    The first scan of a matrix also finds its norms, while each block is in the processor's cache.
    """
    multiplier = _Kernels.suiting(matrix, queries) or _Blas(matrix, queries)
    dots = np.empty((len(queries), len(matrix)), dtype=np.float32)
    norms = None if matrix.knows_norms else np.empty(len(matrix), dtype=np.float32)
    step = max(1, _BLOCK_VALUES // matrix.width)

    def scan(first: int) -> None:
        part = slice(first, min(first + step, len(matrix)))
        multiplier.multiply(part, dots[:, part], None if norms is None else norms[part])

    with multiplier.running():
        on_all_cores(scan, range(0, len(matrix), step))
    if norms is not None:
        matrix.norms = norms
    return dots, multiplier.moved


class _Blas:
    def __init__(self, matrix: Matrix, queries: np.ndarray) -> None:
        self._matrix, self._queries = matrix, queries
        self.moved = np.zeros(len(queries))

    def running(self) -> AbstractContextManager[object]:
        from threadpoolctl import threadpool_limits

        # Each of our threads converts a block and multiplies it; BLAS's own threads would only compete.
        return threadpool_limits(1, "blas")

    def multiply(self, part: slice, dots: np.ndarray, norms: np.ndarray | None) -> None:
        block = self._matrix.take(part)
        np.matmul(self._queries, block.T, out=dots)
        if norms is not None:
            norms[:] = row_norms(block)


class _Kernels:
    running = nullcontext

    def __init__(self, library: ModuleType, matrix: Matrix, queries: np.ndarray) -> None:
        self._library, self._stored, self._type = library, matrix.stored, _KERNEL_TYPES[matrix.dtype]
        with np.errstate(all="ignore"):
            self._queries = matrix.narrow(queries)
            self.moved = row_norms(queries - matrix.widen(self._queries))
        self._panel = library.dots_pack(self._view(self._queries)) if len(queries) > 1 else None

    @classmethod
    def suiting(cls, matrix: Matrix, queries: np.ndarray) -> "_Kernels | None":
        library, stored = kernels(), matrix.stored
        if (
            not library
            or stored is None
            or not stored.flags.c_contiguous
            or matrix.dtype not in _KERNEL_TYPES
        ):
            return None
        is_native = matrix.dtype == "bfloat16" and has_bfloat16_instructions()
        if len(queries) > _FEW_QUERIES[matrix.dtype] and not is_native:
            return None
        made = cls(library, matrix, queries)
        return made if np.isfinite(made.moved).all() else None

    def _view(self, values: np.ndarray) -> Any:
        # By address, because the buffer protocol has no bfloat16 and refuses tensors misaligned on disk.
        return self._library.from_pointer(values.ctypes.data, values.shape, self._type, owner=values)

    def multiply(self, part: slice, dots: np.ndarray, norms: np.ndarray | None) -> None:
        assert self._stored is not None
        block = self._view(self._stored[part])
        if self._panel is not None:
            dots[:] = np.asarray(self._library.dots_packed(block, self._panel)).T
        else:
            for query_dots, query in zip(dots, self._queries, strict=True):
                query_dots[:] = np.asarray(self._library.dot(block, self._view(query)))
        if norms is not None:
            norms[:] = np.sqrt(np.asarray(self._library.dot(block, block)))


def on_all_cores(work: Callable[[int], None], numbers: Iterable[int]) -> None:
    """For work that releases the GIL. It can be cancelled between two numbers."""
    numbers = list(numbers)
    remaining = iter(numbers)

    def share() -> None:
        with np.errstate(all="ignore"):
            for number in remaining:
                progress.check_cancelled()
                work(number)

    helpers = min(CORES, len(numbers)) - 1
    with ThreadPoolExecutor(max(1, helpers)) as pool:
        shares = [pool.submit(copy_context().run, share) for _ in range(helpers)]
        share()
    for each in shares:
        each.result()
