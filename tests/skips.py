"""With TOKENLOUPE_NO_SKIPS set, as `.ci/run` does, a skipped test fails unless its reason is allowed here."""

import os
import re

import pytest

from real import PYTHIA, SMOL, SMOL_INSTRUCT

# The reason that a skip gives, and the folders in which it is a failure all the same.
ALLOWED = {
    # The converter needs a checkout of llama.cpp, which no registry has.
    "LLAMA_CPP_DIR does not name": (),
    # conda-forge's llama.cpp does not know the newest pre-tokenizers yet.
    "this llama.cpp is older than the name": (),
    # The mirror of the Hub does not promise these. But nearly all of Doctor's cases are made from them.
    f"({PYTHIA}|{SMOL}|{SMOL_INSTRUCT}) cannot be downloaded": ("tests/checks/",),
}


def _is_allowed(reason, test):
    return any(re.match(start, reason) and not test.startswith(unless) for start, unless in ALLOWED.items())


def _judged(report):
    if report.skipped and os.environ.get("TOKENLOUPE_NO_SKIPS") and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if not _is_allowed(reason, report.nodeid):
            report.outcome = "failed"
            report.longrepr = f"It was skipped, which tests/skips.py does not allow here: {reason}"
    return report


# Reports are changed where they are made, which under xdist is in the workers.
@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _judged((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _judged((yield))
