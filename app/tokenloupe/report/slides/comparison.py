"""Compare's deck: how the text splits, what the model reads of it, and what it writes next."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import regex

from tokenloupe.compare.comparison import Comparison
from tokenloupe.compare.lanes import Lane as TokenLane
from tokenloupe.compare.verdict import alarm_sentence
from tokenloupe.core.alignment import DROPPED, OTHER_ID, SAME, SPLIT
from tokenloupe.core.wording import count, percent
from tokenloupe.report.document import Figure, Tone
from tokenloupe.report.slides.slide import (
    Card,
    Cards,
    Lane,
    Slide,
    Token,
    Tokens,
    flowing,
    lead,
    names_of,
    tail_of,
)
from tokenloupe.sources import Setup, Side

if TYPE_CHECKING:
    from tokenloupe.compare.continuation import Continuation

# In characters' widths a lane: the most that is shown whole, and how much of a longer text is shown.
_WHOLE_CELLS = 210
_EXCERPT_CELLS = 140
_PAIRED_CELLS = 84  # one line, so that each token stands above what the model reads
_SEARCHED = 3000  # regions
_LONGEST_LABEL = 24
_FEWEST_SCRAPS = 3
_WORD = regex.compile(r"[\p{L}\p{M}]+")


def comparison_slides(found: Comparison, text: str, setup: Setup) -> list[Slide]:
    """`text` is what the tokens' offsets count in. It is the subject, so it is always quoted."""
    names = side_names(setup)
    subject = " · ".join(f"{side.upper()}: {name}" for side, name in names.items())
    if not any(map(len, found.lanes.values())):
        return [Slide("split", found.verdict.sentence, tone=found.verdict.tone, subject=subject)]
    slides = [replace(_split(found, text, names), subject=subject)]
    if setup.model and found.assessment and not found.decoded:
        (model,) = names_of([setup.model])
        slides.append(replace(_rows(found, text, names, model), subject=f"Model: {model} · {subject}"))
    return slides


def side_names(setup: Setup) -> dict[Side, str]:
    sources = setup.tokenizers
    names = names_of([source.source for source in sources.values()])
    if len(set(names)) < len(names):
        names = [f"{name} as {side.upper()}" for name, side in zip(names, sources, strict=True)]
    return dict(zip(sources, names, strict=True))


def _is_lost(lane: TokenLane) -> np.ndarray:
    ids = lane.encoding.ids
    return (ids == DROPPED) | (ids == (DROPPED if lane.unknown_id is None else lane.unknown_id))


def _edges(found: Comparison, side: Side) -> np.ndarray:
    return found.alignment.a_edges if side == "a" else found.alignment.b_edges


def _excerpt(found: Comparison, text: str, interest: np.ndarray, padding: int = 2) -> range:
    """The regions to show: all, or the line, or part of one, with most `interest`, which is by region."""
    regions = min(len(found.alignment.kinds), _SEARCHED)
    widths = np.zeros(regions)
    for side, lane in found.lanes.items():
        edges = _edges(found, side)[: regions + 1]
        entries = lane.entries[: edges[-1]].tolist()
        cells = (min(max(len(lane.labels[at]), 2), _LONGEST_LABEL) + padding for at in entries)
        widths = np.maximum(widths, np.diff(np.r_[0, np.cumsum(list(cells))][edges]))
    lefts = np.r_[0, np.cumsum(np.minimum(widths, _EXCERPT_CELLS - 1))]
    if lefts[-1] <= _WHOLE_CELLS and regions == len(found.alignment.kinds):
        return range(regions)
    places = found.alignment.text_edges[: regions + 1].tolist()
    breaks = np.array([at for at in range(regions) if "\n" in text[places[at] : places[at + 1]]] + [regions])
    starts = np.arange(regions)
    opens_line = np.isin(starts - 1, breaks) | (starts == 0)
    line_ends = np.maximum(breaks[np.searchsorted(breaks, starts)], starts + 1)
    stops = np.minimum(np.searchsorted(lefts, lefts[:-1] + _EXCERPT_CELLS, "right") - 1, line_ends)
    sums = np.r_[0, np.cumsum(interest[:regions])]
    best = int(np.argmax((sums[stops] - sums[starts] + 1) * np.where(opens_line, 2, 1)))
    return range(best, int(stops[best]))


def _places(found: Comparison, side: Side, regions: range) -> list[tuple[int, int]]:
    """Each token's place and region. One word of a thousand tokens is only begun."""
    edges, lane = _edges(found, side), found.lanes[side]
    places: list[tuple[int, int]] = []
    room = _WHOLE_CELLS
    for region in regions:
        for place in range(edges[region], edges[region + 1]):
            room -= min(len(lane.labels[lane.entries[place]]), _LONGEST_LABEL) + 2
            if room < 0:
                return places
            places.append((place, region))
    return places


def _per_region(found: Comparison, side: Side, values: np.ndarray) -> np.ndarray:
    """The sum over each region's tokens, as far as an excerpt is looked for."""
    edges = _edges(found, side)[: _SEARCHED + 1]
    return np.diff(np.r_[0, np.cumsum(values[: edges[-1]])][edges])


def _split(found: Comparison, text: str, names: Mapping[Side, str]) -> Slide:
    lanes, kinds = found.lanes, found.alignment.kinds
    lost = {side: _is_lost(lane) for side, lane in lanes.items()}
    sizes = [np.diff(_edges(found, side)[: _SEARCHED + 1]) for side in lanes]
    interest = np.abs(sizes[0] - sizes[-1]) + (kinds[:_SEARCHED] != SAME)
    interest = interest + sum(3 * _per_region(found, side, each) for side, each in lost.items())
    shows_ids = bool(found.decoded) or (not (kinds == SPLIT).any() and bool((kinds == OTHER_ID).any()))
    regions = _excerpt(found, text, interest, 6 if shows_ids else 2)
    scraps = _most_broken_words(found, text, regions)

    def lane_of(side: Side) -> Lane:
        tokens = []
        for place, region in _places(found, side, regions):
            token = lanes[side].token(place, text)
            differs = kinds[region] == SPLIT or (shows_ids and kinds[region] == OTHER_ID)
            differs = differs or any(place in word for word in scraps.values())
            caption = str(token.id) if shows_ids and token.id != DROPPED else ""
            tokens.append(
                Token(token.label, "bad" if lost[side][place] else side if differs else "", None, caption)
            )
        is_whole = len(tokens) == len(lanes[side])
        return Lane(names[side], tuple(tokens), count(lanes[side].token_count, "token") * is_whole)

    shown = tuple(map(lane_of, lanes))
    is_part = not all(lane.total for lane in shown)
    figures = [
        Figure(f"{lane.token_count:,}", f"tokens in all with {names[side]}") for side, lane in lanes.items()
    ]
    picture = Tokens(shown, "A part of the text" * is_part)
    sentence, detail, tone = _split_words(
        found, names, {side: int(each.sum()) for side, each in lost.items()}
    )
    if scraps and not tone and not detail:
        word = max(scraps, key=lambda word: len(scraps[word]))
        detail = f"“{flowing(word)}” alone takes {len(scraps[word]):,}."
    return Slide("split", sentence, picture, tuple(figures) * is_part, tone, detail)


def _most_broken_words(found: Comparison, text: str, regions: range) -> dict[str, range]:
    """With the places of their tokens. A lone tokenizer has no differences to show instead."""
    (lane, *others), edges = found.lanes.values(), found.alignment.text_edges
    if others or found.decoded:
        return {}
    words: dict[str, range] = {}
    for word in _WORD.finditer(text, int(edges[regions.start]), int(edges[regions.stop])):
        places = range(*lane.encoding.ends.searchsorted(word.span(), "right").tolist())
        if len(places) >= _FEWEST_SCRAPS and len(word[0]) <= _LONGEST_LABEL:
            words.setdefault(word[0], places)
    return words


def _needs_own_verdict(found: Comparison) -> bool:
    """Pasted IDs, and a template that fails or drops something, are about more than counts."""
    uses = found.conversation.uses.values() if found.conversation else ()
    return bool(found.decoded) or any(use.problem or use.dropped for use in uses)


def _split_words(
    found: Comparison, names: Mapping[Side, str], lost: Mapping[Side, int]
) -> tuple[str, str, Tone]:
    if _needs_own_verdict(found):
        return *lead(found.verdict.sentence), found.verdict.tone
    counts = {side: lane.token_count for side, lane in found.lanes.items()}
    fewer, *_, more = 2 * sorted(counts, key=counts.__getitem__)
    kinds = found.alignment.kinds
    if len(counts) == 1:
        clause = f"{names[fewer]} splits this text into {count(counts[fewer], 'token')}"
    elif counts[fewer] < counts[more]:
        saving = percent(1 - counts[fewer] / counts[more])
        clause = f"{names[fewer]} needs {saving} fewer tokens for this text than {names[more]}"
    elif places := int(np.count_nonzero(kinds == SPLIT)):
        clause = (
            f"Both need as many tokens for this text, but split it differently in {count(places, 'place')}"
        )
    elif (kinds == OTHER_ID).any():
        clause = "Both split this text alike, but give its tokens different IDs"
    else:
        clause = "Both split this text alike, into the same IDs"
    losses = {side: f"loses text in {count(places, 'place')}" for side, places in lost.items() if places}
    own = f", but {losses.pop(fewer)}" if fewer in losses and clause.startswith(names[fewer]) else ""
    others = " ".join(f"{names[side]} {loss}." for side, loss in losses.items())
    return f"{clause}{own}.", others, "warning" if any(lost.values()) else ""


def _rows(found: Comparison, text: str, names: Mapping[Side, str], model: str) -> Slide:
    """Of the lane that fares worst."""
    assert found.assessment is not None
    misread = {
        side: lane.count_verdict("wrong") + lane.count_verdict("out-of-range")
        for side, lane in found.lanes.items()
    }
    side = max(misread, key=lambda side: (misread[side], found.lanes[side].count_verdict("unknown")))
    lane = found.lanes[side]
    is_misread = np.isin(np.array(lane.verdicts, dtype=str), ("wrong", "out-of-range"))
    regions = _excerpt(found, text, _per_region(found, side, is_misread[lane.entries]))
    places = [place for place, _ in _places(found, side, regions) if lane.encoding.ids[place] != DROPPED]
    entries = lane.entries[places].tolist()
    labels = (max(lane.labels[at], lane.row_labels[at], key=len) for at in entries)
    widths = np.cumsum([min(len(label), _LONGEST_LABEL) + 2 for label in labels])
    entries = entries[: int(np.searchsorted(widths, _PAIRED_CELLS, "right"))]
    written = (Token(lane.labels[at], side if is_misread[at] else "") for at in entries)
    read = (Token(lane.row_labels[at], "bad" if is_misread[at] else "") for at in entries)
    lanes = Lane("You write", tuple(written)), Lane("It reads", tuple(read))
    picture = Tokens(lanes, "A part of the text" * (len(entries) < lane.token_count), in_columns=True)
    figures = tuple(
        Figure(
            f"{misread[each]:,} of {found.lanes[each].token_count:,}",
            f"tokens misread with {names[each]}",
            tone="bad" if misread[each] else "good",
        )
        for each in found.lanes
        if misread[each] or not found.lanes[each].count_verdict("unknown")
    )
    tone = found.verdict.tone
    own = "its own tokenizer" if names[side] == model else f"the tokenizer of {names[side]}"
    if misread[side]:
        sentence = f"With {own}, {model} does not read the words that you wrote."
        if lane.count_verdict("out-of-range"):
            sentence = f"With {own}, {model} would fail: some IDs lie past its last row."
        tone = "bad"
    elif lane.count_verdict("unknown"):
        sentence = f"The weights of {model} cannot tell whether it reads what you wrote."
    else:
        sentence = f"{model} reads the right rows{' with both tokenizers' * (len(misread) == 2)}."
    detail = alarm_sentence(found.assessment, dict(names)) if found.assessment.alarm else ""
    if tone in ("warning", "bad") and not detail and not misread[side]:
        detail = found.verdict.sentence
    return Slide("rows", sentence, picture, figures, tone, detail)


def continuation_slide(results: "Mapping[Side, Continuation]", text: str, setup: Setup) -> Slide:
    from tokenloupe.compare.continuation import far_worse

    names = side_names(setup)
    (model,) = names_of([setup.model or ""])
    worse = far_worse(results)
    failed = [side for side, result in results.items() if result.failure]
    cards = tuple(
        Card(
            f"With the tokenizer of {names[side]}",
            flowing(result.failure or result.text) or "(nothing but blank space)",
            "bad" if side in (*worse, *failed) else "",
            is_quote=True,
        )
        for side, result in results.items()
    )
    figures = tuple(
        Figure(
            f"{cost:.2f}",
            f"surprise with {names[side]}, in bits per byte",
            tone="bad" if side in worse else "",
        )
        for side, result in results.items()
        if (cost := result.bits_per_byte) is not None
    )
    if failed:
        sentence = f"{model} cannot run on the tokens of {names[failed[0]]}."
    elif worse:
        sentence = f"With the tokenizer of {names[worse[0]]}, {model} is far more surprised by this text."
    else:
        sentence = f"This is what {model} writes next."
    picture = Cards(cards, f"“{tail_of(text)}”")
    return Slide(
        "next", sentence, picture, figures, "bad" if failed or worse else "", subject=f"Model: {model}"
    )
