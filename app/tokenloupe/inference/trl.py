"""What only TRL itself can say: the template that it trains with, and how it packs samples."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.metadata import version
from types import SimpleNamespace
from typing import Any

from tokenloupe.core import progress
from tokenloupe.core.directories import cache_directory
from tokenloupe.core.downloads import before_network_request
from tokenloupe.core.errors import InputError
from tokenloupe.formats.atomic import write_text
from tokenloupe.formats.text import read_json_object


def trl_version() -> str:
    return version("trl")


@lru_cache(maxsize=8)
def training_template(template: str) -> str | None:
    """For loss on the assistant's turns: TRL's stand-in, "" if it keeps this one, or None if it refuses it.

    Importing TRL takes seconds, so the answer is kept on disk.
    """
    digest = hashlib.sha256(f"{trl_version()} {template}".encode(errors="replace")).hexdigest()
    entry = cache_directory() / "transformers" / f"trl-{digest}.json"
    with suppress(InputError, KeyError):
        return read_json_object(entry)["template"]
    before_network_request()  # as slow as a download, so it must not hold up typing either
    progress.report("Asking TRL which template it trains with")
    from trl import get_training_chat_template

    try:
        holder = SimpleNamespace(chat_template=template)  # all that it asks of a tokenizer here
        found = get_training_chat_template(holder, require_prefix_preservation=False) or ""
    except ValueError:
        found = None
    with suppress(InputError):  # a full cache only costs time
        write_text(entry, json.dumps({"template": found}))
    return found


def packed(
    ids: Sequence[list[int]], labels: Sequence[list[int]], length: int, strategy: str
) -> list[dict[str, Any]]:
    """Sequences with `input_ids` and `labels`, and `seq_lengths` where the samples in one are kept apart."""
    progress.report("Packing the samples with TRL")
    import datasets
    from trl import pack_dataset

    datasets.disable_progress_bars()
    return pack_dataset(
        datasets.Dataset.from_dict({"input_ids": ids, "labels": labels}), length, strategy
    ).to_list()
