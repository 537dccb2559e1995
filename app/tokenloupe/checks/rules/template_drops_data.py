from collections.abc import Iterator

from tokenloupe.checks.case import NEEDS_DATA, Case, Needs
from tokenloupe.checks.check import Check, Cost, Problem, Symptom, error_if
from tokenloupe.checks.evidence import quoting, table
from tokenloupe.checks.sentences import role_name, share
from tokenloupe.conversation.samples import Sample
from tokenloupe.core import wording

_EARLIER_REASONING = "the reasoning of earlier turns"
_TOOLS = "the list of tools"
_SYSTEM = "system messages"
_BESIDE_CALLS = "text beside a tool call"
_USUAL_ROLES = {"user": "user messages", "assistant": "answers", "system": _SYSTEM, "tool": "tool results"}
_FIXES = {
    "reasoning": "Use a template that keeps reasoning, or put it where this one looks for it.",
    "tool calls": "Use a template that writes tools, or write the calls into the messages' content yourself.",
}


def find(case: Case) -> Problem | None:
    rows = case.sources.rows
    if not rows:
        raise Needs(NEEDS_DATA)
    if failures := case.unrendered:
        first = next(iter(failures.values()))
        count = wording.count(len(failures), "row") if case.any_samples else "the data"
        shown = table(
            "Rows on which it fails", ["Sample", "Why"], ((at + 1, why.cause) for at, why in failures.items())
        )
        sentence = f"The chat template cannot render {count}, so the trainer stops there."
        return Problem(
            error_if(case.settings.trainer == "trl"),
            f"{sentence} {first.cause}",
            evidence=(quoting(shown, sentence),),
            rows=[at for at, place in enumerate(case.sources.selection.places) if place in failures],
            fix="Give the messages the form that the template expects, such as content that is one string, "
            "or use a template that takes this form.",
        )
    samples = case.samples
    if printed := [place for place, sample in enumerate(samples) if _prints_parts(sample)]:
        return Problem(
            error_if(case.settings.trainer == "trl"),
            f"In {share(printed, len(samples)).lower()}, the chat template prints the content's parts "
            "as a Python list, so the model learns the brackets too.",
            samples=printed,
            fix="This template takes only strings: join each message's text parts into one.",
        )
    lost: dict[str, list[int]] = {}
    for place, sample in enumerate(samples):
        for what in dict.fromkeys(_lost(sample)):
            lost.setdefault(what, []).append(place)
    if not lost.keys() - {_EARLIER_REASONING}:
        _require_all_understood(samples)
    if not lost:
        return None
    harmful = [what for what in lost if what != _EARLIER_REASONING]
    places = sorted({place for what in harmful or lost for place in lost[what]})
    is_proven = set(harmful) - {_TOOLS, _SYSTEM, _BESIDE_CALLS} and len(places) > len(samples) / 50
    # Other trainers bring templates of their own, so unless TRL is known, only lost answers are an error.
    is_used = case.settings.trainer == "trl" and (
        "answers" in lost or not case.settings.is_assumed("trainer")
    )
    shown = table(
        "What never reaches the text",
        ["Part of the data", "Samples"],
        ((what, len(at)) for what, at in lost.items()),
    )
    return Problem(
        error_if(is_proven and is_used) if harmful else "info",
        f"In {share(places, len(samples)).lower()}, the chat template leaves out "
        f"{wording.listed(harmful or [*lost], most=6)}"
        + (", so none of that is trained." if harmful else ", as many do by design; it is not trained."),
        evidence=(shown,),
        samples=places,
        fix=next((fix for what, fix in _FIXES.items() if what in lost), "")
        if harmful
        else "To train on every turn's reasoning, split each conversation after each answer.",
    )


def _prints_parts(sample: Sample) -> bool:
    said = (message for message in (sample.chat.messages if sample.chat else ()) if message["role"] != "tool")
    return any(
        isinstance(parts := each.get("content"), list) and parts and str(parts) in sample.text
        for each in said
    )


def _lost(sample: Sample) -> Iterator[str]:
    for piece in sample.pieces or ():
        if piece.is_rendered or not sample.chat:
            continue
        message = sample.chat.messages[piece.message]
        if piece.kind == "tools":
            yield _TOOLS
        elif piece.kind == "reasoning":
            yield (
                "reasoning"
                if piece.message >= max(sample.chat.answer_places, default=0)
                else _EARLIER_REASONING
            )
        elif piece.kind != "content":
            yield "tool calls"
        elif message.get("tool_calls"):
            yield _BESIDE_CALLS
        else:
            yield _USUAL_ROLES.get(message["role"]) or f"messages whose role is {role_name(message['role'])}"


def _require_all_understood(samples: list[Sample]) -> None:
    if unread := list(dict.fromkeys(part for sample in samples for part in sample.row.unread)):
        raise Needs(f"It cannot follow {wording.listed(unread)}; no other part of the data is lost.")
    if any(sample.pieces is None for sample in samples):
        raise Needs("It cannot follow the messages through this chat template.")


CHECK = Check(
    code="template-drops-data",
    title="The chat template leaves out part of the data",
    means="Reasoning, a tool call, the list of tools, a role or a part of a message never reaches the "
    "rendered text; parts are printed as a Python list; or the template fails on a row. Lost tool calls and "
    "reasoning are an error only when TRL is known to be the trainer.",
    matters="The loss falls as usual, but the model learns nothing of that part, or learns to answer "
    "with nothing.",
    fix="Use a template that writes every part of the data, or change the data to what this one expects.",
    spares="Reasoning of earlier turns, which many templates drop by design, is a note.",
    find=find,
    symptoms=(Symptom.IGNORED,),
    follows=("labels-wrong",),
    cost=Cost.DATA,
    applies=lambda case: case.generates,
    retrain=True,
)
