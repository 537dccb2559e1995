"""The Hub's cache on this machine, read without importing its client, which takes longer than our launch."""

import os
from pathlib import Path


def hub_cache_directory() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    home = Path(os.environ.get("HF_HOME") or caches / "huggingface")
    return Path(os.environ.get("HF_HUB_CACHE") or home / "hub").expanduser()


def repository_directory(repo: str) -> Path:
    return hub_cache_directory() / f"models--{repo.replace('/', '--')}"


def cached_commit(repo: str, revision: str) -> str | None:
    directory = repository_directory(repo)
    reference = directory / "refs" / revision
    commit = reference.read_text().strip() if reference.is_file() else revision
    return commit if (directory / "snapshots" / commit).is_dir() else None


def cached_repositories() -> list[str]:
    """The Hub IDs that have files on this machine."""
    folders = hub_cache_directory().glob("models--*")
    repos = (folder.name.removeprefix("models--").replace("--", "/") for folder in folders)
    return sorted((repo for repo in repos if cached_commit(repo, "main")), key=str.lower)
