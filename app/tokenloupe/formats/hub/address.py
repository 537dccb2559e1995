"""A Hub ID or a pasted link, taken apart. huggingface_hub's parser is too slow to import during a launch."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

_NAME = r"\w[\w.-]*"
_AT = r"(@(?P<at>\w[\w./+-]*))?"
_ID = re.compile(rf"(?P<repo>{_NAME}(/{_NAME})?){_AT}/?", re.ASCII)
_LINK = re.compile(
    rf"(https?://)?(www\.)?(huggingface|hf)\.co/(?!datasets/|spaces/)(?P<repo>{_NAME}(/{_NAME})??)"
    r"(/(?P<view>tree|commit|blob|resolve|raw)/(?P<revision>refs/pr/\d+|[^/?#@]+)(/(?P<path>[^?#@]*))?)?"
    rf"/?([?#][^@]*)?{_AT}",
    re.ASCII | re.IGNORECASE,
)
_FILE_SUFFIXES = (".json", ".safetensors", ".gguf", ".bin", ".model", ".txt", ".tiktoken", ".pt")


@dataclass(frozen=True)
class Address:
    repo: str
    revision: str = "main"
    folder: str = ""
    file: str | None = None  # in that folder

    def __str__(self) -> str:
        is_plain = self.revision == "main" and not self.repo.endswith(_FILE_SUFFIXES)
        options = {"folder": self.folder, "file": self.file}
        place = self.repo if is_plain else f"{self.repo}@{self.revision}"
        return place + "".join(f"#{name}={value}" for name, value in options.items() if value)


def parse_link(place: str) -> Address | None:
    if not (link := _LINK.fullmatch(place)):
        return None
    revision = link["at"] or unquote(link["revision"] or "main")
    path = unquote(link["path"] or "").strip("/")
    if link["view"] in ("tree", "commit"):
        return Address(link["repo"], revision, path)
    folder, _, file = path.rpartition("/")
    return Address(link["repo"], revision, folder, file or None)


def parse_id(place: str) -> Address | None:
    """A name that ends like a file's is a mistyped path."""
    match = None if place.endswith(_FILE_SUFFIXES) else _ID.fullmatch(place)
    return Address(match["repo"], (match["at"] or "main").rstrip("/")) if match else None
