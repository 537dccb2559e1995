"""What every benchmark shares: a line of results, and ways to time and weigh work."""

import multiprocessing
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import psutil

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@dataclass(frozen=True)
class Line:
    """Work beside its baseline. The target holds when `value / baseline_value` is at most `at_most`."""

    work: str
    value: float
    baseline: str
    baseline_value: float
    at_most: float | None = None  # None where there is no target
    unit: Literal["s", "MB", ""] = "s"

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


def best_in_turns(
    work: Callable[[], object], baseline: Callable[[], object], repeats: int
) -> tuple[float, float]:
    """So that a change in the machine's speed meets both."""
    rounds = [(best_time(work, 1), best_time(baseline, 1)) for _ in range(repeats)]
    return min(each[0] for each in rounds), min(each[1] for each in rounds)


def in_fresh_processes(work: Callable[[Any], Any], arguments: Iterable[object]) -> list[Any]:
    """One after the other, so that no run's imports, caches or memory colour the next."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        return list(pool.map(work, arguments))


def private_megabytes(process: psutil.Process | None = None) -> float:
    """Resident memory without mapped files, which the system can drop at any time."""
    memory = (process or psutil.Process()).memory_info()
    return (memory.rss - getattr(memory, "shared", 0)) / 1e6


@contextmanager
def peak_growth() -> Iterator[Callable[[], float]]:
    """Gives the most private memory, in megabytes, that this block has added so far."""
    seen, done = [private_megabytes()], threading.Event()

    def watch() -> None:
        while not done.wait(0.02):
            seen.append(private_megabytes())

    threading.Thread(target=watch).start()
    try:
        yield lambda: max(seen) - seen[0]
    finally:
        done.set()
