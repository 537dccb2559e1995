"""Tokens that only the config files declare. They get the IDs that transformers would give them."""

from collections.abc import Callable, Iterable
from typing import Any

from tokenloupe.core import wording
from tokenloupe.core.errors import InputError
from tokenloupe.core.limits import MAX_VOCABULARY
from tokenloupe.formats.tokenizers.sidecars import AddedToken, named_tokens


def check_size(subject: object, tokens: int) -> None:
    if tokens > MAX_VOCABULARY:
        cause = f"It has {wording.count(tokens, 'token')}; the limit is {MAX_VOCABULARY:,}."
        raise InputError(subject, cause, "No real vocabulary is that large: check the file.")
    if tokens < 1:
        raise InputError(subject, "It has no tokens.", "Download or save it again.")


class Additions:
    """`entries` keep the IDs that were declared; `loaded` has those that `tokenizers` gives, without gaps."""

    def __init__(self, id_of: Callable[[str], int | None], next_id: int, present: Iterable[str] = ()) -> None:
        self._id_of = id_of
        self._next_id = next_id
        self._present = set(present)
        self.entries: list[AddedToken] = []
        self.loaded: dict[str, int] = {}
        self.notes: list[str] = []

    def add(self, token: AddedToken) -> bool:
        """Whether the token needed a new ID."""
        content = token["content"]
        if content in self._present:
            return False
        self._present.add(content)
        known = self._id_of(content)
        self.loaded[content] = self._next_id if known is None else known
        self._next_id += known is None
        declared = token["id"] if known is None and token["id"] is not None else self.loaded[content]
        self.entries.append(token | {"id": declared})
        return known is None

    def add_declared(self, numbered: Iterable[AddedToken], config: dict[str, Any]) -> None:
        moved = [
            token for token in numbered if self.add(token) and self.loaded[token["content"]] != token["id"]
        ]
        if moved:
            first = moved[0]
            self.notes.append(
                f"{wording.count(len(moved), 'added token')} cannot have the declared ID: "
                f"{first['content']!r} is declared as {first['id']:,} "
                f"and loads as {self.loaded[first['content']]:,}."
            )
        for key, token in named_tokens(config):
            if self.add(token) and key.endswith("_token"):
                self.notes.append(
                    f"The {key} {token['content']!r} is not in the vocabulary, "
                    f"so it gets the new ID {self.loaded[token['content']]:,} on load."
                )
