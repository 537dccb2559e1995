"""The built-in example, and edited copies of it, for the vocabulary tests."""

import json
import shutil

from safetensors.numpy import load_file, save_file

from tokenloupe.sources import TokenizerSource
from tokenloupe_resources import ROOT

MODEL, OTHER = str(ROOT / "example" / "model"), str(ROOT / "example" / "other-tokenizer")
EMBEDDING = "model.embed_tokens.weight"


def source(name):
    return TokenizerSource(str(name))


def with_rows(folder, edit):
    """A copy of the example whose embedding is `edit(embedding)`."""
    shutil.copytree(MODEL, folder)
    tensors = load_file(folder / "model.safetensors")
    tensors[EMBEDDING] = edit(tensors[EMBEDDING].copy())
    save_file(tensors, folder / "model.safetensors")
    return str(folder)


def with_spec(folder, edit):
    """A copy of the example's tokenizer after `edit(spec)`."""
    spec = json.loads((ROOT / "example" / "model" / "tokenizer.json").read_text(encoding="utf-8"))
    edit(spec)
    folder.mkdir()
    (folder / "tokenizer.json").write_text(json.dumps(spec), encoding="utf-8")
    return str(folder)


def shifted_from(start):
    """An edit that puts one new token in at `start`."""

    def edit(spec):
        vocabulary = {piece: i + (i >= start) for piece, i in spec["model"]["vocab"].items()}
        spec["model"]["vocab"] = vocabulary | {"Ġinserted": start}

    return edit
