"""What serves the examined model, each held against training: for the check and for its tab."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from tokenloupe.checks.case import Case
from tokenloupe.checks.findings import DoctorRequest
from tokenloupe.checks.sources import Sources
from tokenloupe.conversation.samples import Sample, SampleMaker
from tokenloupe.conversation.training_data import placed_rows
from tokenloupe.core import notes, progress
from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.serving.comparison import compare_files, compare_server
from tokenloupe.serving.results import Comparison, Trained
from tokenloupe.serving.served import NotFound, Served, open_served, served_beside
from tokenloupe.serving.servers import connect

_MOST_ROWS = 200  # that are searched for a conversation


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
    return Trained(case.tokenizer, case.stops, case.stop_source[0], _first_conversation(case, case.tokenizer))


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


def _first_conversation(case: Case, tokenizer: Tokenizer) -> Sample | None:
    if not case.request.data or not tokenizer.chat_template:
        return None
    rows = case.sources.rows or (row for _, row in placed_rows(case.sources.data))
    for row in islice(rows, _MOST_ROWS):
        if row.chat and row.ids is None and any(row.chat.answer_places) and not row.unread:
            with suppress(InputError):  # other checks tell of the rows that the template refuses
                return SampleMaker(tokenizer, case.settings.for_data(row, True)).samples(row)[0]
    notes.note("The data starts with no conversation of text alone, so serving was checked on a test one.")
    return None
