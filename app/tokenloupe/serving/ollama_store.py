"""The models that Ollama keeps on this machine, read from its manifests without asking it."""

import os
import re
from pathlib import Path
from typing import Any

from tokenloupe.core.errors import blame
from tokenloupe.formats.text import read_json, read_json_object, read_text
from tokenloupe.serving.modelfile import Modelfile

_PART = r"\w[\w.-]{0,79}"
_NAME = re.compile(rf"(?:(?:({_PART})/)?({_PART})/)?({_PART})(?::({_PART}))?", re.ASCII)
_DEFAULTS = ("registry.ollama.ai", "library", "", "latest")  # host, namespace, model and tag
_SERVICE_STORE = Path("/usr/share/ollama/.ollama/models")  # where Linux's installer has it
_LAYER = "application/vnd.ollama.image."


def full_name(name: str) -> tuple[str, ...] | None:
    """In lower case, as Ollama compares names. None if no model can be called that."""
    if not (match := _NAME.fullmatch(name)):
        return None
    return tuple((part or default).lower() for part, default in zip(match.groups(), _DEFAULTS, strict=True))


def stored_names() -> list[str]:
    names = []
    for manifest in _manifests():
        host, namespace, model, tag = manifest.parts[-4:]
        name = f"{host}/{namespace}/{model}:{tag}"
        names.append(name.removeprefix(f"{_DEFAULTS[0]}/").removeprefix(f"{_DEFAULTS[1]}/"))
    return sorted(set(filter(full_name, names)))


def stored_model(name: str) -> Modelfile | None:
    """The model as the Modelfile that would make it again; None if Ollama has none of that name here."""
    wanted = full_name(name)
    for manifest in _manifests():
        if tuple(part.lower() for part in manifest.parts[-4:]) == wanted:
            with blame(manifest, "It is not a manifest of Ollama's", "Create or pull the model again."):
                return _read(manifest)
    return None


def _manifests() -> list[Path]:
    chosen = os.environ.get("OLLAMA_MODELS")
    stores = [Path(chosen)] if chosen else [Path.home() / ".ollama" / "models", _SERVICE_STORE]
    readable = (store for store in stores if os.access(store / "manifests", os.R_OK))
    return [path for store in readable for path in sorted(store.glob("manifests/*/*/*/*"))]


def _read(path: Path) -> Modelfile:
    def blob(layer: dict[str, Any]) -> Path:
        return path.parents[4] / "blobs" / re.sub(r"\W", "-", layer["digest"])

    manifest = read_json_object(path)
    layers = {layer["mediaType"].removeprefix(_LAYER): blob(layer) for layer in manifest["layers"] or ()}
    parameters = read_json_object(layers.get("params"))
    stops = parameters.pop("stop", ())
    others = [(f"PARAMETER {key}", str(value)) for key, value in parameters.items()]
    for kind, command in (("adapter", "ADAPTER"), ("projector", "FROM")):
        others += [(command, str(layers[kind]))] if kind in layers else []
    for message in read_json(layers["messages"]) if "messages" in layers else ():
        others.append((f"MESSAGE {message['role']}", message["content"]))
    config = read_json_object(blob(manifest["config"]))
    others += [(key.upper(), config[key]) for key in ("renderer", "parser") if config.get(key)]
    template = layers.get("template") or layers.get("prompt")
    return Modelfile(
        str(layers.get("model", "")),
        read_text(template) if template else None,
        tuple(stops),
        read_text(layers["system"]) if "system" in layers else "",
        tuple(others),
    )
