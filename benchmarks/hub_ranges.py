"""Bytes fetched to inspect a Hub model, with empty caches. It downloads about 200 MB."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

from harness import Line
from huggingface_hub import get_session

from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
from tokenloupe.formats.location import locate

MODEL = "google/flan-t5-base"


@contextmanager
def _responses() -> Iterator[list]:
    """Every response, redirects included; each knows how many bytes of its body crossed the wire."""
    seen: list = []
    with mock.patch.dict(get_session().event_hooks, response=[seen.append]):
        yield seen


def measure() -> list[Line]:
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        mock.patch("huggingface_hub.constants.HF_HUB_DISABLE_XET", True),  # Xet's bytes pass no hook
        mock.patch.dict(os.environ, HF_HUB_CACHE=f"{scratch}/hub", TOKENLOUPE_HOME=scratch),
        _responses() as seen,
    ):
        tokenizer, checkpoint = load_tokenizer(MODEL), load_checkpoint(MODEL)
        small = sum(path.stat().st_size for path in {*tokenizer.files, *checkpoint.files}) / 1e6
        rows = checkpoint.embedding.stored.nbytes / 1e6
        first = sum(response.num_bytes_downloaded for response in seen) / 1e6
        head = checkpoint.head.stored.nbytes / 1e6
        both = sum(response.num_bytes_downloaded for response in seen) / 1e6
        whole = locate(MODEL).listing["model.safetensors"].size / 1e6
    return [
        Line(f"Fetched to open {MODEL}", first, "its embedding and small files", rows + small, 1.05, "MB"),
        Line("The same with its head", both, "both tensors and small files", rows + head + small, 1.05, "MB"),
        Line(f"Fetched to open {MODEL}", first, "its weights file", whole, 0.15, "MB"),
    ]
