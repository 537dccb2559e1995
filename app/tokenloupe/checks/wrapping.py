"""Changing what a post-processor puts around a text."""

from typing import Any

from tokenloupe.core.tokenizer import Tokenizer


def post_processor(tokenizer: Tokenizer, before: list[int], after: list[int]) -> dict[str, Any]:
    """The tokenizer's post-processor, in the form of tokenizer.json, with these IDs around each text."""
    names = {token_id: tokenizer.piece(token_id) for token_id in (*before, *after)}

    def around(sequence: str, type_id: int) -> list[dict[str, Any]]:
        specials = {item: {"SpecialToken": {"id": name, "type_id": type_id}} for item, name in names.items()}
        text = {"Sequence": {"id": sequence, "type_id": type_id}}
        return [*(specials[item] for item in before), text, *(specials[item] for item in after)]

    template = {
        "type": "TemplateProcessing",
        "single": around("A", 0),
        "pair": around("A", 0) + around("B", 1),
        "special_tokens": {
            name: {"id": name, "ids": [item], "tokens": [name]} for item, name in names.items()
        },
    }
    kept = [step for step in tokenizer.steps("post_processor") if step["type"] == "ByteLevel"]
    return {"type": "Sequence", "processors": [*kept, template]} if kept else template
