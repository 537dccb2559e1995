"""Where a source's files are: a folder, one file with its siblings, or a Hub repository."""

import os
import posixpath
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from tokenloupe.core.errors import InputError, blame
from tokenloupe.formats.checkpoints.names import stays_inside
from tokenloupe.formats.hub.address import parse_id, parse_link
from tokenloupe_resources import ROOT

BUILT_IN = "example:"  # names the same folder on every machine, so a workspace can be shared
_OPTION = re.compile(r"#(adapter|base|family|file|folder|ids|partial|pre|step)=")


class NoSuchPath(InputError):
    """The source names nothing here, and is no Hub ID."""


class Location(Protocol):
    """A `Folder`, or a `HubRepository`."""

    source: str  # as the user gave it
    chosen: str | None  # the file that the user pointed at, if it was not a whole folder

    @property
    def options(self) -> Mapping[str, str]:
        """From `#name=value` at the end of the source."""

    @property
    def revision(self) -> str | None:
        """The Hub commit."""

    @property
    def may_be_old(self) -> bool:
        """Whether that is the cached commit, because the Hub could not be asked."""

    @property
    def path(self) -> Path:
        """The folder that holds those of its files that are on this machine."""

    def names(self) -> list[str]:
        """The files at the top level."""

    def folders(self) -> list[str]:
        """The folders at the top level."""

    def subfolder(self, name: str) -> "Location":
        """One of them under the same source, with the options but `step`, which chooses among them."""

    def fetch(self, name: str) -> Path | None:
        """The file on this machine, downloaded if need be; None when the source has no such file."""

    def whole_folder(self) -> Path:
        """A folder with all that is needed to run or copy the model, downloaded if need be."""


class Folder:
    revision = None
    may_be_old = False

    def __init__(self, source: str, path: Path, options: Mapping[str, str]) -> None:
        self.source = source
        self.options = options
        self.chosen: str | None = None if path.is_dir() else path.name
        self.path = path.parent if self.chosen else path

    def names(self) -> list[str]:
        with blame(self.path, "It cannot be listed", "Check its permissions."):
            return sorted(entry.name for entry in self.path.iterdir() if entry.is_file())

    def folders(self) -> list[str]:
        with blame(self.path, "It cannot be listed", "Check its permissions."):
            return sorted(entry.name for entry in self.path.iterdir() if os.path.isdir(entry))  # noqa: PTH112

    def subfolder(self, name: str) -> "Folder":
        options = {key: value for key, value in self.options.items() if key != "step"}
        return Folder(self.source, self.path / name, options)

    def fetch(self, name: str) -> Path | None:
        path = self.path / name
        return path if path.is_file() else None

    def whole_folder(self) -> Path:
        return self.path


def split_options(source: str) -> tuple[str, dict[str, str]]:
    """`ranks.tiktoken#family=llama3` is a place and its options. A path that exists keeps any `#` in it."""
    place, rest = _split_place(source)
    options = {}
    while option := _OPTION.match(rest):
        options[option[1]], rest = _split_place(rest[option.end() :])  # a base is a path too
    return place, options


def _split_place(text: str) -> tuple[str, str]:
    """After the longest start that is a path here, or else before the first option."""
    ends = [*(option.start() for option in _OPTION.finditer(text)), len(text)]
    end = next((end for end in reversed(ends[1:]) if _is_path(text[:end])), ends[0])
    return text[:end], text[end:]


def _is_path(place: str) -> bool:
    """A broken link counts. Unlike Path's methods, these never raise."""
    return os.path.lexists(os.path.expanduser(place))  # noqa: PTH111


def with_option(source: str, name: str, value: str) -> str:
    place, options = split_options(source)
    return place + "".join(f"#{key}={item}" for key, item in (options | {name: value}).items())


def without_link(source: str) -> str:
    """A link to the Hub as the ID and options that mean the same; any other source as it is."""
    place = split_options(source)[0]
    address = None if _is_path(place) else parse_link(place)
    return f"{address}{source.removeprefix(place)}" if address else source


def locate(source: str | os.PathLike[str]) -> Location:
    source = os.fspath(source)
    place, options = split_options(source)
    if place.startswith(BUILT_IN) and (built_in := ROOT / "example" / place.removeprefix(BUILT_IN)).is_dir():
        return Folder(source, built_in, options)
    path = os.path.expanduser(place)  # noqa: PTH111 - unlike Path.expanduser, it never raises
    if os.path.exists(path):  # noqa: PTH110
        return Folder(source, Path(path).absolute(), options)
    if _is_path(place) or not (address := parse_link(place) or parse_id(place)):
        fix = "Check the path, or give a Hub ID such as openai-community/gpt2, or a link to a model's page."
        raise NoSuchPath(source or "The source", "There is no such file or folder.", fix)
    folder, file = options.get("folder", address.folder).rstrip("/"), options.get("file", address.file)
    if not all(stays_inside(name) for name in (address.revision, folder, file) if name):
        raise InputError(source, "That is not a name in the repository.", "Check the revision and the path.")
    if file:
        folder, file = posixpath.split(posixpath.join(folder, file))
    from tokenloupe.formats.hub.repository import HubRepository  # the window imports this module

    return HubRepository(source, replace(address, folder=folder, file=file or None), options)
