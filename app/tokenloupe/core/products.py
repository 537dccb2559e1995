"""Dot products of queries with every row of a matrix."""

from typing import Any

import numkong
import numpy as np

from tokenloupe.core.matrix import Matrix, row_norms
from tokenloupe.core.scan import scan

_KERNEL_TYPES = {"float32": "f32", "float16": "f16", "bfloat16": "bf16"}
_FEW_QUERIES = 32  # past this, converting the rows and multiplying matrices is faster


def dot_products(matrix: Matrix, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row of products per query, and how far each query was moved by rounding it to the stored dtype.

    The first scan of a matrix also finds its norms, while each block is in the processor's cache.
    """
    dots = np.empty((len(queries), len(matrix)), np.float32)
    norms = None if matrix.knows_norms else np.empty(len(matrix), np.float32)
    rounded = _rounded_for_kernels(matrix, queries)
    if rounded is None:
        _multiply_widened(matrix, queries, dots, norms)
    else:
        _multiply_stored(matrix, rounded, dots, norms)
    if norms is not None:
        matrix.norms = norms
    return dots, np.zeros(len(queries)) if rounded is None else row_norms(queries - matrix.widen(rounded))


def _rounded_for_kernels(matrix: Matrix, queries: np.ndarray) -> np.ndarray | None:
    """The queries in the stored dtype; None if vector kernels cannot take them, or would be slower."""
    is_plain = matrix.stored is not None and matrix.stored.flags.c_contiguous
    if not is_plain or matrix.dtype not in _KERNEL_TYPES or len(queries) > _FEW_QUERIES:
        return None
    with np.errstate(all="ignore"):
        rounded = matrix.narrow(queries)
    return rounded if np.isfinite(matrix.widen(rounded)).all() else None


def _multiply_stored(matrix: Matrix, queries: np.ndarray, dots: np.ndarray, norms: np.ndarray | None) -> None:
    """Vector kernels on the stored bytes: about as fast as reading them."""

    def view(values: np.ndarray) -> Any:
        # By address, because the buffer protocol has no bfloat16 and refuses tensors misaligned on disk.
        kind = _KERNEL_TYPES[matrix.dtype]
        return numkong.from_pointer(values.ctypes.data, values.shape, kind, owner=values)

    packed = numkong.dots_pack(view(queries))

    def multiply(part: slice) -> None:
        assert matrix.stored is not None
        block = view(matrix.stored[part])
        dots[:, part] = np.asarray(numkong.dots_packed(block, packed)).T
        if norms is not None:
            norms[part] = np.sqrt(np.asarray(numkong.dot(block, block)))

    scan(*matrix.shape, multiply)


def _multiply_widened(
    matrix: Matrix, queries: np.ndarray, dots: np.ndarray, norms: np.ndarray | None
) -> None:
    from threadpoolctl import threadpool_limits

    def multiply(part: slice) -> None:
        block = matrix.take(part)
        np.matmul(queries, block.T, out=dots[:, part])
        if norms is not None:
            norms[part] = row_norms(block)

    with threadpool_limits(1, "blas"):  # its threads would only compete with those of the scan
        scan(*matrix.shape, multiply)
