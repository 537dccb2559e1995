"""Which of the files beside a model belong to it, and why the others stay behind."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from tokenloupe.core.errors import InputError, blame
from tokenloupe.formats.checkpoints.names import ADAPTER_CONFIG
from tokenloupe.formats.hub.repository import HubRepository
from tokenloupe.formats.location import Folder, Location
from tokenloupe.formats.text import read_json

DATA, LOG, STATE = "data", "a log", "a trainer's state"
OTHER_COPY, UNKNOWN = "another copy of the model", "not a part of the model"

_FOLDERS = {
    DATA: r"((train|training|eval|test|valid|validation)[_-]?)?(data|datasets?|corpus|corpora)([_-].*)?"
    r"|train|eval|test|valid|validation|samples|predictions",
    LOG: r"runs|logs?|wandb|mlruns|tensorboard|tb_logs|lightning_logs",
    STATE: r"checkpoints?(-\w+)?|global_step\d+|optimizer(_\d+)?",
    OTHER_COPY: r"original|onnx|openvino|coreml|metal|gguf",
    UNKNOWN: r"\..*|__pycache__|venv|node_modules",
}
_WEIGHTS = r"\.(safetensors|bin|pt|pth|ckpt|npy|npz)(\.index)?(\.\w+)?(\.json)?"
# The first that matches decides; None is a file of the model.
_FILES: tuple[tuple[str | None, str], ...] = (
    (UNKNOWN, r"\..*"),
    (None, r"tokenloupe-manifest\.json|undo-\d+\.zip|mmproj.*\.gguf|modules\.json|.*\.(py|jinja)"),
    (STATE, r"(optimizer|scheduler|scaler|rng_state|random_states|training_args|sampler)[\w-]*\.(?!json)\w+"),
    (STATE, r"trainer_state\.json|latest|.*_states\.pt|.*\.distcp"),
    (None, r".*config[\w-]*\.(json|ya?ml)|(special_tokens_map|added_tokens|tokenizer|tekken).*\.json"),
    (
        None,
        r"([\w-]*(vocab|merges)[\w-]*|dict|labels|requirements)\.(txt|json|bpe)|(encoder|normalizer)\.json",
    ),
    (
        None,
        r".*\.(model(\.v\w+)?|spm|tiktoken|codes)|(readme|licen[cs]e|notice|use_policy|citation)(\W.*|_.*)?",
    ),
    (LOG, r".*\.(log|out|err)|events\.out\..*|(.*[_-])?(logs?|results|metrics)([_.-].*)"),
    (DATA, r".*\.(jsonl|ndjson|csv|tsv|parquet|arrow|xlsx|txt|gz|zst|pkl)"),
    (
        DATA,
        r"(.*[_-])?(train|training|eval|test|dev|val|valid|validation|data|dataset|corpus)[_.\d-](?!ya?ml).*",
    ),
    (OTHER_COPY, r".*\.(gguf|h5|msgpack|onnx|onnx_data|ot|tflite|mlmodel)|openvino_.*"),
    (None, rf".*({_WEIGHTS}|\.(json|ya?ml|toml))"),
)
# Beside the model's own config, these hold its own weights again.
_SAME_WEIGHTS = re.compile(rf"(model|pytorch_model|consolidated)([.-][\w.-]*)?{_WEIGHTS}|params\.json")
_MODEL_FILES = re.compile(r"\w*(config|token|vocab|merges|piece|tekken|template|model|module)|LICENSE")
_LARGEST_SETTINGS = 5_000_000  # bytes


@dataclass(frozen=True)
class LeftOut:
    name: str  # a folder's ends with a slash
    reason: str


def left_out_sentence(left_out: Sequence[LeftOut]) -> str:
    by_reason: dict[str, list[str]] = {}
    for each in left_out:
        by_reason.setdefault(each.reason, []).append(each.name)
    groups = (f"{', '.join(names)} ({reason})" for reason, names in by_reason.items())
    return f"Left out: {'; '.join(groups)}."


def sort_files(location: Location, weights: Collection[str]) -> tuple[list[str], list[LeftOut]]:
    """The files to carry along, and what is left out. `weights` are those that the writer itself replaces."""
    carried, left_out = [], []

    def visit(folder: str) -> None:
        for entry in _entries(location, folder):
            if (name := folder + entry) in weights:
                continue
            is_folder = entry.endswith("/")
            reason = _folder_reason(location, name) if is_folder else _file_reason(location, name)
            # A file that was chosen by itself may lie among others that have nothing to do with the model.
            if not (reason or folder) and location.chosen and not _is_named_by_model(location, name):
                reason = UNKNOWN
            if reason:
                left_out.append(LeftOut(name, reason))
            elif is_folder:
                visit(name)
            else:
                carried.append(name)

    with blame(location.source, "Its files cannot be read", "Check their permissions."):
        visit("")
    return carried, left_out


def _entries(location: Location, folder: str) -> list[str]:
    """Files, and folders with a slash at their end."""
    if isinstance(location, Folder):
        return sorted(_local_entries(location.path / folder))
    assert isinstance(location, HubRepository)
    below = (name.removeprefix(folder) for name in location.all_names() if name.startswith(folder))
    return sorted({"".join(name.partition("/")[:2]) for name in below})


def _local_entries(folder: Path) -> Iterator[str]:
    for entry in folder.iterdir():
        is_loop = entry.resolve() in (place.resolve() for place in entry.parents)
        if entry.suffix != ".partial" and not is_loop and (entry.is_file() or entry.is_dir()):
            yield entry.name + "/" * entry.is_dir()


def _folder_reason(location: Location, name: str) -> str | None:
    own = PurePosixPath(name).name.lower()
    if reason := next((reason for reason, names in _FOLDERS.items() if re.fullmatch(names, own)), None):
        return reason
    if {"dataset_info.json", "dataset_dict.json"}.intersection(_entries(location, name)):
        return DATA
    outer, inner = (_settings(location, f"{folder}config.json") for folder in ("", name))
    if not (isinstance(outer, dict) and isinstance(inner, dict) and "model_type" in outer):
        return None
    keys = ("model_type", "architectures", "hidden_size", "num_hidden_layers")
    return OTHER_COPY if all(outer.get(key) == inner.get(key) for key in keys) else None


def _file_reason(location: Location, name: str) -> str | None:
    own = PurePosixPath(name).name.lower()
    if "/" not in name and _SAME_WEIGHTS.fullmatch(own) and not location.fetch(ADAPTER_CONFIG):
        return OTHER_COPY
    if own.startswith("adapter_model.") and "/" not in name:
        return OTHER_COPY
    place = next((place for place, (_, names) in enumerate(_FILES) if re.fullmatch(names, own)), None)
    if place is None:
        return UNKNOWN
    is_unknown_json = place == len(_FILES) - 1 and own.endswith(".json")
    return DATA if is_unknown_json and _holds_records(_settings(location, name)) else _FILES[place][0]


def _settings(location: Location, name: str) -> object:
    """None for a file that is absent, or too large or too odd to be settings."""
    try:
        path = location.fetch(name)
        return read_json(path) if path and path.stat().st_size <= _LARGEST_SETTINGS else None
    except InputError:
        return None


def _holds_records(content: object) -> bool:
    if not isinstance(content, dict):
        return True
    lists = (value for value in content.values() if isinstance(value, list))
    return any(
        isinstance(item, dict) or (isinstance(item, str) and " " in item) for each in lists for item in each
    )


def _is_named_by_model(location: Location, name: str) -> bool:
    if not name.endswith("/"):
        return bool(_MODEL_FILES.match(name))
    # sentence-transformers keeps its pooling and dense layers in folders of their own.
    return name in ("tokenloupe/", "additional_chat_templates/") or f"'{name[:-1]}'" in str(
        _settings(location, "modules.json")
    )
