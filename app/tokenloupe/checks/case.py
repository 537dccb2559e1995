"""Everything that a check may ask about the model under examination, each part read once and on demand.

A part that is not there raises `Needs`, which skips the check and tells the user why.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from tokenloupe.checks.findings import DoctorRequest
from tokenloupe.checks.sources import Sources
from tokenloupe.checks.vocabularies import Difference, difference
from tokenloupe.conversation.samples import Sample, SampleMaker
from tokenloupe.conversation.settings import TrainerSettings
from tokenloupe.conversation.template import Template
from tokenloupe.core import notes, progress
from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.errors import InputError
from tokenloupe.core.matrix import Matrix
from tokenloupe.core.roles import text_config
from tokenloupe.core.special_ids import declared_stops, gguf_stops
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.saving.resize import layout_of

if TYPE_CHECKING:
    from tokenloupe.inference.layout import Layout

NEEDS_BASE = "It needs the base model (--base)."
NEEDS_DATA = "It needs a sample of the training data (--data)."
NEEDS_RUN = "It needs to run the model (--run)."
NEEDS_TRANSFORMERS = "It needs transformers, which a quick run does not load."
_HOPELESS = 10  # rows in a row on which the template fails; one that loops takes seconds for each
_T = TypeVar("_T")


class Needs(Exception):
    """The check cannot run; the message says what would let it."""


def optional(part: Callable[[], _T]) -> _T | None:
    """A part that a check can do without."""
    try:
        return part()
    except (Needs, InputError):
        return None


@dataclass(frozen=True)
class Reference:
    """A tokenizer that the examined one should agree with, and the checkpoint that belongs to it."""

    name: str  # for a sentence, such as "the base"
    tokenizer: Tokenizer
    checkpoint: Checkpoint | None
    difference: Difference
    is_own: bool  # the model's own tokenizer, when another one is used for serving


class Case:
    def __init__(
        self,
        sources: Sources,
        tokenizer: Tokenizer | None = None,
        configs: dict[str, dict[str, Any]] | None = None,
    ) -> None:
        """A repair passes the tokenizer and the configs as it has changed them so far."""
        self.sources = sources
        self.request: DoctorRequest = sources.request
        self.unchecked: list[InputError] = []  # why something that the user named could not be checked
        self.adapter = sources.adapter
        self.stored_tokenizer = tokenizer or sources.examined
        self.configs = sources.configs if configs is None else configs

    @property
    def tokenizer(self) -> Tokenizer:
        """The serving tokenizer if one was given, else the model's."""
        if self.stored_tokenizer is None:
            raise Needs(f"It needs a tokenizer (--tokenizer). {self.sources.why_not('tokenizer')}")
        return self.stored_tokenizer

    @property
    def checkpoint(self) -> Checkpoint:
        if self.sources.checkpoint is None:
            raise Needs(f"It needs the weights. {self.sources.why_not('checkpoint')}")
        return self.sources.checkpoint

    @property
    def base(self) -> Checkpoint:
        if self.sources.base is None:
            raise Needs(f"{NEEDS_BASE} {self.sources.why_not('base')}".strip())
        return self.sources.base

    @property
    def row_count(self) -> int:
        return row_count(self.checkpoint)

    def layout(self, is_in_doubt: bool) -> "Layout | None":
        """What transformers builds from the config. A quick run asks it only if the files leave a doubt."""
        checkpoint = self.base if self.adapter else self.checkpoint
        return layout_of(checkpoint, self.config) if is_in_doubt or self.sources.cross_check else None

    @property
    def ties_head(self) -> bool:
        """Whether loading makes the head and the embedding one matrix."""
        said = declared_tying(self.config)
        layout = self.layout(is_in_doubt=True)
        if layout is None:
            return bool(said)
        return said is not False and layout.head == self.checkpoint.roles.head and bool(layout.head_source)

    @cached_property
    def matrices(self) -> dict[str, Matrix]:
        """The embedding, and the head if it is a matrix of its own."""
        checkpoint = self.checkpoint
        found = {"embedding": checkpoint.embedding}
        try:
            if checkpoint.roles.head and checkpoint.head is not checkpoint.embedding:
                found["head"] = checkpoint.head
        except InputError as error:
            notes.note(
                f"The head could not be read, so only the embedding's rows were checked. {error.cause}"
            )
        return found

    @cached_property
    def references(self) -> list[Reference]:
        """The model's own tokenizer when another serves it, then the base's."""
        sources, tokenizer = self.sources, self.tokenizer
        own = sources.own if sources.serving and sources.own_is_trusted else None
        candidates = (
            ("the model's own tokenizer", own, sources.checkpoint, True),
            ("the base", sources.base_tokenizer, sources.base, False),
        )
        return [
            Reference(name, other, checkpoint, difference(tokenizer, other), is_own)
            for name, other, checkpoint, is_own in candidates
            if other is not None
        ]

    def reference(self) -> Reference:
        """The nearest thing to the tokenizer that the weights were trained with."""
        if not self.references:
            raise Needs(f"{NEEDS_BASE} {self.sources.why_not('base_tokenizer')}".strip())
        return self.references[0]

    @cached_property
    def base_reference(self) -> Reference | None:
        return next((reference for reference in self.references if not reference.is_own), None)

    @cached_property
    def new_ids(self) -> frozenset[int]:
        """The tokens that the fine-tune is known to have added."""
        return frozenset(self.base_reference.difference.new if self.base_reference else ())

    @property
    def config(self) -> dict[str, Any]:
        return self.configs.get("config.json", {})

    @property
    def kind(self) -> str:
        return self.sources.kind

    @property
    def generates(self) -> bool:
        return self.sources.generates

    @property
    def gguf(self) -> Mapping[str, Any]:
        """The metadata of the examined tokenizer's GGUF file; empty for any other format."""
        return getattr(self.stored_tokenizer, "metadata", {})

    @cached_property
    def stop_source(self) -> tuple[str, tuple[int, ...]]:
        """The file that decides where generation stops, and its IDs."""
        if self.gguf:
            return "the GGUF file", gguf_stops(self.tokenizer)
        if declared := declared_stops(self.configs):
            return declared
        if not self.configs:
            eos = self.tokenizer.role_id("eos")
            return "the tokenizer", () if eos is None else (eos,)
        return "config.json", ()

    @property
    def stops(self) -> tuple[int, ...]:
        return self.stop_source[1] if self.generates else ()

    @cached_property
    def _template(self) -> Template | InputError | None:
        try:
            return Template(self.tokenizer) if self.tokenizer.chat_template else None
        except InputError as error:
            return error

    @property
    def template(self) -> Template | None:
        """None when there is no chat template; raises `InputError` when there is one that fails."""
        if isinstance(self._template, InputError):
            raise self._template
        return self._template

    @property
    def usable_template(self) -> Template | None:
        return self._template if isinstance(self._template, Template) else None

    @cached_property
    def turn_end(self) -> int | None:
        """The token that ends an answer: the template's, else EOS."""
        template = self.usable_template
        if template and template.terminators:
            return next(
                (item for item in template.terminators if item in self.stops), template.terminators[0]
            )
        eos = self.tokenizer.role_id("eos")
        return next(iter(self.stops), None) if eos is None else eos

    @property
    def settings(self) -> TrainerSettings:
        return self.sources.settings

    @cached_property
    def _made(self) -> tuple[list[Sample], dict[int, InputError]]:
        selection, maker = self.sources.selection, SampleMaker(self.tokenizer, self.settings)
        samples: list[Sample] = []
        failures = {}
        for done, (place, row) in enumerate(zip(selection.places, selection.rows, strict=True)):
            if done % 256 == 0:
                progress.report("Tokenizing the training data", done, len(selection.rows))
            try:
                samples += maker.samples(row, place)
            except InputError as error:
                failures[place] = error
                if not samples and len(failures) == _HOPELESS:
                    break
        return samples, failures

    @property
    def unrendered(self) -> dict[int, InputError]:
        """The rows on which the chat template fails, by their place in the data."""
        return self._made[1] if self.usable_template else {}

    @property
    def samples(self) -> list[Sample]:
        rows = self.sources.rows
        if not rows:
            raise Needs(NEEDS_DATA)
        if not self.usable_template and any(row.chat and not row.ids for row in rows):
            raise Needs("The data holds conversations, so it needs a tokenizer with a working chat template.")
        samples, failures = self._made
        if not samples:
            raise Needs(f"The data cannot be rendered. {next(iter(failures.values())).cause}")
        return samples

    @cached_property
    def any_samples(self) -> list[Sample]:
        """For a check that uses data when there is some."""
        return optional(lambda: self.samples) or []

    @cached_property
    def data_ids(self) -> frozenset[int]:
        return frozenset(chain.from_iterable(sample.ids.tolist() for sample in self.any_samples))

    @cached_property
    def in_use(self) -> dict[int, str]:
        """The IDs that the model will meet, each with the reason."""
        template = self.usable_template
        return (
            dict.fromkeys(self.data_ids, "in the data")
            | dict.fromkeys(self.new_ids, "added by the fine-tune")
            | dict.fromkeys(template.ids if template else (), "in the chat template")
            | dict.fromkeys(self.stops, "a stop token")
        )

    def number(self, place: int) -> int:
        """What the user calls `samples[place]`: its number in the whole data, from 1."""
        return self.samples[place].place + 1

    def samples_with(self, ids: list[int]) -> list[int]:
        wanted = list(self.data_ids.intersection(ids))
        samples = self.any_samples if wanted else []
        return [place for place, sample in enumerate(samples) if np.isin(sample.ids, wanted).any()]


def row_count(checkpoint: Checkpoint) -> int:
    """The embedding's rows, without reading them."""
    shape = checkpoint.tensors[checkpoint.roles.embeddings[0]].shape if checkpoint.roles.embeddings else ()
    return shape[0] if len(shape) == 2 and 0 not in shape else len(checkpoint.embedding)


def declared_tying(config: Mapping[str, Any]) -> bool | None:
    """What the file itself says. A multimodal model's outer config comes first."""
    said = (part.get("tie_word_embeddings") for part in (config, text_config(config)))
    return next((value for value in said if isinstance(value, bool)), None)
