"""One reader per tokenizer format, chosen by content. Each builds the same `Tokenizer`."""

from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.checkpoints.adapter import read_adapter
from tokenloupe.formats.checkpoints.names import ADAPTER_CONFIG
from tokenloupe.formats.checkpoints.trainer import resolve_step
from tokenloupe.formats.location import Folder, Location, locate, split_options
from tokenloupe.formats.tokenizers.finding import (
    NoVocabulary,
    find_vocabulary,
    no_vocabulary,
)
from tokenloupe.formats.tokenizers.reader import read_vocabulary

__all__ = ["ENCODING_NAMES", "NoVocabulary", "read_tokenizer"]

# tiktoken's encodings, which open by name. Its "gpt2" is a Hub ID too, and is read from there.
ENCODING_NAMES = ("o200k_base", "o200k_harmony", "cl100k_base", "p50k_base", "p50k_edit", "r50k_base")
_MAX_STACKED_ADAPTERS = 4


def read_tokenizer(location: Location) -> Tokenizer:
    place = split_options(location.source)[0]
    if place in ENCODING_NAMES and not isinstance(location, Folder):
        from tokenloupe.formats.tokenizers.tiktoken import read_encoding

        return read_encoding(location, place)
    return _read(location, _MAX_STACKED_ADAPTERS)


def _read(location: Location, adapters_left: int) -> Tokenizer:
    step = resolve_step(location)
    for place in [location] if step is location else [step, location]:
        if name := find_vocabulary(place):
            return read_vocabulary(place, name)
    adapter = read_adapter(step) if adapters_left and step.fetch(ADAPTER_CONFIG) else None
    if adapter is None or adapter.base_source is None:
        raise no_vocabulary(location)
    try:
        tokenizer = _read(locate(adapter.base_source), adapters_left - 1)
    except InputError as error:
        cause = (
            f"This adapter needs its base's tokenizer, which cannot be read. {error.subject}: {error.cause}"
        )
        fix = "Point at the base by adding #base=PATH to the source, or choose its tokenizer."
        raise NoVocabulary(location.source, cause, fix) from error
    tokenizer.name = location.source
    tokenizer.files += adapter.files[-1:]
    tokenizer.notes += (
        f"The adapter has no tokenizer of its own, so this is its base's, {adapter.base_source}.",
    )
    return tokenizer
