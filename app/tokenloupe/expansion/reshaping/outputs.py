"""Running a renumbered copy beside its original, on tokens that both have."""

from pathlib import Path

from tokenloupe.core import progress
from tokenloupe.core.errors import InputError
from tokenloupe.expansion.corpus import everyday_english
from tokenloupe.expansion.plan import Plan
from tokenloupe.expansion.reshaping.survey import judged_on
from tokenloupe.expansion.verify import Check

_TOKENS = 32


def check_outputs(plan: Plan, copy: Path) -> Check | None:
    """Raise if they differ: then the network gives some ID a meaning. None if the original cannot be run."""
    from tokenloupe.inference.judging import last_states

    progress.report("Running the copy beside the original")
    edit, model = plan.edit, plan.recipe.model
    text = " ".join((judged_on(plan)[0] or everyday_english())[:3])[:1000]
    ids = [i for i in edit.tokenizer.encode_ids([text], special_tokens=True)[0] if edit.old_ids[i] >= 0][
        :_TOKENS
    ]
    try:
        before = last_states(model, edit.old_ids[ids].tolist())
    except InputError:
        return None
    if before.tobytes() != last_states(str(copy), ids).tobytes():
        cause = (
            "With the same rows under other IDs it gives other outputs, so its network depends on an ID "
            "itself, as RoBERTa's positions do on that of padding. Nothing was written."
        )
        raise InputError(
            model, cause, "Choose a tokenizer whose special tokens have the IDs that they have now."
        )
    return Check("outputs", "On tokens that both have, the network's outputs are bit-identical", None)
