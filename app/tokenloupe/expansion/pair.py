"""An original and its expansion, and all that can be said of them without running either."""

import platform
from collections import Counter
from collections.abc import KeysView, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version

import numpy as np

from tokenloupe import __version__
from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.errors import InputError
from tokenloupe.core.reserved import is_reserved
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.expansion import hashes
from tokenloupe.expansion.contents import added_parameters
from tokenloupe.expansion.example import differing
from tokenloupe.expansion.history.batches import checked_batches
from tokenloupe.expansion.manifest import MANIFEST_NAME, Batch, batches_of
from tokenloupe.expansion.passages import cut
from tokenloupe.expansion.plan import check_has_rows
from tokenloupe.expansion.recipe import Way
from tokenloupe.formats.checkpoints.adapter import AdapterCheckpoint
from tokenloupe.formats.checkpoints.safetensors import numpy_dtype
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
from tokenloupe.formats.location import locate
from tokenloupe.formats.writer import local_checkpoint, model_folder
from tokenloupe.saving.resize import token_tables

_EXAMPLE_BYTES = 80
_CHANGES_LISTED = 12


@dataclass(frozen=True)
class Piece:
    id: int
    label: str
    changed: bool


@dataclass(frozen=True)
class SplitExample:
    before: tuple[Piece, ...]
    after: tuple[Piece, ...]
    count: int = 1


@dataclass(frozen=True)
class Continued:
    prompt: str
    before: str
    after: str
    new_tokens: tuple[str, ...]  # that the expanded model wrote


@dataclass(frozen=True)
class Harm:
    """What the expansion changes on general text, where nothing should change."""

    words: int
    words_changed: int
    changes: tuple[SplitExample, ...]
    leak: float | None = None  # the mean probability given to new tokens
    bits_change: float | None = None
    samples: tuple[Continued, ...] = ()


@dataclass(frozen=True, eq=False)
class Pair:
    """The expansion may have been made by any tool, as long as the old tokens keep their IDs.

    Where tokenloupe renumbered them, no token counts as new, and the two are compared as wholes.
    """

    base: str
    expanded: str
    old: Tokenizer
    new: Tokenizer
    before: Checkpoint
    after: Checkpoint

    @cached_property
    def new_ids(self) -> KeysView[int]:
        ids = [*range(self.old.size, self.new.size), *renamed_tokens(self.old, self.new)]
        return dict.fromkeys(() if self.is_renumbered else ids).keys()

    @property
    def is_renumbered(self) -> bool:
        return any(batch.renumbering for batch in self.batches)

    @property
    def way(self) -> Way:
        """Of several, the one that changes most."""
        ways: tuple[Way, ...] = ("transplant", "prune", "language")
        return next((way for way in ways if any(batch.way == way for batch in self.batches)), "terms")

    @cached_property
    def old_ids(self) -> np.ndarray:
        """For each of the expansion's IDs, the original's that has the same row, or -1."""
        ids = np.arange(self.old.size)
        for batch in self.batches:
            origins = batch.origins(len(ids))
            ids = np.where(origins < 0, -1, ids[origins])
        return np.pad(ids, (0, max(0, self.new.size - len(ids))), constant_values=-1)

    @property
    def merged(self) -> str:
        """The source that holds the manifest: for an adapter, its base."""
        return self.after.base.name if isinstance(self.after, AdapterCheckpoint) else self.expanded

    @cached_property
    def batches(self) -> tuple[Batch, ...]:
        """The manifest's batches that lead from the original to the expansion."""
        batches, own = batches_of(self.merged), hashes.vocabulary_hash(self.old, self.old.size)
        return batches[
            next((at for at, batch in enumerate(batches) if batch.source.vocabulary == own), len(batches)) :
        ]

    def pieces(self, token_id: int) -> tuple[int, ...]:
        """The old tokens that a new one replaces."""
        if token_id not in self.new_ids:
            return (token_id,)
        if token_id in self._recorded:
            return tuple(piece for part in self._recorded[token_id] for piece in self.pieces(part))
        return tuple(self.old.encode_ids([self.new.text(token_id) or ""])[0])

    @cached_property
    def _recorded(self) -> dict[int, tuple[int, ...]]:
        tokens = (token for batch in self.batches for token in batch.tokens)
        return {t.id: t.old_ids for t in tokens if all(0 <= i < t.id for i in t.old_ids)}

    def growth(self) -> tuple[int, int]:
        """Added parameters, and their bytes."""
        before, after = self.before, self.after
        tables, longer = token_tables(before), len(after.embedding) - len(before.embedding)
        added = added_parameters(before, tables, {table.name: table.rows + longer for table in tables})
        size = added * numpy_dtype(before.embedding.dtype).itemsize
        for tensor in after.adapter.tensors.values() if isinstance(after, AdapterCheckpoint) else ():
            added += (values := int(np.prod(tensor.shape)))
            size += values * numpy_dtype(tensor.dtype).itemsize
        return added, size

    def example(self, text: str, count: int = 1) -> SplitExample:
        old, new = self.old.encode(text), self.new.encode(text)
        before, after = differing(old, new, self.old_ids)

        def pieces(tokenizer: Tokenizer, ids: np.ndarray, changed: list[bool]) -> tuple[Piece, ...]:
            pairs = zip(ids.tolist(), changed, strict=True)
            return tuple(Piece(i, tokenizer.label(i), is_changed) for i, is_changed in pairs)

        return SplitExample(pieces(self.old, old.ids, before), pieces(self.new, new.ids, after), count)

    def _differ(self, old: list[int], new: list[int]) -> bool:
        return old != self.old_ids[new].tolist()

    def examples(self, documents: Sequence[str]) -> tuple[SplitExample, ...]:
        """Two short passages that change: typical ones, not the best."""
        texts = list(
            dict.fromkeys(part for text in documents[:500] for part in cut(text[:800], _EXAMPLE_BYTES))
        )
        pairs = zip(texts, self.old.encode_ids(texts), self.new.encode_ids(texts), strict=True)
        changed = sorted(
            (len(new) / max(1, len(old)), text) for text, old, new in pairs if self._differ(old, new)
        )
        changed = [each for each in changed if len(each[1]) > _EXAMPLE_BYTES // 2] or changed
        middle = max(0, len(changed) // 2 - 1)
        return tuple(self.example(text) for _, text in changed[middle : middle + 2])

    def churn(self, texts: Sequence[str]) -> Harm:
        words = Counter(" " + word for text in texts for word in text.split())
        pairs = zip(words, self.old.encode_ids(list(words)), self.new.encode_ids(list(words)), strict=True)
        changed = Counter({word: words[word] for word, old, new in pairs if self._differ(old, new)})
        listed = tuple(self.example(word, count) for word, count in changed.most_common(_CHANGES_LISTED))
        return Harm(words.total(), changed.total(), listed)

    def provenance(self) -> dict[str, str]:
        facts = {}
        for title, source, tokenizer in (
            ("Original", self.base, self.old),
            ("Expanded", self.expanded, self.new),
        ):
            revision = locate(source).revision
            facts[f"{title} model"] = f"{source} at {revision}" if revision else source
            facts[f"{title} vocabulary, SHA-256"] = hashes.vocabulary_hash(tokenizer, tokenizer.size)
            checkpoint = local_checkpoint(self.merged if title == "Expanded" else source)
            facts[f"{title} embedding, XXH3"] = hashes.tensor_hash(
                checkpoint.tensors[checkpoint.roles.embeddings[0]]
            )
        if self.batches:
            facts["Manifest, SHA-256"] = hashes.file_hash(model_folder(self.merged) / MANIFEST_NAME)
            facts["Initialiser and seed"] = "; ".join(
                f"{batch.method}, {batch.seed}" for batch in self.batches
            )
        libraries = ", ".join(f"{name} {version(name)}" for name in ("torch", "transformers", "tokenizers"))
        return facts | {
            "Versions": f"tokenloupe {__version__}, {libraries}, Python {platform.python_version()}"
        }


def renamed_tokens(old: Tokenizer, new: Tokenizer) -> dict[int, str]:
    """Reserved tokens that have become markers, as they were spelt."""
    before = ((i, old.piece(i)) for i in new.special_ids)
    return {i: piece for i, piece in before if piece and piece != new.piece(i) and is_reserved(piece)}


def open_pair(base: str, expanded: str) -> Pair:
    sources = base, expanded
    old, new = map(load_tokenizer, sources)
    before, after = map(load_checkpoint, sources)
    pair = Pair(base, expanded, old, new, before, after)
    if pair.is_renumbered:
        checked_batches(pair.merged)
    elif new.size < old.size:
        cause = f"It has fewer tokens than {base}, so it is not an expansion of it."
        raise InputError(expanded, cause, "Give the original first, then the expanded model.")
    elif hashes.vocabulary_hash(new, old.size, renamed_tokens(old, new)) != hashes.vocabulary_hash(
        old, old.size
    ):
        cause = f"Its old tokens do not have the IDs that they have in {base}."
        raise InputError(expanded, cause, "Give the model that it was made from, or run Doctor on it.")
    check_has_rows(before, old)
    check_has_rows(after, new)
    if (before.kind, before.embedding.width) != (after.kind, after.embedding.width):
        raise InputError(
            expanded, f"It is another kind of network than {base}.", "Give the model it was made from."
        )
    return pair
