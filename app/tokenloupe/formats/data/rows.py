"""What a data source is, and what is read from it."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from tokenloupe.core.chat import Chat
from tokenloupe.core.errors import InputError

Record = tuple[int, Any]  # a line number, and a row as the file holds it
Say = Callable[[str], None]  # takes a note about the file that is being read
Documents = Literal["file", "paragraph", "line"]


@dataclass(frozen=True)
class DataSource(os.PathLike[str]):
    """A file, a folder or `-`, and how to read it. What is left None is worked out, and noted."""

    path: str
    field: str | None = None  # the one that holds the text
    encoding: str | None = None
    documents: Documents | None = None  # what a document is in a text file
    header: bool | None = None  # whether a table has one
    split: str | None = None  # one of a JSON object's lists, or a workbook's sheet

    def __post_init__(self) -> None:
        if self.documents not in (None, *get_args(Documents)):
            raise InputError(self.documents, "A document cannot be that.", "Use file, paragraph or line.")

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    @classmethod
    def of(cls, data: str | os.PathLike[str], field: str | None = None) -> "DataSource":
        source = data if isinstance(data, DataSource) else cls(os.fspath(data))
        return replace(source, path=os.fspath(source), field=field or source.field)


@dataclass(frozen=True)
class Row:
    """A document. `text` is a chat's contents on a line each, `prompt + completion`, or empty for IDs."""

    file: str
    line: int  # where it starts, from 1; in Parquet, Arrow and workbooks, the row's number
    text: str
    chat: Chat | None = None  # with ShareGPT's roles in the usual words
    as_written: Chat | None = None  # the same chat with the file's own roles, if they differ
    prompt_messages: int | None = None  # how many of the chat's are the prompt, if the rest is a completion
    prompt: str | None = None
    completion: str | None = None
    alpaca_chat: Chat | None = None  # an Alpaca row with its system and history, as a conversation
    rejected: "Row | None" = None  # of a preference pair; this row is then the chosen one
    ids: tuple[int, ...] | None = None
    labels: tuple[int, ...] | None = None
    dialect: Literal["", "ShareGPT", "Alpaca", "UltraFeedback", "implicit prompt", "batch"] = ""
    unread: tuple[str, ...] = ()  # what it holds that is not text or is not understood, such as "image parts"


class Ambiguous(InputError):
    """The file can be read in several ways, so the user must choose."""


def broken_row(file: object, line: int, problem: str, fix: str = "Mend or remove that row.") -> InputError:
    place = "Row" if str(file).lower().endswith((".parquet", ".pq", ".arrow", ".xlsx")) else "Line"
    return InputError(file, f"{place} {line} {problem}.", fix)
