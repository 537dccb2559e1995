"""One reader per checkpoint format. Each builds the same `Checkpoint`."""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tokenloupe.core.checkpoint import Checkpoint
    from tokenloupe.formats.location import Location


def read_checkpoint(
    location: "Location", open_base: "Callable[[str], Checkpoint] | None" = None
) -> "Checkpoint":
    """`open_base` opens an adapter's base. Without it, the base is read anew."""
    # Late, because whoever needs only `names` or `stored` runs this file too.
    from tokenloupe.formats.checkpoints import reader
    from tokenloupe.formats.location import locate

    return reader.read_checkpoint(location, open_base or (lambda base: read_checkpoint(locate(base))))
