"""A repair in the making: the changes so far, kept in memory until they are written."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from tokenloupe.checks.architecture import declared_tying
from tokenloupe.checks.case import Case, Reference
from tokenloupe.checks.sources import Sources
from tokenloupe.checks.starting_rows import starting_rows
from tokenloupe.checks.vocabularies import added_entries, rebuilt
from tokenloupe.core.roles import text_config
from tokenloupe.core.tokenizer import ROLES, Tokenizer
from tokenloupe.formats.writer import TensorEdit, json_text, tokenizer_files


@dataclass(frozen=True)
class Change:
    """One thing that a repair does: where, and the value before and after."""

    code: str
    place: str
    before: str
    after: str


class Draft:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.case = Case(sources, configs=deepcopy(sources.configs))
        self.code = ""  # of the check that is being repaired
        self.changes: list[Change] = []
        self.edits: dict[str, TensorEdit] = {}
        self.dropped: list[str] = []
        self._changed_configs: set[str] = set()
        self._writes_tokenizer = sources.serving is not None

    def note(self, place: str, before: object, after: object) -> None:
        self.changes.append(
            Change(self.code, place, "not set" if before is None else str(before), str(after))
        )

    def use_tokenizer(self, tokenizer: Tokenizer) -> None:
        self.case = Case(self.sources, tokenizer, self.case.configs)
        self._writes_tokenizer = True

    def restore_vocabulary(self, reference: Reference) -> None:
        """Go back to the reference's tokenizer. Tokens added past its end keep their IDs where they can."""
        current, restored = self.case.tokenizer, reference.tokenizer
        is_related = (
            current.spelling == restored.spelling and len(reference.difference.replaced) < current.size / 20
        )
        if is_related and not reference.is_own:
            extra = [
                entry
                for entry in added_entries(current)
                if entry["id"] >= restored.size and restored.backend.token_to_id(entry["content"]) is None
            ]
            extra = [entry for place, entry in enumerate(extra) if entry["id"] == restored.size + place]
            restored = rebuilt(restored, {"added_tokens": added_entries(restored) + extra})
            roles = {f"{role}_token": current.role_token(role) for role in ROLES}
            kept = {
                key: text
                for key, text in roles.items()
                if text and restored.backend.token_to_id(text) is not None
            }
            template = {"chat_template": current.chat_template} if current.chat_template else {}
            restored = rebuilt(restored, config=restored.config | kept | template)
        self.note(
            "tokenizer",
            f"{current.size:,} tokens",
            f"{restored.size:,} tokens, from {reference.tokenizer.name}",
        )
        self.use_tokenizer(restored)

    def edit_tokenizer(
        self, spec: dict[str, Any] | None = None, config: dict[str, Any] | None = None
    ) -> None:
        """Replace top-level parts of tokenizer.json, and settings of its config (None removes one)."""
        old = self.case.stored_tokenizer
        assert old is not None
        removed = {key for key, value in (config or {}).items() if value is None}
        settings = {key: value for key, value in (old.config | (config or {})).items() if key not in removed}
        self.use_tokenizer(rebuilt(old, spec, settings))

    def set_config(self, name: str, path: Sequence[str], value: object) -> None:
        """`path` leads through nested objects to a key."""
        part = self.case.configs.setdefault(name, {})
        for key in path[:-1]:
            part = part[key]
        if part.get(path[-1]) != value:
            self.note(f"{name}: {'.'.join(path)}", part.get(path[-1]), value)
            part[path[-1]] = value
            self._changed_configs.add(name)
            self.case = Case(self.sources, self.case.stored_tokenizer, self.case.configs)

    def set_model_setting(self, key: str, value: object) -> None:
        """Set a key of config.json wherever it is declared, and at least for the language model."""
        for path, part in list(_language_parts(self.case.config)):
            if key in part or part is text_config(self.case.config):
                self.set_config("config.json", (*path, key), value)

    @property
    def row_count(self) -> int:
        edit = self.edits.get(self.case.checkpoint.roles.embeddings[0])
        return edit.rows if edit else self.case.row_count

    def vocabulary_tensors(self, which: str | None = None) -> list[str]:
        """The stored tensors with a row per token: all, or those that hold the "embedding" or the "head"."""
        roles, has_own_head = self.case.checkpoint.roles, "head" in self.case.matrices
        head = [roles.head] if roles.head else []
        if which == "head":
            return head
        if which == "embedding":
            return [*roles.embeddings, *(() if has_own_head else head)]
        return [*roles.embeddings, *head, *roles.biases]

    def set_rows(self, name: str, values: Mapping[int, np.ndarray], rows: int | None = None) -> None:
        old = self.edits.get(name) or TensorEdit(self.case.checkpoint.tensors[name].shape[0], {})
        length = rows or old.rows
        merged = {**old.values, **values}
        self.edits[name] = TensorEdit(length, {row: value for row, value in merged.items() if row < length})

    def resize(self, rows: int) -> None:
        """Give the embedding, the head and its bias this many rows. New ones start from their pieces."""
        tensors, roles = self.case.checkpoint.tensors, self.case.checkpoint.roles
        for name in self.vocabulary_tensors():
            length = self.edits[name].rows if name in self.edits else tensors[name].shape[0]
            if length != rows:
                values = starting_rows(self.case, tensors[name], range(length, rows))
                if name == roles.head and declared_tying(self.case.config):
                    shared = range(length, min(rows, self.case.row_count))
                    values |= zip(shared, self.case.checkpoint.embedding.rows(shared), strict=True)
                self.set_rows(name, values, rows)
                self.note(name, f"{length:,} rows", f"{rows:,} rows")
        if self.case.config:
            self.set_model_setting("vocab_size", rows)

    def files(self) -> dict[str, str | None]:
        files: dict[str, str | None] = {
            name: json_text(self.case.configs[name]) for name in self._changed_configs
        }
        if self._writes_tokenizer:
            files |= tokenizer_files(self.case.tokenizer)
        return files


def _language_parts(
    config: Mapping[str, Any], path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Mapping[str, Any]]]:
    yield path, config
    inner = text_config(config)
    for key, value in config.items():
        if inner is not config and isinstance(value, dict) and text_config(value) is inner:
            yield from _language_parts(value, (*path, key))


def can_edit_rows(case: Case) -> bool:
    """An adapter's rows belong to its base, and quantised ones cannot be written."""
    checkpoint = case.sources.checkpoint
    if case.adapter or not checkpoint or checkpoint.file_format == "GGUF" or not checkpoint.roles.embeddings:
        return False
    names = filter(None, (*checkpoint.roles.embeddings, checkpoint.roles.head))
    stored = [checkpoint.tensors[name] for name in names]
    plain = ("float64", "float32", "float16", "bfloat16")
    return all(tensor.dtype in plain and len(tensor.shape) == 2 and tensor.shape[0] for tensor in stored)
