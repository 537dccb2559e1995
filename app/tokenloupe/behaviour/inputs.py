"""What is asked: which models, and what they are given to read."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tokenloupe.core.chat import Chat

if TYPE_CHECKING:  # the window imports this module at its launch
    from tokenloupe.conversation.settings import Loss
    from tokenloupe.formats.data import DataSource


@dataclass(frozen=True)
class SampleAt:
    """One row of training data, as the run's trainer would prepare it."""

    data: "DataSource"
    place: int = 0  # among the rows, from 0
    loss: "Loss | None" = None  # None: as the run's files say, else the trainer's default


Input = str | Chat | SampleAt


@dataclass(frozen=True)
class Request:
    model: str
    given: Input
    against: str | None = None  # None: the model's base, if that is on this machine; "": no other model
    special_tokens: bool = False  # for a text: whether BOS and the like are added
    ask_first: bool = False  # raise `Costly` rather than start a download or a long run
