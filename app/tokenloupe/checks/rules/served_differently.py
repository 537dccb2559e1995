from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from tokenloupe.checks.case import Case, Needs
from tokenloupe.checks.check import Check, Cost, Problem, Symptom
from tokenloupe.checks.draft import MODELFILE, Draft
from tokenloupe.checks.evidence import Evidence, Line, Split, Token, quoting, table
from tokenloupe.checks.served_view import ServedView, compare_served, trained_side
from tokenloupe.core import wording
from tokenloupe.core.display import show_token
from tokenloupe.core.errors import InputError
from tokenloupe.core.special_ids import wrapping
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.serving.go_template import reads
from tokenloupe.serving.modelfile import Modelfile, make_modelfile
from tokenloupe.serving.results import Comparison, Lane, Lanes, Stop
from tokenloupe.serving.stops import early_stops
from tokenloupe.serving.template_text import TextCheck

_SHOWN_TOKENS = 32
_CONVERT = "Convert the trained checkpoint again, with `tokenloupe gguf`."


def find(case: Case) -> Problem | None:
    view = _compared(case)
    faulty = [each for each in view.comparisons if each.faults]
    if view.failure and not (faulty and faulty[0].faults[0].severity != "info"):
        raise view.failure
    if not view.comparisons:
        raise Needs("It needs what is served (--served), or a server to ask (--server).")
    if not faulty:
        # A GGUF's tokens can be worked out from the file. A Go template's cannot, and vLLM tells no stops.
        partial_ones = [
            each for each in view.comparisons if not (each.lanes.is_rendered and _knows_stops(each))
        ]
        if partial_ones:
            raise Needs(f"No fault shows so far. {' '.join(partial_ones[0].unchecked)}")
        return None
    worst, *others = faulty
    also = [each.name for each in others if each.faults[0].severity != "info"]
    message = " ".join(fault.sentence for fault in worst.faults)
    message += f" Also unlike training: {wording.listed(also)}." if also else ""
    details = "".join(f" {fault.detail}" for fault in worst.faults if fault.detail)
    mendable = [each for each in faulty if _can_mend(case, each)]
    shown = [quoting(_lanes(case, worst, worst.lanes), message, when=worst.lanes.is_data)]
    shown += [_lanes(case, worst, worst.lanes.on_probe)] if worst.lanes.on_probe else []
    return Problem(
        worst.faults[0].severity,
        message + details,
        evidence=(*shown, *_stops(worst)),
        fix=_fix(worst),
        repair=partial(_repair, mendable) if mendable else None,
    )


def _compared(case: Case) -> ServedView:
    try:
        view = compare_served(case)
    except (InputError, Needs) as error:
        if asked := case.request.served or case.request.server:
            case.unchecked.append(
                error if isinstance(error, InputError) else InputError(asked, str(error), "")
            )
        raise
    case.unchecked += [view.failure] if view.failure else []
    return view


def _knows_stops(comparison: Comparison) -> bool:
    return bool(comparison.served_stops or not comparison.unchecked)


def _lanes(case: Case, comparison: Comparison, lanes: Lanes) -> Split:
    def line(name: str, lane: Lane) -> Line:
        around = lanes.first_difference or min(lane.marked, default=0)
        first = max(0, around - 8)
        tokens = tuple(map(Token, lane.ids, lane.labels))[first : first + _SHOWN_TOKENS]
        return Line(name, tokens, tuple(at - first for at in lane.marked if 0 <= at - first < len(tokens)))

    lines = (
        line("as trained", lanes.trained),
        line("as served" if lanes.is_rendered else "in the template", lanes.served),
    )
    own = (case.sources.own or case.tokenizer).name
    other = comparison.served.vocabulary if comparison.served else None
    at = "" if lanes.first_difference is None else f": they part at token {lanes.first_difference + 1:,}"
    return Split(lanes.title + at, lanes.text[:2000], lines, own, other or own)


def _stops(comparison: Comparison) -> list[Evidence]:
    def rows(side: str, stops: Sequence[Stop]) -> list[tuple[str, str, int | None, str]]:
        return [(side, show_token(stop.text), stop.id, stop.why) for stop in stops]

    found = rows("trained", comparison.trained_stops) + rows("served", comparison.served_stops)
    return [table("Where each stops", ["As", "Stop", "ID", "Why"], found)] if comparison.served_stops else []


def _fix(comparison: Comparison) -> str:
    served, fault = comparison.served, comparison.faults[0]
    if fault.part == "design":
        return "Nothing, unless later turns answer worse: then train on each answer as a sample of its own."
    if fault.part == "prefix":
        return "Make the template's generation prompt the text that it writes before an answer."
    if fault.part == "vocabulary":
        return _CONVERT
    if fault.part == "blanks":
        return (
            "Converting again does not change it, as llama.cpp has its own rule for blanks. "
            "If they matter, as in code, compare the answers with those of transformers."
        )
    if fault.part == "context":
        return "Raise num_ctx for Ollama, --ctx-size for llama-server, or --max-model-len for vLLM."
    if fault.part == "system" and served and served.modelfile:
        return "Make the SYSTEM line the system prompt of training, or remove it, and create the model again."
    if fault.part == "template" and served and served.modelfile and _does_more(served.modelfile):
        return (
            "Mend the Modelfile's template by hand. Repair keeps it, as it writes tools or reasoning "
            "and ours would not; without its TEMPLATE and RENDERER lines, Repair writes a new one."
        )
    if fault.part == "tools":
        return "Write the tools in the template as the chat template does, or serve with llama-server."
    if served and served.is_second_template:
        return "Keep the template that was trained in every file: loaders differ in which they read."
    if served and served.modelfile:
        return "Give the Modelfile the template and the stop of training, and run `ollama create` again."
    return _CONVERT if served and served.vocabulary else ""


def _can_mend(case: Case, comparison: Comparison) -> bool:
    served = comparison.served
    if served and served.is_second_template:
        return not comparison.faults[0].part.startswith(("design", "prefix"))
    parts = {"stops", "template", "system"} if case.usable_template else {"stops"}
    if served and served.modelfile and _does_more(served.modelfile):
        parts.discard("template")
    return bool(served and served.modelfile and any(fault.part in parts for fault in comparison.faults))


def _does_more(modelfile: Modelfile) -> bool:
    """Whether it writes something that a template of ours would lose."""
    fields = ("Tools", "ToolCalls", "Think", "Thinking", "Suffix")
    return modelfile.has("RENDERER") or reads(modelfile.template or "", *fields)


def _repair(comparisons: Sequence[Comparison], draft: Draft) -> None:
    for comparison in comparisons:
        served = comparison.served
        assert served
        if served.is_second_template:
            draft.note(served.source, "another chat template", "the one that transformers uses")
            draft.use_template(draft.case.tokenizer.chat_template or "")
        elif served.modelfile and draft.modelfile is None:
            _write_modelfile(draft, served.modelfile, served.vocabulary, comparison)


def _write_modelfile(draft: Draft, old: Modelfile, weights: str | None, comparison: Comparison) -> None:
    """Only what is at fault changes, and never a template that can do more than ours."""
    trained = trained_side(draft.case)
    tokenizer, parts = trained.tokenizer, {fault.part for fault in comparison.faults}
    is_gguf = bool(weights and Path(weights).is_file())
    adder = load_tokenizer(weights) if weights and is_gguf else tokenizer
    made = make_modelfile("", tokenizer, trained.stops, adder.bytes_of(wrapping(adder)[0]).decode())
    early = early_stops(trained, comparison.served_stops)
    new = replace(
        old, stops=tuple(dict.fromkeys([*(text for text in old.stops if text not in early), *made.stops]))
    )
    if trained.template and _does_more(old):
        if "system" in parts:
            new = replace(new, system=TextCheck("", trained, old, None).default_system())
        draft.advice.append(
            "The Modelfile's template stays, as it writes tools or reasoning and ours would not. "
            "To see whether it writes them as training did, ask Ollama (--server)."
        )
    elif trained.template and parts & {"template", "system"}:
        others = tuple(
            each for each in old.others if not each[0].startswith(("MESSAGE", "RENDERER", "PARSER"))
        )
        system = "" if trained.has_chat_without_system else old.system
        new = replace(old, template=made.template, stops=made.stops, system=system, others=others)
        draft.advice += made.notes
        if "tools" in (tokenizer.chat_template or ""):
            draft.advice.append("The new Modelfile leaves out tools. To call them, serve with llama-server.")
    if not old.origin or (weights and not is_gguf):  # the copy takes the place of the checkpoint
        new = replace(new, origin="." if draft.copies_model else str(tokenizer.files[0]))
    for place, before, after in (
        (
            "TEMPLATE",
            old.template and "another template",
            new.template != old.template and "the chat template's text",
        ),
        ("PARAMETER stop", _shown(old.stops), new.stops != old.stops and _shown(new.stops)),
        ("SYSTEM", old.system or None, new.system != old.system and (new.system or "removed")),
        ("MESSAGE, RENDERER, PARSER", "set", new.others != old.others and "removed"),
    ):
        if after:
            draft.note(f"{MODELFILE}: {place}", before, after)
            draft.modelfile = new.text
    if draft.modelfile:
        where = "the GGUF file that you have" if is_gguf else new.origin
        draft.advice.append(
            f"Run `ollama create NAME -f {MODELFILE}` in the new folder. Its FROM line names {where}; "
            "if the repair changed the weights or the tokenizer too, convert the copy and name that."
        )


def _shown(stops: Sequence[str]) -> str | None:
    return " ".join(map(show_token, stops)) or None


CHECK = Check(
    code="served-differently",
    title="It is not served as it was trained",
    means="A GGUF file, a Modelfile, an Ollama model, a second template in the folder or a running server "
    "gives a conversation other IDs than training did, or stops elsewhere.",
    matters="The model answers well in the notebook, and rambles, repeats itself or never stops when served.",
    fix="Serve with the template and the stop tokens of training.",
    spares="Other text with the same IDs; a Modelfile without a stop that its GGUF has as EOS; "
    "earlier turns' reasoning that the template drops by design (info).",
    find=find,
    symptoms=(Symptom.SERVED, Symptom.NEVER_STOPS),
    follows=("no-vocabulary", "wrong-tokenizer", "template-changed"),
    cost=Cost.DATA,
    applies=lambda case: case.generates,
    repairs="Writes a Modelfile with the template and stops of training, and puts one template in all files.",
    repairs_gguf=True,
)
