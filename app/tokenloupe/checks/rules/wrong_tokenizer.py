from itertools import islice

from tokenloupe.checks.case import Case, Needs, Reference, optional
from tokenloupe.checks.check import Check, Cost, Problem, Symptom, error_if
from tokenloupe.checks.evidence import Evidence, FitCurve, contrast, table, token
from tokenloupe.checks.lineage import comparable, descends, left_behind, strayed
from tokenloupe.checks.misfit import Misfit, find_misfit, fit_of
from tokenloupe.checks.probes import PLAIN
from tokenloupe.checks.sentences import named
from tokenloupe.core import wording
from tokenloupe.core.tokenizer import Tokenizer

_MOST_IDS = 1000


def find(case: Case) -> Problem | None:
    for reference in case.references:
        if problem := _against(case, reference):
            return problem
    tokenizer, stop = case.tokenizer, min(case.sources.initialised_ids, default=case.tokenizer.size)
    base = case.base_reference
    inherited = comparable(case, base) if base and base.difference.keeps_ids else {}
    if base and base.difference.keeps_ids:
        stop = base.tokenizer.size  # rows after the base's may be too young to judge
    for name, matrix in case.matrices.items():
        misfit, pair = find_misfit(tokenizer, matrix, stop, thorough=name == "embedding"), inherited.get(name)
        if misfit and not (pair and descends(*pair, misfit.start, misfit.stop)):
            return _from_fit(case, misfit, name)
        if pair and (origins := strayed(*pair, stop)):
            return _rows_moved(case, origins, name)
    fit = fit_of(tokenizer, case.checkpoint.embedding)
    if fit.verdict in ("cannot-tell", "does-not-fit") and not (base and base.checkpoint):
        reason = fit.reason if fit.verdict == "cannot-tell" else "The weights look barely trained."
        raise Needs(f"{reason} It needs the base model (--base) to compare with.")
    return None


def _against(case: Case, reference: Reference) -> Problem | None:
    tokenizer, other, difference = case.tokenizer, reference.tokenizer, reference.difference
    ids = left_behind(case, reference, sorted([*difference.moved, *difference.replaced])) or []
    if not ids:
        return _lacks_tokens(case, reference)
    legible = list(islice((item for item in ids if _is_word(tokenizer, item) and _is_word(other, item)), 60))
    word = (legible or ids)[0]
    rows = ((token(tokenizer, item), item, other.label(item)) for item in dict.fromkeys(legible + ids[:60]))
    evidence: list[Evidence] = [
        table("Tokens that read another token's row", ["Token", "ID", "Row was learnt for"], rows)
    ]
    if misfit := optional(lambda: find_misfit(tokenizer, case.checkpoint.embedding, tokenizer.size, False)):
        evidence.insert(0, _curve(misfit))
    text = (
        PLAIN[0] if len(ids) > tokenizer.size / 2 else "".join(tokenizer.text(item) or "" for item in ids[:6])
    )
    sides = (
        (name, by, by.encode_ids([text])[0])
        for name, by in ((reference.name, other), ("this tokenizer", tokenizer))
    )
    return Problem(
        "error",
        f"{wording.count(len(ids), 'ID')} from {ids[0]:,} to {ids[-1]:,} name other strings than in "
        f"{reference.name}, but their rows stayed: “{tokenizer.label(word)}” reads the row learnt for "
        f"“{other.label(word)}”.",
        ids[:_MOST_IDS],
        (*evidence, contrast("One text, both tokenizers", text, *sides)),
        fix=f"Use {other.name}'s tokenizer, and add any new tokens at its end.",
        repair=lambda draft: draft.restore_vocabulary(reference),
    )


def _is_word(tokenizer: Tokenizer, token_id: int) -> bool:
    text = (tokenizer.text(token_id) or "").strip()
    return len(text) > 4 and text.isalpha()


def _lacks_tokens(case: Case, reference: Reference) -> Problem | None:
    own, lost = reference.tokenizer, list(reference.difference.lost)
    if not reference.is_own or not (lost := [item for item in lost if item != own.role_id("pad")]):
        return None
    return Problem(
        error_if(case.generates or case.samples_with(lost)),
        f"The serving tokenizer lacks {wording.count(len(lost), 'token')} of the model's own "
        f"({named(own, lost)}): it splits them on the way in and cannot decode them on the way out.",
        lost[:_MOST_IDS],
        (table("Missing when served", ["Token", "ID"], ((token(own, item), item) for item in lost)),),
        fix="Serve the model with the tokenizer in its own folder.",
        repair=lambda draft: draft.restore_vocabulary(reference),
    )


def _rows_moved(case: Case, origins: dict[int, int], matrix_name: str) -> Problem:
    tokenizer = case.tokenizer
    rows = [(token(tokenizer, item), item, tokenizer.label(origin)) for item, origin in origins.items()]
    return Problem(
        "error",
        f"The tokenizer is the base's, but rows of the {matrix_name} have changed places: "
        f"{rows[0][0]} has the row that the base learnt for {rows[0][2]}.",
        origins,
        (table("Some of the rows that moved", ["Token", "ID", "Row was learnt for"], rows),),
        fix="Use the tokenizer that goes with the reordered rows.",
    )


def _curve(misfit: Misfit) -> FitCurve:
    return FitCurve(
        "Match along the ID range (1 is a match, 0.5 is chance)", misfit.ranges, misfit.start, misfit.stop
    )


def _from_fit(case: Case, misfit: Misfit, matrix_name: str) -> Problem:
    tokenizer = case.tokenizer
    is_whole = misfit.stop - misfit.start > 0.95 * min(tokenizer.size, case.row_count)
    where = "" if is_whole else f" from about ID {misfit.start:,} to {misfit.stop - 1:,}"
    message = (
        f"The tokenizer does not match the {matrix_name}{where}: variants of one word hit unrelated rows "
        f"(score {misfit.score:.2f} on {misfit.pairs} pairs; chance is 0.50)."
    )
    ids = range(misfit.start, misfit.stop)[:_MOST_IDS]
    evidence: list[Evidence] = [_curve(misfit)]
    if shift := misfit.shift:
        message += (
            f" These IDs are {abs(shift)} too {'high' if shift < 0 else 'low'}: with that undone, they match."
        )
        rows = (
            (token(tokenizer, item), item, tokenizer.label(item - shift)) for item in ids[abs(shift) :][:12]
        )
        evidence.append(table("The first shifted tokens", ["Token", "ID", "Row was learnt for"], rows))
    fitting = (
        reference
        for reference in case.references
        if fit_of(reference.tokenizer, case.checkpoint.embedding).verdict == "fits"
        and not reference.difference.keeps_ids
    )
    donor = next(fitting, None)
    return Problem(
        "error",
        message,
        () if is_whole else ids,
        tuple(evidence),
        repair=(lambda draft: draft.restore_vocabulary(donor)) if donor else None,
    )


CHECK = Check(
    code="wrong-tokenizer",
    title="The tokenizer does not match the weights",
    means="Some or all IDs point at rows that were learnt for other tokens. With no base, this is told "
    "from the weights: variants of one word (case, leading space, plural) have similar rows only under the "
    "right tokenizer.",
    matters="Nothing fails to load, yet the model reads and writes other words than you meant.",
    fix="Use the tokenizer that the weights were trained with. Give the base, and repair restores it.",
    spares="A vocabulary that only grew at its end, and rows that were moved along with their strings.",
    find=find,
    symptoms=(Symptom.GARBAGE, Symptom.SERVED),
    follows=("no-vocabulary",),
    cost=Cost.ROWS,
    repairs="Restores the base's tokenizer, keeping tokens that were added past its end.",
    blocks_repairs=True,
    retrain=True,
)
