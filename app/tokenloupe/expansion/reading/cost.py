"""What running a model will cost on this machine, known before any of it is downloaded."""

import math
from dataclasses import dataclass

from tokenloupe.core import wording
from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.expansion.old_rows import OldRows
from tokenloupe.expansion.reading.words import word_ids
from tokenloupe.formats.checkpoints.safetensors import numpy_dtype
from tokenloupe.saving.resize import named_tables

USUAL_DEPTH = 1 / 3  # of the layers: where there is no time to measure it
DEEPEST = 2 / 3
DEPTH_WORDS, DEPTH_SPLITS = 1500, 200

_TARGET_SECONDS = 300
_FEWEST_WORDS, _MOST_WORDS = 2048, 65_536
_MOST_VALUES = 100_000_000  # of all the words' states
_EFFICIENCY = 0.6  # of a whole network, against bare matrix products
_LARGE_DOWNLOAD, _LONG_SECONDS = 2e9, 120


@dataclass(frozen=True)
class ReadingCost:
    """What building a model's dictionary will cost."""

    words: int
    all_words: int
    measures_depth: bool
    seconds: float
    download: int  # bytes

    @property
    def is_large(self) -> bool:
        """Whether the cost is high enough to ask the user first."""
        return self.download > _LARGE_DOWNLOAD or self.seconds > _LONG_SECONDS

    @property
    def sentence(self) -> str:
        words = f"{self.words:,}" + f" of its {self.all_words:,}" * (self.words < self.all_words)
        download = f", after a download of {wording.size(self.download)}" * bool(self.download)
        return f"The model reads {words} words once, in about {wording.duration(self.seconds)}{download}."


def seconds_per_token(checkpoint: Checkpoint, with_head: bool = True) -> float:
    """For one pass through all layers, in a large batch."""
    from tokenloupe.inference.network import operations_per_second

    tables = list(named_tables(checkpoint))
    weights = sum(math.prod(t.shape) for name, t in checkpoint.tensors.items() if name not in tables)
    weights += with_head * math.prod(checkpoint.tensors[tables[0]].shape)
    return 2 * weights / (_EFFICIENCY * operations_per_second())


def dictionary_cost(old: OldRows) -> ReadingCost:
    """The dictionary is sized to take about five minutes at most, in steps that hide the timing's noise."""
    checkpoint, all_words = old.checkpoint, len(word_ids(old))
    per_token = seconds_per_token(checkpoint, with_head=False) * (1 if checkpoint.kind == "decoder" else 3)
    depth_seconds = (DEPTH_WORDS + 2 * DEPTH_SPLITS) * DEEPEST * per_token
    measures_depth = depth_seconds < _TARGET_SECONDS / 4
    per_word = per_token * (1 / 2 if measures_depth else USUAL_DEPTH)
    affordable = min(_TARGET_SECONDS / per_word, _MOST_VALUES / old.embedding.width, _MOST_WORDS)
    words = min(all_words, max(_FEWEST_WORDS, 2 ** round(math.log2(max(1, affordable)))))
    remote = [tensor for tensor in checkpoint.tensors.values() if not tensor.is_local]
    # Whole files are fetched, so a tensor that is here already comes again with them.
    stored = checkpoint.tensors.values() if remote else ()
    download = sum(math.prod(tensor.shape) * numpy_dtype(tensor.dtype).itemsize for tensor in stored)
    seconds = words * per_word + measures_depth * depth_seconds
    return ReadingCost(words, all_words, measures_depth, seconds, download)
