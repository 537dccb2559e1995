"""Where each string of a JSON text stands in that text."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{},]')
_CHARACTER = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\?.")


class JsonString(NamedTuple):
    path: tuple[str | int, ...]  # the keys and list places that lead to it
    value: str
    positions: np.ndarray  # of each character of the value, and then of the closing quote


def json_strings(text: str) -> Iterator[JsonString]:
    """The strings of valid JSON that are values, not keys, in order."""
    path: list[str | int] = []
    expects_key = False
    for token in _TOKEN.finditer(text):
        if token[0] in "[{":
            expects_key = token[0] == "{"
            path.append("" if expects_key else 0)
        elif token[0] in "]}":
            expects_key = False
            path.pop()
        elif token[0] == ",":
            if isinstance(path[-1], int):
                path[-1] += 1
            else:
                expects_key = True
        elif expects_key:
            expects_key = False
            path[-1] = json.loads(token[0])
        else:
            yield JsonString(tuple(path), json.loads(token[0]), _positions(token))


def _positions(literal: re.Match[str]) -> np.ndarray:
    start, stop = literal.start() + 1, literal.end()
    if "\\" not in literal[0]:
        return np.arange(start, stop)
    return np.array([each.start() for each in _CHARACTER.finditer(literal.string, start, stop)])
