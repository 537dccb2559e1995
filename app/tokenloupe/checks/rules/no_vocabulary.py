from tokenloupe.checks.case import Case, Needs, optional
from tokenloupe.checks.check import Check, Problem, Symptom, error_if
from tokenloupe.checks.draft import Draft
from tokenloupe.checks.evidence import table
from tokenloupe.checks.misfit import fit_of

_FEWEST_TOKENS = 4


def find(case: Case) -> Problem | None:
    sources, own = case.sources, case.sources.own
    if own and own.size - len(own.added) < _FEWEST_TOKENS < (optional(lambda: case.row_count) or 1000) / 50:
        cause = (
            "Its tokenizer holds special tokens only, as one does that was loaded from a folder "
            "without a vocabulary"
        )
    elif sources.lacks_vocabulary and not case.adapter:
        cause = "The folder has weights but no vocabulary file (tokenizer.json, tokenizer.model or vocab.*)"
    elif own is None and not case.adapter:
        raise Needs(sources.why_not("tokenizer"))
    else:
        return None
    donor = sources.serving or sources.base_tokenizer
    fit = donor and optional(lambda: fit_of(donor, case.checkpoint.embedding))

    def repair(draft: Draft) -> None:
        assert donor is not None
        draft.note("tokenizer", "missing", f"{donor.size:,} tokens, from {donor.name}")
        draft.use_tokenizer(donor)

    files = optional(sources.location.names) or []
    return Problem(
        error_if(not sources.serving),
        f"{cause}, so AutoTokenizer encodes every text to nothing, or fails.",
        evidence=(table("What the folder holds", ["File"], ([name] for name in files)),),
        repair=repair if donor and not (fit and fit.verdict in ("partly", "does-not-fit")) else None,
    )


CHECK = Check(
    code="no-vocabulary",
    title="The checkpoint has no vocabulary",
    means="The weights were saved without their tokenizer, or with one that holds no ordinary token.",
    matters="transformers can build an empty tokenizer from such a folder without a word, and the "
    "model gets no text.",
    fix="Call tokenizer.save_pretrained on the same folder, with the tokenizer that was used for training.",
    spares="An adapter, which uses the vocabulary of its base.",
    find=find,
    symptoms=(Symptom.GARBAGE, Symptom.SERVED),
    repairs="Copies the serving tokenizer or the base's, unless the weights reject it.",
    blocks_repairs=True,
)
