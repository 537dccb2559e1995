"""Where a trained answer ends, and whether a server stops there and nowhere earlier."""

from collections.abc import Iterable, Sequence

from tokenloupe.core import wording
from tokenloupe.core.display import show_token
from tokenloupe.core.special_ids import gguf_stops
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.serving.results import Fault, Stop, Trained


def as_stops(tokenizer: Tokenizer, ids: Iterable[int], why: str, is_sure: bool = True) -> list[Stop]:
    return [Stop(tokenizer.text(item) or f"ID {item}", item, why, is_sure) for item in ids]


def once_each(stops: Iterable[Stop]) -> tuple[Stop, ...]:
    first: dict[str, Stop] = {}
    for stop in stops:
        first.setdefault(stop.text, stop)
    return tuple(first.values())


def answer_ends(trained: Trained) -> list[int]:
    """The tokens that may end a plain answer; a server must stop on one of them."""
    template = trained.template
    found = (template.terminators or template.turn_openers) if template else []
    return found or list(trained.stops)


def trained_stops(trained: Trained) -> tuple[Stop, ...]:
    ending = as_stops(trained.tokenizer, answer_ends(trained)[:1], "ends an answer")
    return once_each(ending + as_stops(trained.tokenizer, trained.stops, f"in {trained.stops_from}"))


def llama_cpp_stops(gguf: Tokenizer, in_ollama: bool) -> list[Stop]:
    """Ollama's own engine stops only on the tokens that the file declares as EOS."""
    listed = getattr(gguf, "metadata", {}).get("tokenizer.ggml.eos_token_ids", ())
    declared = [
        item for item in (gguf.role_id("eos"), *map(int, listed if in_ollama else ())) if item is not None
    ]
    by_name = as_stops(gguf, gguf_stops(gguf), "llama.cpp takes it for an end of turn", not in_ollama)
    return as_stops(gguf, declared, "the GGUF's EOS") + by_name


def parameter_stops(texts: Iterable[str], vocabulary: Tokenizer) -> list[Stop]:
    return [Stop(text, vocabulary.backend.token_to_id(text), "PARAMETER stop") for text in texts]


def stop_faults(name: str, trained: Trained, stops: Sequence[Stop], unread: str = "") -> list[Fault]:
    """`unread` finishes the sentence on a missing stop, where a part of the stop set is unknown."""
    tokenizer, template = trained.tokenizer, trained.template
    stops = once_each(stops)
    faults = []
    # A tool call or an earlier turn may end in a token of its own, which counts if transformers stops on it.
    further = [item for item in (template.turn_ends[1:] if template else ()) if item in trained.stops]
    for ends in filter(
        None, [answer_ends(trained), *([item] for item in further if item not in answer_ends(trained))]
    ):
        texts = [tokenizer.text(item) or "" for item in ends]
        hits = [
            s
            for s in stops
            if any(s.text == t or (s.id is None and s.text.strip() and t.startswith(s.text)) for t in texts)
        ]
        label = tokenizer.label(ends[0])
        if not hits:
            others = wording.listed([show_token(stop.text) for stop in stops])
            only = f"stops only on {others}" if stops else "names no stop"
            faults.append(Fault("error", "stops", f"Answers end with {label}, but {name} {only}{unread}."))
        elif not any(stop.is_sure for stop in hits):
            sentence = (
                f"{name} has no PARAMETER stop for {label}, which is not the GGUF's EOS either: "
                "llama.cpp's engine stops on it, and Ollama's own does not."
            )
            faults.append(Fault("warning", "stops", sentence))
    if early := early_stops(trained, stops):
        sentence = f"{name} stops on {show_token(early[0])}, which also occurs inside a trained answer."
        faults.append(Fault("warning", "stops", sentence))
    return faults


def early_stops(trained: Trained, stops: Sequence[Stop]) -> list[str]:
    answers = []
    for sample in trained.samples:
        for place in sample.chat.answer_places if sample.chat else ():
            spans = [piece.span for piece in sample.pieces or () if piece.message == place and piece.span]
            answers += [sample.text[min(spans)[0] : max(spans)[1]]] if spans else []
    own = {trained.tokenizer.text(item) for item in trained.stops}
    return [s.text for s in stops if s.text not in own and any(s.text in answer for answer in answers)]
