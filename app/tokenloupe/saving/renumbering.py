"""The token IDs that a model's settings hold, and those settings under other IDs."""

import re
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

from tokenloupe.core.special_ids import processor_slots
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.checkpoints.trainer import resolve_step
from tokenloupe.formats.location import locate
from tokenloupe.formats.text import read_json_object

Config = Mapping[str, Any]
# From a setting's name and one of its IDs to the IDs that take its place.
Rename = Callable[[str, int], tuple[int, ...]]

_FILES = ("config.json", "generation_config.json", "processor_config.json", "preprocessor_config.json")
_ID_KEY = re.compile(
    r"\w*_token_(ids?|index)|(bos|eos|pad|unk|mask)_index|(begin_)?suppress_tokens|(bad|force)_words_ids"
    r"|(lang|task)_to_id|forced_decoder_ids|sequence_bias"
)
_PAIRS = {"forced_decoder_ids": 1, "sequence_bias": 0}  # the place of the IDs in each pair
_OTHER_VOCABULARIES = re.compile("vision|audio|speech|codec|talker|depth")
_PLACEHOLDER = re.compile(r"(image|video|audio)_token_id")


def id_configs(model: str) -> dict[str, dict[str, Any]]:
    """By name, those of a model's files that may hold IDs."""
    location = resolve_step(locate(model))
    return {name: config for name in _FILES if (config := read_json_object(location.fetch(name)))}


def named_ids(model: str) -> dict[int, str]:
    """Each ID that the model's settings hold, with the name of such a setting."""
    found: dict[int, str] = {}

    def note(key: str, token_id: int) -> tuple[int, ...]:
        found.setdefault(token_id, key)
        return (token_id,)

    for config in id_configs(model).values():
        renumbered_config(config, note)
    return found


def renumbered_config(config: Config, rename: Rename, is_text: bool = True) -> dict[str, Any]:
    def changed(key: str, value: Any) -> Any:
        if _ID_KEY.fullmatch(key) and (is_text or _PLACEHOLDER.fullmatch(key)):
            return _renumbered(key, value, rename)
        if isinstance(value, dict):
            # A tower's own IDs belong to another vocabulary, but not those that mark its place in the text.
            return renumbered_config(value, rename, is_text and not _OTHER_VOCABULARIES.search(key))
        return value

    return {key: changed(key, value) for key, value in config.items()}


def _renumbered(key: str, value: Any, rename: Rename) -> Any:
    if type(value) is int and value >= 0:
        first, *more = rename(key, value)
        return [first, *more] if more else first
    if isinstance(value, dict):
        return {name: _renumbered(key, each, rename) for name, each in value.items()}
    if not isinstance(value, list):
        return value
    if (at := _PAIRS.get(key)) is not None:
        return [[*pair[:at], _renumbered("", pair[at], rename), *pair[at + 1 :]] for pair in value]
    return [
        new
        for each in value
        for new in (
            rename(key, each) if type(each) is int and each >= 0 else [_renumbered(key, each, rename)]
        )
    ]


def renumbered_processor(tokenizer: Tokenizer, successor: Callable[[int], tuple[str, int]]) -> Any:
    """Its post-processor, in which each token is replaced by the piece and ID of its successor."""
    processor = deepcopy(tokenizer.spec.get("post_processor"))
    for slot in processor_slots(processor):
        slot.texts[slot.text_place], slot.ids[slot.id_place] = successor(slot.id)
    return processor
