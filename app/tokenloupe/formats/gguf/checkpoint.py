"""A GGUF model as a checkpoint, with its metadata in the form of config.json."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tokenloupe.core.checkpoint import Checkpoint, Tensor
from tokenloupe.core.errors import InputError
from tokenloupe.formats.gguf.choosing import missing_part, part_names, present_part
from tokenloupe.formats.gguf.header import GgufFile, read_gguf
from tokenloupe.formats.gguf.tensors import open_tensors

__all__ = ["GgufCheckpoint", "missing_part", "read_gguf_checkpoint"]

_MODEL_KEYS = {
    "hidden_size": "embedding_length",
    "max_position_embeddings": "context_length",
    "num_hidden_layers": "block_count",
    "vocab_size": "vocab_size",
}
_TOKEN_KEYS = {
    "bos_token_id": "bos_token_id",
    "eos_token_id": "eos_token_id",
    "pad_token_id": "padding_token_id",
}


class GgufCheckpoint(Checkpoint):
    def __init__(
        self, name: str, header: GgufFile, tensors: Mapping[str, Tensor], files: Sequence[Path]
    ) -> None:
        _reject_without_rows(header, tensors)
        super().__init__(name, tensors, _config(header, tensors), file_format="GGUF", files=files)
        self.metadata = header.metadata
        architecture = self.config["model_type"]
        if self.config["is_encoder_decoder"]:
            self.kind = "encoder-decoder"
        elif "bert" in architecture or "encoder" in architecture:
            self.kind = "encoder"
        stored = [self.tensors[key].dtype for key in (*self.roles.embeddings[:1], self.roles.head) if key]
        if quantised := sorted({dtype for dtype in stored if "float" not in dtype}):
            self.notes = (
                f"Its rows are quantised ({', '.join(quantised)}), so they only approximate the original.",
            )

    @property
    def has_head(self) -> bool:
        return self.roles.head is not None or self.kind != "encoder"


def _reject_without_rows(header: GgufFile, tensors: Mapping[str, Tensor]) -> None:
    if not tensors:
        cause = "It holds only a vocabulary, no weights."
        raise InputError(header.path, cause, "Open it as a tokenizer, and choose a whole model for the rows.")
    if header.get("general.type", str) == "adapter":
        cause = "It is a GGUF LoRA adapter, which has no rows of its own."
        raise InputError(header.path, cause, "Open the merged model, or the PEFT adapter that it came from.")


def _config(header: GgufFile, tensors: Mapping[str, Tensor]) -> dict[str, Any]:
    architecture = header.get("general.architecture", str) or "unknown"
    found = {name: header.metadata.get(f"{architecture}.{key}") for name, key in _MODEL_KEYS.items()}
    found |= {name: header.metadata.get(f"tokenizer.ggml.{key}") for name, key in _TOKEN_KEYS.items()}
    tokens = header.get("tokenizer.ggml.tokens", list)
    return {
        "model_type": architecture,
        # llama.cpp uses the embedding as the head whenever none is stored.
        "tie_word_embeddings": "output.weight" not in tensors,
        "is_encoder_decoder": any(name.startswith("dec.") for name in tensors),
        **({"vocab_size": len(tokens)} if tokens else {}),
        **{name: value for name, value in found.items() if isinstance(value, int)},
    }


def read_gguf_checkpoint(source: str, path: Path) -> Checkpoint:
    paths = [present_part(path, name) for name in part_names(path.name)]
    headers = [read_gguf(part) for part in paths]
    if (count := headers[0].get("split.count", int) or 1) > len(paths):
        cause = f"It is one of the {count} parts of a split GGUF model, but was renamed."
        raise InputError(path, cause, f"Name the parts NAME-00001-of-{count:05d}.gguf and so on.")
    tensors = {name: tensor for header in headers for name, tensor in open_tensors(header).items()}
    return GgufCheckpoint(source, headers[0], tensors, paths)
