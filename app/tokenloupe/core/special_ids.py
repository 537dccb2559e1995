"""The IDs that open a document and stop generation, as a model's configs and tokenizer declare them."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tokenloupe.core.reserved import is_marker
from tokenloupe.core.roles import declared_size, text_config
from tokenloupe.core.tokenizer import Tokenizer

Config = Mapping[str, Any]

# From llama.cpp's llama-vocab.cpp. It stops on these spellings whatever the file declares.
_GGUF_ENDINGS = (
    "<|eot_id|>", "<|eom_id|>", "<|im_end|>", "<|end|>", "<|return|>", "<|call|>", "<|flush|>", "<|calls|>",
    "<end_of_turn>", "<end_of_utterance>", "<|endoftext|>", "<|end_of_text|>", "</s>", "<EOT>", "_<EOT>",
    "[EOT]", "[EOS]", "<eos>", "<turn|>", "<|tool_response>", "<｜end▁of▁sentence｜>",
)  # fmt: skip
# It also stops on the token of each of these roles: the one that the file names, else one spelt like this.
_GGUF_ROLES = {
    "eos": (),
    "eot": (),
    "eom": (),
    "fim_pad": ("<|fim_pad|>", "<fim-pad>", "<fim_pad>", "<PAD>", "[PAD]"),
    "fim_rep": ("<|fim_repo|>", "<|repo_name|>", "<fim-repo>", "<REPO>", "<reponame>"),
    "fim_sep": ("<|file_sep|>",),
}
_GGUF_DEFAULT_EOS = {"llama": 2, "gpt2": 11, "t5": 1}


def id_list(value: object) -> tuple[int, ...]:
    """The IDs in a setting such as `eos_token_id`, which may be one, a list or null."""
    values = value if isinstance(value, list) else [value]
    return tuple(item for item in values if type(item) is int)


def declared_stops(configs: Mapping[str, Config]) -> tuple[str, tuple[int, ...]] | None:
    """The file that decides where generation stops, and its IDs. `configs` are by file name."""
    # transformers never falls back from a generation_config.json, even from one without the key.
    if generation := configs.get("generation_config.json"):
        return "generation_config.json", id_list(generation.get("eos_token_id"))
    config = configs.get("config.json", {})
    ids = id_list(config.get("eos_token_id")) or id_list(text_config(config).get("eos_token_id"))
    return ("config.json", ids) if ids else None


def gguf_stops(tokenizer: Tokenizer) -> tuple[int, ...]:
    """The IDs on which llama.cpp stops for a GGUF file, its declared EOS first.

    For any other tokenizer, those on which it would stop once converted.
    """
    metadata = getattr(tokenizer, "metadata", {})
    find = tokenizer.backend.token_to_id
    default_eos = _GGUF_DEFAULT_EOS.get(metadata.get("tokenizer.ggml.model", ""), tokenizer.role_id("eos"))
    found = []
    for role, spellings in _GGUF_ROLES.items():
        declared = metadata.get(f"tokenizer.ggml.{role}_token_id")
        candidates = [declared, default_eos if role == "eos" else None, *map(find, spellings)]
        found += [item for item in id_list(candidates) if 0 <= item < tokenizer.size][:1]
    stops = dict.fromkeys([*found, *id_list(list(map(find, _GGUF_ENDINGS)))])
    spelt = set(map(tokenizer.piece, stops))
    # In gpt-oss's format <|end|> only closes a message, and in Gemma 4 </s> is an HTML tag.
    if spelt & {"<|call|>", "<|calls|>"} and spelt & {"<|return|>", "<|flush|>"}:
        stops.pop(find("<|end|>"), None)
    if "<|tool_response>" in spelt:
        stops.pop(find("</s>"), None)
    return tuple(stops)


def opening_id(tokenizer: Tokenizer | None, config: Config) -> int:
    """The uncounted token before a document, so that its first token is scored too.

    It is BOS, else EOS, else a line end. The tokenizer comes before the config, which often keeps the
    default of its class. Pass no tokenizer rather than one that does not fit the weights.
    """
    limit = min(id_list([declared_size(config), tokenizer and tokenizer.size]), default=0)
    for role in ("bos", "eos"):
        own = id_list(tokenizer and tokenizer.role_id(role))
        for token_id in (*own, *id_list(text_config(config).get(f"{role}_token_id"))):
            if 0 <= token_id < limit:
                return token_id
    line_end = tokenizer.encode_ids(["\n"])[0] if tokenizer else []
    return line_end[-1] if line_end else 0


def is_control(tokenizer: Tokenizer, token_id: int) -> bool:
    """Whether a token is structure rather than text."""
    return token_id in tokenizer.special_ids or is_marker(tokenizer.piece(token_id))


def wrapping(tokenizer: Tokenizer) -> tuple[list[int], list[int]]:
    """The IDs that the post-processor puts before and after a text."""
    encoding = tokenizer.encode("a", special_tokens=True)
    ids, inserted = encoding.ids.tolist(), encoding.inserted.tolist()
    start = inserted.index(False) if False in inserted else len(ids)
    return ids[:start], [
        item for item, is_added in zip(ids[start:], inserted[start:], strict=True) if is_added
    ]


def prefix_of(tokenizer: Tokenizer) -> int | None:
    """The BOS that the post-processor adds."""
    return next(iter(wrapping(tokenizer)[0]), None)


class Slot(NamedTuple):
    """Where a post-processor's JSON holds the string and the ID of a token that it inserts."""

    texts: list[Any]
    text_place: int
    ids: list[Any]
    id_place: int

    @property
    def text(self) -> str:
        return self.texts[self.text_place]

    @property
    def id(self) -> int:
        return self.ids[self.id_place]


def processor_slots(step: Any) -> Iterator[Slot]:
    if not isinstance(step, dict):
        return
    for inner in step.get("processors", ()):
        yield from processor_slots(inner)
    yield from (Slot(step[key], 0, step[key], 1) for key in ("cls", "sep") if key in step)
    for entry in step.get("special_tokens", {}).values():
        places = range(min(len(entry["tokens"]), len(entry["ids"])))
        yield from (Slot(entry["tokens"], place, entry["ids"], place) for place in places)
