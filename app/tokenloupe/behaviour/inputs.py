"""What is asked: which models, and what they are given to read."""

import json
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


def as_lines(chat: Chat) -> str:
    """JSON with a message on each line. Characters that an editor would change are escaped."""
    if chat.tools or chat.arguments:
        text = chat.as_json()
    else:
        text = "[" + ",\n ".join(json.dumps(each, ensure_ascii=False) for each in chat.messages) + "]"
    return text.translate({code: f"\\u{code:04x}" for code in (0xA0, 0x2028, 0x2029, 0xFDD0, 0xFDD1, 0xFEFF)})
