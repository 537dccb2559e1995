"""A checkpoint: a network's config and tensors, of which only those asked for are ever read."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from tokenloupe.core.errors import Choice, InputError
from tokenloupe.core.limits import MAX_VOCABULARY
from tokenloupe.core.matrix import Matrix
from tokenloupe.core.roles import ModelKind, find_roles, has_language_head, model_kind, text_config

MatrixName = Literal["input", "output"]  # the embedding, or the head


class Tensor(ABC):
    """One stored tensor. Its shape and dtype are known without reading it."""

    shape: tuple[int, ...]
    dtype: str  # as numpy names it, or the name of a quantisation

    @abstractmethod
    def array(self) -> np.ndarray:
        """The values, read-only, and mapped rather than copied where the format allows."""

    def matrix(self) -> Matrix:
        return Matrix(self.array())

    def peek(self, ids: Sequence[int]) -> np.ndarray:
        """A few float32 rows, without downloading the others."""
        return self.matrix().rows(ids)

    @property
    def is_local(self) -> bool:
        """False when reading it would start a download."""
        return True


class Checkpoint:
    """Opens even when it is broken, so that it can be diagnosed; `embedding` and `head` raise if unusable."""

    def __init__(
        self,
        name: str,
        tensors: Mapping[str, Tensor],
        config: Mapping[str, Any],
        *,
        file_format: str,
        files: Sequence[Path] = (),
        notes: Sequence[str] = (),
        alternatives: Sequence[Choice] = (),
    ) -> None:
        self.name = name
        self.tensors = dict(tensors)
        self.config = dict(config)  # in the form of config.json
        self.file_format = file_format
        self.files = tuple(files)
        self.notes = tuple(notes)  # caveats for the user
        self.alternatives = tuple(alternatives)  # other ways to open the same source, such as other steps
        self.text_config = text_config(self.config)
        self.roles = find_roles({key: tensor.shape for key, tensor in self.tensors.items()}, self.text_config)
        self.kind: ModelKind = model_kind(self.config, self.tensors)

    @cached_property
    def embedding(self) -> Matrix:
        if not self.roles.embeddings:
            raise InputError(
                self.name, "None of its tensors is a token embedding.", "Choose a text model's checkpoint."
            )
        return self._matrix(self.roles.embeddings[0])

    @property
    def parameters(self) -> int:
        return sum(math.prod(tensor.shape) for tensor in self.tensors.values())

    @property
    def has_head(self) -> bool:
        return bool(self.roles.head or self.roles.biases) or has_language_head(self.config)

    @cached_property
    def tied(self) -> bool:
        """Whether the head is the embedding: it is not stored, or stored as a copy."""
        # A multimodal model ties as its outer config says. Where that is silent, a missing head is tied.
        inner = self.text_config.get("tie_word_embeddings") if self.roles.head else None
        declared = self.config.get("tie_word_embeddings", inner)
        if self.roles.head is None or declared is False:
            return self.has_head and declared is not False
        stored = self.tensors[self.roles.head]
        embedding = self.tensors[self.roles.embeddings[0]]
        if stored.shape != embedding.shape or 0 in stored.shape:
            return False
        last = stored.shape[0] - 1
        sample = [last // 3, last]
        if stored.is_local and embedding.is_local:  # added tokens are at the end, so look closer there
            sample = [*range(0, last, last // 64 + 1), *range(max(0, last - 255), last + 1)]
        try:
            return np.array_equal(stored.peek(sample), embedding.peek(sample), equal_nan=True)
        except InputError:  # packed, or on the Hub and out of reach
            return bool(declared)

    @cached_property
    def head(self) -> Matrix:
        if self.tied:
            return self.embedding
        if self.roles.head is None:
            raise InputError(self.name, "It has no output head.", "Use the input rows.")
        return self._matrix(self.roles.head)

    @cached_property
    def bias(self) -> np.ndarray | None:
        """The head's bias, a float32 per row."""
        if not self.roles.biases:
            return None
        return self.tensors[self.roles.biases[0]].array().astype(np.float32).ravel()

    def _matrix(self, key: str) -> Matrix:
        tensor = self.tensors[key]
        if len(tensor.shape) != 2 or 0 in tensor.shape:
            raise InputError(
                self.name,
                f"{key} has the shape {list(tensor.shape)}, not a row per token.",
                "It was probably saved from a sharded run: gather the weights and save again.",
            )
        if tensor.shape[0] > MAX_VOCABULARY:
            cause = f"{key} has {tensor.shape[0]:,} rows, more than the limit of {MAX_VOCABULARY:,}."
            raise InputError(self.name, cause, "Choose a text model's checkpoint.")
        return tensor.matrix()
