"""Planning a repair, writing the repaired copy, and examining that again."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from pathlib import Path

from tokenloupe.checks.catalogue import all_checks
from tokenloupe.checks.check import Cost, Problem
from tokenloupe.checks.diagnose import applicable, diagnose, run_check
from tokenloupe.checks.draft import MODELFILE, Change, Draft
from tokenloupe.checks.findings import Diagnosis, DoctorRequest
from tokenloupe.checks.sources import Sources
from tokenloupe.conversation.settings import GIVEN
from tokenloupe.conversation.template import Template
from tokenloupe.core import progress
from tokenloupe.core.alignment import shared_start
from tokenloupe.core.display import show_text
from tokenloupe.core.errors import InputError
from tokenloupe.expansion.initialisers import check_automatic
from tokenloupe.expansion.recipe import DEFAULT_METHOD
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.formats.writer import LeftOut, check_output, side_files, write_files
from tokenloupe.saving.write import write_model

EDITED_TEMPLATE = "chat-template"  # stands for a check's code in the change that the user asked for
_SERVED = "served-differently"
_MOST_STRETCHES = 12
_AROUND = 30  # characters on each side of a change in a template
_LONGEST_EXCERPT = 400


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
    is_model: bool = True  # false where `out` holds only the files that serve a GGUF

    @property
    def summary(self) -> str:
        saved = any(change.code == EDITED_TEMPLATE for change in self.changes)
        fixed = f"Fixed: {', '.join(self.fixed) or 'nothing'}."
        return " ".join(["The chat template is saved."] * saved + [fixed] * bool(self.fixed or not saved))


@dataclass(frozen=True)
class RepairPlan:
    changes: tuple[Change, ...]
    left_out: tuple[LeftOut, ...]
    starts_rows: bool  # whether the initialiser matters


def plan_repair(request: DoctorRequest, cross_check: bool = True) -> RepairPlan:
    """What `repair` would do. Nothing is written."""
    draft = _draft(request, cross_check)
    left_out = side_files(draft.source, draft.files())[1] if draft.copies_model else []
    return RepairPlan(tuple(draft.changes), tuple(left_out), _starts_rows(draft))


def repair(
    request: DoctorRequest, out: Path, cross_check: bool = True, method: str = DEFAULT_METHOD
) -> Repair:
    """`method` is the initialiser of rows that are missing or untrained."""
    check_automatic(method)
    out = check_output(out)
    stages = progress.Stages(10)
    stages.begin(1)
    draft = _draft(request, cross_check, "Preparing the copy")
    stages.begin(1)
    before = diagnose(draft.sources.request, cross_check=False)
    stages.begin(3)
    edits, unread = draft.edits(method)
    stages.begin(3)
    left_out: tuple[LeftOut, ...] = ()
    if draft.copies_model:
        left_out = write_model(draft.source, out, edits, draft.files())
    else:
        write_files(out, draft.files())
    stages.begin(2)
    after = diagnose(_request_for_copy(draft, out), cross_check)
    remaining = tuple(finding.code for finding in after.findings if finding.severity != "info")
    unconfirmed = {item.code for item in after.skipped} - {change.code for change in draft.changes}
    left = unconfirmed | {finding.code for finding in after.findings}
    found = dict.fromkeys([item.code for item in before.findings] + [item.code for item in draft.changes])
    fixed = tuple(code for code in found if code not in left and code != EDITED_TEMPLATE)
    advice = _advice(draft, fixed, before, after)
    advice += (f"The new rows are blends of their pieces. {unread}",) * bool(unread)
    return Repair(out, tuple(draft.changes), fixed, remaining, advice, after, left_out, draft.copies_model)


def _request_for_copy(draft: Draft, out: Path) -> DoctorRequest:
    """The copy holds the serving tokenizer and the edited template, or whatever took their place."""
    sources = draft.sources
    request = sources.request
    if draft.modelfile is not None:  # which no server has loaded yet
        request = replace(request, served=str(out / MODELFILE), server=None)
    # The run's own files stay behind, but a cut answer is not mended by forgetting the maximum length.
    settings = sources.settings
    said = {
        name: getattr(settings, name)
        for name in ("trainer", "loss", "max_length")
        if name in settings.origins
    }
    files = (sources.location.fetch(name) for name in settings.origins.values() if name != GIVEN)
    file = request.settings or next((str(path) for path in files if path), None)
    return replace(
        replace(request, settings=file, **said),
        model=str(out) if draft.copies_model or draft.template is not None else request.model,
        tokenizer=None,
        chat_template=None,
        base=sources.base_source if sources.base or sources.base_tokenizer else None,
    )


def _starts_rows(draft: Draft) -> bool:
    return not {"untrained-rows", "ids-out-of-range", "head-size"}.isdisjoint(c.code for c in draft.changes)


def _draft(request: DoctorRequest, cross_check: bool = True, activity: str = "Planning the repair") -> Draft:
    sources = Sources(request, cross_check)
    if sources.serving and sources.serving.file_format == "GGUF":  # it is served, and no part of the copy
        served = sources.request.served or sources.request.tokenizer
        sources = Sources(replace(sources.request, tokenizer=None, served=served), cross_check)
    if sources.unreadable:
        raise sources.unreadable[0]
    sources.read_data()
    draft = Draft(sources)
    if request.chat_template is not None:
        _save_template(draft, request.chat_template)
    checks = [check for check in applicable(draft.case) if check.repairs and check.cost < Cost.TRANSFORMERS]
    if not draft.copies_model:
        checks = [check for check in checks if check.code == _SERVED]
    standing: set[str] = set()
    # Each check sees the repairs of its causes, so a mere consequence is gone before its turn.
    stages = progress.Stages(len(checks))
    for check in checks:
        stages.begin(1)
        progress.report(activity)
        problem = run_check(check, draft.case) if standing.isdisjoint(check.follows) else None
        if isinstance(problem, Problem) and problem.repair:
            draft.code = check.code
            problem.repair(draft)
        elif isinstance(problem, Problem) and check.blocks_repairs:
            standing.add(check.code)
    if not (draft.copies_model or draft.changes):
        fix = "Repair the checkpoint that it was made from, and convert that again."
        raise InputError(request.model, "A GGUF file cannot be repaired.", fix)
    return draft


def _save_template(draft: Draft, template: str) -> None:
    sources = draft.sources
    fix = "Mend it, and save it again."
    if not template.strip():
        raise InputError("The chat template", "It is empty.", fix)
    if sources.examined is None:
        fix = "Give the tokenizer that the model was trained with (--tokenizer)."
        raise InputError(sources.request.model, "It has no tokenizer to hold a chat template.", fix)
    draft.code = EDITED_TEMPLATE
    draft.use_template(template)
    try:
        Template(draft.case.tokenizer)
    except InputError as error:
        cause = f"It cannot render a question and its answer. {error.cause}"
        raise InputError("The chat template", cause, fix) from error
    old = load_tokenizer(sources.examined.name).chat_template
    if old and old != template:
        for line, before, after in _differences(old, template):
            draft.note(f"the chat template, line {line}", before, after)
    else:
        draft.note("the chat template", old and "the same", _excerpt(template, 0, len(template)))
    if not draft.copies_model:
        draft.advice.append(
            "The GGUF file stays as it is. Give llama-server the new chat_template.jinja with "
            "--chat-template-file, or convert the model again."
        )


def _differences(old: str, new: str) -> Iterator[tuple[int, str, str]]:
    """Each stretch of changed lines, from its first differing character to its last, in both versions."""
    old_lines, new_lines = old.splitlines(keepends=True), new.splitlines(keepends=True)
    steps = SequenceMatcher(None, old_lines, new_lines).get_opcodes()
    stretches = [step[1:] for step in steps if step[0] != "equal"]
    if len(stretches) > _MOST_STRETCHES:
        stretches = [(stretches[0][0], stretches[-1][1], stretches[0][2], stretches[-1][3])]
    for old_first, old_stop, new_first, new_stop in stretches:
        before, after = "".join(old_lines[old_first:old_stop]), "".join(new_lines[new_first:new_stop])
        start = shared_start(before, after)
        tail = shared_start(before[start:][::-1], after[start:][::-1])
        before, after = (_excerpt(text, start, len(text) - tail) for text in (before, after))
        yield new_first + 1, before, after


def _excerpt(text: str, start: int, stop: int) -> str:
    start, stop = max(0, start - _AROUND), min(stop + _AROUND, start + _LONGEST_EXCERPT)
    return show_text("…" * bool(start) + text[start:stop] + "…" * (stop < len(text))) or "nothing"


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
    advice += [
        f"Still unlike training: {finding.message} {finding.fix}"
        for finding in after.findings
        if finding.code == _SERVED and finding.severity != "info"
    ]
    return (*advice, *draft.advice)
