"""Results as JSON."""

import dataclasses
import json
import math
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

SCHEMA = 1


def plain(value: Any) -> Any:
    """Dataclasses, arrays and paths as JSON values. NaN and infinity become null."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str | int | None):
        return value
    if dataclasses.is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    return str(value) if isinstance(value, PurePath) else [plain(item) for item in value]


def to_json(result: Any) -> str:
    """One object with the schema's version. Escaped to ASCII, so no token can steer a terminal."""
    return json.dumps({"schema": SCHEMA, **plain(result)})
