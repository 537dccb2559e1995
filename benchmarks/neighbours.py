"""Exact neighbours on the big matrix, against reading it once and against faiss."""

import numpy as np
from big_checkpoint import big_checkpoint
from harness import Line, best_in_turns, best_time, private_megabytes

from tokenloupe.core.neighbours import nearest_to_rows
from tokenloupe.core.scan import has_bfloat16_instructions, kernels
from tokenloupe.formats.loading import load_checkpoint


def measure() -> list[Line]:
    matrix = load_checkpoint(big_checkpoint()).embedding
    many = np.random.default_rng(0).choice(len(matrix), 256, replace=False).tolist()
    read = best_time(lambda: matrix.stored.view(np.uint64).max(), 5)
    first = best_time(lambda: nearest_to_rows(matrix, many[:1], 10), 1)
    one = best_time(lambda: nearest_to_rows(matrix, many[:1], 10), 5)
    two = best_time(lambda: nearest_to_rows(matrix, many[:2], 10), 5)
    memory = private_megabytes()

    import faiss

    index = faiss.IndexFlatIP(matrix.width)
    for start in range(0, len(matrix), 32_064):
        rows = matrix.take(slice(start, start + 32_064))
        faiss.normalize_L2(rows)
        index.add(rows)
    queries = matrix.rows(many)
    faiss_one = best_time(lambda: index.search(queries[:1], 11), 5)
    batch, faiss_batch = best_in_turns(
        lambda: nearest_to_rows(matrix, many, 10), lambda: index.search(queries, 11), 5
    )
    theirs = index.search(queries, 11)[1][:, 1:]
    for ours, expected in zip(nearest_to_rows(matrix, many, 10), theirs, strict=True):
        assert set(ours.ids) == set(expected), "faiss disagrees"

    wide = kernels() is not None and kernels().get_capabilities().get("skylake")
    return [
        Line("One neighbour query, big matrix", one, "reading it once", read, 1.5 if wide else 3),
        Line("Two at once, as for a token under A and B", two, "reading it once", read, 1.5 if wide else 3),
        Line("The first query, norms included", first, "reading it once", read, 3),
        Line("One neighbour query, big matrix", one, "faiss", faiss_one, 1),
        Line("Private memory after it", memory, "the allowance", 300, 1, "MB"),
        Line(
            "Neighbours for 256 rows", batch, "faiss", faiss_batch, 0.5 if has_bfloat16_instructions() else 1
        ),
    ]
