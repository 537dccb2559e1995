"""tokenloupe: see which embedding rows a text really hits. The public names live in `tokenloupe.api`."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from tokenloupe.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        # Resolved late, so that the window and its workers start without importing every feature.
        if not name.startswith("_") or name == "__all__":
            api = import_module("tokenloupe.api")
            if name == "__all__" or name in api.__all__:
                return getattr(api, name)
        raise AttributeError(f"module 'tokenloupe' has no attribute {name!r}")
