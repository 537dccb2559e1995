from tokenloupe.checks.case import Case, Reference
from tokenloupe.checks.check import Check, Problem, Symptom, error_if
from tokenloupe.checks.draft import Draft
from tokenloupe.checks.evidence import contrast, listed, table
from tokenloupe.checks.probes import PLAIN, Disagreement, disagreements, probe_texts, touches_all_text
from tokenloupe.core.display import shorten, show_text
from tokenloupe.core.tokenizer import Tokenizer

_STAGES = {
    "normalizer": "normaliser",
    "pre_tokenizer": "pre-tokenizer",
    "decoder": "decoder",
    "model": "model",
}
# transformers rebuilds the pipeline from these.
_SETTINGS = (
    "add_prefix_space",
    "legacy",
    "do_lower_case",
    "strip_accents",
    "tokenize_chinese_chars",
    "tokenizer_class",
)


def find(case: Case) -> Problem | None:
    tokenizer, reference = case.tokenizer, case.reference()
    if not reference.difference.keeps_ids:
        return None
    other, texts = reference.tokenizer, probe_texts(case)
    found = differences(case, reference, texts)
    ids = other.encode_ids([PLAIN[0]])[0]
    decoded = tokenizer.decode(ids)
    if not found and decoded.strip() == other.decode(ids).strip():
        return None
    stages = {stage: (_described(other, stage), _described(tokenizer, stage)) for stage in _STAGES}
    changed = {stage: sides for stage, sides in stages.items() if sides[0] != sides[1]}
    evidence = [
        table(
            "What changed",
            ["Stage", reference.name.capitalize(), "This tokenizer"],
            ((_STAGES[stage], *sides) for stage, sides in changed.items()),
        )
    ]
    blamed = f" The {listed([_STAGES[stage] for stage in changed])} changed." if changed else ""
    if found:
        first = found[0]
        sides = (reference.name, other, first.other_ids), ("this tokenizer", tokenizer, first.ids)
        evidence.insert(0, contrast("One text, both tokenizers", first.text, *sides))  # type: ignore[arg-type]
        message = (
            f"The vocabulary is that of {reference.name}, yet {len(found)} of {len(texts)} probe "
            f"texts get other IDs, such as “{shorten(show_text(first.text), 40)}”."
        )
    else:
        message = (
            f"The same IDs decode to other text than with {reference.name}: "
            f"“{shorten(show_text(decoded), 40)}”."
        )

    def repair(draft: Draft) -> None:
        spec = {stage: other.spec.get(stage) for stage in _STAGES if stage != "model"}
        grew = tokenizer.backend.get_vocab_size(False) != other.backend.get_vocab_size(False)
        own_parts = {
            key: value
            for key, value in tokenizer.spec["model"].items()
            if grew and key in ("vocab", "merges")
        }
        for stage, (before, now) in changed.items():
            draft.note(f"the {_STAGES[stage]}", now, before)
        draft.edit_tokenizer(
            spec | {"model": other.spec["model"] | own_parts},
            {
                key: other.config.get(key)
                for key in _SETTINGS
                if key in other.config or key != "tokenizer_class"
            },
        )

    return Problem(
        error_if(not found or touches_all_text(found)),
        message + blamed,
        evidence=tuple(evidence),
        repair=repair if changed else None,
    )


def differences(case: Case, reference: Reference, texts: list[str]) -> list[Disagreement]:
    """Without the texts that hold a token which only one of the two has."""
    tokenizer, other = case.tokenizer, reference.tokenizer
    one_sided = {*reference.difference.new, *reference.difference.lost} | (
        tokenizer.added.keys() ^ other.added.keys()
    )
    return disagreements(tokenizer, other, texts, one_sided)


def _described(tokenizer: Tokenizer, stage: str) -> str:
    if stage == "model":
        model = tokenizer.spec["model"]
        options = [f"{key}={model[key]}" for key in ("ignore_merges", "byte_fallback") if model.get(key)]
        merges = [f"{len(model['merges']):,} merges"] if "merges" in model else []
        return ", ".join([tokenizer.algorithm, *merges, *options])
    unimportant = ("type", "trim_offsets")
    steps = (
        step["type"]
        + "".join(
            f" {key}={shorten(str(value), 200 if key == 'pattern' else 24)}"
            for key, value in step.items()
            if key not in unimportant
        )
        for step in tokenizer.steps(stage)
    )
    return "; ".join(steps) or "none"


CHECK = Check(
    code="pipeline-changed",
    title="The same vocabulary splits text differently",
    means="The vocabulary is the base's, but probe texts get other IDs: the prefix space, legacy mode, "
    "regular "
    "expression, normaliser or merges changed. Saving through transformers 5 can do that by itself.",
    matters="The model meets splits that it was not trained on. It is an error when ordinary prose is "
    "affected.",
    fix="Copy tokenizer.json from the base instead of saving it again, or restore its normaliser and "
    "pre-tokenizer.",
    spares="Files that differ but give the same IDs, and texts that hold a newly added token.",
    find=find,
    symptoms=(Symptom.SERVED, Symptom.GARBAGE),
    follows=("no-vocabulary", "wrong-tokenizer", "gguf-pre-tokenizer"),
    repairs="Restores the base's normaliser, pre-tokenizer, decoder and model options.",
)
