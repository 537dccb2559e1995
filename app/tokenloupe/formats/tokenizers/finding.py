"""Which file of a source is its vocabulary."""

import re
from dataclasses import replace
from pathlib import Path

from tokenloupe.core.errors import Choice, InputError
from tokenloupe.formats.hub.repository import HubRepository
from tokenloupe.formats.identify import reject_dangling_link
from tokenloupe.formats.location import Folder, Location
from tokenloupe.formats.tokenizers.sniffing import sniff

# The first that exists is read, so tokenizer.json wins as it does in transformers.
USUAL_NAMES = (
    "tokenizer.json", "tekken.json", "tokenizer.model", "spiece.model", "sentencepiece.bpe.model",
    "spm.model", "source.spm", "vocab.json", "encoder.json", "vocab.txt",
)  # fmt: skip
_LIKELY_NAME = re.compile(
    r"(?!\.).*(\.tiktoken|\.model(\.v\w+)?|\.spm|(tekken.*|tokenizer|vocab)\.json|vocab\.txt)"
)
_COMPANION = re.compile(
    r".*(\.(safetensors|bin|pt|pth|ckpt|onnx|h5|msgpack|jinja)|(config|index(\.\w+)?|params|trainer_state)\.json)"
    r"|(special_tokens_map|added_tokens|chat_template)\.json"
)
_MOST_FOLDERS = 200


class NoVocabulary(InputError):
    """The source has no vocabulary file at all, as opposed to a broken one."""


def find_vocabulary(location: Location) -> str | None:
    """The chosen file, unless it is a model's weights or config: then, as for a folder, the one beside it."""
    if location.chosen and _is_meant_as_vocabulary(location, location.chosen):
        return location.chosen
    if usual := next(filter(location.fetch, USUAL_NAMES), None):
        return usual
    likely = [name for name in location.names() if _LIKELY_NAME.fullmatch(name)]
    if len(likely) > 1:
        choices = [Choice(name, source_of_file(location, name)) for name in likely]
        raise InputError(location.source, "It holds several vocabularies.", "Choose one.", choices)
    from tokenloupe.formats.gguf import choose_gguf

    return likely[0] if likely else choose_gguf(location)


def _is_meant_as_vocabulary(location: Location, name: str) -> bool:
    if not _COMPANION.fullmatch(name.lower()):
        return True
    # Weights on the Hub are not downloaded just to look at them.
    own_formats = ("tokenizer.json", "gguf", "sentencepiece", "tiktoken")
    return isinstance(location, Folder) and sniff(location.path / name) in own_formats


def source_of_file(location: Location, name: str) -> str:
    if isinstance(location, HubRepository):
        return str(replace(location.address, file=name))
    return str(location.path / name)


def other_vocabularies(location: Location, broken: Path) -> list[Choice]:
    """The files on this machine that could be opened instead of a broken one."""
    names = [name for name in USUAL_NAMES if name != broken.name and broken.with_name(name).is_file()]
    return [Choice(f"Open {name}", source_of_file(location, name)) for name in names]


def no_vocabulary(location: Location) -> InputError:
    choices: list[Choice] = []
    if isinstance(location, Folder):
        for name in USUAL_NAMES:
            reject_dangling_link(location.path / name)
        inside = sorted(path for path in location.path.iterdir() if path.is_dir())[:_MOST_FOLDERS]
        choices = [
            Choice(f"The tokenizer in {folder.name or folder}", str(folder))
            for folder in (*inside, location.path.parent)
            if _has_vocabulary(folder)
        ]
    elif isinstance(location, HubRepository):
        folders = location.other_folders(set(USUAL_NAMES).intersection)
        choices = [Choice(f"The tokenizer in {title}", source) for title, source in folders.items()]
    missing = "no tokenizer.json, tokenizer.model, vocab.json, vocab.txt, tekken.json or GGUF file"
    cause = "There is no vocabulary beside it" if location.chosen else "It has no vocabulary"
    fix = "Choose the tokenizer that the model was trained with, often its base model's."
    return NoVocabulary(location.source, f"{cause}: {missing}.", fix, choices)


def _has_vocabulary(folder: Path) -> bool:
    try:
        return any((folder / name).is_file() for name in USUAL_NAMES)
    except OSError:
        return False
