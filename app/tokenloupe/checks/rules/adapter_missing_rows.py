from tokenloupe.checks.case import NEEDS_BASE, Case, Needs
from tokenloupe.checks.check import Check, Problem, Symptom, error_if
from tokenloupe.checks.evidence import table, token
from tokenloupe.checks.sentences import named
from tokenloupe.core.reserved import is_reserved
from tokenloupe.formats.checkpoints.effective import LayerChange


def find(case: Case) -> Problem | None:
    adapter, tokenizer, base = case.adapter, case.tokenizer, case.sources.base
    assert adapter is not None
    if case.base_reference is None:
        raise Needs(f"{NEEDS_BASE} {case.sources.why_not('base_tokenizer')}")
    produced = {*case.stops, *(case.usable_template.ids if case.usable_template else ())}
    new = [
        item
        for item in sorted(case.new_ids)
        if item in produced
        or (
            item != tokenizer.role_id("pad")
            and (item in case.data_ids or not is_reserved(tokenizer.piece(item)))
        )
    ]
    is_tied = base is not None and base.tied
    shares = is_tied and adapter.config.get("ensure_weight_tying")
    unread = [
        item
        for item in new
        if not _trains(adapter.embedding, item) and not (shares and _trains(adapter.head, item))
    ]
    # With a tied head, training the embedding alone is the subject of tying-broken.
    has_own_head = base is not None and not is_tied and case.generates
    unwritten = [item for item in new if has_own_head and not _trains(adapter.head, item)]
    ids = sorted({*unread, *unwritten})
    if not ids:
        return None
    layer = adapter.embedding if unread else adapter.head
    if layer.saved_base:
        how = "The resized matrix was saved, but it was frozen, so the rows are as the resize left them."
    else:
        how = "Their rows are not in the adapter at all, so they are whatever the loading code makes up."
    missing = "embedding or head" if unread and unwritten else "embedding" if unread else "head"
    rows = (
        (
            token(tokenizer, item),
            item,
            _said(item not in unread),
            _said(item not in (unwritten if has_own_head else unread)),
        )
        for item in ids
    )
    return Problem(
        error_if(unread or produced.intersection(unwritten)),
        f"The base lacks {named(tokenizer, ids)}, and the adapter trains no {missing} row for "
        f"{'it' if len(ids) == 1 else 'them'}. {how}",
        ids,
        (table("New tokens", ["Token", "ID", "Embedding row", "Head row"], rows),),
        case.samples_with(ids),
    )


def _said(is_trained: bool) -> str:
    return "trained" if is_trained else "not trained"


def _trains(layer: LayerChange, token_id: int) -> bool:
    copied = layer.trained_copy.shape[0] if layer.trained_copy and layer.trained_copy.shape else 0
    return token_id < max(copied, layer.lora_rows or 0) or token_id in layer.token_ids


CHECK = Check(
    code="adapter-missing-rows",
    title="The adapter never trained its new tokens",
    means="The adapter's tokenizer has tokens that the base lacks, and none of its tensors trains "
    "their rows. PEFT saves a resized matrix even when it is frozen, and saves nothing for tokens placed "
    "in padding rows.",
    matters="The model ignores the new tokens, cannot write them, and may behave differently on each load.",
    fix="Train again with the embedding and the head in modules_to_save, or with "
    "trainable_token_indices for both.",
    spares="A new pad token alone, which needs no training.",
    find=find,
    symptoms=(Symptom.IGNORED, Symptom.NEVER_STOPS, Symptom.INDEX_ERROR),
    follows=("wrong-tokenizer",),
    applies=lambda case: case.adapter is not None,
    retrain=True,
)
