"""Where helpers keep the models that they build for many tests.

It is inside pytest's own folder. A name from `tempfile` has random letters, which would get into reports and
messages, and now and then spell what a test says is absent from them.
"""

from pathlib import Path

root: Path  # conftest.py sets it
