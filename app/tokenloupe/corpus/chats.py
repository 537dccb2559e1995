"""A corpus's conversations as each tokenizer's own chat template writes them."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from tokenloupe.conversation.pieces import Piece, has_reasoning, locate_pieces
from tokenloupe.conversation.render import render_chat
from tokenloupe.core import notes, progress, wording
from tokenloupe.core.chat import Chat, content_text
from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.data import DataReader, DataSource, Row
from tokenloupe.formats.data.fields import LAYOUTS
from tokenloupe.formats.data.reader import Decoder

_PATIENCE = 20  # seconds lost on failing rows; a template that loops takes seconds for each
_PARTS = {
    "tools": "the tools",
    "tool call": "tool calls",
    "arguments": "tool calls",
    "reasoning": "reasoning",
}
_ROLES = {"system": "system messages", "tool": "tool results"}


class Conversation(str):
    """A chat's plain text, with what each tokenizer's template makes of it."""

    renderings: list[str]
    is_partial: list[bool]  # whether each leaves something out


class ChatReader(DataReader):
    """A row on which any template fails is left out for all tokenizers, so that their totals compare."""

    # Many data sets keep the messages beside a `text` that some other template made of them.
    layouts = (
        *(each for each in LAYOUTS if each.shape in ("preference", "chat")),
        *(each for each in LAYOUTS if each.names == ("prompt", "completion")),
        *LAYOUTS,
    )

    def __init__(self, data: DataSource, tokenizers: Sequence[Tokenizer]) -> None:
        super().__init__(data)
        self._tokenizers = tokenizers
        self._counts: Counter[str] = Counter()
        self._first_failure = ""  # where it is
        self._first_cause = ""
        self._seconds_lost = 0
        self._dropped_by_shape: dict[object, list[tuple[str, ...]]] = {}
        # For each tokenizer: how many conversations lose each set of parts.
        self.dropped: list[Counter[tuple[str, ...]]] = [Counter() for _ in tokenizers]

    @property
    def rendered(self) -> int:
        return self._counts["rendered"]

    def documents(self, decode: Decoder | None = None) -> Iterator[str]:
        for row in self.rows():
            if not row.chat:
                self._counts["plain"] += 1
                yield row.text if row.text or not row.ids else self._decoded(row, decode)
            elif (conversation := self._rendered(row)) is not None:
                self._counts.update(rendered=1, pairs=bool(row.rejected))
                yield conversation
        if self._counts["failed"] and not self.rendered:
            raise self._hopeless("No conversation in it can be rendered.")
        name = Path(self.data.path).name
        notes.note(*(f"{name}: {sentence}" for sentence in self._caveats()))

    def _rendered(self, row: Row) -> Conversation | None:
        assert row.chat is not None
        if lacking := next((each for each in self._tokenizers if not each.chat_template), None):
            fix = "Choose the model's chat or instruct version, or count the conversations as plain text."
            raise InputError(lacking.name, "It has no chat template to count conversations with.", fix)
        conversation = Conversation(row.text)
        started = time.monotonic()
        try:
            conversation.renderings = [render_chat(tokenizer, row.chat) for tokenizer in self._tokenizers]
        except InputError as error:
            progress.check_cancelled()
            self._counts["failed"] += 1
            # The template's own message can quote the row, so it stays out of the notes, which reports show.
            if not self._first_failure:
                self._first_failure = f"line {row.line:,}, under {error.subject}"
                self._first_cause = error.cause
            self._seconds_lost += int(time.monotonic() - started)  # a quick refusal counts as none
            if self._seconds_lost > _PATIENCE:
                raise self._hopeless("Rendering its conversations does not end.") from None
            return None
        conversation.is_partial = self._count_dropped(row.chat, conversation.renderings)
        return conversation

    def _count_dropped(self, chat: Chat, renderings: list[str]) -> list[bool]:
        """It takes another rendering, so conversations of one shape are taken to lose the same parts."""
        turns = (
            (each["role"], bool(content_text(each)), bool(each.get("tool_calls")), has_reasoning(each))
            for each in chat.messages
        )
        shape = bool(chat.tools), repr(chat.arguments), *turns
        if shape not in self._dropped_by_shape:
            located = (
                locate_pieces(each, chat, text)
                for each, text in zip(self._tokenizers, renderings, strict=True)
            )
            self._dropped_by_shape[shape] = [_left_out(chat, pieces) for pieces in located]
        for counts, parts in zip(self.dropped, self._dropped_by_shape[shape], strict=True):
            if parts:
                counts[parts] += 1
        return list(map(bool, self._dropped_by_shape[shape]))

    def _hopeless(self, what: str) -> InputError:
        cause = f"{what} The first failure is at {self._first_failure}. {self._first_cause}"
        return InputError(self.data.path, cause, "Check the template and the roles of the messages.")

    def _caveats(self) -> Iterator[str]:
        counts = self._counts
        if not self.rendered:
            yield "It holds no conversations, so it was counted as plain text."
            return
        yield "Bytes, words and ratios include the text that each template adds."
        if counts["failed"]:
            rows = wording.count(counts["failed"], "conversation")
            yield (
                f"Left out for all tokenizers, because a template fails: {rows}, first at "
                f"{self._first_failure}."
            )
        if counts["plain"]:
            yield (
                "Counted as plain text, for holding no conversation: "
                f"{wording.count(counts['plain'], 'row')}."
            )
        if counts["pairs"]:
            yield "Of a preference pair, only the chosen conversation is counted."


def _left_out(chat: Chat, pieces: list[Piece] | None) -> tuple[str, ...]:
    if pieces is None:
        notes.note("Whether a template leaves out parts of some conversations could not be told.")
    return tuple(
        dict.fromkeys(
            _PARTS.get(piece.kind) or _ROLES.get(chat.messages[piece.message]["role"], "text of messages")
            for piece in pieces or ()
            if not piece.is_rendered
        )
    )
