"""Building a `tokenizers` pipeline, and listing its steps."""

from collections.abc import Iterator
from typing import Any

import orjson
import tokenizers

from tokenloupe.core.errors import blame

RESTORE = "Restore the file from the model's publisher, or save the tokenizer again."
_NESTED_STEPS = ("normalizers", "pretokenizers", "processors", "decoders")


def build_pipeline(spec_json: str, subject: object) -> Any:
    """The `tokenizers.Tokenizer` of a tokenizer.json; errors name `subject`."""
    with blame(subject, "It is not a valid tokenizer", RESTORE):
        return _without_stored_options(tokenizers.Tokenizer.from_str(spec_json))


def _without_stored_options(backend: Any) -> Any:
    backend.no_padding()
    backend.no_truncation()
    if getattr(backend.model, "dropout", None):
        backend.model.dropout = None
    processor = backend.post_processor
    is_sequence = isinstance(processor, tokenizers.processors.Sequence)
    for step in [processor[i] for i in range(len(steps_of(processor)))] if is_sequence else [processor]:
        if hasattr(step, "trim_offsets"):
            step.trim_offsets = False
    return backend


def steps_of(component: Any) -> list[dict[str, Any]]:
    return list(_flatten(orjson.loads(component.__getstate__()))) if component is not None else []


def _flatten(step: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if step["type"] != "Sequence":
        yield step
    for key in _NESTED_STEPS:
        for inner in step.get(key, ()):
            yield from _flatten(inner)
