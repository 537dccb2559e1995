"""Workspaces: the sources, the text and each page's choices, in a readable file that a colleague can open."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from tokenloupe.core.directories import config_directory
from tokenloupe.core.errors import InputError, blame
from tokenloupe.formats.atomic import write_text
from tokenloupe.formats.hub.cache import cached_commit
from tokenloupe.formats.location import split_options
from tokenloupe.formats.text import read_json
from tokenloupe.gui.migrations import upgraded
from tokenloupe.gui.pages import PAGE_NAMES

SUFFIX = ".tokenloupe"
VERSION = 2
_FORMAT = "tokenloupe workspace"
_INPUT_KEYS = (
    "path",
    "parallel",
    "model",
    "base",
    "against",
    "before",
    "donor",
    "tokenizer",
    "tokenizers",
)  # in `pages`


@dataclass(frozen=True)
class SavedSource:
    source: str = ""
    loader: Literal["files", "transformers"] = "files"
    revision: str | None = None  # the Hub commit that was open


@dataclass(frozen=True)
class Workspace:
    sources: dict[str, SavedSource] = field(default_factory=dict)  # by "a", "b" and "model"
    text: str = ""
    page: str = "compare"
    pages: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, sources: dict[str, str], text: str) -> "Workspace":
        return cls({name: SavedSource(source) for name, source in sources.items()}, text)

    def work(self) -> str:
        """The same for the same work, whichever page is open and however a path is spelt."""
        sources = {name: SavedSource(s.source, s.loader) for name, s in self.sources.items() if s.source}
        places = {name: _stored(saved) for name, saved in sources.items()}
        return json.dumps([places, self.text, self.pages], sort_keys=True)

    def inputs(self) -> list[str]:
        """Every source and corpus that it names."""
        return [*(saved.source for saved in self.sources.values()), *_named_inputs(self.pages)]


def _named_inputs(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _named_inputs(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _named_inputs(item, key)
    elif isinstance(value, str) and key in _INPUT_KEYS:
        yield value


def newest_first(paths: Iterable[Path]) -> list[Path]:
    times = {}
    for path in paths:
        with suppress(OSError):  # another window may be moving it
            times[path] = path.stat().st_mtime_ns
    return sorted(times, key=lambda path: -times[path])


def last_states() -> list[Path]:
    """A file for each window: see recovery.py."""
    return newest_first(config_directory().glob(f"last*{SUFFIX}"))


def load_last_state() -> Workspace | None:
    """The newest that can be read; None on the first start."""
    for path in last_states():
        with suppress(InputError):
            return load_workspace(path, pin=False)
    return None


def save_workspace(workspace: Workspace, path: Path, sync: bool = True) -> None:
    stored = {
        "format": _FORMAT,
        "version": VERSION,
        "saved_in": str(path.absolute().parent),
        "sources": {name: _stored(each) for name, each in workspace.sources.items() if each.source},
        "page": workspace.page,
        "pages": workspace.pages,
        "text": workspace.text,
    }
    readable = json.dumps(stored, indent=2, ensure_ascii=False)
    write_text(path, readable.encode(errors="backslashreplace").decode() + "\n", sync)


def load_workspace(path: Path, pin: bool = True) -> Workspace:
    """With `pin`, Hub models stay at their saved commits. A session that only goes on follows the Hub."""
    stored = read_json(path)
    if not isinstance(stored, dict) or stored.get("format") != _FORMAT:
        raise InputError(path, "It is not a tokenloupe workspace.", f"Choose a file that ends in {SUFFIX}.")
    with blame(path, "This workspace is damaged", "Undo any edits to it, or save it again."):
        if stored["version"] > VERSION:
            cause = f"It has format version {stored['version']}, and this release reads up to {VERSION}."
            raise InputError(path, cause, "Update tokenloupe.")
        moved = _follow_moves(
            [stored.get("sources", {}), stored.get("pages", {})], stored.get("saved_in"), path
        )
        sources = {name: _restored(moved[0][name], pin) for name in ("a", "b", "model") if name in moved[0]}
        pages = upgraded({name: dict(state) for name, state in moved[1].items()}, stored["version"])
        page = stored["page"] if stored.get("page") in PAGE_NAMES else "compare"
        return Workspace(sources, "" + stored.get("text", ""), page, pages)


def _stored(saved: SavedSource) -> dict[str, str]:
    place, _ = split_options(saved.source)
    if saved.revision:
        return {"source": saved.source, "loader": saved.loader, "revision": saved.revision}
    absolute = f"{Path(place).absolute()}{saved.source.removeprefix(place)}"
    return {"source": absolute if _exists(place) else saved.source, "loader": saved.loader}


def _restored(stored: dict[str, str], pin: bool) -> SavedSource:
    """A Hub ID is pinned to the stored commit, unless that is what it names here anyway."""
    source, revision = "" + stored["source"], stored.get("revision")
    place, _ = split_options(source)
    repo, _, branch = place.partition("@")
    if pin and revision and cached_commit(repo, branch or "main") != revision:
        source = f"{repo}@{revision}{source.removeprefix(place)}"
    return SavedSource(
        source, "transformers" if stored.get("loader") == "transformers" else "files", revision
    )


def _follow_moves(value: Any, saved_in: str | None, workspace: Path) -> Any:
    """A path that is gone is looked for in the same place relative to the workspace."""
    if isinstance(value, dict):
        return {key: _follow_moves(item, saved_in, workspace) for key, item in value.items()}
    if isinstance(value, list):
        return [_follow_moves(item, saved_in, workspace) for item in value]
    if saved_in and isinstance(value, str) and Path(value).is_absolute() and not _exists(value):
        with suppress(ValueError):  # another drive has no relative path
            moved = os.path.normpath(workspace.absolute().parent / os.path.relpath(value, saved_in))
            return moved if _exists(moved) else value
    return value


def _exists(source: str) -> bool:
    return os.path.exists(split_options(source)[0])  # noqa: PTH110 - unlike Path.exists, it never raises
