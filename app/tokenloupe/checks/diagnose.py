"""Running the checks, cheapest first, and ordering what they find."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from tokenloupe.checks.case import NEEDS_RUN, NEEDS_TRANSFORMERS, Case, Needs, optional
from tokenloupe.checks.catalogue import all_checks
from tokenloupe.checks.check import Check, Cost, Problem
from tokenloupe.checks.findings import Diagnosis, DoctorRequest, Finding, Skipped
from tokenloupe.checks.sources import Sources
from tokenloupe.checks.trainer_view import overview_of, seen_row, trainer_tokenizer
from tokenloupe.core import notes, progress
from tokenloupe.core.errors import InputError
from tokenloupe.core.severity import SEVERITIES

Outcome = Problem | Skipped | None
_MOST_SEEN = 3
# Rough shares of the time, for the progress bar.
_SHARES = {Cost.FILES: 1, Cost.ROWS: 3, Cost.DATA: 3, Cost.LAYOUT: 15, Cost.TRANSFORMERS: 15, Cost.RUN: 50}
_DATA_SHARE = 30
_log = logging.getLogger(__name__)


@notes.kept_in_result
def diagnose(request: DoctorRequest, cross_check: bool = True) -> Diagnosis:
    """Early results are published as they come. Without `cross_check`, transformers only settles doubts."""
    sources = Sources(request, cross_check)
    case = Case(sources)
    checks = sorted(applicable(case), key=lambda check: check.cost)
    outcomes: dict[str, Outcome] = {}
    is_off = {Cost.TRANSFORMERS: not cross_check, Cost.RUN: not request.run}
    shares = sum(_SHARES[check.cost] for check in checks if not is_off.get(check.cost))
    stages = progress.Stages(shares + _DATA_SHARE * bool(request.data))
    if request.data:
        stages.begin(_DATA_SHARE)
        # Tokenizing the data takes a while, so what the files alone show is told first.
        early = {check.code: run_check(check, case) for check in checks if check.cost == Cost.FILES}
        progress.publish(_summary(case, checks, {code: found for code, found in early.items() if found}))
        sources.read_data()
        outcomes = {code: found for code, found in early.items() if isinstance(found, Problem)}
        case = Case(sources)
    for check in checks:
        if is_off.get(check.cost):
            outcomes[check.code] = Skipped(
                check.code, NEEDS_RUN if check.cost == Cost.RUN else NEEDS_TRANSFORMERS
            )
            continue
        if check.cost > Cost.FILES:
            progress.publish(_summary(case, checks, outcomes))
        stages.begin(_SHARES[check.cost])
        progress.report(f"Checking {check.code}")
        outcomes[check.code] = run_check(check, case)
    return _with_samples(_summary(case, checks, outcomes | _inherited(case, outcomes)), case)


def _with_samples(diagnosis: Diagnosis, case: Case) -> Diagnosis:
    """What the report shows of the trainer's view: the first sample, and the first behind each finding."""
    if not case.any_samples:
        return diagnosis
    selection = case.sources.selection
    tokenizer = trainer_tokenizer(case) if case.sources.cross_check else case.tokenizer
    places = sorted(
        {case.samples[0].place, *(each.samples[0] for each in diagnosis.findings if each.samples)}
    )
    seen = (
        optional(partial(seen_row, case, tokenizer, selection.rows[selection.places.index(place)], place))
        for place in places[:_MOST_SEEN]
    )
    caveats = dict.fromkeys([*diagnosis.notes, *(each for sample in case.samples for each in sample.caveats)])
    return replace(
        diagnosis, lengths=overview_of(case).sentence, seen=tuple(filter(None, seen)), notes=tuple(caveats)
    )


def _inherited(case: Case, outcomes: dict[str, Outcome]) -> dict[str, Outcome]:
    """An expansion's warnings that its base has in the same words, which then say so."""
    sources = case.sources
    warnings = {
        code: found
        for code, found in outcomes.items()
        if isinstance(found, Problem) and found.severity == "warning"
    }
    if not (warnings and sources.is_expanded and sources.base and sources.base_source):
        return {}
    base = Case(Sources(DoctorRequest(sources.base_source), sources.cross_check))
    return {
        code: replace(
            found, message=f"{found.message} The base has this too: the expansion did not cause it."
        )
        for code, found in warnings.items()
        if getattr(run_check(all_checks()[code], base), "message", None) == found.message
    }


def applicable(case: Case) -> list[Check]:
    return [check for check in all_checks().values() if check.applies(case)]


def run_check(check: Check, case: Case) -> Outcome:
    try:
        problem = check.find(case)
    except Needs as need:
        return Skipped(check.code, str(need).strip())
    except InputError as error:
        return Skipped(check.code, str(error))
    except (TypeError, ValueError, LookupError, AttributeError) as error:
        # Hand-edited files hold values of any type, and one of them must not cost the other findings.
        _log.debug("%s failed", check.code, exc_info=True)
        return Skipped(check.code, f"It could not make sense of the files ({type(error).__name__}: {error}).")
    if problem is None:
        return None
    places = [case.samples[place].place for place in problem.samples]
    places += [case.sources.selection.places[place] for place in problem.rows]
    return replace(problem, ids=tuple(map(int, problem.ids)), samples=tuple(dict.fromkeys(places)), rows=())


def _summary(case: Case, checks: Sequence[Check], outcomes: dict[str, Outcome]) -> Diagnosis:
    sources = case.sources
    problems = {code: found for code, found in outcomes.items() if isinstance(found, Problem)}
    caveats = [*(sources.checkpoint.notes if sources.checkpoint else ())]
    caveats += sources.examined.notes if sources.examined else ()
    if sources.base_source and not (sources.base or sources.base_tokenizer):
        caveats.append(f"The base cannot be opened. {sources.why_not('base')}")
    if sources.rows:
        caveats += case.settings.caveats
    knows_cause = all(check.code in outcomes for check in checks if check.cost == Cost.ROWS)
    return Diagnosis(
        model=case.request.model,
        base=sources.base_source,
        tokenizer=sources.examined.name if sources.examined else None,
        findings=_ordered(problems, knows_cause and not sources.unreadable, bool(case.gguf)),
        skipped=tuple(found for found in outcomes.values() if isinstance(found, Skipped)),
        passed=tuple(code for code, found in outcomes.items() if found is None),
        pending=tuple(check.code for check in checks if check.code not in outcomes),
        unreadable=sources.unreadable,
        unchecked=tuple(case.unchecked),
        knows_cause=knows_cause,
        data=case.request.data.path if case.request.data else None,
        notes=tuple(dict.fromkeys(caveats)),
        settings=case.settings,
        rules=case.settings.describe(sources.rows[0]) if sources.rows else "",
        rows=sources.selection.total,
        rows_checked=len(sources.rows),
        revision=sources.location.revision,
        may_be_old=sources.location.may_be_old,
    )


def _ordered(problems: dict[str, Problem], can_write: bool, is_gguf: bool) -> tuple[Finding, ...]:
    findings: dict[str, Finding] = {}
    for code, check in all_checks().items():  # causes come first
        if problem := problems.get(code):
            causes = (findings[cause] for cause in check.follows if cause in findings)
            cause = next((found for found in causes if _explains(found, problem)), None)
            goes_with_cause = cause is not None and all_checks()[cause.code].blocks_repairs
            findings[code] = Finding(
                code=code,
                severity=problem.severity,
                title=check.title,
                message=problem.message,
                fix=problem.fix or check.fix,
                ids=tuple(problem.ids),
                samples=tuple(problem.samples),
                evidence=problem.evidence,
                caused_by=(cause.caused_by or cause.code) if cause else None,
                repairable=cause.repairable
                if cause and goes_with_cause
                else can_write and bool(problem.repair) and (check.repairs_gguf or not is_gguf),
            )
    groups: dict[str, list[Finding]] = {}
    for finding in findings.values():
        groups.setdefault(finding.caused_by or finding.code, []).append(finding)

    def rank(finding: Finding) -> int:
        return SEVERITIES.index(finding.severity)

    ordered = sorted(groups.values(), key=lambda group: (min(map(rank, group)), -len(group)))
    return tuple(finding for root, *rest in ordered for finding in (root, *sorted(rest, key=rank)))


def _explains(cause: Finding, problem: Problem) -> bool:
    """A milder finding explains a worse one only if both are about the same tokens. A note explains none."""
    if SEVERITIES.index(cause.severity) <= SEVERITIES.index(problem.severity):
        return True
    return cause.severity != "info" and not set(cause.ids).isdisjoint(problem.ids)
