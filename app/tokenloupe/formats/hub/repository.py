"""A folder of a Hub repository at one commit, as a `Location`."""

import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from threading import Event

from tokenloupe.core import progress
from tokenloupe.core.errors import Cancelled, InputError, blame
from tokenloupe.formats.atomic import write_text
from tokenloupe.formats.checkpoints.names import ADAPTER_WEIGHTS, is_index, means_weights, weight_candidates
from tokenloupe.formats.checkpoints.shards import shard_names
from tokenloupe.formats.checkpoints.stored import LocalFile, WeightFile
from tokenloupe.formats.hub.address import Address
from tokenloupe.formats.hub.cache import Listing, Snapshot, cached_commit, references
from tokenloupe.formats.hub.ranges import RemoteFile, fetch_headers
from tokenloupe.formats.hub.revisions import ask, resolve
from tokenloupe.formats.hub.waiting import require_network, require_space, run_tasks
from tokenloupe.formats.text import read_json, read_json_object

_SMALL_FILE = re.compile(r"(additional_chat_templates/)?[^/]+\.(json|txt|model(\.v\w+)?|jinja|tiktoken|spm)")
_LARGEST_SMALL_FILE = 100_000_000


class HubRepository:
    """Nothing is asked until its files or its commit are needed. Names start at its folder."""

    def __init__(self, source: str, address: Address, options: Mapping[str, str]) -> None:
        self.source = source
        self.address = address
        self.chosen = address.file
        self.options = {name: value for name, value in options.items() if name not in ("file", "folder")}
        self._prefix = f"{address.folder}/" if address.folder else ""

    @cached_property
    def snapshot(self) -> Snapshot:
        return Snapshot.of(self.address.repo, resolve(self.address.repo, self.address.revision).sha)

    @property
    def revision(self) -> str | None:
        with suppress(InputError):  # whoever reads its files says why
            return self.snapshot.sha
        return None

    @property
    def may_be_old(self) -> bool:
        return bool(self.revision) and resolve(self.address.repo, self.address.revision).may_be_old

    @property
    def path(self) -> Path:
        return self.snapshot.files / self.address.folder

    @cached_property
    def listing(self) -> Listing | None:
        """None while only another program's download is known: then the files that are here must do."""
        snapshot, prefix = self.snapshot, self._prefix
        if any(map(Path.is_file, snapshot.listings)) and snapshot.listing() is None:  # it is damaged
            with suppress(InputError):
                ask(self.address.repo, snapshot.sha)
        files = snapshot.listing()
        return files and {name.removeprefix(prefix): files[name] for name in files if name.startswith(prefix)}

    def require_listing(self) -> Listing:
        """Call it before saying that a file does not exist."""
        if self.listing is None:
            ask(self.address.repo, self.snapshot.sha)
            del self.listing
        return self.listing or {}

    def all_names(self) -> list[str]:
        """With those in folders."""
        here = (path.relative_to(self.path).as_posix() for path in self.path.rglob("*") if path.is_file())
        return sorted(here if self.listing is None else self.listing)

    def names(self) -> list[str]:
        return [name for name in self.all_names() if "/" not in name]

    def folders(self) -> list[str]:
        return sorted({name.partition("/")[0] for name in self.all_names() if "/" in name})

    def subfolder(self, name: str) -> "HubRepository":
        options = {key: value for key, value in self.options.items() if key != "step"}
        inner = HubRepository(self.source, replace(self.address, folder=self._prefix + name), options)
        inner.snapshot = self.snapshot
        return inner

    def other_folders(self, holds: Callable[[list[str]], object]) -> dict[str, str]:
        """The source of each other folder in the repository whose names `holds` accepts, by its title."""
        self.require_listing()
        names: dict[str, list[str]] = {}
        for folder, name in map(posixpath.split, sorted(self.snapshot.listing() or ())):
            names.setdefault(folder, []).append(name)
        if (own := self.address.folder) and not self.listing:
            raise InputError(self.source, f"It has no files in {own}.", "Check the folder's name.")
        others = (folder for folder in names if folder != own and holds(names[folder]))
        return {f or "the top folder": str(replace(self.address, folder=f, file=None)) for f in others}

    def weight_sets(self) -> list[str]:
        """A name for each set of weights. Downloaded ones come first; large GGUF models get a folder each."""
        here = [name for name in self.names() if (self.path / name).is_file()]
        ggufs = [name for name in self.all_names() if name.lower().endswith(".gguf")]
        return weight_candidates(here) or weight_candidates({*self.names(), *ggufs})

    def fetch(self, name: str) -> Path | None:
        if name not in (self.all_names() if self.listing is None else self.listing):
            return None
        self._download(self._absent([name]), f"Downloading {name}")
        return self.path / name

    def open_weights(self, names: Sequence[str]) -> dict[str, WeightFile]:
        """Those of the files that exist. Of one that is not on this machine, only the header is fetched."""
        snapshot, absent = self.snapshot, self._absent(names)
        known = {name: entry for name, entry in absent.items() if (snapshot.blobs / entry.blob).is_file()}
        self._download(known, "Linking the weights of an earlier commit")
        remote = {n: RemoteFile(snapshot, self._prefix + n, absent[n]) for n in absent if n not in known}
        fetch_headers(list(remote.values()))
        present = (name for name in names if name in remote or (self.path / name).is_file())
        return {name: remote.get(name) or LocalFile(self.path / name) for name in present}

    def whole_folder(self) -> Path:
        """One set of weights and the small files; not the same weights in other formats."""
        entries = [self.chosen] if self.chosen and means_weights(self.chosen) else self.weight_sets()
        weights = [name for name in ADAPTER_WEIGHTS if name in self.names()][:1]
        if len(entries) == 1:  # of several, the readers ask the user to choose
            weights += [entries[0], *shard_names(entries[0], self.fetch)]
        absent = self._absent(weights)
        if missing := [name for name in weights if name not in absent and not (self.path / name).is_file()]:
            raise InputError(self.subject(missing[0]), "The Hub has no such file.", "Check its name.")
        try:
            self._download(self._absent(self._small_files()), "Downloading small files")
        except InputError:
            # With the weights here and the Hub out of reach, the model is as whole as when it was last used.
            if absent or not weights:
                raise
        self._download(absent, "Downloading the whole model", completes=True)
        return self.path

    def _small_files(self) -> list[str]:
        # sentence-transformers keeps its pooling and dense layers in folders of their own.
        modules = read_json(path) if (path := self.fetch("modules.json")) else []
        with blame(path, "It does not list modules", "Choose another revision."):
            folders = tuple(f"{module['path']}/" for module in modules)
        has_code = "auto_map" in read_json_object(self.fetch("config.json"))  # to copy, never to run
        return [
            name
            for name, entry in (self.listing or {}).items()
            if entry.size <= _LARGEST_SMALL_FILE and not is_index(name)
            if _SMALL_FILE.fullmatch(name) or name.startswith(folders) or (has_code and name.endswith(".py"))
        ]

    def subject(self, name: str) -> str:
        return f"{self.address.repo}/{self._prefix}{name}"

    def _absent(self, names: Sequence[str]) -> Listing:
        """The listed files among these that are not on this machine."""
        wanted = [name for name in names if not (self.path / name).is_file()]
        listing = self.require_listing() if wanted else {}
        return {name: listing[name] for name in wanted if name in listing}

    def _download(self, files: Listing, message: str, completes: bool = False) -> None:
        """Content that Hugging Face's cache has from another commit is only linked."""
        if not files:
            return
        snapshot = self.snapshot
        total = sum(entry.size for entry in files.values() if not (snapshot.blobs / entry.blob).exists())
        require_network(self.subject(next(iter(files))))
        require_space(self.source, total, snapshot.blobs, "HF_HOME")
        from tokenloupe.formats.hub import client

        received: dict[str, float] = dict.fromkeys(files, 0)

        def fetch(name: str, stop: Event) -> None:
            def count(size: float) -> None:
                received[name] += size
                if stop.is_set():
                    raise Cancelled

            client.fetch_file(snapshot, self._prefix + name, count)

        def report() -> None:
            progress.report(message, sum(received.values()), total, "bytes")

        try:
            run_tasks(self.source, [partial(fetch, name) for name in files], report)
        except (Cancelled, KeyboardInterrupt):
            client.abandon_files(snapshot, [files[name] for name in files if received[name]])
            raise
        # Offline, transformers opens what this file names. It must not lose a whole model for a part of one.
        repo, revision, sha = self.address.repo, self.address.revision, snapshot.sha
        reference = references(repo, revision)[0]
        if revision != sha and (completes or not reference.exists()) and cached_commit(repo, revision) == sha:
            write_text(reference, sha, sync=False)
