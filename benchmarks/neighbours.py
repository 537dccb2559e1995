"""Exact neighbours on the big matrix, against reading it once."""

import numpy as np
from big_checkpoint import big_checkpoint
from harness import Line, best_in_turns

from tokenloupe.core.neighbours import nearest_to_rows
from tokenloupe.formats.loading import load_checkpoint


def measure() -> list[Line]:
    matrix = load_checkpoint(big_checkpoint()).embedding
    query, read = best_in_turns(
        lambda: nearest_to_rows(matrix, [1000], 10), lambda: matrix.stored.view(np.uint64).max(), 5
    )
    return [Line("One neighbour query, big matrix", query, "reading it once", read, 3)]
