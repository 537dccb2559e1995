"""Where helpers keep the models that they build for many tests.

It is inside pytest's own folder. A name from `tempfile` has random letters, which would get into reports
and messages, and now and then spell what a test says is absent from them.
"""

import pickle
from functools import cache, wraps
from pathlib import Path

from filelock import FileLock

# conftest.py sets both.
root = Path()  # of this worker
shared = Path()  # of all xdist workers: build there only under `once`


def once(build):
    """Like `functools.cache`, across workers: the first to ask builds, and the others read its result."""

    @cache
    @wraps(build)
    def result(*names):
        saved = shared / f"{' '.join((build.__name__, *names))}.pickle"
        with FileLock(saved.with_suffix(".lock")):
            if not saved.exists():
                saved.write_bytes(pickle.dumps(build(*names)))
        return pickle.loads(saved.read_bytes())

    return result
