"""A repository on the Hub. Whatever is on this machine is used without asking the network."""

import hashlib
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from threading import Event
from urllib.parse import quote

from tokenloupe.core import progress
from tokenloupe.core.errors import InputError
from tokenloupe.formats.atomic import write_text
from tokenloupe.formats.checkpoints.names import stays_inside
from tokenloupe.formats.checkpoints.stored import LocalFile, WeightFile
from tokenloupe.formats.hub import settings
from tokenloupe.formats.hub.cache import Listing, Snapshot, cached_commit, references, remember_commit
from tokenloupe.formats.hub.remote import RemoteFile, fetch_headers
from tokenloupe.formats.hub.transfer import Transfer, download
from tokenloupe.formats.hub.waiting import over_network
from tokenloupe.formats.location import Location

_VOCABULARY = re.compile(r"tokenizer\.json|tekken.*\.json|vocab\.\w+|.*\.(model(\.v\w+)?|tiktoken|gguf)")
_TOKENIZER_PART = re.compile(
    rf"{_VOCABULARY.pattern}|merges\.txt|chat_template\.json|(tokenizer|special_tokens|added_tokens).*"
)
_PATIENCE_SECONDS = 3.0  # for a listing that a cached model can do without
_ASK_AGAIN_SECONDS = 600


class HubRepository(Location):
    def __init__(self, source: str, repo: str, revision: str, options: Mapping[str, str]) -> None:
        self.source, self.repo, self.options = source, repo, options
        self.chosen, self._wanted_revision = options.get("file"), revision
        self.revision = cached_commit(repo, revision)
        if self.chosen is not None and not stays_inside(self.chosen):
            raise InputError(source, "That is not the name of a file in it.", "Check the name after #file=.")

    @property
    def snapshot(self) -> Snapshot:
        if self.revision is None:
            self.listing()
        assert self.revision is not None
        return Snapshot(self.repo, self.revision)

    def signposts(self) -> list[Path]:
        return [*super().signposts(), *references(self.repo, self._wanted_revision)]

    def subject(self, name: str) -> str:
        return f"{self.repo}/{name}"

    @cached_property
    def known_listing(self) -> Listing | None:
        return self.snapshot.listing() if self.revision else None

    def listing(self, patience: float | None = None) -> Listing:
        """Every file of the commit. A commit never changes, so the Hub is asked only once."""
        if self.known_listing is None:

            def ask(stop: Event) -> tuple[str, Listing]:
                from tokenloupe.formats.hub.client import fetch_listing

                return fetch_listing(self.source, self.repo, self.revision or self._wanted_revision, stop)

            message = f"Looking up {self.repo} on the Hub"
            [(commit, listing)] = over_network(self.source, [ask], lambda: progress.report(message), patience)
            Snapshot(self.repo, self.revision or commit).save_listing(listing)
            if self.revision is None:
                remember_commit(self.repo, self._wanted_revision, commit)
            self.revision, self.known_listing = self.revision or commit, listing
        return self.known_listing

    def update(self) -> bool:
        """Ask the Hub which commit the revision names now, and use it from now on. True if it is new."""
        before, self.revision, self.known_listing = self.revision, None, None
        self.listing()
        return self.revision != before

    def local_names(self) -> list[str]:
        return self.snapshot.names() if self.revision else []

    def names(self) -> list[str]:
        listing = self.known_listing
        if listing is None and not self._has_whole_tokenizer():
            listing = self._listing_if_reachable()
        return self.local_names() if listing is None else sorted(name for name in listing if "/" not in name)

    def all_names(self) -> list[str]:
        """With those in folders."""
        top = self.names()
        return sorted(self.known_listing) if self.known_listing else top

    def has(self, name: str) -> bool:
        if not stays_inside(name):
            return False
        if self.revision and self.snapshot.file(name):
            return True
        if self.revision and self.known_listing is None:
            is_settled = self._has_all_small_files() and name.endswith((".json", ".txt", ".jinja"))
            if is_settled or self.snapshot.is_marked_absent(name):
                return False
            if _TOKENIZER_PART.fullmatch(name) and self._has_whole_tokenizer():
                return False
        return name in (self._listing_if_reachable() or ())

    def fetch(self, name: str) -> Path | None:
        if not self.has(name):
            return None
        if not self.snapshot.file(name):
            download([self.transfer(name)], f"Downloading {name}")
        return self.snapshot.file(name)

    def open_weights(self, names: Sequence[str]) -> dict[str, WeightFile]:
        """Those of the files that exist. Of one that is not on this machine, only the header is fetched."""
        local = {name: LocalFile(path) for name in names if (path := self.snapshot.file(name))}
        remote = {
            name: RemoteFile(self, name) for name in names if name not in local and name in self.listing()
        }
        fetch_headers(self, list(remote.values()))
        found: dict[str, WeightFile] = {**local, **remote}
        return {name: found[name] for name in names if name in found}

    def whole_folder(self) -> Path:
        from tokenloupe.formats.hub.whole import gather_model  # it imports the readers, which import this

        return gather_model(self)

    def size(self, name: str) -> int:
        listing = self.listing()
        if (size := listing[name].size) is None:

            def ask(stop: Event) -> int:
                from tokenloupe.formats.hub.client import fetch_size

                return fetch_size(self.subject(name), self._address(name), stop)

            [size] = over_network(self.source, [ask], progress.check_cancelled)
            listing[name] = listing[name]._replace(size=size)
            self.snapshot.save_listing(listing)
        return size

    def transfer(self, name: str, span: tuple[int, int] | None = None) -> Transfer:
        """The download of a whole file, or of the start and length in `span`."""
        size, snapshot = self.size(name), self.snapshot
        start, length = span or (0, size)
        key = hashlib.sha256(name.encode()).hexdigest()[:12] + (f"-{start}-{length}" if span else "")
        target = snapshot.own / "ranges" / key if span else snapshot.own_files / name
        partial = snapshot.own / "unfinished" / f"{key}.partial"
        sha256 = None if span else self.listing()[name].sha256
        return Transfer(self.subject(name), self._address(name), size, start, length, target, partial, sha256)

    def _address(self, name: str) -> str:
        return f"{self.repo}/resolve/{self.revision}/{quote(name)}"

    def _has_all_small_files(self) -> bool:
        """Only a download of the whole repository takes this file."""
        return self.snapshot.file(".gitattributes") is not None

    def _has_whole_tokenizer(self) -> bool:
        """transformers asks for every file of a tokenizer, and leaves a mark for each that does not exist."""
        if not any(map(_VOCABULARY.fullmatch, self.local_names())):
            return False
        asked = ("tokenizer.json", "tokenizer_config.json", "added_tokens.json")
        is_answered = all(self.snapshot.file(name) or self.snapshot.is_marked_absent(name) for name in asked)
        return is_answered or self._has_all_small_files()

    def _listing_if_reachable(self) -> Listing | None:
        """None when the Hub cannot be asked but a tokenizer is here, so that what is here must do."""
        if self.known_listing is not None or not any(map(_VOCABULARY.fullmatch, self.local_names())):
            return self.listing()
        failure = self.snapshot.own / "unreachable"  # on disk, so that no other process waits again
        with suppress(OSError):
            if 0 <= time.time() - failure.stat().st_mtime < _ASK_AGAIN_SECONDS:
                return None
        try:
            return self.listing(_PATIENCE_SECONDS)
        except InputError:
            if not settings.offline_switch():
                with suppress(InputError):
                    write_text(failure, "")
            return None
