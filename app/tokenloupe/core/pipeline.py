"""Building a `tokenizers` pipeline: once for equal files, and at a launch only after the first screen."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any
from weakref import WeakValueDictionary

import orjson
import tokenizers

from tokenloupe.core.errors import InputError, blame
from tokenloupe.core.outline import Excerpt, Outline

RESTORE = "Restore the file from the model's publisher, or save the tokenizer again."
_NESTED_STEPS = ("normalizers", "pretokenizers", "processors", "decoders")

_built: "WeakValueDictionary[str, Pipeline]" = WeakValueDictionary()
_in_a_hurry = ContextVar("in a hurry", default=False)


@contextmanager
def outlines_first() -> Iterator[None]:
    """Tokenizers opened in this block are built, and found broken, only when their `backend` is asked for."""
    token = _in_a_hurry.set(True)
    try:
        yield
    finally:
        _in_a_hurry.reset(token)


def pipeline_of(spec_json: str, subject: object) -> "Pipeline":
    # A fine-tune usually carries its base's file.
    pipeline = _built.get(spec_json) or Pipeline(spec_json)
    if not (pipeline.outline and _in_a_hurry.get()):
        pipeline.whole(subject)
    _built[spec_json] = pipeline
    return pipeline


class Pipeline:
    def __init__(self, spec_json: str) -> None:
        self.spec_json = spec_json
        self.outline: Outline | None = None  # until the whole is built
        self._whole: Any = None
        self._last_excerpt: tuple[str, Excerpt] | None = None
        if _in_a_hurry.get():
            with _trying():
                outline = Outline(spec_json)
                _without_stored_options(outline.frame)
                self.outline = outline

    def whole(self, subject: object) -> Any:
        if self._whole is None:
            self.outline = self._last_excerpt = None
            with blame(subject, "It is not a valid tokenizer", RESTORE):
                self._whole = _without_stored_options(tokenizers.Tokenizer.from_str(self.spec_json))
        return self._whole

    def excerpt(self, text: str) -> Excerpt | None:
        """None when the whole is there, or is needed."""
        if (last := self._last_excerpt) and last[0] == text:
            return last[1]
        if outline := self.outline:
            with _trying():
                excerpt = outline.excerpt(text)
                _without_stored_options(excerpt.backend)
                self._last_excerpt = text, excerpt
                return excerpt
        return None


@contextmanager
def _trying() -> Iterator[None]:
    """Whatever is wrong with the file, building the whole says it better."""
    with suppress(InputError), blame("", "", ""):
        yield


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
