"""Planning a repair, writing the repaired copy, and examining that again."""

from dataclasses import dataclass, replace
from pathlib import Path

from tokenloupe.checks.catalogue import all_checks
from tokenloupe.checks.check import Cost, Problem
from tokenloupe.checks.diagnose import applicable, diagnose, run_check
from tokenloupe.checks.draft import Change, Draft
from tokenloupe.checks.findings import Diagnosis, DoctorRequest
from tokenloupe.checks.sources import Sources
from tokenloupe.core import progress
from tokenloupe.core.errors import InputError
from tokenloupe.expansion.initialisers import check_automatic
from tokenloupe.expansion.recipe import DEFAULT_METHOD
from tokenloupe.formats.writer import LeftOut, check_output, side_files
from tokenloupe.saving.write import write_model


@dataclass(frozen=True)
class Repair:
    """`fixed` and `remaining` are codes; info that remains is not listed."""

    out: Path
    changes: tuple[Change, ...]
    fixed: tuple[str, ...]
    remaining: tuple[str, ...]
    advice: tuple[str, ...]  # what a repair of the files cannot do
    after: Diagnosis
    left_out: tuple[LeftOut, ...]  # files beside the model that the copy does not have


@dataclass(frozen=True)
class RepairPlan:
    changes: tuple[Change, ...]
    left_out: tuple[LeftOut, ...]
    starts_rows: bool  # whether the initialiser matters


def plan_repair(request: DoctorRequest, cross_check: bool = True) -> RepairPlan:
    """What `repair` would do. Nothing is written."""
    draft = _draft(request, cross_check)
    left_out = side_files(draft.source, draft.files())[1]
    return RepairPlan(tuple(draft.changes), tuple(left_out), _starts_rows(draft))


def repair(
    request: DoctorRequest, out: Path, cross_check: bool = True, method: str = DEFAULT_METHOD
) -> Repair:
    """`method` is the initialiser of rows that are missing or untrained."""
    check_automatic(method)
    out = check_output(out)
    draft = _draft(request, cross_check, "Preparing the copy")
    before, sources = diagnose(request, cross_check=False), draft.sources
    edits, unread = draft.edits(method)
    left_out = write_model(draft.source, out, edits, draft.files())
    # The copy holds the serving tokenizer, or whichever took its place.
    base = sources.base_source if sources.base or sources.base_tokenizer else None
    after = diagnose(replace(request, model=str(out), tokenizer=None, base=base), cross_check)
    remaining = tuple(finding.code for finding in after.findings if finding.severity != "info")
    unconfirmed = {item.code for item in after.skipped} - {change.code for change in draft.changes}
    left = unconfirmed | {finding.code for finding in after.findings}
    found = dict.fromkeys([item.code for item in before.findings] + [item.code for item in draft.changes])
    fixed = tuple(code for code in found if code not in left)
    advice = _advice(draft, fixed, before, after)
    advice += (f"The new rows are blends of their pieces. {unread}",) * bool(unread)
    return Repair(out, tuple(draft.changes), fixed, remaining, advice, after, left_out)


def _starts_rows(draft: Draft) -> bool:
    return not {"untrained-rows", "ids-out-of-range", "head-size"}.isdisjoint(c.code for c in draft.changes)


def _draft(request: DoctorRequest, cross_check: bool = True, activity: str = "Planning the repair") -> Draft:
    sources = Sources(request, cross_check)
    if sources.unreadable:
        raise sources.unreadable[0]
    sources.read_data()
    draft = Draft(sources)
    if draft.case.gguf:
        fix = "Repair the checkpoint that it was made from, and convert that again."
        raise InputError(request.model, "A GGUF file cannot be repaired.", fix)
    checks = [check for check in applicable(draft.case) if check.repairs and check.cost < Cost.TRANSFORMERS]
    standing: set[str] = set()
    # Each check sees the repairs of its causes, so a mere consequence is gone before its turn.
    for place, check in enumerate(checks):
        progress.report(activity, place, len(checks))
        problem = run_check(check, draft.case) if standing.isdisjoint(check.follows) else None
        if isinstance(problem, Problem) and problem.repair:
            draft.code = check.code
            problem.repair(draft)
        elif isinstance(problem, Problem) and check.blocks_repairs:
            standing.add(check.code)
    return draft


def _advice(draft: Draft, fixed: tuple[str, ...], before: Diagnosis, after: Diagnosis) -> tuple[str, ...]:
    checks = all_checks()
    advice = [
        f"{finding.title}. No change to the files mends this; only training again does. {finding.fix}"
        for finding in after.findings
        if finding.severity == "error"
        and not finding.caused_by
        and checks[finding.code].retrain
        and not checks[finding.code].blocks_repairs
    ]
    if _starts_rows(draft):
        advice.append(
            "New rows are only a good start: train the embedding and the head to give them meaning."
        )
    causes = [finding.code for finding in before.findings if finding.code in fixed and not finding.caused_by]
    advice += [
        f"Mended: {checks[code].title.lower()}. If the model was trained that way, train it again."
        for code in causes
        if checks[code].retrain and code != "untrained-rows"
    ]
    return tuple(advice)
