"""Short names for the tokenizers that are compared."""

import re
from collections.abc import Sequence

from tokenloupe.core.errors import InputError
from tokenloupe.core.names import short_names
from tokenloupe.core.wording import count
from tokenloupe.sources import TokenizerSource

_FILE_ENDING = re.compile(r"(?<=.)(/tokenizer)?\.(json|gguf|model|tiktoken)$")


def names_of(sources: Sequence[TokenizerSource], given: Sequence[str] = ()) -> tuple[str, ...]:
    """The given names, or short ones where they are empty. No two are the same."""
    if given and len(given) != len(sources):
        cause = f"There are {len(given)} for {count(len(sources), 'tokenizer')}."
        raise InputError("The names", cause, "Give one for each, in the same order.")
    has_both_loaders = len({source.loader for source in sources}) > 1
    names: list[str] = []
    shorts = short_names([source.source for source in sources])
    bare = [_FILE_ENDING.sub("", short) for short in shorts]
    for index, short in enumerate(bare if len(set(bare)) == len(set(shorts)) else shorts):
        is_marked = has_both_loaders and sources[index].loader != "files"
        name = (given[index].strip() if given else "") or short + " (transformers)" * is_marked
        numbered = (f"{name} ({number})" for number in range(2, len(sources) + 2))
        names.append(next(each for each in (name, *numbered) if each not in names))
    return tuple(names)
