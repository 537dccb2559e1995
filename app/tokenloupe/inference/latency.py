"""How long a network really takes on given token IDs, on this machine."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from tokenloupe.core import progress
from tokenloupe.core.errors import blame

_ROUNDS = 3
_LONGEST_WINDOW = 2048


@dataclass(frozen=True)
class Latency:
    tokens: int
    seconds: float  # the median of the rounds
    fastest: float
    slowest: float
    device: str


def measure_latencies(
    runs: Sequence[tuple[Any, Sequence[Sequence[int]]]], rounds: int = _ROUNDS
) -> list[Latency]:
    """For each network and its documents, the time to read them one at a time.

    The runs take turns, so that a machine that is busy for a while slows them alike. A document longer
    than the network's context is read in windows.
    """
    prepared = [(network, _windows(network, documents)) for network, documents in runs]
    times: list[list[float]] = [[] for _ in runs]
    for network, windows in prepared:
        _read(network, windows[:2])  # the first pass pays for allocation
    for turn in range(rounds * len(runs)):
        progress.report("Timing the model", turn, rounds * len(runs))
        times[turn % len(runs)].append(_read(*prepared[turn % len(runs)]))
    return [
        Latency(
            sum(window.numel() for window in windows),
            statistics.median(seconds),
            min(seconds),
            max(seconds),
            network.device.type,
        )
        for (network, windows), seconds in zip(prepared, times, strict=True)
    ]


def _windows(network: Any, documents: Sequence[Sequence[int]]) -> list[Any]:
    declared = getattr(network.config.get_text_config(), "max_position_embeddings", None) or 512
    size = max(1, min(declared - 2, _LONGEST_WINDOW))  # RoBERTa's positions start at 2
    rows = network.get_input_embeddings().weight.shape[0]
    # Time depends on how many IDs there are, not on which, so those past the last row may wrap round.
    return [
        torch.tensor([list(ids[start : start + size])], device=network.device) % rows
        for ids in documents
        for start in range(0, len(ids), size)
    ]


def _read(network: Any, windows: Sequence[Any]) -> float:
    reader = network.get_encoder() if network.config.is_encoder_decoder else network
    started = time.perf_counter()
    with torch.inference_mode(), blame("The model", "It failed while being timed", "Check it in Doctor."):
        for window in windows:
            progress.check_cancelled()
            reader(input_ids=window)
    if network.device.type != "cpu":
        getattr(torch, network.device.type).synchronize()
    return time.perf_counter() - started
