"""Which files of a folder or repository hold the weights, told from their names."""

import re
from collections.abc import Collection

ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_WEIGHTS = (
    "adapter_model.safetensors",
    "adapter_model.bin",
    "adapters.safetensors",
)  # the last is MLX's
# In the order in which transformers looks for them.
STANDARD_WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
SHARD = re.compile(r"(?P<stem>.+)-(?P<number>\d{5})-of-(?P<count>\d{5,6})(?P<suffix>\.\w+)")

_SUFFIXES = (".safetensors", ".bin", ".pt", ".pth", ".ckpt", ".gguf")
_NOT_A_MODEL = re.compile(
    r"adapter_model|training_args|optimizer|scheduler|scaler|rng_state|random_states|openvino|mmproj|imatrix"
    r"|^(\d+_)?adapters\.safetensors"
)
_COMPANIONS = re.compile(
    r"(\w*config|params|tokenizer|vocab|special_tokens_map|added_tokens|trainer_state|tekken)\.json"
    r"|(vocab|merges)\.txt|(tokenizer|spiece|sentencepiece\.bpe)\.model|chat_template\.jinja"
)


def is_index(name: str) -> bool:
    return bool(re.search(r"\.index(\.\w+)?\.json$", name))


def means_weights(chosen: str) -> bool:
    """Whether a chosen file is the weights, or only stands for its folder, as config.json does."""
    return is_index(chosen) or not _COMPANIONS.fullmatch(chosen)


def weight_candidates(names: Collection[str]) -> list[str]:
    """A name for each set of weights among the files: the file, its index, or its first shard."""
    if standard := [name for name in STANDARD_WEIGHTS if name in names]:
        return standard[:1]
    usable = sorted(name for name in names if not _NOT_A_MODEL.search(name))
    if indexes := [name for name in usable if is_index(name) and re.search("safetensors|bin", name)]:
        return indexes
    for suffix in _SUFFIXES:
        sets: dict[str, str] = {}
        for name in usable:
            if name.lower().endswith(suffix):
                sets.setdefault(shard["stem"] if (shard := SHARD.fullmatch(name)) else name, name)
        if sets:
            return list(sets.values())
    return []


def has_weights(names: Collection[str]) -> bool:
    """Whether the files hold a model or an adapter."""
    return bool(weight_candidates(names)) or any(name in names for name in ADAPTER_WEIGHTS)


def sibling_shards(name: str) -> list[str]:
    """All the files of the set that a name such as model-00001-of-00004.safetensors belongs to."""
    shard = SHARD.fullmatch(name)
    if not shard or not 0 < int(shard["number"]) <= int(shard["count"]) < 10_000:
        return [name]
    numbers = range(1, int(shard["count"]) + 1)
    return [f"{shard['stem']}-{number:05}-of-{shard['count']}{shard['suffix']}" for number in numbers]


def stays_inside(name: object) -> bool:
    """Whether a name from an index or a server is a path below its folder, on every system."""
    return isinstance(name, str) and not re.search(r"(^|/)\.{0,2}(/|$)|[\\:\0]", name)
