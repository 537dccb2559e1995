"""A repository on the Hub. Files already in the Hub's cache are used without asking the network."""

from collections.abc import Mapping
from pathlib import Path

from tokenloupe.core import progress
from tokenloupe.core.directories import cache_directory
from tokenloupe.core.downloads import before_network_request
from tokenloupe.core.errors import blame
from tokenloupe.formats.atomic import write_text
from tokenloupe.formats.hub.cache import cached_commit, repository_directory
from tokenloupe.formats.location import Location


class HubRepository(Location):
    def __init__(self, source: str, repo: str, revision: str, options: Mapping[str, str]) -> None:
        self.source, self.repo, self.options = source, repo, options
        self.revision = cached_commit(repo, revision) or revision

    def names(self) -> list[str]:
        listing = cache_directory() / "listings" / self.repo / str(self.revision)
        if not listing.is_file():
            before_network_request()
            from huggingface_hub import model_info

            with blame(self.source, "The Hub did not list it", "Check the ID and the network."):
                files = model_info(self.repo, revision=self.revision).siblings or []
            write_text(
                listing, "\n".join(sorted(file.rfilename for file in files if "/" not in file.rfilename))
            )
        return listing.read_text().splitlines()

    def fetch(self, name: str) -> Path | None:
        if (path := repository_directory(self.repo) / "snapshots" / str(self.revision) / name).is_file():
            return path
        if name not in self.names():
            return None
        before_network_request()
        progress.report(f"Downloading {name}")
        from huggingface_hub import hf_hub_download

        with blame(self.source, f"{name} could not be downloaded", "Check the ID and the network."):
            return Path(hf_hub_download(self.repo, name, revision=self.revision))

    def whole_folder(self) -> Path:
        for name in ("model.safetensors", "config.json", "generation_config.json"):
            self.fetch(name)
        return repository_directory(self.repo) / "snapshots" / str(self.revision)
