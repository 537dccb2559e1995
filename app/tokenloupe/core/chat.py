"""A conversation, in the form that chat templates take."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

Message = Mapping[str, Any]

IGNORED_LABEL = -100  # the label of a token that carries no loss
REASONING_FIELDS = ("reasoning_content", "thinking", "reasoning")
TEXT_KEYS = ("text", "value", "content", "thinking")  # where a part of a message's content keeps its text


@dataclass(frozen=True)
class Chat:
    messages: tuple[Message, ...]
    tools: list[Any] | None = None
    arguments: Mapping[str, Any] = field(default_factory=dict)  # for the template, such as `enable_thinking`

    def first(self, count: int) -> "Chat":
        """The same conversation, cut after so many messages."""
        return replace(self, messages=self.messages[:count])

    def in_parts(self) -> "Chat":
        """With each content that is a string as one text part, as multimodal processors take it."""
        messages = (
            {**message, "content": [{"type": "text", "text": text}]}
            if isinstance(text := message.get("content"), str)
            else message
            for message in self.messages
        )
        return replace(self, messages=tuple(messages))

    @property
    def answer_places(self) -> list[int]:
        return [place for place, message in enumerate(self.messages) if message["role"] == "assistant"]

    def as_json(self) -> str:
        """As a row of training data, indented for a person to edit."""
        record = {"messages": self.messages, "tools": self.tools, "chat_template_kwargs": self.arguments}
        return json.dumps(
            {key: value for key, value in record.items() if value}, indent=1, ensure_ascii=False
        )


def text_key(part: object) -> str | None:
    """The key under which a part of a message's content holds text; None for an image and the like."""
    if not isinstance(part, dict):
        return None
    return next((key for key in TEXT_KEYS if isinstance(part.get(key), str)), None)


def content_text(message: Message) -> str:
    """A message's content without its reasoning field and its tool calls; of parts, those that are text."""
    content = message.get("content") or ""
    if not isinstance(content, list):
        return content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
    return "".join(
        part if isinstance(part, str) else part[key] if (key := text_key(part)) else "" for part in content
    )
