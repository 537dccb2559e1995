"""Behaviour's deck: where the model is surprised, what it answers, and its worst samples."""

import math
import re
from typing import TYPE_CHECKING

import numpy as np

from tokenloupe.behaviour.answers import Answer, Answers
from tokenloupe.behaviour.heat import heat_of
from tokenloupe.behaviour.inputs import Input
from tokenloupe.behaviour.ranking import Ranking
from tokenloupe.behaviour.results import Surprise, Verdict
from tokenloupe.behaviour.verdict import chance
from tokenloupe.compare.samples import is_sample_text
from tokenloupe.core.chat import Chat
from tokenloupe.report.document import Figure, Tone
from tokenloupe.report.slides.slide import (
    Bar,
    Bars,
    Card,
    Cards,
    Ink,
    Lane,
    Slide,
    Token,
    Tokens,
    flowing,
    lead,
    opening_of,
    tail_of,
)

if TYPE_CHECKING:
    from tokenloupe.report.slides.slide import Picture

_INKS: tuple[Ink, ...] = ("b", "a")  # the model's, and the other's
_MOST_CELLS = 130  # characters' widths in a lane
_WORST_SHOWN = 5
_KEYS = {
    "surprise": "The stronger the colour, the more the token surprised the model.",
    "change": "The stronger the colour, the more the two differ.",
    "stop": "The stronger the colour, the likelier the model was to stop there.",
}


def behaviour_slide(
    result: Surprise | Answers | Ranking, given: Input, quote_data: bool, scored: Surprise | None = None
) -> Slide:
    """`scored` is the models' reading of the same input. Its fault shows on the answers too."""
    quote_data = quote_data or (isinstance(given, str) and is_sample_text(given))
    if isinstance(result, Surprise):
        return _tokens(result, quote_data)
    if isinstance(result, Answers):
        return _answers(result, given, quote_data, scored.verdict if scored else None)
    return _ranking(result, quote_data)


def cost_figure(cost: float, unit: str, name: str, tone: Tone = "") -> Figure:
    return Figure(f"{cost:.2f}", f"surprise of {name}, in {unit}", tone=tone)


def _subject(names: list[str]) -> str:
    return " · ".join(f"{role}: {name}" for role, name in zip(("Model", "Against"), names, strict=False))


def _tokens(result: Surprise, quote_data: bool) -> Slide:
    verdict = result.verdict
    is_on_stopping = verdict.measure == "stop" or verdict.place in result.model.answer_ends.tolist()
    figures, bars = [], []
    for side, (track, cost) in enumerate(zip(result.tracks, result.costs, strict=True)):
        tone = "" if side else verdict.tone
        if is_on_stopping and len(track.answer_ends):
            value = float(np.median(track.stop[track.answer_ends]))
            figure = Figure(chance(value), f"chance that {track.name} stops after the answer", tone=tone)
        else:
            value = math.nan if cost is None or is_on_stopping else cost
            figure = cost_figure(value, result.unit, track.name, tone)
        if math.isfinite(value):
            figures.append(figure)
            bars.append(Bar(track.name, value, figure.value, _INKS[side]))
    picture: Picture | None = None
    if quote_data and len(result.model.ids):
        picture = _heat(result)
    elif bars:
        title = "Chance of stopping after the answer" if is_on_stopping else f"Surprise, in {result.unit}"
        picture = Bars(tuple(bars), title)
    sentence, detail = _claim_and_reason(verdict.sentence)
    if figures and re.match(r"\d+\.\d+ bits", detail):  # the figures say that
        detail = lead(detail)[1]
    subject = _subject([track.name for track in result.tracks])
    return Slide("tokens", sentence, picture, tuple(figures) * quote_data, verdict.tone, detail, subject)


def _claim_and_reason(verdict: str) -> tuple[str, str]:
    claim, colon, reason = verdict.partition(": ")
    return (f"{claim}.", reason[:1].upper() + reason[1:]) if colon and not lead(claim)[1] else lead(verdict)


def _heat(result: Surprise) -> Tokens:
    """The regions up to a little after the token that shows the verdict best."""
    model, regions, measure = result.model, result.regions, result.verdict.measure
    worst = result.worst_first(measure)
    place = result.verdict.place if result.verdict.place is not None else worst[0] if len(worst) else 0
    centre = regions.of(0, int(place))

    def cells(first: int, stop: int) -> int:
        return max(
            sum(min(len(track.label(at)), 24) + 2 for at in range(edges[first], edges[stop]))
            for track, edges in zip(result.tracks, regions.edges, strict=True)
        )

    first, stop = centre, min(centre + 3, len(regions.sizes))
    # A prompt carries no loss, so an answer is shown from its start.
    starts = model.answer_starts[model.answer_starts <= place]
    earliest = regions.of(0, int(starts[-1])) if len(starts) else 0
    while first > earliest and cells(first - 1, stop) <= _MOST_CELLS:
        first -= 1
    while stop < len(regions.sizes) and cells(first, stop + 1) <= _MOST_CELLS:
        stop += 1
    lanes = []
    for side, (track, edges) in enumerate(zip(result.tracks, regions.edges, strict=True)):
        heat = heat_of(result, side, measure)
        tokens = []
        for at in range(edges[first], min(edges[stop], edges[first] + _MOST_CELLS // 3)):
            if not 0 <= track.ids[at] < track.rows:
                tokens.append(Token(track.label(at), "bad"))
            elif track.loss[at] and not np.isnan(heat[at]):
                tokens.append(Token(track.label(at), _INKS[side], float(heat[at])))
            else:
                tokens.append(Token(track.label(at)))
        lanes.append(Lane(track.name, tuple(tokens)))
    is_part = len(lanes[0].tokens) < len(model.ids)
    return Tokens(tuple(lanes), "A part of the text. " * is_part + _KEYS[measure], result.kl is not None)


def _answers(result: Answers, given: Input, quote_data: bool, reading: Verdict | None) -> Slide:
    """An answer can repeat its prompt, so it is a quote too."""
    ours, theirs = result.answers[0], result.answers[-1]
    fault = _claim_and_reason(reading.sentence)[0] if reading and reading.tone == "bad" else ""
    tone: Tone = "bad" if fault else result.tone

    def card(answer: Answer) -> Card:
        own_tone = tone if answer is ours else "warning" if answer.ending in ("empty", "loop") else ""
        if not quote_data:
            return Card(answer.name, flowing(answer.why), own_tone)
        text = flowing(answer.text) or ("(nothing but blank space)" if answer.text else "(nothing)")
        return Card(answer.name, text + " …" * (answer.ending in ("limit", "loop")), own_tone, is_quote=True)

    sentence = result.verdict
    if ours is not theirs and not result.tone and ours.ending == theirs.ending:
        how = "writes just what" if ours.text == theirs.text else "does not write what"
        sentence = f"{ours.name} {how} {theirs.name} writes."
    detail = fault or flowing(ours.why) * bool(result.tone and quote_data)
    picture = Cards(tuple(map(card, result.answers)), _question(given) * quote_data)
    return Slide("answers", sentence, picture, (), tone, detail, _subject([a.name for a in result.answers]))


def _question(given: Input) -> str:
    if isinstance(given, Chat):
        asked = [message.get("content") for message in given.messages if message.get("role") == "user"]
        return f"“{tail_of(asked[-1])}”" if asked and isinstance(asked[-1], str) else ""
    return f"“{tail_of(given)}”" if isinstance(given, str) else f"Sample {given.place + 1:,}"


def _ranking(result: Ranking, quote_data: bool) -> Slide:
    """The chart is of surprise, so the sentence is too, even where the model would not stop."""
    bars = []
    for sample in result.samples[:_WORST_SHOWN]:
        quoted = f": {opening_of(sample.excerpt, 40)}" * quote_data
        bars.append(Bar(f"Sample {sample.place + 1:,}{quoted}", sample.bits, f"{sample.bits:.2f}", "b"))
    if len(result.samples) > _WORST_SHOWN:
        median = result.samples[len(result.samples) // 2].bits
        bars.append(Bar("The median sample", median, f"{median:.2f}"))
    sentence, detail = lead(result.verdict)
    if result.would_not_stop:
        worst, rest = lead(detail)
        sentence, detail = worst, f"{sentence} {rest}".strip()
    picture = Bars(tuple(bars), f"Surprise, in {result.unit}") if bars else None
    return Slide("ranking", sentence, picture, (), result.tone, detail, _subject(list(result.names)))
