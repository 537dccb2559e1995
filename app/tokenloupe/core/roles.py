"""Which tensors are the embedding, the head and its bias, told from shapes and the words in their names."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

ModelKind = Literal["decoder", "encoder", "encoder-decoder"]
Shapes = Mapping[str, tuple[int, ...]]

_TOKEN_WORDS = re.compile(r"wte|word_?emb|embed_tokens|tok(en)?_?emb|embed_in|shared")
_EMBEDDING_WORDS = re.compile(r"emb|wte|shared")
_HEAD_WORDS = re.compile(r"head|predictions|embed_out|unembed|vocab_projector|proj_out|output|logits|ff_out")
_OTHER_TABLES = re.compile(
    r"pos|wpe|type|segment|rel_|relative|rotary|patch|vision|visual(?!_bert)|image|audio|per_layer|lora_"
    r"|(norm|scale)\w*(\.\w*)?$"
)
_INSIDE_A_BLOCK = re.compile(r"(^|\.)\d+\.")
_LANGUAGE_HEAD = re.compile(r"CausalLM|LMHead|MaskedLM|ConditionalGeneration|PreTraining|(To|2)Text")
_NESTED_CONFIGS = ("text_config", "language_config", "llm_config", "thinker_config", "decoder")


@dataclass(frozen=True)
class Roles:
    embeddings: tuple[str, ...]  # the embedding, then stored copies of it
    head: str | None
    biases: tuple[str, ...]  # the head's bias, then stored copies of it


def text_config(config: Mapping[str, Any]) -> Mapping[str, Any]:
    """The part of a config that describes the language model; multimodal models nest it."""
    for key in _NESTED_CONFIGS:
        if isinstance(config.get(key), dict):
            return text_config(config[key])
    return config


def declared_size(config: Mapping[str, Any]) -> object:
    """The config's `vocab_size`, whatever it holds: the language model's, else the outer one."""
    return text_config(config).get("vocab_size", config.get("vocab_size"))


def _is_outer(name: str) -> bool:
    return not _INSIDE_A_BLOCK.search(name) and not _OTHER_TABLES.search(name.lower())


def is_embedding_name(layer: str) -> bool:
    """Whether a layer is named like a token embedding."""
    words = layer.lower()
    return _is_outer(f"{layer}.") and bool(_TOKEN_WORDS.search(words) or re.search(r"embeddings?$", words))


def is_head_name(layer: str) -> bool:
    """Whether a layer is named like the output head."""
    words = layer.lower()
    return (
        _is_outer(f"{layer}.")
        and bool(_HEAD_WORDS.search(words))
        and not re.search("dense|transform\\b", words)
    )


def find_roles(shapes: Shapes, config: Mapping[str, Any]) -> Roles:
    outer = {name: shape for name, shape in shapes.items() if _is_outer(name)}
    tables = [name for name in outer if not name.endswith("bias")]
    vocab_size = config.get("vocab_size")

    def embedding_clues(name: str) -> tuple[bool, ...]:
        """The signs that a tensor is the embedding, the strongest first."""
        shape, words = outer[name], name.lower()
        is_matrix, is_head = len(shape) == 2, bool(_HEAD_WORDS.search(words))
        return (
            bool(_TOKEN_WORDS.search(words)),
            is_matrix and not is_head and shape[0] == vocab_size,
            is_matrix and not is_head and bool(_EMBEDDING_WORDS.search(words)),
            is_matrix and shape[0] == vocab_size,  # a tied pair may be stored under the head's name alone
        )

    def rank(name: str) -> tuple[Any, ...]:
        return (
            embedding_clues(name),
            "encoder" in name.split(".") or "shared" in name,
            outer[name][:1],
            -len(name),
        )

    ranked = sorted(tables, key=rank, reverse=True)
    if not ranked or not any(embedding_clues(ranked[0])):
        return Roles((), None, ())
    shape = outer[ranked[0]]
    embeddings = (
        ranked[0],
        *(name for name in ranked[1:] if embedding_clues(name)[0] and outer[name] == shape),
    )
    rows = shape[0] if len(shape) == 2 else vocab_size if isinstance(vocab_size, int) else 0

    def spans_vocabulary(name: str, length: int) -> bool:
        # A head that missed a resize is still the head; a classifier or a square projection is not.
        named = bool(_HEAD_WORDS.search(name.lower())) and not re.search("dense|transform", name)
        if named:
            return rows / 2 < length < rows * 2
        return length == rows and length not in shape[1:] and not _EMBEDDING_WORDS.search(name)

    heads = [
        name
        for name in tables
        if name not in embeddings and len(outer[name]) == 2 and spans_vocabulary(name, outer[name][0])
    ]
    biases = [
        name for name in outer if name.endswith("bias") and spans_vocabulary(name, max((0, *outer[name])))
    ]
    head = max(heads, key=lambda name: (bool(_HEAD_WORDS.search(name)), outer[name] == shape), default=None)
    if head is None and "shared" not in ranked[0] and config.get("tie_word_embeddings") is not False:
        # A decoder that has an embedding of its own ties the head to that one.
        head = next((name for name in ranked[1:] if embedding_clues(name)[0] and "decoder." in name), None)
        embeddings = tuple(name for name in embeddings if name != head)
    return Roles(embeddings, head, tuple(sorted(biases, key=len)))


def _architectures(config: Mapping[str, Any]) -> str:
    names = config.get("architectures")
    return " ".join(map(str, names)) if isinstance(names, list) else ""


def has_language_head(config: Mapping[str, Any]) -> bool:
    """A checkpoint that names no architecture gets the benefit of the doubt."""
    return not _architectures(config) or bool(_LANGUAGE_HEAD.search(_architectures(config)))


def model_kind(config: Mapping[str, Any], tensor_names: Iterable[str]) -> ModelKind:
    names, architectures, text = list(tensor_names), _architectures(config), text_config(config)
    has_decoder_blocks = any(re.search(r"(^|\.)decoder\..*\d", name) for name in names)
    has_encoder_blocks = any(re.match(r"(\w+\.)?encoder\..*\d", name) for name in names)
    if "MaskedLM" in architectures or config.get("causal") is False:
        return "encoder"
    if "CausalLM" in architectures and not has_encoder_blocks:
        return "decoder"
    is_pair = config.get("is_encoder_decoder") or text.get("is_encoder_decoder")
    if is_pair and (has_decoder_blocks or not has_encoder_blocks):
        return "encoder-decoder"
    if config.get("is_decoder") or re.search("CausalLM|LMHead|Decoder$", architectures):
        return "decoder"
    if text is not config and (_LANGUAGE_HEAD.search(architectures) or "CausalLM" in _architectures(text)):
        return "decoder"  # its encoder is for pictures or sound
    if has_encoder_blocks and has_decoder_blocks:
        return "encoder-decoder"
    bert_like = any(re.search(r"embeddings\.(word|tok)_embeddings", name) for name in names)
    return "encoder" if has_encoder_blocks or bert_like else "decoder"
