"""What serves the examined model, each held against training: for the check and for its tab."""

from dataclasses import dataclass, replace

from tokenloupe.checks.case import Case
from tokenloupe.checks.findings import DoctorRequest
from tokenloupe.checks.selection import select_rows
from tokenloupe.checks.sources import Sources
from tokenloupe.conversation.pieces import has_reasoning
from tokenloupe.conversation.samples import Sample, SampleMaker
from tokenloupe.core import notes, progress
from tokenloupe.core.chat import Chat
from tokenloupe.core.errors import InputError
from tokenloupe.serving.comparison import compare_files, compare_server
from tokenloupe.serving.results import Comparison, Trained
from tokenloupe.serving.served import NotFound, Served, open_served, served_beside
from tokenloupe.serving.servers import connect

_MOST_FAILURES = 20  # a template that loops takes seconds for each row


@dataclass(frozen=True)
class ServedView:
    comparisons: tuple[Comparison, ...]  # the worst first; none if nothing is given or found
    failure: InputError | None = None  # why the server gave no answer


def served_view(request: DoctorRequest) -> ServedView:
    sources = Sources(request)
    if sources.examined is None:
        cause = f"It has no tokenizer to compare with. {sources.why_not('tokenizer')}"
        raise InputError(request.model, cause, "")
    return compare_served(Case(sources))


def compare_served(case: Case) -> ServedView:
    request = case.request
    model = None  # its name on the server
    try:
        files = _files(case)
    except NotFound:
        if not request.server:
            raise
        files, model = [], request.served
    if not (files or request.server):
        return ServedView(())
    trained = trained_side(case)
    found, failure = [], None
    if request.server:
        model = model or next((each.source for each in files if each.is_ollama_model), None)
        try:
            server = connect(request.server, files, model)
            found.append(compare_server(trained, server))
            files = [each for each in files if each is not server.runs]
        except InputError as error:
            failure = error
    for served in files:
        progress.report(f"Comparing {served.name} with training")
        found.append(compare_files(trained, served))
    return ServedView(tuple(sorted(found, key=lambda comparison: comparison.rank)), failure)


def trained_side(case: Case) -> Trained:
    if _serves_gguf(case):
        case = Case(case.sources, case.sources.own, case.configs)
    return Trained(case.tokenizer, case.stops, case.stop_source[0], _conversations(case))


def _serves_gguf(case: Case) -> bool:
    """A GGUF file that is given as the tokenizer is what is served, and not what was trained."""
    return bool(case.gguf and case.sources.serving and case.sources.own)


def _files(case: Case) -> list[Served]:
    request, sources = case.request, case.sources
    if given := request.served or (_serves_gguf(case) and request.tokenizer):
        return [open_served(given)]
    tokenizer = case.tokenizer
    found = served_beside(
        sources.location, tokenizer.chat_template, tokenizer.files[0] if case.gguf else None
    )
    # Another template that was given, or that a repair has restored, takes the place of the folder's.
    is_own = (
        request.chat_template is None and sources.own and sources.own.chat_template == tokenizer.chat_template
    )
    return [each for each in found if is_own or not each.is_second_template]


def _conversations(case: Case) -> tuple[Sample, ...]:
    """The first, each later one that brings a new trait, and the longest."""
    sources = case.sources
    if not case.request.data or not case.tokenizer.chat_template:
        return ()
    selection = sources.selection if sources.rows else select_rows(sources.data, case.request.all_rows)
    rows = {
        place: row
        for place, row in zip(selection.places, selection.rows, strict=True)
        if row.chat and row.ids is None and any(row.chat.answer_places) and not row.unread
    }
    longest = max(rows, key=lambda place: len(rows[place].text), default=None)
    found: list[Sample] = []
    seen: set[tuple[int, bool]] = set()
    failures = 0
    for place, row in rows.items():
        assert row.chat
        traits = set(enumerate(_traits(row.chat)))
        if (traits <= seen and place != longest) or failures == _MOST_FAILURES:
            continue
        try:
            sample = SampleMaker(case.tokenizer, case.settings.for_data(row, True)).samples(row, place)[0]
        except InputError:  # other checks tell of the rows that the template refuses
            failures += 1
            continue
        found.append(replace(sample, kept=slice(None)) if case.settings.is_assumed("max_length") else sample)
        seen |= traits
    if not found:
        notes.note("The data has no conversation of text alone, so serving was checked on a test one.")
    return tuple(found)


def _traits(chat: Chat) -> tuple[bool, ...]:
    """What makes a template take another branch."""
    return (
        bool(chat.tools),
        any(message.get("tool_calls") for message in chat.messages),
        chat.messages[0]["role"] == "system",
        any(map(has_reasoning, chat.messages)),
        len(chat.answer_places) > 1,
        bool(chat.arguments),
    )
