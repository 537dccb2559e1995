"""What the guided examples work on: real models where they can be had, else the built-in ones."""

import copy
import json
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tokenloupe.compare.samples import BUILT_IN_SOURCES, FIRST_SOURCES
from tokenloupe.core.directories import cache_directory
from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.formats.location import locate
from tokenloupe.formats.writer import tokenizer_files, write_checkpoint

_MULTILINGUAL = "FacebookAI/xlm-roberta-base"
_CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"  # it knows medical words, and answers questions


@dataclass(frozen=True)
class Example:
    sources: dict[str, str]  # by "a", "b" and "model"
    folder: Path | None = None  # an empty place in the cache for what the example writes

    @property
    def is_built_in(self) -> bool:
        return BUILT_IN_SOURCES["model"] in self.sources.values()


def _whole_model(*preferred: str) -> str:
    for model in (*preferred, FIRST_SOURCES["model"]):
        with suppress(InputError):
            locate(model).whole_folder()
            return model
    return BUILT_IN_SOURCES["model"]


def _fresh_folder(name: str) -> Path:
    folder = cache_directory() / "examples" / name
    shutil.rmtree(folder, ignore_errors=True)
    return folder


def broken_fine_tune() -> Example:
    """A model saved with a tokenizer that had a pad token put at the front, which moves every ID by one."""
    base, folder = _whole_model(), _fresh_folder("debugging")
    tokenizer = load_tokenizer(base)
    spec = copy.deepcopy(tokenizer.spec)
    spec["model"]["vocab"] = {"<pad>": 0} | {piece: at + 1 for piece, at in spec["model"]["vocab"].items()}
    for token in spec["added_tokens"]:
        token["id"] += 1
    edited = Tokenizer(base, json.dumps(spec), config=tokenizer.config)
    broken = str(folder / "my-fine-tune")
    write_checkpoint(base, Path(broken), edits={}, files=tokenizer_files(edited))
    return Example({"a": broken, "b": base, "model": broken}, folder)


def tokenizer_families() -> Example:
    try:
        for source in (FIRST_SOURCES["a"], _MULTILINGUAL):
            load_tokenizer(source)
    except InputError:
        return Example({side: BUILT_IN_SOURCES[side] for side in ("a", "b")})
    return Example({"a": FIRST_SOURCES["a"], "b": _MULTILINGUAL})


def model_to_expand() -> Example:
    model = _whole_model(_CHAT_MODEL)
    return Example({"a": model, "model": model}, _fresh_folder("expanding"))
