"""Where IDs are not what encoding their own text would give."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from tokenloupe.core import progress
from tokenloupe.core.tokenizer import Tokenizer

_WINDOW = 48  # tokens in which two encodings are expected to meet again


class Difference(NamedTuple):
    start: int  # places among the IDs
    stop: int
    expected: list[int]


def differences(tokenizer: Tokenizer, ids: Sequence[int | None]) -> list[Difference]:
    """None stands for a hole. The text between two special tokens is encoded alone, as tokenizers do."""
    holes = None, tokenizer.unknown_id
    found = []
    start = 0
    for is_text, group in groupby(ids, lambda each: each not in holes and each not in tokenizer.special_ids):
        stretch = [each or 0 for each in group]
        stop = start + len(stretch)
        if is_text:
            # A hole may cut a character or a run of blanks in two, and so may the ends of a list.
            text = _text(tokenizer, stretch)
            opens_cut = text.startswith("\ufffd") and (start == 0 or ids[start - 1] in holes)
            if stop == len(ids):
                ends_cut = text.endswith(("\ufffd", " "))
            else:
                ends_cut = ids[stop] in holes and text.endswith(("\ufffd", " ", "\n", "\t"))
            for first, last, expected in _compare(stretch, _encoded_again(tokenizer, stretch, text)):
                if not (first == 0 and opens_cut) and not (last == len(stretch) and ends_cut):
                    found.append(Difference(start + first, start + last, expected))
        start = stop
    return found


def _text(tokenizer: Tokenizer, ids: list[int]) -> str:
    if tokenizer.spelling.byte_level:  # its decoder takes an added "ü" for a byte
        return tokenizer.bytes_of(ids).decode(errors="replace")
    return tokenizer.decode(ids)


def _encoded_again(tokenizer: Tokenizer, ids: list[int], text: str) -> list[int]:
    """SentencePiece and WordPiece open a text with a word, which a generated answer need not do."""
    again = tokenizer.encode_ids([text])[0]
    if not _opens_word(tokenizer, again) or _opens_word(tokenizer, ids):
        return again
    word = next((place for place in range(len(ids)) if _opens_word(tokenizer, ids[place : place + 1])), None)
    if word is None:  # a script without spaces: only the opening space differs
        return again[1:] if tokenizer.token_bytes(again[0]) == b" " else [ids[0], *again[1:]]
    return [*ids[:word], *tokenizer.encode_ids([_text(tokenizer, ids[word:])])[0]]


def _opens_word(tokenizer: Tokenizer, ids: list[int]) -> bool:
    return tokenizer.bytes_of(ids[:1]).startswith(b" ")


def _compare(ids: list[int], again: list[int]) -> Iterator[Difference]:
    """A window at a time, since matching whole lists takes quadratic time."""
    here = there = 0
    while here < len(ids) or there < len(again):
        if ids[here : here + 1] == again[there : there + 1]:
            here += 1
            there += 1
            continue
        progress.report("Encoding the text again", here, len(ids))
        ours, theirs = ids[here : here + _WINDOW], again[there : there + _WINDOW]
        meeting = SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks()[0]
        if meeting.a:
            yield Difference(here, here + meeting.a, theirs[: meeting.b])
        elif here < len(ids):  # a token is missing before this one
            yield Difference(here, here + 1, theirs[: meeting.b + 1])
        else:
            yield Difference(here - 1, here, [ids[-1], *theirs])
        here += meeting.a
        there += meeting.b
