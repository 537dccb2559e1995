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
_WEIGHTS = r"\.(safetensors|bin|pt|pth|ckpt)(\.index)?(\.\w+)?(\.json)?"
_DATA_WORDS = (
    "train|training|eval|test|dev|val|valid|validation|data|dataset|corpus|samples|predictions|cached?"
    "|tokeni[sz]ed|ids|features"
)
_PART_WORDS = "head|projector|projection|connector|linear|classifier|pooler|trainables"
_SETTINGS = "settings, unless it holds records"


def _with_word(words: str) -> str:
    return rf"(.*[_.-])?({words})([_.\d-].*)?"


# The first that matches decides; None is a file of the model.
_FILES: tuple[tuple[str | None, str], ...] = (
    (UNKNOWN, r"\..*|" + _with_word("secrets?|credentials?")),
    (None, r"tokenloupe-manifest\.json|undo-\d+\.zip|control-\d+\.npz|mmproj.*\.gguf|.*\.(py|jinja)"),
    (None, r"(modules|special_tokens_map|added_tokens|tokenizer|tekken|encoder|normalizer)\.json"),
    (
        None,
        r".*config[\w-]*\.(json|ya?ml)|recipe\.yaml|(\w+[_-])?(vocab|merges|template)(-\w+)?\.(txt|json|bpe)",
    ),
    (None, r"(dict|labels|requirements)\.txt|.*\.(model(\.v\w+)?|spm|tiktoken|codes)"),
    (None, _with_word("readme|licen[cs]e|copying|notice|policy|citation") + r"(?<!\.json)(?<!\.jsonl)"),
    (STATE, r"trainer_state\.json|latest|.*_states\.pt|.*\.distcp"),
    (STATE, r"(optimizer|scheduler|scaler|rng_state|random_states|training_args|sampler)[\w-]*\.\w+"),
    (LOG, r".*\.(log|out|err)|events\.out\..*|" + _with_word("logs?|results|metrics")),
    (DATA, r".*\.(jsonl|ndjson|csv|tsv|parquet|arrow|xlsx|txt|gz|zst|pkl)|" + _with_word(_DATA_WORDS)),
    (OTHER_COPY, r".*\.(gguf|h5|msgpack|onnx|onnx_data|ot|tflite|mlmodel)|openvino_.*"),
    (None, rf".*{_WEIGHTS}|(speaker|voice|mel).*\.np[yz]"),
    (_SETTINGS, r".*\.json"),
)
_PART = re.compile(rf"(?={_with_word(_PART_WORDS)}$).*({_WEIGHTS}|\.pkl)")
# Beside the model's own config, these hold its own weights again.
_SAME_WEIGHTS = re.compile(rf"(model|pytorch_model|consolidated)([.-][\w.-]*)?{_WEIGHTS}|params\.json")
# Narrower than `inputs.is_model_file`, which also protects any other model's weights in the folder.
_GOES_WITH_CHOSEN_FILE = re.compile(
    r"\w*(config|token|vocab|merges|piece|tekken|template|model|module)|LICENSE"
)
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
    if _PART.fullmatch(own):
        return None
    is_adapter = bool(location.fetch(ADAPTER_CONFIG))
    if "/" not in name and (own.startswith("adapter_model.") if is_adapter else _SAME_WEIGHTS.fullmatch(own)):
        return OTHER_COPY
    reason = next((reason for reason, names in _FILES if re.fullmatch(names, own)), UNKNOWN)
    if reason == _SETTINGS:
        content = _settings(location, name)
        return None if isinstance(content, dict) and not _holds_records(content) else DATA
    return reason


def _settings(location: Location, name: str) -> object:
    """None for a file that is absent, or too large or too odd to be settings."""
    try:
        path = location.fetch(name)
        return read_json(path) if path and path.stat().st_size <= _LARGEST_SETTINGS else None
    except InputError:
        return None


def _holds_records(value: object) -> bool:
    """Settings are numbers and names. Data has sentences, or lists of objects."""
    if isinstance(value, dict):
        return any(map(_holds_records, value.values()))
    if isinstance(value, list):
        return any(isinstance(item, dict) or _holds_records(item) for item in value)
    return isinstance(value, str) and (value.count(" ") > 1 or len(value) > 80)


def _is_named_by_model(location: Location, name: str) -> bool:
    if not name.endswith("/"):
        return bool(_GOES_WITH_CHOSEN_FILE.match(name))
    # sentence-transformers keeps its pooling and dense layers in folders of their own.
    return name in ("tokenloupe/", "additional_chat_templates/") or f"'{name[:-1]}'" in str(
        _settings(location, "modules.json")
    )
