"""What this machine has of a repository, read without importing huggingface_hub.

Whole files are in Hugging Face's cache. Ours has byte ranges, listings, and what the Hub last answered.
"""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from tokenloupe.core.directories import cache_directory
from tokenloupe.formats.atomic import write_text
from tokenloupe.formats.checkpoints.names import stays_inside

SHA = re.compile(r"[0-9a-f]{40}")


class Entry(NamedTuple):
    size: int
    blob: str  # the hash of its content, which names it in both caches


Listing = dict[str, Entry]


def _path(default: Path | str, *variables: str) -> Path:
    value = next(filter(None, map(os.environ.get, variables)), default)
    return Path(os.path.expandvars(value)).expanduser()


def shared_directory() -> Path:
    home = _path(_path("~/.cache", "XDG_CACHE_HOME") / "huggingface", "HF_HOME")
    return _path(home / "hub", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE")


def own_directory() -> Path:
    return cache_directory() / "hub-v1"


def cache_variables() -> tuple[str | None, ...]:
    """All that can move either cache."""
    names = ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME", "HOME", "TOKENLOUPE_HOME")
    return tuple(map(os.environ.get, names))


def cache_folders(repo: str) -> tuple[Path, Path]:
    """The repository's folder in Hugging Face's cache, and in ours."""
    name = f"models--{repo.replace('/', '--')}"
    return shared_directory() / name, own_directory() / name


def repository_of(folder: Path) -> str:
    return folder.name.removeprefix("models--").replace("--", "/")


def references(repo: str, revision: str) -> tuple[Path, Path]:
    """Hugging Face's file that names the revision's commit, and ours."""
    shared, own = cache_folders(repo)
    return shared / "refs" / revision, own / "refs" / quote(revision, safe="")


def read_reference(repo: str, revision: str) -> tuple[str | None, str]:
    """The commit that any program last heard of, and why our last question failed, if it did."""
    found = [(0, revision, "")] if SHA.fullmatch(revision) else []
    for reference in references(repo, revision):
        with suppress(OSError, ValueError):
            sha, _, doubt = reference.read_text("utf-8").strip().partition("\n")
            if SHA.fullmatch(sha):
                found.append((reference.stat().st_mtime_ns, sha, doubt))
    return max(found)[1:] if found else (None, "")


def cached_commit(repo: str, revision: str) -> str | None:
    return read_reference(repo, revision)[0]


def cached_repositories() -> list[str]:
    """The Hub IDs that have files on this machine."""
    repos = map(repository_of, (*shared_directory().glob("models--*"), *own_directory().glob("models--*")))
    commits = {repo: sha for repo in repos if (sha := cached_commit(repo, "main"))}
    return sorted((repo for repo, sha in commits.items() if Snapshot.of(repo, sha).is_begun), key=str.lower)


@dataclass(frozen=True)
class Snapshot:
    """What this machine has of one commit."""

    repo: str
    sha: str
    files: Path
    blobs: Path
    ranges: Path
    listings: tuple[Path, Path]  # ours has the same form as Hugging Face's

    @classmethod
    def of(cls, repo: str, sha: str) -> "Snapshot":
        shared, own = cache_folders(repo)
        listings = shared / "trees" / f"{sha}.json", own / "trees" / f"{sha}.json"
        return cls(repo, sha, shared / "snapshots" / sha, shared / "blobs", own / "ranges", listings)

    @property
    def is_begun(self) -> bool:
        return any(self.files.glob("*")) or self.ranges.is_dir()

    def listing(self) -> Listing | None:
        for path in self.listings:
            with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
                files = json.loads(path.read_bytes())["files"].items()
                listing = {name: Entry(f["size"], f.get("lfs_sha256") or f["blob_id"]) for name, f in files}
                return {name: each for name, each in listing.items() if stays_inside(f"{name}/{each.blob}")}
        return None

    def save_listing(self, listing: Listing) -> None:
        files = {name: {"size": entry.size, "blob_id": entry.blob} for name, entry in listing.items()}
        write_text(self.listings[1], json.dumps({"files": files}), sync=False)
