"""Networks that give an ID a meaning by its position, so that no token can simply be appended."""

from collections.abc import Mapping
from typing import Any

from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.errors import InputError
from tokenloupe.core.roles import text_config
from tokenloupe.formats.checkpoints.trainer import resolve_step
from tokenloupe.formats.location import locate
from tokenloupe.formats.text import read_json_object

# They take a text's highest ID for its end: some always, and some while eos_token_id is 2.
_POOL_AT_HIGHEST_ID = ("owlvit", "owlv2", "sam3_lite_text")
_POOL_AT_HIGHEST_ID_IF_OLD = ("clip", "clipseg", "groupvit", "xclip")
_KEEP_VOCABULARY = "Fine-tune it with the vocabulary that it has, or put markers on reserved tokens."


def check_appendable(checkpoint: Checkpoint, config: Mapping[str, Any]) -> None:
    """Raise if the network, under this config, would take new IDs for something other than text."""
    generation = read_json_object(resolve_step(locate(checkpoint.name)).fetch("generation_config.json"))
    family, fix = str(config.get("model_type")).removesuffix("_text_model"), _KEEP_VOCABULARY
    offsets = {
        key.removesuffix("_config"): part["vocab_offset"]
        for key, part in config.items()
        if isinstance(part, dict) and isinstance(part.get("vocab_offset"), int)
    }
    is_old_clip = family in _POOL_AT_HIGHEST_ID_IF_OLD and text_config(config).get("eos_token_id") == 2
    if "no_timestamps_token_id" in generation or family == "whisper":
        cause = "It reads every ID after its markers as a timestamp, so transcripts would drop new tokens."
    elif offsets:
        kind = max(offsets, key=offsets.__getitem__)
        cause = f"It reads every ID from {offsets[kind]:,} on as {kind}, so a new token could not be text."
        fix = "Save its text model by itself and use that, or put markers on reserved tokens."
    elif additional_rows(config):
        cause = (
            "It reads the IDs after its embedding from a second table, whose rows a longer one would hide."
        )
    elif is_old_clip or family in _POOL_AT_HIGHEST_ID:
        cause = "It takes a text's highest ID for its end, so it would ignore all that follows a new token."
        fix = "Set eos_token_id to the tokenizer's, as Repair does." if is_old_clip else fix
    else:
        return
    raise InputError(checkpoint.name, cause, fix)


def check_renumberable(checkpoint: Checkpoint) -> None:
    try:
        check_appendable(checkpoint, checkpoint.config)
    except InputError as error:
        cause = f"{error.cause.partition(', ')[0]}, so its IDs cannot be renumbered."
        raise InputError(checkpoint.name, cause, "Keep the vocabulary that it has.") from None


def additional_rows(config: Mapping[str, Any]) -> int:
    """Idefics keeps its markers in a table of their own."""
    rows = config.get("additional_vocab_size")
    return rows if isinstance(rows, int) else 0
