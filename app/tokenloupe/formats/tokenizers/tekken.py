"""Mistral's Tekken: tiktoken ranks with their pattern, after a block of special tokens."""

import base64
from pathlib import Path
from typing import Any

from tokenloupe.core.errors import blame
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.identify import DOWNLOAD_AGAIN
from tokenloupe.formats.tokenizers.additions import check_size
from tokenloupe.formats.tokenizers.ranks import ranked_draft
from tokenloupe.formats.tokenizers.roles import conventional_roles
from tokenloupe.formats.tokenizers.sidecars import Sidecars

# Files up to version 7 do not list theirs.
_FIRST_SPECIAL_TOKENS = (
    "<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]", "[TOOL_RESULTS]",
    "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]", "[IMG_END]", "[PREFIX]", "[MIDDLE]",
    "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "[TOOL_CONTENT]",
)  # fmt: skip


def is_tekken(content: dict[str, Any]) -> bool:
    return isinstance(content.get("config"), dict) and isinstance(content.get("vocab"), list)


def read_tekken(name: str, path: Path, content: dict[str, Any], sidecars: Sidecars) -> Tokenizer:
    with blame(path, "It is not a whole Tekken file", DOWNLOAD_AGAIN):
        settings = content["config"]
        size, reserved = int(settings["default_vocab_size"]), int(settings["default_num_special_tokens"])
        check_size(path, size)
        # The file ranks more tokens than the model has rows for.
        if not 0 <= size - reserved <= min(size, len(content["vocab"])):
            raise ValueError(f"it ranks {len(content['vocab']):,} tokens and should rank {size - reserved:,}")
        entries = content["vocab"][: size - reserved]
        ranks = {reserved + i: base64.b64decode(entry["token_bytes"]) for i, entry in enumerate(entries)}
        if any(entry["rank"] != place for place, entry in enumerate(entries)):
            raise ValueError("its ranks are not in order")
        listed = {
            int(entry["rank"]): str(entry["token_str"]) for entry in content.get("special_tokens") or ()
        }
        pattern = str(settings["pattern"])
    names = listed or dict(enumerate(_FIRST_SPECIAL_TOKENS))
    special = {token_id: names.get(token_id) or f"<SPECIAL_{token_id}>" for token_id in range(reserved)}
    draft = ranked_draft("Tekken", path, ranks, special, pattern, sidecars)
    draft.config, draft.before = conventional_roles({token["content"] for token in draft.added}), "bos"
    return draft.build(name, sidecars)
