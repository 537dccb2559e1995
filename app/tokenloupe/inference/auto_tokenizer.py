"""A tokenizer as `AutoTokenizer` builds it, which can differ from its files.

Building it imports torch and takes seconds, so the result is kept on disk and read back without either.
"""

import hashlib
import json
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from tokenloupe.core import progress
from tokenloupe.core.directories import cache_directory
from tokenloupe.core.downloads import before_network_request
from tokenloupe.core.errors import InputError, blame
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.atomic import write_text
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.formats.location import locate
from tokenloupe.formats.text import read_json_object, read_text

_CACHE_VERSION = 1
_USE_THE_FILES = "Read it as the files say."
_built: WeakKeyDictionary[Tokenizer, Tokenizer] = WeakKeyDictionary()


def load_auto_tokenizer(source: str) -> Tokenizer:
    plain = load_tokenizer(source)
    if plain not in _built:
        files = _files_for_transformers(plain, source)
        entry = cache_directory() / "transformers" / f"{_fingerprint(files)}.json"
        try:
            built = read_json_object(entry)
        except InputError:
            before_network_request()  # as slow as a download, so it must not hold up typing either
            built = _build(source, files)
            with suppress(InputError):  # a full cache only costs time
                write_text(entry, json.dumps(built))
        _built[plain] = Tokenizer(
            source,
            built["spec"],
            config=plain.config | built["config"],
            file_format=f"{plain.file_format}, through {built['class']}",
            files=plain.files,
            alternatives=plain.alternatives,
        )
    return _built[plain]


def _files_for_transformers(plain: Tokenizer, source: str) -> dict[str, Path]:
    if not all(path.is_file() for path in plain.files):
        raise InputError(
            source, "transformers needs the whole file, and only its header is here.", _USE_THE_FILES
        )
    files = {path.name: path for path in plain.files}
    if plain.files and plain.file_format in ("tokenizer.json", "GGUF"):
        del files[plain.files[0].name]
        files["model.gguf" if plain.file_format == "GGUF" else "tokenizer.json"] = plain.files[0]
    if plain.files and plain.file_format != "GGUF":
        beside = plain.files[0].with_name("config.json")
        if config := beside if beside.is_file() else locate(source).fetch("config.json"):
            files["config.json"] = config
    return files


@cache
def _transformers_version() -> str:
    return version("transformers")


def _fingerprint(files: dict[str, Path]) -> str:
    digest = hashlib.sha256(f"{_CACHE_VERSION} {_transformers_version()}".encode())
    for name, path in sorted(files.items()):
        digest.update(f"{name} {path.stat().st_size}".encode())
        with path.open("rb") as file:
            digest.update(file.read(64_000_000))  # a GGUF file's vocabulary comes before its weights
    return digest.hexdigest()


def _build(source: str, files: dict[str, Path]) -> dict[str, Any]:
    progress.report("Loading it through transformers")
    import transformers

    transformers.logging.set_verbosity_error()
    with (
        tempfile.TemporaryDirectory() as folder,
        blame(source, "transformers cannot load it", _USE_THE_FILES),
    ):
        for name, path in files.items():
            if name.endswith(".json"):
                Path(folder, name).write_text(read_text(path), encoding="utf-8")
            elif name != "model.gguf":
                shutil.copyfile(path, Path(folder, name))
        options = {"gguf_file": str(files["model.gguf"])} if "model.gguf" in files else {}
        auto = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False, **options)
        if not hasattr(auto, "backend_tokenizer"):
            cause = f"transformers loads it as {type(auto).__name__}, whose pipeline cannot be inspected."
            raise InputError(source, cause, _USE_THE_FILES)
        roles = {
            role: str(token) for role, token in auto.special_tokens_map.items() if role.endswith("_token")
        }
        return {"class": type(auto).__name__, "spec": auto.backend_tokenizer.to_str(), "config": roles}
