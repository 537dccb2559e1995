"""How jobs are told which tokenizer to use."""

from typing import Protocol

from tokenloupe.core.tokenizer import Tokenizer


class Openable(Protocol):
    """A plain value that a worker turns into a tokenizer, such as `compare.sources.TokenizerSource`."""

    def open(self) -> Tokenizer: ...
