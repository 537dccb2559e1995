"""Which token stands for an image, a video or a sound, by the tokenizer's or the processor's own word."""

import re
from functools import partial

from tokenloupe.checks.case import Case, optional
from tokenloupe.formats.text import read_json_object
from tokenloupe.formats.tokenizers.sidecars import content_of

MEDIA_ROLE = re.compile(r"(\w+_)?(image|img|video|audio|vision|[be]o[iav])(_\w+)?")
_PROCESSOR_FILES = ("processor_config.json", "preprocessor_config.json")
# Llama 4 and InternVL keep `image_token` for the prompt, and give the network another.
_OTHER_NAMES = {"image": ("patch", "context_image")}
_USUAL_SPELLINGS = {
    "image": ("<image>", "<|image_pad|>", "<|image|>", "<image_soft_token>", "<|IMAGE|>", "[IMG]"),
    "video": ("<video>", "<|video_pad|>", "<|video|>", "<|VIDEO|>"),
    "audio": ("<audio>", "<|audio_pad|>", "<|audio|>", "<audio_soft_token>", "<|AUDIO|>", "[AUDIO]"),
    "vision_start": ("<|vision_start|>",),
    "vision_end": ("<|vision_end|>",),
}
_FRAME = re.compile(r"start|end|begin|[be]os")
_SPELT_LIKE = {
    "image": "im(a?g)|patch|media|vision|pic",
    "video": "vid|im(a?g)|media",
    "audio": "aud|sound|speech",
}


def declared_names(case: Case, role: str) -> list[str]:
    """The strings that the files give for a role such as "image", the one that the network gets first."""
    config = case.tokenizer.config
    files = (optional(partial(_read, case, name)) for name in _PROCESSOR_FILES)
    parts = [config, config.get("extra_special_tokens"), config.get("model_specific_special_tokens"), *files]
    keys = [f"{name}_token" for name in (*_OTHER_NAMES.get(role, ()), role)]
    found = (content_of(part.get(key)) for key in keys for part in parts if isinstance(part, dict))
    return list(dict.fromkeys(filter(None, found)))


def usual_names(case: Case, role: str, token_id: int) -> list[str]:
    """Where no file says: the usual spellings that the tokenizer has, unless `token_id` is spelt alike."""
    tokenizer = case.tokenizer
    piece = (tokenizer.piece(token_id) or "").lower()
    # The tokens beside it are spelt alike too: those that frame a picture, and another medium's.
    is_neighbour = role in _SPELT_LIKE and (
        _FRAME.search(piece)
        or any(
            piece == name.lower()
            for other, names in _USUAL_SPELLINGS.items()
            if other != role
            for name in names
        )
    )
    if token_id in tokenizer.added and re.search(_SPELT_LIKE.get(role, role), piece) and not is_neighbour:
        return []
    return [
        name for name in _USUAL_SPELLINGS.get(role, ()) if tokenizer.backend.token_to_id(name) is not None
    ]


def _read(case: Case, name: str) -> dict[str, object]:
    return read_json_object(case.sources.location.fetch(name))
