import json
from collections.abc import Iterator
from typing import Any

from tokenloupe.checks.case import Case
from tokenloupe.checks.check import Check, Cost, Problem, Symptom
from tokenloupe.checks.evidence import quoting, table
from tokenloupe.checks.sentences import share
from tokenloupe.conversation.samples import Sample
from tokenloupe.core.display import shorten


def find(case: Case) -> Problem | None:
    samples = case.samples
    written = {
        place: form
        for place, sample in enumerate(samples)
        for arguments in _arguments(sample)
        for form in _wrong_forms(arguments)
        if form in sample.text
    }
    if not written:
        return None
    rows = ((case.number(place), shorten(form, 200)) for place, form in written.items())
    is_quoted = next(iter(written.values())).startswith('"')
    who = f"In {share(list(written), len(samples)).lower()}, a tool call's arguments are"
    return Problem(
        "error" if is_quoted else "warning",
        f"{who} a JSON string, and the template quotes it again."
        if is_quoted
        else f"{who} an object, and the template prints it as Python does, with single quotes.",
        evidence=(quoting(table("Arguments as rendered", ["Sample", "Text"], rows)),),
        samples=written,
        fix="" if is_quoted else "This template expects strings: store the arguments as JSON text.",
    )


def _arguments(sample: Sample) -> Iterator[Any]:
    for message in sample.chat.messages if sample.chat else ():
        for call in message.get("tool_calls") or ():
            if isinstance(call, dict) and isinstance(function := call.get("function", call), dict):
                yield function.get("arguments")


def _wrong_forms(arguments: Any) -> list[str]:
    if isinstance(arguments, str) and arguments.lstrip().startswith("{"):
        return [json.dumps(arguments, ensure_ascii=is_ascii) for is_ascii in (False, True)]
    return [str(arguments)] if isinstance(arguments, dict) and arguments else []


CHECK = Check(
    code="tool-arguments-quoted",
    title="Tool calls are not written as JSON objects",
    means="The data holds arguments as JSON strings, as OpenAI's API does, and the template quotes them "
    "again; or it holds objects, and the template expects strings.",
    matters="The model learns to write arguments that a server's parser cannot read.",
    fix="Parse the arguments into objects with json.loads before training.",
    spares="Templates that expect strings, or that take both.",
    find=find,
    symptoms=(Symptom.SERVED,),
    cost=Cost.DATA,
    applies=lambda case: case.generates,
    retrain=True,
)
