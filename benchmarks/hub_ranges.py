"""Bytes fetched to inspect a Hub model, with empty caches. It downloads about 200 MB."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

from harness import Line

from tokenloupe.formats.hub import client
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
from tokenloupe.formats.location import locate

MODEL = "google/flan-t5-base"


@contextmanager
def _responses() -> Iterator[list]:
    """Every response, redirects included; each knows how many bytes of its body crossed the wire."""
    seen: list = []
    with mock.patch.dict(client._session().hooks, response=[lambda response, **_: seen.append(response)]):
        yield seen


def measure() -> list[Line]:
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        mock.patch.dict(os.environ, HF_HUB_CACHE=f"{scratch}/hub", TOKENLOUPE_HOME=scratch),
        _responses() as seen,
    ):
        tokenizer, checkpoint = load_tokenizer(MODEL), load_checkpoint(MODEL)
        small = sum(path.stat().st_size for path in {*tokenizer.files, *checkpoint.files}) / 1e6
        rows = checkpoint.embedding.stored.nbytes / 1e6
        first = sum(response.raw.tell() for response in seen) / 1e6
        head = checkpoint.head.stored.nbytes / 1e6
        both = sum(response.raw.tell() for response in seen) / 1e6
        whole = locate(MODEL).size("model.safetensors") / 1e6
    return [
        Line(f"Fetched to open {MODEL}", first, "its embedding and small files", rows + small, 1.05, "MB"),
        Line("The same with its head", both, "both tensors and small files", rows + head + small, 1.05, "MB"),
        Line(f"Fetched to open {MODEL}", first, "its weights file", whole, 0.15, "MB"),
    ]
