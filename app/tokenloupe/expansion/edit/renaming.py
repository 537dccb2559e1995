"""Giving reserved tokens the names of markers, at the IDs that they have."""

from collections.abc import Mapping
from typing import Any

import orjson

from tokenloupe.core.tokenizer import Tokenizer


def renamed(base: Tokenizer, markers: Mapping[int, dict[str, Any]]) -> Tokenizer:
    """`markers` are added tokens as tokenizer.json lists them, by the ID that each takes over."""
    if not markers:
        return base
    names = {base.piece(i): marker["content"] for i, marker in markers.items()}
    vocabulary = base.spec["model"]["vocab"]
    if isinstance(vocabulary, dict):
        vocabulary = {names.get(piece, piece): i for piece, i in vocabulary.items()}
    else:
        vocabulary = [[names.get(piece, piece), score] for piece, score in vocabulary]
    added = [token for token in base.spec["added_tokens"] if token["content"] not in names]
    added += [{"id": i, **marker} for i, marker in markers.items()]
    spec = base.spec | {
        "model": base.spec["model"] | {"vocab": vocabulary},
        "added_tokens": sorted(added, key=lambda token: token["id"]),
    }
    config = dict(base.config)
    # transformers would add an old name again, as a new ID, if the config still listed it.
    for key in ("additional_special_tokens", "extra_special_tokens"):
        if isinstance(listed := config.get(key), list):
            config[key] = [t for t in listed if (t["content"] if isinstance(t, dict) else t) not in names]
    return Tokenizer(base.name, orjson.dumps(spec).decode(), config=config, file_format=base.file_format)
