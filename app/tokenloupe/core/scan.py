"""Dot products of a few queries with every row: vector kernels on the stored bytes, on all cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.matrix import Matrix, row_norms

_KERNEL_TYPES = {"float32": "f32", "float16": "f16", "bfloat16": "bf16"}
_BFLOAT16_INSTRUCTIONS = ("genoa", "sapphireamx", "neonbfdot", "svebfdot", "sme")
_FEW_QUERIES = 4  # past this, converting the rows once and multiplying matrices is faster
_BLOCK_VALUES = 1 << 21
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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
    library, stored = kernels(), matrix.stored
    kernel_type = _KERNEL_TYPES.get(stored.dtype.name) if stored is not None else None
    packed = kernel_type == "bf16" and len(queries) > _FEW_QUERIES and has_bfloat16_instructions()
    dots = np.empty((len(queries), len(matrix)), dtype=np.float32)
    norms = None if matrix.knows_norms else np.empty(len(matrix), dtype=np.float32)

    def with_numpy(part: slice) -> None:
        block = matrix.take(part)
        np.matmul(queries, block.T, out=dots[:, part])
        if norms is not None:
            norms[part] = row_norms(block)

    scan: Callable[[slice], None] = with_numpy
    moved = np.zeros(len(queries))
    if library and stored is not None and kernel_type and stored.flags.c_contiguous:
        with np.errstate(all="ignore"):
            rounded = queries.astype(stored.dtype)
            error = row_norms(queries - rounded.astype(np.float32))
        if (packed or len(queries) <= _FEW_QUERIES) and np.isfinite(error).all():
            scan, moved = _kernel_scan(library, stored, rounded, kernel_type, packed, dots, norms), error
    if scan is with_numpy and len(queries) > 1:
        from threadpoolctl import threadpool_limits

        # Each of our threads converts a block and multiplies it; BLAS's own threads would only compete.
        with threadpool_limits(1, "blas"):
            _on_all_cores(scan, matrix)
    else:
        _on_all_cores(scan, matrix)
    if norms is not None:
        matrix.norms = norms
    return dots, moved


def _kernel_scan(
    library: ModuleType,
    stored: np.ndarray,
    queries: np.ndarray,
    kernel_type: str,
    packed: bool,
    dots: np.ndarray,
    norms: np.ndarray | None,
) -> Callable[[slice], None]:
    def view(values: np.ndarray) -> Any:
        # By address, because the buffer protocol has no bfloat16 and refuses tensors misaligned on disk.
        return library.from_pointer(values.ctypes.data, values.shape, kernel_type, owner=values)

    panel = library.dots_pack(view(queries)) if packed else None

    def scan(part: slice) -> None:
        block = view(stored[part])
        if panel is not None:
            dots[:, part] = np.asarray(library.dots_packed(block, panel)).T
        else:
            for query_dots, query in zip(dots, queries, strict=True):
                query_dots[part] = np.asarray(library.dot(block, view(query)))
        if norms is not None:
            norms[part] = np.sqrt(np.asarray(library.dot(block, block)))

    return scan


def _on_all_cores(scan: Callable[[slice], None], matrix: Matrix) -> None:
    step = max(1, _BLOCK_VALUES // matrix.width)
    firsts = iter(range(0, len(matrix), step))

    def work() -> None:
        with np.errstate(all="ignore"):
            for first in firsts:
                progress.check_cancelled()
                scan(slice(first, min(first + step, len(matrix))))

    helpers = min(_CORES, -(-len(matrix) // step)) - 1
    with ThreadPoolExecutor(max(1, helpers)) as pool:
        shares = [pool.submit(copy_context().run, work) for _ in range(helpers)]
        work()
    for share in shares:
        share.result()
