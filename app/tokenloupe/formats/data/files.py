"""Which files a data source stands for, and what their names say of them."""

import io
import os
import re
import shutil
import sys
from collections.abc import Iterator
from functools import cache
from os.path import getsize
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

from tokenloupe.core import notes, progress, wording
from tokenloupe.core.errors import InputError, blame
from tokenloupe.formats.identify import read_start

CODE = "code or Markdown"
_SUFFIXES = {
    "text": "txt text",
    "JSON": "jsonl ndjson json",
    "CSV": "csv",
    "TSV": "tsv tab",
    "Parquet": "parquet pq",
    "Arrow": "arrow",
    "batch": "pt pth safetensors",
    "workbook": "xlsx xlsm xls ods",
    CODE: "adoc asm bash bat c cc cjs clj cmake cpp cs css cu cxx dart dockerfile elm erl ex exs f90 go "
    "gradle groovy h hpp hs htm html ini ipynb java jl js jsx kt kts lean lisp lua m makefile "
    "markdown md mdx mjs mm nim nix php pl pm proto ps1 py pyi pyx qmd r rb rmd rs rst sass scala scm "
    "scss sh sol sql sv svelte swift tex tf toml ts tsx v vb vhd vue xml yaml yml zig zsh",
}
_KINDS = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_ABOUT_THE_DATA = re.compile(r"(readme|licen[cs]e|dataset_(infos?|dict)|cache-\w{16,})(\.\w+)?|state.json")
_SPLITS = ("train", "validation", "valid", "val", "dev", "eval", "test")
_NEVER_DATA = re.compile(r"\..*|~\$.*|__pycache__|node_modules|__MACOSX|desktop.ini")


def declared_kind(path: Path) -> str | None:
    name = re.sub(r"\.(gz|gzip|bz2|xz)$", "", path.name.lower())
    return _KINDS.get(name.rpartition(".")[2] if "." in name or name.endswith("file") else "")


class DataFiles:
    """A file, or a folder's files in order of name."""

    def __init__(self, source: str, split: str | None = None) -> None:
        self.root = Path(os.path.expanduser(source))  # noqa: PTH111 - unlike Path.expanduser, it never raises
        if not source or not (source == "-" or os.path.exists(self.root)):  # noqa: PTH110
            raise InputError(source or "The data", "There is no such file or folder.", "Check the path.")
        if source == "-" or not (self.root.is_file() or self.root.is_dir()):
            self.root = _copy_of_pipe(source, sys.stdin)[0]
        self.splits: list[str] = []
        self.is_code = False  # a tree of source code, where even JSON and text files are documents
        self.paths = self._list_folder(split) if self.root.is_dir() else [self.root]

    def _list_folder(self, split: str | None) -> list[Path]:
        found = list(_walk(self.root, set()))
        kinds = {p: declared_kind(p) for p in found if p.is_file() and not _NEVER_DATA.fullmatch(p.name)}
        if any(kind not in ("batch", None) for kind in kinds.values()):  # then those are weights
            kinds = {path: kind for path, kind in kinds.items() if kind != "batch"}
        about = {path for path in kinds if _ABOUT_THE_DATA.fullmatch(path.name.lower())}
        code = {path for path, kind in kinds.items() if kind == CODE}
        data = {path for path, kind in kinds.items() if kind} - code - about
        others = {path for path, kind in kinds.items() if not kind and b"\0" not in read_start(path)} - about
        # Scripts lie beside many a dataset, and a `package-lock.json` in many a program.
        bulk = (path for path in data if path.suffix.lower() != ".json")
        self.is_code = len(code - about) > len(data) and sum(map(getsize, code)) > sum(map(getsize, bulk))
        if self.is_code:
            taken = code | others | {path for path in data if path.suffix.lower() in (".json", ".txt")}
        else:
            taken = data if any(kinds[path] != "text" for path in data) else data | others | (code - about)
        words = {path: re.split(r"[\W_]", str(path.relative_to(self.root))) for path in taken}
        self.splits = [name for name in _SPLITS if any(name in words[path] for path in taken - code)]
        if split:  # as in test/data.arrow or test-00000.parquet
            taken = {path for path in taken if split in words[path]}
        elif len(self.splits) > 1:
            notes.note(f"{self.root.name}: Its splits {', '.join(self.splits)} are all read (--split).")
        if not taken:
            fix = "Choose a folder with text, code, JSONL, JSON, CSV, TSV, xlsx or Parquet files."
            raise InputError(self.root, f"It holds no data files{f' named {split}' * bool(split)}.", fix)
        if left_out := sorted((path for path in found if path not in taken), key=lambda p: p not in kinds):
            some = ", ".join(path.name for path in left_out[:5]) + "…" * (len(left_out) > 5)
            items = wording.count(len(left_out), "file or folder", "files or folders")
            notes.note(f"{self.root.name}: Left out: {items} ({some}).")
        return [path for path in found if path in taken]


def _walk(folder: Path, entered: set[Path]) -> Iterator[Path]:
    """Every file, and every folder that is not entered. Links are followed, to each folder once."""
    progress.check_cancelled()
    entered.add(folder.resolve())
    with blame(folder, "It cannot be listed", "Check its permissions."):
        paths = sorted(folder.iterdir(), key=lambda path: (path.is_dir(), path.name))
    for path in paths:
        if path.is_dir() and not _NEVER_DATA.fullmatch(path.name) and path.resolve() not in entered:
            yield from _walk(path, entered)
        else:
            yield path


@cache
def _copy_of_pipe(source: str, stdin: TextIO) -> tuple[Path, object]:
    """A pipe can be read only once. Its copy lasts, with the folder that is returned, until the exit."""
    folder = TemporaryDirectory(prefix="tokenloupe-")
    copy = Path(folder.name, "stdin" if source == "-" else Path(source).name)
    fix = "Free some space, or give a file."
    with blame(source, "It cannot be copied to the temporary folder", fix), copy.open("wb") as file:
        shutil.copyfileobj(stdin.buffer if source == "-" else io.FileIO(source), file)
    return copy, folder
