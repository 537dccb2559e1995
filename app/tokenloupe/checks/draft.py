"""A repair in the making: the changes so far, kept in memory until they are written."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tokenloupe.checks.case import Case, Reference
from tokenloupe.checks.sources import Sources
from tokenloupe.checks.starting_rows import starting_plan
from tokenloupe.checks.vocabularies import added_entries, rebuilt
from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.roles import text_config
from tokenloupe.core.tokenizer import PROCESSOR_TEMPLATE, ROLES, Tokenizer
from tokenloupe.expansion.rows import make_rows, starts_of, with_other_rows
from tokenloupe.formats.writer import Files, TensorEdit, json_text, tokenizer_files
from tokenloupe.formats.writer.templates import template_files
from tokenloupe.formats.writer.tensors import EDITABLE_DTYPES
from tokenloupe.saving.resize import Resize, plan_resize, token_tables

MODELFILE = "Modelfile"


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
        self._tokens = 0
        self._resize: Resize | None = None
        self._given: dict[str, dict[int, np.ndarray]] = {}  # by tensor and ID
        self._restarted: dict[str, set[int]] = {}  # IDs, by the role of their table
        self._changed_configs: set[str] = set()
        self._writes_tokenizer = sources.serving is not None
        self.template: str | None = None  # the chat template that every file of the copy is to hold
        self.modelfile: str | None = None
        self.advice: list[str] = []
        # A GGUF file is never rewritten, so its "copy" holds only the small files that serve it.
        self.copies_model = not self.case.gguf

    @property
    def source(self) -> str:
        """What the copy is made from."""
        return self.sources.model_source if self.sources.adapter else self.sources.folder_source

    def note(self, place: str, before: object, after: object) -> None:
        self.changes.append(
            Change(self.code, place, "not set" if before is None else str(before), str(after))
        )

    def use_tokenizer(self, tokenizer: Tokenizer) -> None:
        self.case = Case(self.sources, tokenizer, self.case.configs)
        self._writes_tokenizer = True

    def use_template(self, template: str) -> None:
        """Make it the default chat template. The tokenizer's other files are copied as they are."""
        old = self.case.tokenizer
        named = old.chat_templates | {"default": template}
        listed = [{"name": name, "template": text} for name, text in named.items()]
        config = {key: value for key, value in old.config.items() if key != PROCESSOR_TEMPLATE}
        config["chat_template"] = listed if isinstance(config.get("chat_template"), list) else template
        self.case = Case(self.sources, rebuilt(old, config=config), self.case.configs)
        self.template = template
        # An adapter may rely on its base's tokenizer, and transformers cannot load every format.
        self._writes_tokenizer |= self.sources.location.fetch("tokenizer.json") not in old.files[:1]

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
        """Set a key in the config file `name`. `path` leads to it through nested objects."""
        part = self.case.configs.setdefault(name, {})
        for key in path[:-1]:
            part = part[key]
        if part.get(path[-1]) != value:
            self.note(f"{name}: {'.'.join(path)}", part.get(path[-1]), value)
            part[path[-1]] = value
            self._changed_configs.add(name)
            self.case = Case(self.sources, self.case.stored_tokenizer, self.case.configs)

    def set_model_setting(self, key: str, value: object) -> None:
        """Set a key of config.json at its top, for the language model, and wherever it is between them."""
        for path, part in list(_language_parts(self.case.config)):
            if key in part or not path or part is text_config(self.case.config):
                self.set_config("config.json", (*path, key), value)

    def resize(self, tokens: int = 0) -> None:
        """Give every table a row for so many tokens at least, and make the config say its size."""
        self._tokens = max(self._tokens, tokens)
        earlier = self._resize.rows if self._resize else {}
        self._resize = plan_resize(self.case.checkpoint, self._tokens, config=self.case.config)
        for table in self._resize.tables:
            before, after = earlier.get(table.name, table.rows), self._resize.rows[table.name]
            if before != after:
                self.note(table.name, f"{before:,} rows", f"{after:,} rows")
        for path, size in self._resize.settings.items():
            self.set_config("config.json", path, size)

    def restore_rows(self, base: Checkpoint) -> None:
        """Take the rows that a table lacks from the base."""
        self.resize(len(base.embedding))
        assert self._resize
        theirs = {t.name if t.role == "other" else t.role: t for t in reversed(token_tables(base))}
        for table in self._resize.tables:
            key = table.name if table.role == "other" else table.role
            if source := theirs.get(key, theirs["embedding"] if key == "head" else None):
                rows = source.matrix(base).take(slice(table.rows, self._resize.rows[table.name]))
                self._given[table.name] = dict(enumerate(rows, table.rows))

    def restart_rows(self, matrix: str, ids: Collection[int]) -> None:
        """Start these rows of the "embedding" or the "head" afresh."""
        self.resize()
        is_shared = matrix == "embedding" and "head" not in self.case.matrices
        for role in (matrix, "head") if is_shared else (matrix,):
            self._restarted.setdefault(role, set()).update(ids)

    def edits(self, method: str) -> tuple[dict[str, TensorEdit], str]:
        """The changes to the tensors; and why the model could not be run, if new rows are blends for that."""
        if not (resize := self._resize):
            return {}, ""
        checkpoint, tokenizer = self.case.checkpoint, self.case.stored_tokenizer
        values = {table.name: dict(self._given.get(table.name, {})) for table in resize.tables}
        if (head := checkpoint.roles.head) in values and self.case.ties_head:
            shared = range(checkpoint.tensors[head].shape[0], len(checkpoint.embedding))
            values[head] |= zip(shared, checkpoint.embedding.rows(shared), strict=True)
        size, unread = tokenizer.size if tokenizer else 0, ""
        wanted = {
            table: {*range(table.rows, min(size, resize.rows[table.name]))} - values[table.name].keys()
            | self._restarted.get(table.role, set())
            for table in resize.tables
        }
        if tokenizer and (ids := set().union(*wanted.values())):
            plan = starting_plan(checkpoint, tokenizer, ids, method)
            rows = make_rows(plan, plan.edit.tokens, starts_of(plan, plan.edit.tokens))
            rows, unread = with_other_rows(rows, plan, resize), rows.unread
            rows = replace(rows, head=None) if self.case.ties_head else rows
            for table, own in wanted.items():
                values[table.name] |= {i: rows.of(table)[plan.edit.places[i]] for i in own}
        changed = (t for t in resize.tables if values[t.name] or resize.rows[t.name] != t.rows)
        return {table.name: resize.edit(checkpoint, table, values[table.name]) for table in changed}, unread

    def files(self) -> Files:
        location = self.sources.location
        files: dict[str, str | bytes | None] = {
            name: json_text(self.case.configs[name]) for name in self._changed_configs
        }
        if self._writes_tokenizer:
            files |= tokenizer_files(self.case.tokenizer, location.names())
        if self.template is not None:
            files |= template_files(self.template, location if self.copies_model else None, files)
        if self.modelfile is not None:
            files[MODELFILE] = self.modelfile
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
    return all(
        tensor.dtype in EDITABLE_DTYPES and len(tensor.shape) == 2 and tensor.shape[0] for tensor in stored
    )
