"""Writing a changed copy of a model: streamed, into a clean folder, all or nothing."""

from tokenloupe.formats.writer.belongings import LeftOut
from tokenloupe.formats.writer.checkpoint import (
    Files,
    Plan,
    local_checkpoint,
    model_folder,
    plan_checkpoint,
    side_files,
    write_checkpoint,
    write_files,
)
from tokenloupe.formats.writer.folder import atomic_folder, check_output
from tokenloupe.formats.writer.tensors import TensorEdit
from tokenloupe.formats.writer.tokenizer import json_text, tokenizer_files

__all__ = [
    "Files",
    "LeftOut",
    "Plan",
    "TensorEdit",
    "atomic_folder",
    "check_output",
    "json_text",
    "local_checkpoint",
    "model_folder",
    "plan_checkpoint",
    "side_files",
    "tokenizer_files",
    "write_checkpoint",
    "write_files",
]
