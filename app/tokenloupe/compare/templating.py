"""What came of rendering a conversation under a lane's template. The window imports this without Jinja."""

from dataclasses import dataclass

import numpy as np

from tokenloupe.core.chat import Chat
from tokenloupe.sources import Side


@dataclass(frozen=True)
class TemplateUse:
    own: str = ""  # the tokenizer's template for this conversation, whether or not an edit replaced it
    is_default: bool = True  # false if `own` is the one that it keeps for tools
    is_edited: bool = False
    rendered: str | None = None  # None without a template, or if it failed
    problem: str = ""
    line: int | None = None  # of the problem, from 1
    is_located: bool = True  # false if the template would not show where it puts the messages
    dropped: tuple[str, ...] = ()  # such as "the tool call of message 3"
    dropped_pieces: int = 0  # the stand-ins that the lane has for them
    drops_only_reasoning: bool = False  # many templates do that to earlier turns on purpose
    ignored: tuple[str, ...] = ()  # the arguments that it never reads

    @property
    def failure(self) -> str:
        """To follow "A's template"."""
        return f"fails{f' in line {self.line}' if self.line else ''}: {self.problem}."


@dataclass(frozen=True)
class Conversation:
    chat: Chat
    text: str  # what the lanes' offsets count in
    origins: np.ndarray | None  # for JSON: where each position of `text` lies in it, or -1
    uses: dict[Side, TemplateUse]
    notes: tuple[str, ...]  # on what was not read
