"""What every benchmark shares: a line of results, and ways to time and weigh work."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psutil

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@dataclass(frozen=True)
class Line:
    """Work beside its baseline. The target holds when `value / baseline_value` is at most `at_most`."""

    work: str
    value: float
    baseline: str
    baseline_value: float
    at_most: float
    unit: Literal["s", "MB"] = "s"

    @property
    def ratio(self) -> float:
        return self.value / self.baseline_value


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def private_megabytes(process: psutil.Process | None = None) -> float:
    """Resident memory without mapped files, which the system can drop at any time."""
    memory = (process or psutil.Process()).memory_info()
    return (memory.rss - getattr(memory, "shared", 0)) / 1e6
