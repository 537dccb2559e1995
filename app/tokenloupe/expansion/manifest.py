"""The record that an expanded model carries: one batch for each expansion, oldest first."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from tokenloupe.core.errors import InputError, blame
from tokenloupe.expansion.edit import Form
from tokenloupe.expansion.edit.editor import Role
from tokenloupe.expansion.edit.forms import Place
from tokenloupe.expansion.extras import Extras, extras_from_json
from tokenloupe.expansion.recipe import Language, Prune, Recipe, Reshape, Skipped, Term, Transplant, Way
from tokenloupe.formats.checkpoints.trainer import resolve_step
from tokenloupe.formats.location import locate
from tokenloupe.formats.origins import portable
from tokenloupe.formats.text import read_json_object

MANIFEST_NAME = "tokenloupe-manifest.json"
MANIFEST_VERSION = 4


@dataclass(frozen=True)
class TokenRecord:
    id: int
    piece: str
    role: Role
    term: str
    old_ids: tuple[int, ...]
    method: str
    replaces: str | None = None  # the reserved token whose ID it took over


@dataclass(frozen=True)
class FormRecord:
    """A guarantee: this text, in this place, is this ID."""

    text: str
    place: Place
    id: int

    @property
    def form(self) -> Form:
        return Form(self.text, self.place)


@dataclass(frozen=True)
class GrownTensor:
    old_rows: str  # the hash of the rows of the old tokens
    new_rows: str  # the hash of all later rows, as written
    rows_before: int
    rows_after: int
    axis: int
    source: str | None = None  # of a renumbered tensor, its whole hash before


@dataclass(frozen=True)
class Renumbering:
    origins: tuple[int, ...]  # for each ID, the old ID whose rows it took, or -1
    vocabulary: str  # SHA-256 of the pieces afterwards
    tokenizer: str | None = None  # that was transplanted; None for pruning
    uses_weights: bool = False


@dataclass(frozen=True)
class SourceRecord:
    name: str
    revision: str | None
    files: Mapping[str, str]  # SHA-256 of its tokenizer and config files
    vocabulary: str  # SHA-256 of its pieces


@dataclass(frozen=True)
class Decision:
    """A person's judgement of a term. A rejected term is left out."""

    verdict: str = "undecided"  # approved, rejected or undecided
    note: str = ""


@dataclass(frozen=True)
class Batch:
    created: str
    tokenloupe: str  # the version that wrote it
    source: SourceRecord
    method: str
    seed: int
    whole_words: bool
    data: str | None  # the corpus's file name
    terms: tuple[Term, ...]  # as asked for, with their variants decided: enough to replay the batch
    skipped: tuple[Skipped, ...]
    tokens: tuple[TokenRecord, ...]
    forms: tuple[FormRecord, ...]
    tokens_before: int
    rows_before: int
    rows_after: int
    padding_overwritten: tuple[int, ...]
    grown_tensors: Mapping[str, GrownTensor]
    other_tensors: Mapping[str, str]  # hashes, the same before and after
    files: Mapping[str, str]  # SHA-256 of each small file that was written, the undo file included
    undo: str  # the file that holds what this batch replaced
    decisions: Mapping[str, Decision] = field(default_factory=dict)
    extras: Extras = field(default_factory=lambda: Extras())
    pad_to: int = 1
    runs_network: bool = False  # no method of version 1 did
    language: Language | None = None
    renumbering: Renumbering | None = None  # then no token is listed, and reverting needs the original

    @property
    def way(self) -> Way:
        if self.renumbering:
            return "transplant" if self.renumbering.tokenizer else "prune"
        return "language" if self.language else "terms"

    @property
    def new_ids(self) -> list[int]:
        if self.renumbering:
            return [i for i, old in enumerate(self.renumbering.origins) if old < 0]
        return [token.id for token in self.tokens]

    @property
    def renamed(self) -> dict[int, str]:
        """The reserved tokens that markers took over, as they were spelt."""
        return {token.id: token.replaces for token in self.tokens if token.replaces is not None}

    @property
    def tokens_after(self) -> int:
        if self.renumbering:
            return len(self.renumbering.origins)
        return self.tokens_before + len(self.tokens) - len(self.renamed)

    @property
    def overwritten(self) -> list[int]:
        """The rows that the undo file keeps."""
        return [*self.renamed, *self.padding_overwritten]

    def origins(self, before: int) -> np.ndarray:
        """For each ID, the row that it took from a tensor of `before` rows, or -1."""
        origins = np.array(self.renumbering.origins) if self.renumbering else np.arange(self.tokens_before)
        origins[list(self.renamed)] = -1
        return np.where(origins < before, origins, -1)

    def old_rows(self, before: int) -> list[range]:
        """Where the rows that the batch did not change are now."""
        return _runs(np.flatnonzero(self.origins(before) >= 0))

    def source_rows(self, before: int) -> list[range]:
        """Where the same rows were."""
        origins = self.origins(before)
        return _runs(origins[origins >= 0])

    def new_rows(self, before: int, after: int) -> list[range]:
        if self.renumbering:
            return [*_runs(np.flatnonzero(self.origins(before) < 0)), range(self.tokens_after, after)]
        renamed = (range(i, i + 1) for i in self.renamed if i < before)
        return [*renamed, range(min(self.tokens_before, before), after)]

    def recipe(self, model: str) -> Recipe:
        """The same expansion, for another checkpoint."""
        reshape: Reshape | None = self.language
        if record := self.renumbering:
            reshape = (
                Transplant(record.tokenizer, record.uses_weights)
                if record.tokenizer
                else Prune(len(record.origins), record.origins)
            )
        return Recipe(
            model,
            self.terms,
            self.method,
            self.seed,
            whole_words=self.whole_words,
            reuse_reserved=bool(self.renamed),
            pad_to=self.pad_to,
            runs_network=self.runs_network,
            reshape=reshape,
        )

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> "Batch":
        nested = {
            "source": SourceRecord(**value["source"]),
            "terms": tuple(map(Term.from_json, value["terms"])),
            "skipped": tuple(Skipped(**item) for item in value["skipped"]),
            "tokens": tuple(
                TokenRecord(**item | {"old_ids": tuple(item["old_ids"])}) for item in value["tokens"]
            ),
            "forms": tuple(FormRecord(**item) for item in value["forms"]),
            "padding_overwritten": tuple(value["padding_overwritten"]),
            "grown_tensors": {
                name: _grown(name, item, value) for name, item in value["grown_tensors"].items()
            },
            "decisions": {term: Decision(**item) for term, item in value["decisions"].items()},
            "extras": extras_from_json(value.get("extras", {})),
            "language": Language.from_json(value["language"]) if value.get("language") else None,
            "renumbering": _renumbering(value["renumbering"]) if value.get("renumbering") else None,
        }
        numbers = {key: int(value[key]) for key in ("seed", "tokens_before", "rows_before", "rows_after")}
        numbers["pad_to"] = max(1, int(value.get("pad_to", 1)))
        hashes = {key: dict(value[key]) for key in ("files", "other_tensors")}
        return cls(**{**value, **nested, **numbers, **hashes})


def _grown(name: str, item: Mapping[str, Any], batch: Mapping[str, Any]) -> GrownTensor:
    """Before version 3, every tensor had the embedding's length, and only BART's bias lay across."""
    usual = {"rows_before": batch["rows_before"], "rows_after": batch["rows_after"]}
    sizes = {key: int(item.get(key, size)) for key, size in usual.items()}
    axis = int(item.get("axis", name.endswith("final_logits_bias")))
    return GrownTensor(item["old_rows"], item["new_rows"], axis=axis, source=item.get("source"), **sizes)


def _renumbering(item: Mapping[str, Any]) -> Renumbering:
    return Renumbering(**{**item, "origins": tuple(map(int, item["origins"]))})


def _runs(ids: np.ndarray) -> list[range]:
    parts = np.split(ids, np.flatnonzero(np.diff(ids) != 1) + 1)
    return [range(part[0], part[-1] + 1) for part in parts if len(part)]


def since_renumbering(batches: Sequence[Batch]) -> Sequence[Batch]:
    """The batches whose IDs still stand: the last that renumbered, and all after it."""
    return batches[max((at for at, batch in enumerate(batches) if batch.renumbering), default=0) :]


def manifest_text(batches: Sequence[Batch]) -> str:
    """A manifest travels with its model, so it names no folder of this machine."""
    stored = [asdict(batch) for batch in batches]
    for batch in stored:
        batch["source"]["name"] = portable(batch["source"]["name"])
        if donor := batch["extras"].get("donor"):
            donor["source"] = portable(donor["source"])
        # Long lists take one line.
        if renumbering := batch["renumbering"]:
            renumbering["tokenizer"] = renumbering["tokenizer"] and portable(renumbering["tokenizer"])
            renumbering["origins"] = orjson.Fragment(orjson.dumps(renumbering["origins"]))
        if language := batch["language"]:
            language["merges"] = orjson.Fragment(orjson.dumps(language["merges"]))
    manifest = {"version": MANIFEST_VERSION, "batches": stored}
    return orjson.dumps(manifest, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE).decode()


def read_manifest(path: Path) -> tuple[Batch, ...]:
    manifest = read_json_object(path)
    if isinstance(version := manifest.get("version"), int) and version > MANIFEST_VERSION:
        cause = f"It has version {version}, and this tokenloupe reads up to {MANIFEST_VERSION}."
        raise InputError(path, cause, "Update tokenloupe.")
    with blame(path, "It is not a manifest as tokenloupe writes them", "Restore the file, or remove it."):
        return tuple(map(Batch.from_json, manifest["batches"]))


def batches_of(model: str) -> tuple[Batch, ...]:
    """The expansions that a model has had; none if it has no manifest."""
    path = resolve_step(locate(model)).fetch(MANIFEST_NAME)
    return read_manifest(path) if path else ()
