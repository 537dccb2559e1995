"""Which files a data source stands for, and how each is to be read."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

from tokenloupe.core import progress, wording
from tokenloupe.core.errors import InputError
from tokenloupe.formats.data.arrow_records import ColumnarFile, is_columnar
from tokenloupe.formats.data.fields import plain_name
from tokenloupe.formats.data.json_records import is_json, json_records
from tokenloupe.formats.data.rows import Record
from tokenloupe.formats.data.stream import TextStream
from tokenloupe.formats.data.tables import table_records

_KINDS = {
    ".txt": "text", ".text": "text", ".jsonl": "JSON", ".ndjson": "JSON", ".json": "JSON", ".csv": "CSV",
    ".tsv": "TSV", ".tab": "TSV", ".parquet": "Parquet", ".pq": "Parquet", ".arrow": "Arrow",
}  # fmt: skip
_ABOUT_THE_DATA = re.compile(
    r"(readme|licen[cs]e|dataset_infos?|dataset_dict)(\.\w+)?|state\.json|desktop\.ini"
)
_MODEL_FILE = re.compile(
    r"(tokenizer.*|tekken.*|vocab|merges|config|adapter_config)\.(json|txt)|sha256-.*|checkpoint-\d+"
    r"|.*\.(model(\.v\w+)?|gguf|safetensors|bin|pt|tiktoken)"
)
_NOT_DATA_FOLDERS = ("__pycache__", "node_modules", "__MACOSX")
_WEB_PAGE = re.compile(r"\s*<(!doctype html|html)", re.IGNORECASE)


def declared_kind(path: Path) -> str | None:
    name = re.sub(r"\.(gz|gzip|bz2|xz)$", "", path.name.lower())
    return _KINDS.get(Path(name).suffix)


def is_data(path: Path) -> bool:
    """By names alone, so that it is quick: whether a dropped path is data rather than part of a model."""
    paths = islice(path.glob("*"), 200) if path.is_dir() else [path]
    return not any(_MODEL_FILE.fullmatch(each.name.lower()) for each in paths)


class DataFiles:
    """A file, or a folder's files in order of name. A folder of source code is read as text throughout."""

    def __init__(self, source: str) -> None:
        self.root = Path(os.path.expanduser(source))  # noqa: PTH111 - unlike Path.expanduser, it never raises
        if not source or not os.path.exists(self.root):  # noqa: PTH110
            raise InputError(source or "The data", "There is no such file or folder.", "Check the path.")
        self.paths, self.notes, self.all_text = [self.root], list[str](), False
        if self.root.is_dir():
            self._list_folder()

    def _list_folder(self) -> None:
        found = list(_walk(self.root))
        wanted = [path for path in found if not _ABOUT_THE_DATA.fullmatch(path.name.lower())]
        declared = {path for path in wanted if declared_kind(path)}
        others = {path for path in wanted if path not in declared and _is_text(path)}
        self.all_text = len(others) > len(declared) and any(path.suffix for path in others)
        taken = declared | others if self.all_text or not any(map(_is_structured, declared)) else declared
        self.paths = [path for path in found if path in taken]
        if not self.paths:
            fix = "Choose a folder with text, JSONL, JSON, CSV, TSV or Parquet files."
            raise InputError(self.root, "It holds no data files.", fix)
        if left_out := [path.name for path in found if path not in taken]:
            some = ", ".join(left_out[:3]) + ("…" if len(left_out) > 3 else "")
            self.notes.append(f"Left out as not data: {wording.count(len(left_out), 'file')} ({some}).")


def _is_structured(path: Path) -> bool:
    return declared_kind(path) != "text"


def _walk(root: Path) -> Iterator[Path]:
    for folder, inner, names in os.walk(root):
        progress.check_cancelled()
        inner[:] = sorted(name for name in inner if name[0] != "." and name not in _NOT_DATA_FOLDERS)
        paths = (Path(folder, name) for name in sorted(names) if not name.startswith((".", "~$")))
        yield from (path for path in paths if path.is_file())


def _is_text(path: Path) -> bool:
    try:
        with ExitStack() as stack:
            TextStream(path, stack)
    except InputError:
        return False
    return True


class OpenFile:
    """One file, its kind and its records."""

    def __init__(
        self, path: Path, stack: ExitStack, expects_fields: bool = False, as_text: bool = False
    ) -> None:
        self.path = path
        self.notes: list[str] = []
        self.source = ColumnarFile(path, stack) if is_columnar(path) else TextStream(path, stack)
        if isinstance(self.source, ColumnarFile):
            self.kind = self.source.kind
        else:
            self.kind = "text" if as_text else _text_kind(path, self.source.head, expects_fields)
            if self.source.encoding == "cp1252":
                self.notes.append("It is not UTF-8, so it is read as Windows-1252.")

    def records(self, header_names: Collection[str]) -> Iterator[Record]:
        if isinstance(self.source, ColumnarFile):
            return self.source.records()
        if self.kind == "JSON":
            return json_records(self.source)
        if self.kind == "text":
            return ((number, line) for number, line in self.source.lines() if line)
        return table_records(self.source, "\t" if self.kind == "TSV" else ",", header_names, self.notes)


def _text_kind(path: Path, head: str, expects_fields: bool) -> str:
    declared = declared_kind(path)
    if declared not in (None, "text") and _WEB_PAGE.match(head):
        raise InputError(path, "It is a saved web page, not data.", "Download the raw file instead.")
    if declared in ("Parquet", "Arrow"):
        raise InputError(path, f"It is not a valid {declared} file.", "If it was cut short, get it again.")
    first = re.split(r"[\r\n]", head.lstrip(), maxsplit=1)[0]
    looks_like_json = first.startswith(('{"', '[{"')) and is_json(first)
    if looks_like_json and (declared != "text" or expects_fields):
        return "JSON"
    cells = [plain_name(cell).strip('"') for cell in re.split("[,;\t]", first)]
    is_header = len(cells) > 1 and "text" in cells and all(map(str.isidentifier, filter(None, cells)))
    return declared or ("CSV" if is_header or (expects_fields and not path.suffix) else "text")
