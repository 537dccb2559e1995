"""What a model is given to read."""

from dataclasses import dataclass

from tokenloupe.core.chat import Chat
from tokenloupe.formats.data.rows import DataSource


@dataclass(frozen=True)
class SampleAt:
    """One row of training data."""

    data: DataSource
    place: int = 0  # among the rows, from 0


Input = str | Chat | SampleAt
