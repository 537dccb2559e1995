from tokenloupe.checks.architecture import declared_tying
from tokenloupe.checks.case import Case, optional
from tokenloupe.checks.check import Check, Cost, Problem, Symptom, error_if
from tokenloupe.checks.draft import Draft
from tokenloupe.checks.evidence import table, token
from tokenloupe.checks.rows import differing_rows
from tokenloupe.checks.rules.head_size import shape_table
from tokenloupe.core.matrix import row_norms

_SETTING = "tie_word_embeddings"


def find(case: Case) -> Problem | None:
    if case.adapter:
        return _in_adapter(case)
    checkpoint, tied = case.checkpoint, declared_tying(case.config)
    if not checkpoint.has_head or not checkpoint.roles.embeddings or checkpoint.file_format == "GGUF":
        return None
    if checkpoint.roles.head:
        # transformers 5 writes "tied" for every T5, and records the truth under this name.
        return _differs(case) if tied and case.config.get("scale_decoder_outputs") is not False else None
    if any(
        "lm_head.w" in name or "embed_out" in name
        for name in {*checkpoint.tensors} - {*checkpoint.roles.embeddings}
    ):
        return None  # a head of the wrong size
    base = case.sources.base
    base_is_untied = base is not None and base.has_head and not base.tied
    evidence = (shape_table(checkpoint),)
    if tied is False and case.config.get("architectures"):
        return Problem(
            "error",
            "The config says that the head is not tied, but no head is stored, so it is random on "
            "every load.",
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


def _differs(case: Case) -> Problem | None:
    checkpoint = case.checkpoint
    embedding, head = checkpoint.embedding, checkpoint.tensors[checkpoint.roles.head or ""].matrix()
    if embedding.width != head.width:
        return None
    ids = differing_rows(embedding, head)
    if not len(ids):
        return None
    tokenizer, shown = optional(lambda: case.tokenizer), ids[:60]
    gaps = row_norms(head.rows(shown) - embedding.rows(shown)) / (row_norms(embedding.rows(shown)) + 1e-12)
    rows = ((token(tokenizer, item), int(item), float(gap)) for item, gap in zip(shown, gaps, strict=True))

    def repair(draft: Draft) -> None:
        draft.set_model_setting(_SETTING, False)

    return Problem(
        "error",
        f"The config ties the head to the embedding, but the stored head differs from it in {len(ids):,} of "
        f"{len(head):,} rows. Loaders that obey the config throw the trained head away.",
        ids[:1000],
        (table("Rows that differ", ["Token", "ID", "Difference, in row lengths"], rows),),
        fix=f"Set {_SETTING} to false in config.json.",
        repair=repair,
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
    cost=Cost.ROWS,
    repairs="Sets tie_word_embeddings to match the stored tensors.",
)
