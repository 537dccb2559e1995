"""Which files hold the tensors of a weight file, an index or a shard."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from tokenloupe.core.errors import InputError
from tokenloupe.formats.checkpoints.names import is_index, sibling_shards, stays_inside
from tokenloupe.formats.checkpoints.stored import AGAIN
from tokenloupe.formats.identify import reject_impostor
from tokenloupe.formats.text import read_json_object


def read_config(path: Path | None) -> dict[str, Any]:
    if path:
        reject_impostor(path)
    return read_json_object(path)


def shard_names(entry: str, fetch: Callable[[str], Path | None]) -> list[str]:
    if not is_index(entry):
        return sibling_shards(entry)
    if (path := fetch(entry)) is None:
        return [entry]
    weight_map = read_config(path).get("weight_map")
    if not isinstance(weight_map, dict) or not weight_map:
        raise InputError(path, "It lists no shards.", AGAIN)
    if not all(map(stays_inside, weight_map.values())):
        raise InputError(path, "It names a shard outside its own folder.", AGAIN)
    return sorted(set(weight_map.values()))
