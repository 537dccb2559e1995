"""Doctor on the Llama-sized checkpoint, without the cross-check with transformers."""

import subprocess
import sys

from big_checkpoint import big_checkpoint
from harness import Line

# Each runs in a new process, so that nothing is cached or mapped yet; imports are not timed.
_READ = """
from tokenloupe.formats.loading import load_checkpoint
def work(model):
    checkpoint = load_checkpoint(model)
    for matrix in (checkpoint.embedding, checkpoint.head):
        matrix.stored.view("uint16").max()
"""
_DOCTOR = """
from tokenloupe.api.doctor import diagnose
from tokenloupe.checks.catalogue import all_checks
all_checks()
def work(model):
    assert not diagnose(model, quick=True).has_errors
"""
_TIMED = """
import sys, time
started = time.perf_counter()
work(sys.argv[1])
print(time.perf_counter() - started)
"""


def _seconds(script: str, model: str) -> float:
    return min(
        float(subprocess.check_output([sys.executable, "-c", script + _TIMED, model])) for _ in range(3)
    )


def measure() -> list[Line]:
    model = big_checkpoint()
    read = ("reading its embedding and head once", _seconds(_READ, model), 10)
    return [Line("Doctor on the big checkpoint", _seconds(_DOCTOR, model), *read)]
