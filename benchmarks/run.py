"""Measure each piece of work beside its baseline, and print a Markdown table.

python benchmarks/run.py [name ...]
"""

import importlib
import platform
import sys

import psutil
from harness import Line, in_fresh_processes

NAMES = (
    "launch",
    "neighbours",
    "compare_page",
    "map",
    "stalls",
    "doctor",
    "behaviour",
    "expansion",
    "corpus",
    "hub_ranges",
)


def measure(name: str) -> list[Line]:
    return importlib.import_module(name).measure()


def amount(value: float, unit: str) -> str:
    if not unit:
        return f"{value:.3g}"
    if unit == "MB":
        return f"{value:,.0f} MB"
    return f"{value:.2f} s" if value >= 1 else f"{value * 1000:.{1 if value < 0.01 else 0}f} ms"


def times(ratio: float) -> str:
    return f"1/{1 / ratio:.1f}" if ratio <= 0.5 else f"{ratio:.2f}×"


def target(line: Line) -> str:
    if line.at_most is None:
        return ""
    return times(line.at_most) + ("" if line.ratio <= line.at_most else " **missed**")


def main() -> None:
    memory = psutil.virtual_memory().total / 2**30
    print(f"{platform.system()} {platform.machine()}, {psutil.cpu_count()} cores, {memory:.0f} GiB\n")
    print("| Work | Measured | Baseline | Ratio | Target |\n|---|--:|---|--:|--:|")
    for name in sys.argv[1:] or NAMES:
        for line in in_fresh_processes(measure, [name])[0]:
            measured, baseline = amount(line.value, line.unit), amount(line.baseline_value, line.unit)
            cells = line.work, measured, f"{line.baseline}: {baseline}", times(line.ratio), target(line)
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
