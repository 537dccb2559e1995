from functools import partial

from tokenloupe.checks.case import Case, Reference, optional
from tokenloupe.checks.check import Check, Cost, Problem, Symptom, error_if
from tokenloupe.checks.draft import Draft
from tokenloupe.checks.evidence import Evidence, contrast, quoting, table
from tokenloupe.checks.probes import PLAIN, disagreements, disproof, probe_texts, touches_all_text
from tokenloupe.core.display import shorten, show_text
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.core.wording import listed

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
_SWITCHES = _SETTINGS[:3]
_REBUILT = " transformers 5 makes that change whenever it loads those files, so every save has it."


def find(case: Case) -> Problem | None:
    tokenizer, reference = case.tokenizer, case.reference()
    if not reference.difference.keeps_ids:
        return None
    other, texts = reference.tokenizer, probe_texts(case)
    one_sided = _one_sided(case, reference)
    differs = partial(disagreements, tokenizer, other, ignored=one_sided)
    found = differs(texts)
    if not found and (problem := _in_settings(case, reference, texts)):
        return problem
    ids = [item for item in other.encode_ids([PLAIN[0]])[0] if item not in one_sided]
    decoded = tokenizer.decode(ids)
    if not found and decoded.strip() == other.decode(ids).strip():
        return None
    stages = {stage: (_described(other, stage), _described(tokenizer, stage)) for stage in _STAGES}
    changed = {stage: sides for stage, sides in stages.items() if sides[0] != sides[1]}
    evidence: list[Evidence] = [
        table(
            "What changed",
            ["Stage", reference.name.capitalize(), "This tokenizer"],
            ((_STAGES[stage], *sides) for stage, sides in changed.items()),
        )
    ]
    blamed = f" The {listed([_STAGES[stage] for stage in changed])} changed." if changed else ""
    is_proven = not found or touches_all_text(found)
    is_rebuilt = not is_proven and _is_as_transformers_rebuilds(case, reference, texts)
    harmless = "" if is_proven else _REBUILT if is_rebuilt else disproof(case, found, differs)
    blamed += harmless
    if found:
        first = found[0]
        sides = (reference.name, other, first.other_ids), ("this tokenizer", tokenizer, first.ids)
        fault = (
            f"The vocabulary is that of {reference.name}, yet {len(found)} of {len(texts)} probe "
            "texts get other IDs"
        )
        split = contrast("One text, both tokenizers", first.text, *sides)
        evidence.insert(0, quoting(split, f"{fault}.{blamed}", when=split.quote))
        message = f"{fault}, such as “{shorten(show_text(first.text), 40)}”."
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
        "info" if harmless else error_if(is_proven),
        message + blamed,
        evidence=tuple(evidence),
        fix="Nothing, if it was trained through transformers 5: serve it with these files."
        if is_rebuilt
        else "",
        repair=repair if changed and not is_rebuilt else None,
    )


def _is_as_transformers_rebuilds(case: Case, reference: Reference, texts: list[str]) -> bool:
    """Whether the fine-tune merely saved what AutoTokenizer makes of the reference's files."""
    if "backend" not in case.tokenizer.config:  # transformers 5 writes that; asking it takes seconds
        return False
    from tokenloupe.inference.auto_tokenizer import load_auto_tokenizer

    rebuilt = optional(partial(load_auto_tokenizer, reference.tokenizer.name))
    return bool(rebuilt and not disagreements(case.tokenizer, rebuilt, texts, _one_sided(case, reference)))


def _one_sided(case: Case, reference: Reference) -> set[int]:
    """The tokens that only one of the two has; a text with one of them is bound to differ."""
    added = case.tokenizer.added.keys() ^ reference.tokenizer.added.keys()
    return {*reference.difference.new, *reference.difference.lost, *added}


def _in_settings(case: Case, reference: Reference, texts: list[str]) -> Problem | None:
    """A setting in tokenizer_config.json can change what transformers builds from the same file."""
    ours, theirs = case.tokenizer.config, reference.tokenizer.config
    flipped = [
        key for key in _SWITCHES if isinstance(ours.get(key), bool) and ours[key] != bool(theirs.get(key))
    ]
    if not flipped or not case.sources.cross_check or case.gguf:
        return None
    from tokenloupe.inference.auto_tokenizer import load_auto_tokenizer

    tokenizer, other = (
        optional(partial(load_auto_tokenizer, each.name)) for each in (case.tokenizer, reference.tokenizer)
    )
    if (
        not tokenizer
        or not other
        or not (found := disagreements(tokenizer, other, texts, _one_sided(case, reference)))
    ):
        return None

    def repair(draft: Draft) -> None:
        for key in flipped:
            draft.note(f"tokenizer_config.json: {key}", ours[key], theirs.get(key, "not set"))
        draft.edit_tokenizer(config={key: theirs.get(key) for key in flipped})

    sides = (reference.name, other, found[0].other_ids), ("this tokenizer", tokenizer, found[0].ids)
    harmless = disproof(
        case, found, partial(disagreements, tokenizer, other, ignored=_one_sided(case, reference))
    )
    return Problem(
        "info" if harmless else error_if(touches_all_text(found)),
        f"tokenizer_config.json changes {listed(flipped)}, so through AutoTokenizer {len(found)} of "
        f"{len(texts)} probe texts get other IDs than with {reference.name}.{harmless}",
        evidence=(contrast("One text, both through AutoTokenizer", found[0].text, *sides),),
        fix=f"Set {listed(flipped)} as in {reference.name}.",
        repair=repair,
    )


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
    "regular expression, normaliser or merges changed. Saving through transformers 5 can do that by itself.",
    matters="The model meets splits that it was not trained on. It is an error when ordinary prose is "
    "affected.",
    fix="Copy tokenizer.json from the base instead of saving it again, or restore its normaliser and "
    "pre-tokenizer.",
    spares="Files that differ but give the same IDs, and texts that hold a newly added token. "
    "Unless ordinary prose is affected, it is only information when transformers 5 makes the same change on "
    "every load of the base, or when your data is not touched.",
    find=find,
    symptoms=(Symptom.SERVED, Symptom.GARBAGE),
    follows=("no-vocabulary", "wrong-tokenizer", "gguf-pre-tokenizer"),
    cost=Cost.LAYOUT,
    repairs="Restores the base's normaliser, pre-tokenizer, decoder and model options.",
)
