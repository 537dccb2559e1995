"""The Hugging Face environment variables, read as huggingface_hub reads them but without importing it."""

import os
from pathlib import Path

_OFFLINE_SWITCHES = ("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE")


def _is_on(name: str) -> bool:
    return os.environ.get(name, "").upper() in ("1", "ON", "YES", "TRUE")


def _path(default: Path | str, *names: str) -> Path:
    value = next(filter(None, map(os.environ.get, names)), default)
    return Path(os.path.expandvars(value)).expanduser()


def _home() -> Path:
    return _path(_path("~/.cache", "XDG_CACHE_HOME") / "huggingface", "HF_HOME")


def hub_cache_directory() -> Path:
    return _path(_home() / "hub", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE")


def cache_variables() -> tuple[str | None, ...]:
    """All that can move the Hub's cache, or ours."""
    names = ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME", "HOME", "TOKENLOUPE_HOME")
    return tuple(map(os.environ.get, names))


def endpoint() -> str:
    return (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")


def offline_switch() -> str | None:
    """The name of the variable that forbids the network, if one does."""
    return next(filter(_is_on, _OFFLINE_SWITCHES), None)


def token() -> str | None:
    """From HF_TOKEN, or else as `hf auth login` stored it."""
    if _is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"):
        return None
    value = os.environ.get("HF_TOKEN") or os.environ.get("HUGGING_FACE_HUB_TOKEN")
    if not value:
        try:
            value = _path(_home() / "token", "HF_TOKEN_PATH").read_text("utf-8-sig", errors="replace")
        except OSError:
            return None
    return "".join(value.split()) or None


def read_timeout() -> float:
    """How long the server may stay silent, in seconds."""
    value = os.environ.get("HF_HUB_DOWNLOAD_TIMEOUT", "")
    return min(int(value), 3600) if value.isdecimal() and int(value) else 30
