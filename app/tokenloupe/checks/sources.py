"""Opening all that a request names, and keeping the reason for each part that would not open."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from tokenloupe.behaviour.base import find_base
from tokenloupe.checks.findings import DoctorRequest
from tokenloupe.checks.selection import CheckedRows, select_rows
from tokenloupe.conversation.run_files import read_settings
from tokenloupe.conversation.settings import TrainerSettings
from tokenloupe.conversation.training_data import with_run_field
from tokenloupe.core import progress
from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.errors import InputError
from tokenloupe.core.fit import judge_fit
from tokenloupe.core.roles import has_language_head, model_kind
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.expansion.manifest import batches_of, since_renumbering
from tokenloupe.formats.checkpoints.adapter import BaseMissing, read_adapter
from tokenloupe.formats.checkpoints.trainer import resolve_step
from tokenloupe.formats.data import DataSource, Row
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
from tokenloupe.formats.location import Folder, locate, with_option
from tokenloupe.formats.text import read_json_object
from tokenloupe.formats.tokenizers import NoVocabulary
from tokenloupe.serving.served import open_served, sort_sources

CONFIGS = ("config.json", "generation_config.json")
_NO_WEIGHTS = ("It has no weights", "It holds only a vocabulary")
_BLIND_METHODS = ("random", "transformers")
_T = TypeVar("_T")


class Sources:
    def __init__(self, request: DoctorRequest, cross_check: bool = False) -> None:
        model, tokenizer, served = sort_sources(request.model, request.tokenizer, request.served)
        request = replace(request, model=model, tokenizer=tokenizer, served=served)
        if served and not request.server:
            open_served(served)  # a mistyped name is bad input, not a check to skip
        self.request = request
        self.cross_check = cross_check  # whether transformers may be loaded
        self._errors: dict[str, InputError] = {}
        progress.report("Opening the model")
        self.location = resolve_step(locate(request.model))
        self.adapter = self._try("checkpoint", lambda: read_adapter(self.location))
        self.model_source = request.model
        if self.adapter and request.base:
            self.model_source = with_option(request.model, "base", request.base)
        self.checkpoint: Checkpoint | None = self._try(
            "checkpoint", lambda: load_checkpoint(self.model_source)
        )
        self.own: Tokenizer | None = self._try("tokenizer", lambda: load_tokenizer(self.model_source))
        self.serving = load_tokenizer(request.tokenizer) if request.tokenizer else None
        batches = self._try("manifest", lambda: batches_of(request.model)) or ()
        self.is_expanded = bool(batches)
        # Rows that an expansion made from their pieces are meant to be trained later.
        batches = tuple(since_renumbering(batches))
        origins = batches[0].renumbering.origins if batches and batches[0].renumbering else ()
        self.is_renumbered = bool(origins)
        self.kept_ids = frozenset(i for i, old in enumerate(origins) if old >= 0)
        # One old token in two roles, such as BOS and EOS, gives its row to both.
        copies = Counter(origins)
        self.copied_ids = frozenset(i for i, old in enumerate(origins) if old >= 0 and copies[old] > 1)
        blind = {token.id for batch in batches for token in batch.tokens if token.method in _BLIND_METHODS}
        self.initialised_ids = frozenset(i for batch in batches for i in batch.new_ids) - blind
        self.base_source = request.base or (self.adapter.base_source if self.adapter else None)
        if batches and not self.base_source:
            self.base_source = find_base(request.model)
        self.base: Checkpoint | None = None
        self.base_tokenizer: Tokenizer | None = None
        if self.base_source:
            self._open_base(self.base_source)
        if not (self.checkpoint or self.own or self.adapter):
            raise self._errors["tokenizer" if "tokenizer" in self._broken else "checkpoint"]
        self.examined = self.serving or self.own or (self.base_tokenizer if self.adapter else None)
        self.configs = self._read_configs()
        self.selection = CheckedRows()
        self.settings = self._read_settings()

    @property
    def rows(self) -> tuple[Row, ...]:
        return self.selection.rows

    def read_data(self) -> None:
        if self.request.data:
            self.selection = select_rows(self.data, self.request.all_rows)
            self.fit_settings(self.rows[0])

    @property
    def data(self) -> DataSource:
        assert self.request.data
        return with_run_field(self.request.data, self.settings)

    def fit_settings(self, first: Row, guess_trainer: bool = True) -> None:
        self.settings = self.settings.for_data(first, guess_trainer)

    def _read_settings(self) -> TrainerSettings:
        request = self.request
        settings = read_settings(request.model, request.settings)
        settings = replace(settings, in_parts="vision_config" in self.configs.get("config.json", {}))
        if self.kind != "decoder" or not self.generates:  # TRL trains decoders
            separate = self.kind == "encoder-decoder"
            settings = replace(settings, trainer="transformers", separate_target=separate)
        return settings.given(request.trainer, request.loss, request.max_length)

    def _try(self, part: str, read: Callable[[], _T]) -> _T | None:
        try:
            return read()
        except InputError as error:
            self._errors.setdefault(part, error)
            return None

    def _open_base(self, source: str) -> None:
        progress.report("Opening the base")
        self.base = self._try("base", lambda: load_checkpoint(source))
        self.base_tokenizer = self._try("base_tokenizer", lambda: load_tokenizer(source))
        if self.request.base and not (self.base or self.base_tokenizer):
            raise self._errors["base"]

    def _read_configs(self) -> dict[str, dict[str, Any]]:
        """An adapter runs with its base's configs: PEFT reads none from its folder, and nor does a merge."""
        if self.checkpoint and self.checkpoint.file_format == "GGUF":
            return {"config.json": self.checkpoint.config}
        if self.own and self.own.file_format == "GGUF":
            return {}
        place = resolve_step(locate(self.base.name)) if self.adapter and self.base else self.location
        configs = {}
        for name in CONFIGS:
            if config := self._try(name, lambda: read_json_object(place.fetch(name))):  # noqa: B023
                configs[name] = config
        return configs

    def why_not(self, part: str) -> str:
        return str(self._errors.get(part, ""))

    @property
    def lacks_vocabulary(self) -> bool:
        return isinstance(self._errors.get("tokenizer"), NoVocabulary)

    @property
    def _broken(self) -> dict[str, InputError]:
        return {
            part: error
            for part, error in self._errors.items()
            if part in ("checkpoint", "tokenizer", *CONFIGS)
            and not isinstance(error, NoVocabulary)
            and not error.cause.startswith(_NO_WEIGHTS)
            and not (
                self.adapter and not self.base and (isinstance(error, BaseMissing) or part == "tokenizer")
            )
        }

    @property
    def unreadable(self) -> tuple[InputError, ...]:
        """The model's own files that are there but damaged."""
        return tuple({str(error): error for error in self._broken.values()}.values())

    @cached_property
    def kind(self) -> str:
        if self.checkpoint:
            return self.checkpoint.kind
        config = self.configs.get("config.json")
        if config:
            return model_kind(config, ())
        # Only a tokenizer: one that closes texts with a separator, and has no template, feeds an encoder.
        tokenizer = self.examined
        if tokenizer and not tokenizer.chat_template:
            kinds = {step["type"] for step in tokenizer.steps("post_processor")}
            if (
                tokenizer.role_token("sep")
                or tokenizer.algorithm == "WordPiece"
                or "RobertaProcessing" in kinds
            ):
                return "encoder"
        return "decoder"

    @cached_property
    def generates(self) -> bool:
        """Whether it writes text, as an encoder, a classifier or an embedding model does not."""
        task = self.adapter.config.get("task_type") if self.adapter else None
        if self.kind == "encoder" or task in ("SEQ_CLS", "TOKEN_CLS", "QUESTION_ANS", "FEATURE_EXTRACTION"):
            return False
        embeds = self._try("modules", lambda: self.location.fetch("modules.json"))
        return not embeds and has_language_head(self.configs.get("config.json", {}))

    @cached_property
    def own_is_trusted(self) -> bool:
        """False when the weights say that the serving tokenizer, not the folder's, is the one they know."""
        own, serving, checkpoint = self.own, self.serving, self.checkpoint
        if not own or not serving or not checkpoint or own.spec_json == serving.spec_json:
            return True
        verdicts = self._try(
            "fit", lambda: [judge_fit(one, checkpoint.embedding).verdict for one in (own, serving)]
        )
        return not (verdicts and verdicts[0] in ("partly", "does-not-fit") and verdicts[1] == "fits")

    @property
    def folder_source(self) -> str:
        """The source of the very folder that was examined, where a Trainer's output holds several."""
        location = self.location
        return str(location.path) if isinstance(location, Folder) and not location.chosen else location.source
