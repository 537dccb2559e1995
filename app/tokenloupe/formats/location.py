"""Where a source's files are: a folder, one file with its siblings, or a Hub repository."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path

from tokenloupe.core.errors import InputError, blame
from tokenloupe_resources import ROOT

_HUB_ID = re.compile(r"(?P<repo>\w[\w.-]*(/\w[\w.-]*)?)(@(?P<revision>\w[\w./-]*))?", re.ASCII)
BUILT_IN = "example:"  # names the same folder on every machine, so a workspace can be shared
_OPTION = re.compile(r"#([a-z]+)=")
_FILE_SUFFIXES = (".json", ".safetensors", ".gguf", ".bin", ".model", ".txt", ".tiktoken", ".pt")


class NoSuchPath(InputError):
    """The source names nothing here, and is no Hub ID."""


class Location(ABC):
    source: str  # as the user gave it
    options: Mapping[str, str]  # from `#name=value` at the end of the source
    chosen: str | None = None  # the file that the user pointed at, if it was not a whole folder
    revision: str | None = None  # the Hub commit

    def signposts(self) -> list[Path]:
        """The paths that change when the source comes to mean other files."""
        return [Path(split_options(self.source)[0])]

    @abstractmethod
    def names(self) -> list[str]:
        """The files at the top level. Listing a Hub repository may need the network; `fetch` may not."""

    @abstractmethod
    def fetch(self, name: str) -> Path | None:
        """The file on this machine, downloaded if need be; None when the source has no such file."""

    @abstractmethod
    def whole_folder(self) -> Path:
        """A folder with all that is needed to run or copy the model, downloaded if need be."""


class Folder(Location):
    def __init__(self, source: str, path: Path, options: Mapping[str, str]) -> None:
        self.source, self.options = source, options
        self.path, self.chosen = (path, None) if path.is_dir() else (path.parent, path.name)

    def signposts(self) -> list[Path]:
        # A folder's own stamp shows files that have come or gone.
        return [*super().signposts(), self.path / (self.chosen or "")]

    def names(self) -> list[str]:
        with blame(self.path, "It cannot be listed", "Check its permissions."):
            return sorted(entry.name for entry in self.path.iterdir() if entry.is_file())

    def fetch(self, name: str) -> Path | None:
        path = self.path / name
        return path if path.is_file() else None

    def whole_folder(self) -> Path:
        return self.path


def split_options(source: str) -> tuple[str, dict[str, str]]:
    """`ranks.tiktoken#family=llama3` is a place and its options, unless a file has that very name."""
    if os.path.exists(source):  # noqa: PTH110 - unlike Path.exists, it never raises
        return source, {}
    place, *rest = _OPTION.split(source)
    return place, dict(zip(rest[0::2], rest[1::2], strict=True))


def with_option(source: str, name: str, value: str) -> str:
    place, options = split_options(source)
    return place + "".join(f"#{key}={item}" for key, item in (options | {name: value}).items())


def locate(source: str | os.PathLike[str]) -> Location:
    source = os.fspath(source)
    place, options = split_options(source)
    if place.startswith(BUILT_IN) and (built_in := ROOT / "example" / place.removeprefix(BUILT_IN)).is_dir():
        return Folder(source, built_in, options)
    path = os.path.expanduser(place)  # noqa: PTH111 - unlike Path.expanduser, it never raises
    if place and os.path.exists(path):  # noqa: PTH110
        return Folder(source, Path(path).absolute(), options)
    match = _HUB_ID.fullmatch(place.removeprefix("https://huggingface.co/").rstrip("/"))
    if match and not place.endswith(_FILE_SUFFIXES):
        from tokenloupe.formats.hub.repository import HubRepository

        return HubRepository(source, match["repo"], match["revision"] or "main", options)
    raise NoSuchPath(
        source or "The source",
        "There is no such file or folder.",
        "Check the path, or give a Hub ID such as openai-community/gpt2.",
    )
