"""Pasted IDs as text, under one tokenizer."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from tokenloupe.compare.pasted_ids import IdList
from tokenloupe.compare.reencoding import differences
from tokenloupe.compare.sense import log_odds
from tokenloupe.core.chat import IGNORED_LABEL
from tokenloupe.core.display import isolate, shorten, show_token
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.core.wording import count, listed

ABRIDGED, NO_LOSS = " […] ", " [-100] "  # what the text has in place of IDs that the paste lacks
_SHOWN_IDS = 8


@dataclass(frozen=True)
class Mismatch:
    """IDs that are not what encoding their text would give."""

    start: int  # in the pasted text
    end: int
    text: str
    ids: list[int]
    expected: list[int]

    def __str__(self) -> str:
        ours, theirs = (
            " ".join([*map(str, ids[:_SHOWN_IDS]), *["…"] * (len(ids) > _SHOWN_IDS)]) or "nothing"
            for ids in (self.ids, self.expected)
        )
        return f"{isolate(shorten(show_token(self.text), 40))} is {ours} here, and encodes as {theirs}."


@dataclass(frozen=True)
class DecodedList:
    name: str  # such as "input_ids"
    text: str
    loss_text: str | None  # what its labels spell


@dataclass(frozen=True)
class Reading:
    size: int  # of the vocabulary
    lists: list[DecodedList]
    mismatches: list[Mismatch]
    without_token: list[int]
    log_odds: float  # that the IDs are this tokenizer's

    @property
    def text(self) -> str:
        return "\n".join(each.text for each in self.lists)

    def range_sentence(self, who: str) -> str:
        missing = self.without_token
        numbers = listed(list(map(str, missing[:4])), len(missing))
        noun = "IDs" if len(missing) > 1 else "ID"
        return f"{who} has no token for {noun} {numbers}; its IDs run from 0 to {self.size - 1}."


def read_ids(tokenizer: Tokenizer, lists: Sequence[IdList]) -> Reading:
    distinct = dict.fromkeys(item.value for each in lists for item in each.items)
    missing = [
        each
        for each in distinct
        if each is not None and each != IGNORED_LABEL and tokenizer.piece(each) is None
    ]
    holes = {None, IGNORED_LABEL, *missing}
    decoded, mismatches = [], []
    judged: list[int | None] = []
    for each in lists:
        attended = each.attended
        for start, stop, expected in differences(tokenizer, [None if at in holes else at for at in attended]):
            ids = [at or 0 for at in attended[start:stop]]
            text = tokenizer.bytes_of(ids).decode(errors="replace")
            mismatches.append(
                Mismatch(each.items[start].start, each.items[stop - 1].end, text, ids, expected)
            )
        # Padding and a model's endless repetition say nothing of whose IDs they are.
        judged += [*(at for _, run in groupby(attended) for at in list(run)[:2]), None]
        loss_text = spell(tokenizer, [item.value for item in each.labels]) if each.labels else None
        decoded.append(
            DecodedList(each.name, spell(tokenizer, [item.value for item in each.items]), loss_text)
        )
    return Reading(tokenizer.size, decoded, mismatches, missing, log_odds(tokenizer, judged))


def spell(tokenizer: Tokenizer, ids: Sequence[int | None]) -> str:
    """The text, with a mark for each hole in it. Labels of -100 at either end leave none."""
    runs = [
        (known, list(run))
        for known, run in groupby(ids, lambda at: tokenizer.piece(at or 0) is not None and at is not None)
    ]
    parts = []
    for place, (known, run) in enumerate(runs):
        if known:
            parts.append(tokenizer.decode([at or 0 for at in run]))
            continue
        for at, _ in groupby(run):
            if at != IGNORED_LABEL:
                parts.append(ABRIDGED if at is None else f"<ID {at}>")
            elif 0 < place < len(runs) - 1:
                parts.append(NO_LOSS)
    return "".join(parts)


def describe_lists(lists: Sequence[IdList]) -> list[str]:
    """What holds whichever tokenizer reads them."""
    sentences = []
    if any(item.value is None for each in lists for item in each.items):
        sentences.append(f"{ABRIDGED.strip()} marks where the print is abridged; .tolist() prints all IDs.")
    if padding := sum(item.value == 0 for each in lists for item in each.mask or ()):
        sentences.append(f"The attention mask hides {count(padding, 'token')}.")
    pairs = [
        (item.value, label.value, following.value)
        for each in lists
        for item, label, following in zip(
            each.items, each.labels or (), [*each.items[1:], each.items[-1]], strict=False
        )
        if item.value is not None
    ]
    trained = [pair for pair in pairs if pair[1] != IGNORED_LABEL]
    if pairs:
        sentences.append(f"The labels put loss on {len(trained):,} of {count(len(pairs), 'token')}.")
    if other := [(label, following) for value, label, following in trained if label != value]:
        is_shifted = len(other) > 1 and sum(label != following for label, following in other) <= len(lists)
        sentences.append(
            "Each label is the ID that follows it; transformers' models shift the labels themselves."
            if is_shifted and 2 * len(other) > len(trained)
            else f"The label is not the token's own ID in {count(len(other), 'place')}."
        )
    if ignored := sum(item.value == IGNORED_LABEL for each in lists for item in each.items):
        sentences.append(f"-100 marks a token without loss, and has no text: {ignored:,} are left out.")
    return sentences
