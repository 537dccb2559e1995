"""Trained against served: the prompts, the vocabulary and the stops of each thing that serves a model."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from tokenloupe.core import wording
from tokenloupe.core.errors import InputError
from tokenloupe.core.reserved import is_reserved
from tokenloupe.core.severity import SEVERITIES
from tokenloupe.core.special_ids import gguf_stops, wrapping
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.serving.prompts import PROBE_TEXT, PromptCheck, jinja_prompter, probe_text
from tokenloupe.serving.results import (
    Comparison,
    Fault,
    Lane,
    Lanes,
    Stop,
    Trained,
    differing_places,
    token_counts,
)
from tokenloupe.serving.served import Served
from tokenloupe.serving.servers import Server
from tokenloupe.serving.stops import (
    as_stops,
    llama_cpp_stops,
    once_each,
    parameter_stops,
    stop_faults,
    trained_stops,
)
from tokenloupe.serving.template_text import TextCheck

# What llama-server falls back to.
_CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def compare_files(trained: Trained, served: Served) -> Comparison:
    if served.modelfile:
        return _compare_modelfile(trained, served)
    name = served.name
    vocabulary = load_tokenizer(served.vocabulary) if served.vocabulary else trained.tokenizer
    is_gguf = bool(served.vocabulary) and vocabulary.file_format == "GGUF"
    if trained.template:
        template = served.template or (None if vocabulary.chat_template else _CHATML)
        outcome = PromptCheck(name, trained, jinja_prompter(vocabulary, template), vocabulary).run()
        fault, lanes = outcome.fault, outcome.lanes
        if fault and fault.part == "template" and template == _CHATML and not served.template:
            fault = replace(fault, sentence=f"{fault.sentence} It has no chat template, so ChatML is used.")
        if fault and fault.severity == "error" and served.is_second_template:
            fault = replace(fault, severity="warning")  # only some loaders would choose it
    elif served.vocabulary:
        fault, lanes = _plain_text(name, trained.tokenizer, vocabulary)
    else:
        raise _no_template(trained)
    faults = [fault, _vocabulary_fault(name, trained.tokenizer, vocabulary)]
    if not any(faults):
        fault, split = _runs_of_blanks(name, trained.tokenizer, vocabulary)
        faults, lanes = [fault], split if fault else lanes
    if is_gguf:
        stops = llama_cpp_stops(vocabulary, in_ollama=False)
        faults += stop_faults(name, trained, stops)
        unchecked = [
            "This is tokenloupe's reading of the file. For llama.cpp's own, ask llama-server (--server)."
        ]
    else:
        stops = []
        unchecked = [f"The stops of {name} were not checked."] if served.vocabulary else []
    return _comparison(name, trained, served, faults, lanes, stops, unchecked)


def compare_server(trained: Trained, server: Server) -> Comparison:
    if not trained.template:
        raise _no_template(trained)
    name, served, modelfile = server.name, server.runs, server.modelfile
    gguf = _readable(served)[0] if served else None
    vocabulary = gguf or trained.tokenizer
    outcome = PromptCheck(name, trained, server.prompt, vocabulary).run(bool(modelfile and modelfile.system))
    faults = [outcome.fault, _vocabulary_fault(name, trained.tokenizer, vocabulary)]
    faults.append(_context_fault(name, trained, server.context, is_ollama=bool(modelfile)))
    stops = as_stops(vocabulary, server.stop_ids or (), "the GGUF's EOS" if modelfile else "ends generation")
    if modelfile:
        by_name = gguf_stops(vocabulary)[not gguf :]
        stops = parameter_stops(modelfile.stops, vocabulary) + stops
        stops += as_stops(vocabulary, by_name, "llama.cpp takes it for an end of turn", is_sure=False)
        # A repair starts from what Ollama really has, but keeps the user's own path to the weights.
        origin = served.modelfile.origin if served and served.modelfile else modelfile.origin
        served = replace(served or Served(name, name), modelfile=replace(modelfile, origin=origin))
    if server.stop_ids is None:
        unchecked = [f"{name} does not say which tokens it stops on, so its stops were not checked."]
        return _comparison(name, trained, served, faults, outcome.lanes, [], unchecked)
    faults += stop_faults(name, trained, stops)
    return _comparison(name, trained, served, faults, outcome.lanes, stops, [])


def _compare_modelfile(trained: Trained, served: Served) -> Comparison:
    name, modelfile = served.name, served.modelfile
    assert modelfile
    weights, why_not = _readable(served)
    gguf = weights if weights and weights.file_format == "GGUF" else None
    check = TextCheck(name, trained, modelfile, gguf)
    faults: list[Fault | None] = [*check.faults()]
    lanes = check.lanes()
    what = (
        "Ollama's own renderer makes its prompts" if modelfile.has("RENDERER") else "Only its text was read"
    )
    unchecked = [f"{name}: {what}. For the exact tokens, ask Ollama (--server)."]
    if modelfile.has("MESSAGE"):
        unchecked.append("Its MESSAGE lines go before every conversation, and were not compared.")
    stops = parameter_stops(modelfile.stops, weights or trained.tokenizer)
    if gguf:
        fault, split = _plain_text(f"The GGUF of {name}", trained.tokenizer, gguf, with_bos=False)
        if not fault:
            fault, split = _runs_of_blanks(f"The GGUF of {name}", trained.tokenizer, gguf)
        lanes = split if fault and not faults else lanes
        faults += [fault, _vocabulary_fault(f"The GGUF of {name}", trained.tokenizer, gguf)]
        stops += llama_cpp_stops(gguf, in_ollama=True)
    elif weights:  # a checkpoint that Ollama converts itself
        stops += as_stops(trained.tokenizer, trained.stops, f"in {trained.stops_from}")
    elif modelfile.origin:
        unchecked.append(f"Its vocabulary was not checked: {why_not}")
    context = dict(modelfile.others).get("PARAMETER num_ctx", "")
    faults.append(_context_fault(name, trained, int(context) if context.isdecimal() else None, True))
    if modelfile.origin:
        unread = "" if weights else ", and its GGUF cannot be read to show another"
        found = stop_faults(name, trained, stops, unread)
        is_guessed = modelfile.template is None  # Ollama brings stops with a template that it guesses
        faults += [replace(fault, severity="warning") if is_guessed else fault for fault in found]
    else:
        unchecked.append("A template alone has no stops, so those were not checked.")
    return _comparison(name, trained, served, faults, lanes, stops, unchecked)


def _readable(served: Served) -> tuple[Tokenizer | None, str]:
    if not served.vocabulary:
        return None, "the model in its FROM line is not on this machine."
    try:
        return load_tokenizer(served.vocabulary), ""
    except InputError as error:
        return None, f"the model in its FROM line cannot be read. {error.cause}"


def _plain_text(
    name: str, trained: Tokenizer, served: Tokenizer, with_bos: bool = True, text: str = ""
) -> tuple[Fault | None, Lanes]:
    text = text or probe_text(trained)
    own, sent = (wrapping(each)[0] * with_bos + each.encode_ids([text])[0] for each in (trained, served))
    left, right = differing_places(own, sent)
    lanes = Lanes("A test text", text, Lane.of(trained, own, left), Lane.of(served, sent, right))
    sentence = f"{name} turns the same text into other IDs: {token_counts(own, sent)}."
    return None if own == sent else Fault("error", "vocabulary", sentence, lanes.differing_tokens), lanes


def _runs_of_blanks(name: str, trained: Tokenizer, served: Tokenizer) -> tuple[Fault | None, Lanes]:
    """For tokenizers that agree on `probe_text`."""
    fault, lanes = _plain_text(name, trained, served, with_bos=False, text=PROBE_TEXT)
    sentence = f"{name} splits a run of blanks in our test text otherwise. {lanes.differing_tokens}"
    return fault and Fault("info", "blanks", sentence), lanes


def _context_fault(name: str, trained: Trained, context: int | None, is_ollama: bool) -> Fault | None:
    lengths = [len(sample.ids[sample.kept]) for sample in trained.samples]
    if not context or max(lengths, default=0) <= context:
        return None
    longest = trained.name_of(trained.samples[lengths.index(max(lengths))])
    result = "Ollama drops the start of such a chat, without a word" if is_ollama else "It cannot hold that"
    sentence = (
        f"{name} has a context of {wording.count(context, 'token')}, "
        f"and {longest} was trained with {max(lengths):,}. {result}."
    )
    return Fault("warning", "context", sentence, "The tokens shown are those before any cut.")


def _vocabulary_fault(name: str, trained: Tokenizer, served: Tokenizer) -> Fault | None:
    """Markers show in the prompts if they are used, and converters drop some that are not."""
    if served.backend is trained.backend:
        return None
    own_piece, served_piece = trained.backend.id_to_token, served.backend.id_to_token
    changed = [
        item
        for item in range(trained.size)
        if own_piece(item) != served_piece(item)
        and trained.token_bytes(item) != served.token_bytes(item)
        and item not in trained.special_ids
        and not is_reserved(own_piece(item))
    ]
    if not changed:
        return None
    examples = wording.listed([trained.label(item) for item in changed[-3:]])
    tokens = wording.count(len(changed), "trained token")
    return Fault(
        "error", "vocabulary", f"{name} lacks {tokens}, or has them at other IDs, such as {examples}."
    )


def _no_template(trained: Trained) -> InputError:
    cause = "It has no chat template, so there is no trained prompt to compare with."
    return InputError(trained.tokenizer.name, cause, "Give the tokenizer that it was trained with.")


def _comparison(
    name: str,
    trained: Trained,
    served: Served | None,
    faults: Iterable[Fault | None],
    lanes: Lanes,
    stops: Sequence[Stop],
    unchecked: Sequence[str],
) -> Comparison:
    ordered = sorted(filter(None, faults), key=lambda fault: SEVERITIES.index(fault.severity))
    return Comparison(
        name, served, tuple(ordered), lanes, trained_stops(trained), once_each(stops), tuple(unchecked)
    )
