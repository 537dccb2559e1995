"""One reader per checkpoint format. Each builds the same `Checkpoint`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tokenloupe.core.checkpoint import Checkpoint
    from tokenloupe.formats.location import Location


def read_checkpoint(location: "Location") -> "Checkpoint":
    # Late, because the readers use the Hub's modules and those use this package's.
    from tokenloupe.formats.checkpoints import reader

    return reader.read_checkpoint(location)
