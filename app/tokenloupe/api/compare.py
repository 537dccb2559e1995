"""Comparing two tokenizers on a text, decoding IDs, and looking at a model's rows."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from tokenloupe.compare.comparison import Comparison, check_text, compare_text
from tokenloupe.compare.continuation import Continuation, continue_text
from tokenloupe.compare.decoding import DecodedList, Mismatch, describe_lists, read_ids
from tokenloupe.compare.id_verdict import judge_ids
from tokenloupe.compare.inspection import Neighbour, view_rows
from tokenloupe.compare.lanes import TextOptions, Token
from tokenloupe.compare.pasted_ids import parse_ids
from tokenloupe.compare.rows import RowNames
from tokenloupe.compare.sense import Sense, sense
from tokenloupe.compare.templating import TemplateUse
from tokenloupe.core.alignment import DROPPED, KINDS, Kind
from tokenloupe.core.chat import IGNORED_LABEL, Chat, Message
from tokenloupe.core.checkpoint import MatrixName
from tokenloupe.core.display import show_token
from tokenloupe.core.downloads import same_commits
from tokenloupe.core.errors import InputError
from tokenloupe.core.fit import Fit
from tokenloupe.core.neighbours import METRICS, Metric
from tokenloupe.core.notes import kept_in_result
from tokenloupe.formats.loading import Source
from tokenloupe.sources import Loader, Setup, Side, TokenizerSource

__all__ = [
    "Continuation",
    "DecodedList",
    "DecodedToken",
    "Decoding",
    "Fit",
    "Mismatch",
    "Neighbour",
    "Neighbourhood",
    "Region",
    "TextComparison",
    "Token",
    "Tokenization",
    "compare_tokenizers",
    "decode",
    "neighbours",
    "write_next",
]


@dataclass(frozen=True)
class Tokenization:
    source: str
    tokens: list[Token]
    dropped: list[tuple[int, int]]  # spans of visible text that no token covers
    fit: Fit | None
    notes: tuple[str, ...]
    rendered: str | None = None  # a conversation as its template writes it
    template_drops: tuple[str, ...] = ()  # such as "the tool call of message 3"


@dataclass(frozen=True)
class Region:
    start: int
    end: int
    kind: Kind


@dataclass(frozen=True)
class TextComparison:
    verdict: str
    a: Tokenization
    b: Tokenization
    regions: list[Region]  # they tile the text
    rows_named_by: str | None
    transcript: str | None = None  # of JSON messages: their words, in which the offsets count
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class DecodedToken:
    id: int
    text: str | None  # None if no token has this ID
    start: int  # where the number stands in the pasted text
    end: int
    sequence: int  # which of the lists it is in
    has_loss: bool | None  # None without labels


@dataclass(frozen=True)
class Decoding:
    text: str  # a line for each list
    tokens: list[DecodedToken]
    verdict: str
    sense: Sense  # "text", "jumble" or "cannot-tell"
    sequences: list[DecodedList]
    mismatches: list[Mismatch]
    out_of_range: list[int]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Neighbourhood:
    id: int
    text: str | None
    label: str
    neighbours: list[Neighbour]
    note: str  # which tokenizer names the rows


def _setup(a: Source | None, b: Source | None, model: Source | None, loader: Loader) -> Setup:
    first, second = (None if each is None else TokenizerSource(os.fspath(each), loader) for each in (a, b))
    return Setup(first, second, None if model is None else os.fspath(model))


@same_commits()
def compare_tokenizers(
    a: Source,
    b: Source,
    text: str | Chat | Sequence[Message] | Mapping[str, Any],
    *,
    model: Source | None = None,
    special_tokens: bool = False,
    chat_template: bool = False,
    templates: Mapping[Side, str] | None = None,
    loader: Loader = "files",
) -> TextComparison:
    """How two tokenizers split a text and, with a model, whether each ID hits the row trained for it.

    A list of messages, or a row with `messages` and `tools`, is rendered under each chat template. With
    `chat_template`, so is a text: as JSON, or as lines that begin "User:" and the like. `templates`, such as
    `{"b": source}`, replace the tokenizers' own.
    """
    setup = _setup(a, b, model, loader)
    is_chat = chat_template or bool(templates) or not isinstance(text, str)
    if not isinstance(text, str):
        text = text.as_json() if isinstance(text, Chat) else json.dumps(text)
    found = compare_text(setup, text, TextOptions(special_tokens, is_chat, templates or {}))
    conversation = found.conversation
    for side, use in conversation.uses.items() if conversation else ():
        if use.problem:
            fix = "Check the template and the roles of the messages."
            raise InputError(setup.tokenizers[side].source, f"Its chat template {use.failure}", fix)
    text = conversation.text if conversation else text
    spans = zip(pairwise(found.alignment.text_edges.tolist()), found.alignment.kinds.tolist(), strict=True)
    regions = [Region(start, end, KINDS[kind]) for (start, end), kind in spans if start < end]
    labeller = found.assessment.labeller if found.assessment else None
    return TextComparison(
        found.verdict.sentence,
        _tokenization(found, setup, "a", text),
        _tokenization(found, setup, "b", text),
        regions if regions or not text else [Region(0, len(text), "same")],
        labeller.source if labeller else None,
        text if conversation and conversation.origins is not None else None,
        found.notes,
    )


def _tokenization(found: Comparison, setup: Setup, side: Side, text: str) -> Tokenization:
    lane = found.lanes[side]
    use = found.conversation.uses[side] if found.conversation else TemplateUse()
    tokens = [lane.token(index, text) for index in range(len(lane))]
    return Tokenization(
        lane.name,
        [token for token in tokens if token.id != DROPPED],
        [(token.start, token.end) for token in tokens if token.id == DROPPED],
        found.assessment.fits[side] if found.assessment else None,
        setup.tokenizers[side].open().notes,
        use.rendered,
        use.dropped,
    )


@same_commits()
@kept_in_result
def decode(source: Source, ids: str | Iterable[Any], *, loader: Loader = "files") -> Decoding:
    """IDs as text, and whether they are what encoding that text would give.

    `ids` is what a log printed, or the thing itself: a list, an array, a tensor, or a batch with `input_ids`.
    An ID that no token has is shown by its number.
    """
    printed = ids if isinstance(ids, str) else json.dumps(ids, default=_as_json)
    check_text(printed)
    lists = parse_ids(printed)
    tokenizer = TokenizerSource(os.fspath(source), loader).open()
    reading = read_ids(tokenizer, lists)
    tokens = [
        DecodedToken(at, tokenizer.text(at), start, end, number, each.has_loss(place))
        for number, each in enumerate(lists)
        for place, (at, start, end) in enumerate(each.items)
        if at is not None and at != IGNORED_LABEL
    ]
    return Decoding(
        reading.text,
        tokens,
        judge_ids({"this tokenizer": reading}, lists).sentence,
        sense(reading.log_odds),
        reading.lists,
        reading.mismatches,
        reading.without_token,
        tuple(describe_lists(lists)),
    )


def _as_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else list(value)


@same_commits()
def neighbours(
    model: Source,
    token: int | str,
    *,
    k: int = 10,
    matrix: MatrixName = "input",
    metric: Metric = "cosine",
    tokenizer: Source | None = None,
    loader: Loader = "files",
) -> Neighbourhood:
    """The exact nearest rows of an ID or a token, without the row itself and without padding rows.

    `tokenizer` (by default the model's) turns a text into its ID. Rows are named by whichever fits.
    """
    if metric not in METRICS or matrix not in ("input", "output") or k < 1:
        raise ValueError(f"metric is one of {METRICS}, matrix is 'input' or 'output', and k is at least 1")
    names = RowNames(_setup(tokenizer, None, model, loader))
    rows = names.checkpoint.head if matrix == "output" else names.checkpoint.embedding
    row = (
        _find(token, os.fspath(model if tokenizer is None else tokenizer), loader)
        if isinstance(token, str)
        else token
    )
    if not 0 <= row < len(rows):
        raise InputError(os.fspath(model), f"It has no row {row}.", f"Its IDs run from 0 to {len(rows) - 1}.")
    view = view_rows(names, rows, [row], k, metric)[row]
    return Neighbourhood(
        row, names.text(row), view.label, list(view.neighbours), names.assessment.labels_note
    )


def _find(text: str, source: str, loader: Loader) -> int:
    tokenizer = TokenizerSource(source, loader).open()
    if (found := tokenizer.find(text)) is not None:
        return found
    pieces = ", ".join(f"{tokenizer.label(at)} ({at})" for at in tokenizer.encode_ids([text])[0][:12])
    hint = f'With a space before it, " {text}" is one.' if tokenizer.find(" " + text) is not None else ""
    cause = f"{show_token(text)} is not one token; it splits into {pieces or 'nothing'}."
    raise InputError(source, cause, hint or "Give one of those, or its ID.")


@same_commits()
def write_next(
    model: Source, text: str, *, tokenizer: Source | None = None, chat_template: bool = False
) -> Continuation:
    """What the model writes after a text, by default with its own tokenizer. Loads the whole network."""
    setup = _setup(model if tokenizer is None else tokenizer, None, model, "files")
    return continue_text(setup, text, TextOptions(chat_template=chat_template))["a"]
