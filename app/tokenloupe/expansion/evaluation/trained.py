"""What was trained between an original and its expansion, and the control for it."""

from typing import Any

from tokenloupe.core.errors import blame
from tokenloupe.expansion import hashes
from tokenloupe.expansion.adapters import CONTROL_FOLDER, adapter_training
from tokenloupe.expansion.control import Control, control_name
from tokenloupe.expansion.pair import Pair
from tokenloupe.expansion.training import Training
from tokenloupe.expansion.verify import changed_new_rows
from tokenloupe.formats.location import with_option
from tokenloupe.formats.writer import local_checkpoint, model_folder
from tokenloupe.saving.resize import token_tables


def trainings_of(pair: Pair) -> tuple[Training, ...]:
    rows = [batch.extras["training"] for batch in pair.batches if "training" in batch.extras]
    adapter = adapter_training(pair.expanded) if pair.merged != pair.expanded else None
    return (*rows, *([adapter] if adapter else []))


def is_trained_since(pair: Pair) -> bool:
    """Whether something other than tokenloupe changed the weights."""
    if pair.merged != pair.expanded and not adapter_training(pair.expanded):
        return True
    before, after = local_checkpoint(pair.base), local_checkpoint(pair.merged)
    if any(changed_new_rows(after, batch) for batch in pair.batches[-1:]):
        return True
    same = [
        name
        for name, t in before.tensors.items()
        if name in after.tensors and t.shape == after.tensors[name].shape
    ]
    tables = {table.name for table in token_tables(before)}
    others = [name for name in same if name not in tables]
    return hashes.tensor_hashes(before, others) != hashes.tensor_hashes(after, others)


def random_terms(pair: Pair) -> tuple[str, ...]:
    terms = [
        t.term for batch in pair.batches for t in batch.tokens if (t.method, t.role) == ("random", "term")
    ]
    return tuple(terms) if terms and pair.merged == pair.expanded and not is_trained_since(pair) else ()


def control_network(pair: Pair) -> Any:
    """The original after the same training and no new tokens; None if nothing was trained."""
    from tokenloupe.inference import judging

    folder = model_folder(pair.merged)
    paths = [folder / control_name(batch.tokens_before) for batch in pair.batches]
    controls = [Control.read(path) for path in paths if path.is_file()]
    adapter = model_folder(pair.expanded) / CONTROL_FOLDER
    if not controls and not adapter.is_dir():
        return None
    network = judging.open_network(
        with_option(str(adapter), "base", pair.base) if adapter.is_dir() else pair.base
    )
    # A control adapter was trained on top of these rows, as the real one was on top of the new rows.
    for control in controls:
        with blame(
            folder, "Its control does not match the original", "Give the model that it was made from."
        ):
            judging.set_rows(network, control.ids, control, pair.old.size)
    return network
