"""Run llama.cpp's convert_hf_to_gguf.py on a model whose vocabulary has changed.

python run_converter.py CHECKOUT [arguments of the converter]

The converter tells a pre-tokenizer by hashing the IDs of a probe text, so it refuses a model in which a new
token occurs in that text. Here it is shown the probe under earlier and earlier states of the vocabulary,
until it recognises the base's; those from before a pruning are in the model's undo files. All that it writes
still comes from the model's own files.
"""

import importlib
import json
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer
from transformers import AutoTokenizer, dynamic_module_utils

MOST_TRIES = 64  # the probe has fewer distinct tokens that could be new


class Earlier:
    """A tokenizer without its ordinary tokens from the ID `stop` on."""

    def __init__(self, tokenizer: Any, stop: int) -> None:
        spec = json.loads(tokenizer.backend_tokenizer.to_str())
        self.special = {token["id"] for token in spec["added_tokens"] if token["special"]}
        spec["added_tokens"] = [t for t in spec["added_tokens"] if t["special"] or t["id"] < stop]
        model, ids = spec["model"], spec["model"]["vocab"]
        if isinstance(ids, dict):
            kept = {piece: i for piece, i in ids.items() if i < stop or i in self.special}
            merges = [pair for pair in model.get("merges", ()) if {*pair, "".join(pair)} <= kept.keys()]
            model |= {"vocab": kept} | ({"merges": merges} if "merges" in model else {})
        self.backend = Tokenizer.from_str(json.dumps(spec | {"truncation": None, "padding": None}))
        self.highest = 0

    def encode(self, text: str) -> list[int]:
        ids = self.backend.encode(text).ids
        self.highest = max(set(ids) - self.special)
        return ids


def replaced_tokenizers(model: Path) -> Iterator[Any]:
    """Those that tokenloupe replaced, newest first, back to when the model last took another tokenizer."""
    manifest = model / "tokenloupe-manifest.json"
    for batch in reversed(json.loads(manifest.read_bytes())["batches"] if manifest.is_file() else []):
        if (batch.get("renumbering") or {}).get("tokenizer"):
            return
        with zipfile.ZipFile(model / batch["undo"]) as undo, tempfile.TemporaryDirectory() as folder:
            undo.extractall(folder)
            yield AutoTokenizer.from_pretrained(Path(folder, "files"))


def with_earlier_vocabularies(recognise: Callable[[Any, Any], str]) -> Callable[[Any, Any], str]:
    def patient(converter: Any, tokenizer: Any) -> str:
        candidate, stop = tokenizer, len(tokenizer)
        for _ in range(MOST_TRIES):
            try:
                return recognise(converter, candidate)
            except NotImplementedError:
                stop = getattr(candidate, "highest", stop)
                if stop < len(tokenizer) / 8:
                    break
                candidate = Earlier(tokenizer, stop)
        for candidate in replaced_tokenizers(converter.dir_model):
            with suppress(NotImplementedError):
                return recognise(converter, candidate)
        return recognise(converter, tokenizer)

    return patient


def refuse_code(*_: Any, **__: Any) -> None:
    raise RuntimeError(
        "the converter wants to run Python code from the model's files, which tokenloupe never does"
    )


def main() -> None:
    sys.path.insert(0, sys.argv.pop(1))
    dynamic_module_utils.get_class_in_module = refuse_code
    converter = importlib.import_module("convert_hf_to_gguf")
    root = getattr(converter, "ModelBase", None) or converter.Model
    for owner in (root, *root.__subclasses__()):
        if "get_vocab_base_pre" in vars(owner):
            owner.get_vocab_base_pre = with_earlier_vocabularies(owner.get_vocab_base_pre)
    converter.main()


if __name__ == "__main__":
    main()
