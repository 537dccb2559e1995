"""One reader per checkpoint format. Each builds the same `Checkpoint`."""

from tokenloupe.formats.checkpoints.reader import read_checkpoint

__all__ = ["read_checkpoint"]
