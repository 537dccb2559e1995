"""Where a repository's files lie on this machine: in the Hub's cache, which is only read, and in ours."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from tokenloupe.core.directories import cache_directory
from tokenloupe.formats.atomic import write_text
from tokenloupe.formats.checkpoints.names import stays_inside
from tokenloupe.formats.hub.settings import hub_cache_directory

COMMIT = re.compile(r"[0-9a-f]{40}")
_LISTING_VERSION = 1  # ours has the same form as the Hub cache's


class Entry(NamedTuple):
    size: int | None
    sha256: str | None = None


Listing = dict[str, Entry]


def download_directory() -> Path:
    return cache_directory() / "hub-v1"


def _folder_name(repo: str) -> str:
    return f"models--{repo.replace('/', '--')}"


def repository_directory(repo: str) -> Path:
    return hub_cache_directory() / _folder_name(repo)


def _own_reference(repo: str, revision: str) -> Path:
    return download_directory() / _folder_name(repo) / "refs" / quote(revision, safe="")


def references(repo: str, revision: str) -> list[Path]:
    """The files that may say which commit a revision names."""
    return [repository_directory(repo) / "refs" / revision, _own_reference(repo, revision)]


def cached_commit(repo: str, revision: str) -> str | None:
    """The commit that the revision had when it was last downloaded, by us or by another program."""
    if COMMIT.fullmatch(revision):
        return revision
    found = []
    for reference in references(repo, revision):
        with suppress(OSError, ValueError):
            if COMMIT.fullmatch(commit := reference.read_text().strip()):
                found.append((reference.stat().st_mtime, commit))
    return max(found)[1] if found else None


def remember_commit(repo: str, revision: str, commit: str) -> None:
    write_text(_own_reference(repo, revision), commit)


def cached_repositories() -> list[str]:
    """The Hub IDs that have files on this machine."""
    folders = (*hub_cache_directory().glob("models--*"), *download_directory().glob("models--*"))
    repos = {repository_of(folder) for folder in folders}
    commits = {repo: cached_commit(repo, "main") for repo in repos}
    return sorted(
        (repo for repo, commit in commits.items() if commit and Snapshot(repo, commit).names()), key=str.lower
    )


def repository_of(folder: Path) -> str:
    return folder.name.removeprefix("models--").replace("--", "/")


@dataclass(frozen=True)
class Snapshot:
    """What this machine has of one commit."""

    repo: str
    commit: str

    @property
    def shared_files(self) -> Path:
        return repository_directory(self.repo) / "snapshots" / self.commit

    @property
    def own(self) -> Path:
        return download_directory() / _folder_name(self.repo) / self.commit

    @property
    def own_files(self) -> Path:
        return self.own / "files"

    def file(self, name: str) -> Path | None:
        return next(filter(Path.is_file, (self.shared_files / name, self.own_files / name)), None)

    def names(self) -> list[str]:
        paths = (*self.shared_files.glob("*"), *self.own_files.glob("*"))
        return sorted({path.name for path in paths if path.is_file()})

    def is_marked_absent(self, name: str) -> bool:
        """huggingface_hub leaves a mark for each file that it asked for in vain."""
        return (repository_directory(self.repo) / ".no_exist" / self.commit / name).is_file()

    def listing(self) -> Listing | None:
        shared = repository_directory(self.repo) / "trees" / f"{self.commit}.json"
        for path in (shared, self.own / "listing.json"):
            with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
                stored = json.loads(path.read_bytes())
                if stored["format_version"] == _LISTING_VERSION:
                    files = stored["files"].items()
                    return {
                        name: Entry(file["size"], file.get("lfs_sha256"))
                        for name, file in files
                        if stays_inside(name)
                    }
        return None

    def save_listing(self, listing: Listing) -> None:
        files = {name: {"size": entry.size, "lfs_sha256": entry.sha256} for name, entry in listing.items()}
        text = json.dumps({"format_version": _LISTING_VERSION, "files": files})
        write_text(self.own / "listing.json", text)
