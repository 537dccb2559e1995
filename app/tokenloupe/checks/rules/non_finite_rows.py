import numpy as np

from tokenloupe.checks.case import Case, optional
from tokenloupe.checks.check import Check, Cost, Problem, Symptom
from tokenloupe.checks.evidence import Evidence, row_strips, table, token
from tokenloupe.core import wording
from tokenloupe.core.checkpoint import Tensor
from tokenloupe.core.matrix import Matrix
from tokenloupe.rows.differences import non_finite_rows


def find(case: Case) -> Problem | None:
    tokenizer = case.tokenizer if case.stored_tokenizer else None
    in_adapter = [
        name for name, tensor in (case.adapter.tensors if case.adapter else {}).items() if _is_spoilt(tensor)
    ]
    matrices = (optional(lambda: case.matrices) or {}) if case.adapter else case.matrices
    found = {name: non_finite_rows(matrix) for name, matrix in matrices.items()}
    if matrices and (bias := case.checkpoint.bias) is not None:
        found["head's bias"] = np.flatnonzero(~np.isfinite(bias))
    found = {name: ids for name, ids in found.items() if len(ids)}
    if not found and not in_adapter:
        return None
    places = [f"{wording.count(len(ids), 'row')} of the {name}" for name, ids in found.items()]
    evidence: list[Evidence] = []
    for name, ids in found.items():
        if name in matrices:
            evidence.append(
                row_strips(
                    f"Rows of the {name}",
                    tokenizer,
                    matrices[name],
                    dict.fromkeys(ids[:6].tolist(), "not finite"),
                )
            )
        evidence.append(
            table(
                f"Not finite in the {name}",
                ["Token", "ID"],
                ((token(tokenizer, item), int(item)) for item in ids),
            )
        )
    if in_adapter:
        places.append(f"{wording.count(len(in_adapter), 'tensor')} of the adapter, such as {in_adapter[0]}")
        evidence.append(table("Not finite in the adapter", ["Tensor"], ([name] for name in in_adapter)))
    all_ids = sorted({item for ids in found.values() for item in ids[:1000].tolist()})
    return Problem("error", f"There is NaN or infinity in {' and '.join(places)}.", all_ids, tuple(evidence))


def _is_spoilt(tensor: Tensor) -> bool:
    if "float" not in tensor.dtype or 0 in tensor.shape:
        return False
    values = tensor.array()
    return len(non_finite_rows(Matrix(values.reshape(len(values) if values.ndim else 1, -1)))) > 0


CHECK = Check(
    code="non-finite-rows",
    title="The weights hold NaN or infinity",
    means="The embedding, the head, its bias or a tensor of the adapter holds a value that is not a number.",
    matters="One such value in the head spoils every prediction; in the embedding, every text with "
    "that token.",
    fix="Go back to the last checkpoint without them, and train again in bfloat16 or at a lower "
    "learning rate.",
    spares="Large but finite values.",
    find=find,
    symptoms=(Symptom.GARBAGE,),
    cost=Cost.ROWS,
    retrain=True,
)
