"""Finding tokens by text, regular expression or ID."""

import math
import re
import time

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.errors import InputError
from tokenloupe.vocabulary.packed import Packed, TokenTexts, fold

MAX_REGEX_SECONDS = 10.0
MAX_REGEX_REPEATS = 100_000
_AS_SHOWN = str.maketrans({"·": " ", "↵": "\n", "→": "\t", "Ġ": " ", "▁": " "})
_ID_RANGE = re.compile(r"([0-9]{1,12})(?:[-–]([0-9]{0,12}))?")


def find_text(texts: TokenTexts, query: str) -> np.ndarray:
    """Tokens that contain the query in any case, shortest first. `·` may stand for a space."""
    spellings = {query, query.translate(_AS_SHOWN)}
    matches = np.zeros(len(texts), dtype=bool)
    for spelling in spellings:
        matches[texts.folded.containing(fold(spelling.encode(errors="replace")))] = True
    found = np.flatnonzero(matches)
    # As 16-bit numbers they get numpy's radix sort.
    return found[np.argsort(texts.folded.lengths[found].astype(np.uint16), kind="stable")]


def find_ids(query: str, *id_columns: np.ndarray) -> np.ndarray:
    """Entries that have one of the IDs, given as in "50256", "100-200" or "50000-", in any column."""
    matches = np.zeros(len(id_columns[0]), dtype=bool)
    unseparated = re.sub(r"(?<=\d),(?=\d{3}(?!\d))", "", query)
    for part in re.sub(r"\s*([-–])\s*", r"\1", unseparated).replace(",", " ").split():
        match = _ID_RANGE.fullmatch(part)
        if match is None:
            raise InputError("The search", "It is not an ID.", "Type numbers, such as 262 or 100-200.")
        first = int(match[1])
        last = first if match[2] is None else int(match[2] or 10**12)
        for ids in id_columns:
            matches |= (ids >= first) & (ids <= last)
    return np.flatnonzero(matches)


def find_regex(texts: Packed, pattern: str) -> np.ndarray:
    """Tokens in which the pattern matches. Too slow for the interface thread, so it is a job."""
    import regex

    # The compiler writes every required repeat out, and nested ones multiply.
    counts = re.findall(r"\{(\d+)|\)\+", "".join(pattern.split()))
    if math.prod(max(1, int(least or 2)) for least in counts) > MAX_REGEX_REPEATS:
        raise InputError("The search", "Its repeat counts are too large.", "Use smaller ones, or + and *.")
    try:
        search = regex.compile(pattern).search
    except (regex.error, RecursionError, OverflowError) as error:
        cause = f"It is not a valid regular expression ({error})."
        raise InputError("The search", cause, "Correct it, or search by text.") from None
    data, edges, found = texts.data, texts.edges.tolist(), []
    deadline = time.thread_time() + MAX_REGEX_SECONDS
    try:
        for index in range(len(texts)):
            if index % 512 == 0:
                progress.check_cancelled()
                if time.thread_time() > deadline:
                    raise TimeoutError
            token = data[edges[index] : edges[index + 1]].decode(errors="replace")
            if search(token, timeout=MAX_REGEX_SECONDS / 10):
                found.append(index)
    except TimeoutError:
        cause = "The regular expression takes too long."
        raise InputError("The search", cause, "Avoid repeats inside repeats, such as (a+)+.") from None
    return np.array(found, dtype=np.int64)
