from tokenloupe.checks.case import NEEDS_TRANSFORMERS, Case, Needs, declared_tying, optional
from tokenloupe.checks.check import Check, Cost, Problem, Symptom, error_if
from tokenloupe.checks.evidence import table, token
from tokenloupe.checks.rules.head_size import shape_table
from tokenloupe.core.matrix import row_norms
from tokenloupe.core.roles import text_config
from tokenloupe.rows.differences import differing_rows

_SETTING = "tie_word_embeddings"


def find(case: Case) -> Problem | None:
    if case.adapter:
        return _in_adapter(case)
    checkpoint = case.checkpoint
    if not checkpoint.has_head or not checkpoint.roles.embeddings or checkpoint.file_format == "GGUF":
        return None
    return _with_head(case, checkpoint.roles.head) if checkpoint.roles.head else _without_head(case)


def _without_head(case: Case) -> Problem | None:
    checkpoint, tied = case.checkpoint, declared_tying(case.config)
    others = {*checkpoint.tensors} - {*checkpoint.roles.embeddings}
    if any("lm_head.w" in name or "embed_out" in name for name in others):
        return None  # a head of the wrong size
    base = case.sources.base
    base_is_untied = base is not None and base.has_head and not base.tied
    if layout := case.layout(is_in_doubt=tied is False or base_is_untied):
        tied = layout.head not in layout.missing
    elif tied is None and not case.sources.cross_check:
        raise Needs(NEEDS_TRANSFORMERS)
    evidence = (shape_table(checkpoint),)
    if tied is False and case.config.get("architectures"):
        return Problem(
            "error",
            "By this config the head is not tied, but no head is stored, so it is random on every load.",
            evidence=evidence,
            fix="Save the model again with its head."
            if base_is_untied
            else f"Set {_SETTING} to true in config.json.",
            repair=None if base_is_untied else lambda draft: draft.set_model_setting(_SETTING, True),
        )
    if tied and base_is_untied:
        return Problem(
            "error",
            "The base has a head of its own, but this config ties the head to the embedding, and the "
            "head is gone.",
            evidence=evidence,
            fix=f"Save the model again with {_SETTING} false, as in the base.",
        )
    return None


def _with_head(case: Case, name: str) -> Problem | None:
    checkpoint, config = case.checkpoint, case.config
    # transformers 5 writes "tied" for every T5, and records the truth under this name.
    if declared_tying(config) is False or config.get("scale_decoder_outputs") is False:
        return None
    embedding, head = checkpoint.embedding, checkpoint.tensors[name].matrix()
    if embedding.width != head.width or not len(ids := differing_rows(embedding, head)):
        return None
    # Multimodal configs from before transformers 5 are silent, and it keeps their differing heads.
    is_silent = declared_tying(config) is None and text_config(config) is not config
    if is_silent or not case.ties_head:
        return None
    tokenizer, shown = optional(lambda: case.tokenizer), ids[:60]
    gaps = row_norms(head.rows(shown) - embedding.rows(shown)) / (row_norms(embedding.rows(shown)) + 1e-12)
    rows = ((token(tokenizer, item), int(item), float(gap)) for item, gap in zip(shown, gaps, strict=True))
    return Problem(
        "error",
        f"The config ties the head to the embedding, but the stored head differs from it in {len(ids):,} of "
        f"{len(head):,} rows. Loaders that obey the config throw the trained head away.",
        ids[:1000],
        (table("Rows that differ", ["Token", "ID", "Difference, in row lengths"], rows),),
        fix=f"Set {_SETTING} to false in config.json.",
        repair=lambda draft: draft.set_model_setting(_SETTING, False),
    )


def _in_adapter(case: Case) -> Problem | None:
    adapter, base = case.adapter, case.base
    assert adapter is not None
    layers = {"embedding": adapter.embedding, "head": adapter.head}
    # PEFT itself carries trainable tokens over to a tied head.
    trained = [name for name, layer in layers.items() if layer.trained_copy or layer.lora_rows]
    if len(trained) != 1 or not base.tied or not case.generates or adapter.config.get("ensure_weight_tying"):
        return None
    other = "head" if trained == ["embedding"] else "embedding"
    pad = case.tokenizer.role_id("pad") if case.stored_tokenizer else None
    new = sorted(case.new_ids - {pad}) if case.stored_tokenizer else []
    rows = [
        (name, layer.module or "not in the adapter", "trained" if name in trained else "frozen")
        for name, layer in layers.items()
    ]
    return Problem(
        error_if(new),
        f"The base's embedding and head are one matrix, but the adapter trains only the {trained[0]}. "
        f"The {other} stays frozen, and merging changes it too, or loses the training.",
        new,
        (table("The tied pair", ["Layer", "Module", "In training"], rows),),
        fix="Train again with ensure_weight_tying=True, or set tie_word_embeddings to false before merging.",
    )


CHECK = Check(
    code="tying-broken",
    title="The head and the embedding are tied wrongly",
    means="The config says tied while the stored head differs, or untied while no head is stored; or "
    "an adapter trains only one of a tied pair.",
    matters="Depending on the loader, the trained head is dropped or a random one is used.",
    fix="Make tie_word_embeddings say what is stored.",
    spares="A tied head that is stored as an equal copy, and adapters that train both layers or keep "
    "them tied.",
    find=find,
    symptoms=(Symptom.GARBAGE, Symptom.SERVED, Symptom.IGNORED),
    cost=Cost.LAYOUT,
    repairs="Sets tie_word_embeddings to match the stored tensors.",
)
