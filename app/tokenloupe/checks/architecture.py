"""What a config means where it is silent."""

import re
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tokenloupe.core.roles import text_config

_DEFAULT = re.compile(r"^\s+tie_word_embeddings(?:: [\w |]+)? ?= ?(True|False)", re.MULTILINE)


def declared_tying(config: Mapping[str, Any]) -> bool | None:
    """Whether the config ties the head to the embedding; None if its architecture is unknown."""
    for part in (text_config(config), config):
        if isinstance(part.get("tie_word_embeddings"), bool):
            return part["tie_word_embeddings"]
    return _default_tying(str(config.get("model_type")))


@cache
def _default_tying(model_type: str) -> bool | None:
    # Importing transformers takes seconds; its source says the same at once.
    package, name = find_spec("transformers"), model_type.replace("-", "_")
    if not package or not package.origin or not name.isidentifier():
        return None
    path = Path(package.origin).parent / "models" / name / f"configuration_{name}.py"
    defaults = set(_DEFAULT.findall(path.read_text(encoding="utf-8"))) if path.is_file() else set()
    return defaults.pop() == "True" if len(defaults) == 1 else None
