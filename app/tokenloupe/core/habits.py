"""How a tokenizer splits numbers and indentation, found by encoding probes."""

import re
from dataclasses import dataclass

from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.core.wording import count

_NUMBERS = ("1234567", "1000000", "20242024", "19990000", "31415926")
_CODE = "if x:\n{}return"
_INDENT = 8


@dataclass(frozen=True)
class Habit:
    """How the tokenizer treats one sort of text, with the probe that shows it."""

    topic: str
    finding: str
    probe: str
    ids: tuple[int, ...]
    labels: tuple[str, ...]


def habit(tokenizer: Tokenizer, topic: str, finding: str, probe: str, special: bool = False) -> Habit:
    ids = tuple(tokenizer.encode_ids([probe], special)[0])
    return Habit(topic, finding, probe, ids, tuple(map(tokenizer.label, ids)))


def digits(tokenizer: Tokenizer) -> Habit:
    def group_sizes(ids: list[int]) -> list[int]:
        pieces = (tokenizer.text(token_id) or "" for token_id in ids)
        return [size for piece in pieces if (size := len(re.findall("[0-9]", piece)))]

    encoded = tokenizer.encode_ids(_NUMBERS)
    splits = list(map(group_sizes, encoded))
    longest = max((size for sizes in splits for size in sizes), default=0)
    if tokenizer.unknown_id in encoded[0] or not longest:
        finding = "Long numbers are lost"
    elif longest == 1:
        finding = "One token per digit"
    elif all(set(sizes[:-1]) == {longest} for sizes in splits):
        finding = f"Groups of {longest}, from the left"
    elif all(set(sizes[1:]) == {longest} for sizes in splits):
        finding = f"Groups of {longest}, from the right"
    else:
        finding = "Irregular groups, as learnt from text"
    return habit(tokenizer, "Digits", finding, _NUMBERS[0])


def indentation(tokenizer: Tokenizer) -> Habit:
    """What an indent adds to a line of code. It is lost if two depths give the same IDs."""
    indents = ("", " " * (_INDENT // 2), " " * _INDENT, "\t", "\t\t")
    none, half, spaces, tab, tabs = tokenizer.encode_ids([_CODE.format(indent) for indent in indents])

    def adds(ids: list[int]) -> str:
        return f"add {count(len(ids) - len(none), 'token') if len(ids) > len(none) else 'no token'}"

    if half == spaces:
        finding = "Indentation is lost"
    else:
        finding = f"{_INDENT} spaces {adds(spaces)}; " + (
            "tabs are lost" if tab == tabs else f"2 tabs {adds(tabs)}"
        )
    return habit(tokenizer, "Indentation", finding, _CODE.format(" " * _INDENT))
