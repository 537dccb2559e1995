"""What a model made of a text, what it answered and its worst samples, as a report."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from tokenloupe.behaviour.answers import Answers
from tokenloupe.behaviour.ranking import Ranking
from tokenloupe.behaviour.results import Surprise, Track, mean
from tokenloupe.behaviour.verdict import chance
from tokenloupe.core.display import shorten
from tokenloupe.report.document import (
    Bullets,
    Chip,
    Column,
    Curve,
    Document,
    Figure,
    Figures,
    LineChart,
    Notice,
    Paragraph,
    Section,
    Table,
    TokenLine,
    TokenPicture,
    section,
)

Result = Surprise | Answers | Ranking

_REGIONS_SHOWN, _REGIONS_A_LINE, _LISTED, _POINTS = 240, 10, 12, 120
_SURPRISING = 8  # bits
_KEY = (
    f"The number is the surprise in bits: each one halves the chance. Filled: over {_SURPRISING} bits. "
    "Tokens without a number carry no loss."
)
_LEFT_OUT = "The text is left out, since it may be private. “Quote data” adds it."


def behaviour_report(results: Sequence[Result], quote_data: bool = False) -> Document:
    """The first result gives the verdict."""
    sections: list[Section] = []
    for result in results:
        if isinstance(result, Surprise):
            sections += _of_tokens(result, quote_data)
        elif isinstance(result, Answers):
            sections.append(_of_answers(result, quote_data))
        else:
            sections += _of_ranking(result, quote_data)
    notes = [getattr(result, "rules", "") for result in results] + [n for each in results for n in each.notes]
    notes += [] if quote_data else [_LEFT_OUT]
    sections.append(section("Notes", Bullets(tuple(filter(None, dict.fromkeys(notes))))))
    first = results[0]
    if isinstance(first, Surprise):
        verdict = Notice(first.verdict.sentence, first.verdict.tone)
    else:
        verdict = Notice(first.verdict, first.tone)
    named = zip(("Model", "Against"), sources_of(first), strict=False)
    return Document("Behaviour", " ".join(f"{a}: {b}." for a, b in named), verdict, tuple(sections))


def sources_of(result: Result) -> list[str]:
    if isinstance(result, Ranking):
        return list(result.sources)
    return [each.source for each in (result.tracks if isinstance(result, Surprise) else result.answers)]


def _number(value: float | None) -> str:
    return "–" if value is None or np.isnan(value) else f"{value:.2f}"


def _of_tokens(result: Surprise, quote_data: bool) -> list[Section]:
    tracks = result.tracks
    figures = [
        Figure(_number(cost), result.unit, track.name)
        for cost, track in zip(result.costs, tracks, strict=True)
    ]
    if result.mean_kl is not None:
        figures.append(Figure(f"{result.mean_kl:.3f}", "nats between their predictions", "The mean KL"))
    for track in tracks:
        if (share := mean(track.stop[track.answer_ends[-1:]])) is not None:
            figures.append(Figure(chance(share), "chance of stopping after the answer", track.name))
    curves = tuple(_curve(result, side) for side in range(len(tracks)))
    chart = LineChart("Surprise along the text, in bits", "Token", curves)
    sections = [section("", Figures(tuple(figures)), chart if len(curves[0].points) > 1 else None)]
    if not quote_data:
        return sections
    columns = (
        Column("Token", "token"),
        Column("Place", "number", 0.5),
        Column("Bits", "number", 0.5),
        Column("It expected", "token", 2),
    )
    model = result.model
    worst = tuple(
        (model.label(at), f"{at + 1:,}", _number(model.bits[at]), _expected(model, at))
        for at in result.worst_first("surprise")[:_LISTED].tolist()
    )
    title = "Token by token" + ": the start" * (len(result.regions.sizes) > _REGIONS_SHOWN)
    return [
        *sections,
        section("The most surprising tokens", Table(columns, worst)),
        section(title, Paragraph(_KEY, muted=True), *_pictures(result)),
    ]


def _expected(track: Track, place: int) -> str:
    return " ".join(shorten(each.label, 20) for each in track.expected(place)[:3])


def _curve(result: Surprise, side: int) -> Curve:
    """Means over stretches of the model's tokens, so that both curves lie over the same words."""
    regions = result.regions
    bits = np.where(result.region_loss, regions.sums(side, result.tracks[side].bits), np.nan)
    stretches = np.array_split(np.arange(len(bits)), min(_POINTS, len(bits)))
    means = ((float(regions.edges[0][each[0]] + 1), mean(bits[each])) for each in stretches)
    return Curve(result.tracks[side].name, tuple((x, y) for x, y in means if y is not None), 1 - side)


def _pictures(result: Surprise) -> list[TokenPicture]:
    def chip(side: int, place: int) -> Chip:
        track = result.tracks[side]
        bits = track.bits[place] if track.loss[place] else np.nan
        label = shorten(track.label(place), 40)
        note = "" if np.isnan(bits) else f"{bits:.1f}"
        return Chip(label, ("a" if side else "b") if bits > _SURPRISING else "", note)

    shown = min(_REGIONS_SHOWN, len(result.regions.sizes))
    return [
        TokenPicture(
            tuple(
                TokenLine(name, tuple(chip(side, at) for at in range(edges[first], edges[stop])))
                for side, (name, edges) in enumerate(
                    zip(("Model", "Against"), result.regions.edges, strict=False)
                )
            )
        )
        for first, stop in pairwise([*range(0, shown, _REGIONS_A_LINE), shown])
    ]


def _of_answers(result: Answers, quote_data: bool) -> Section:
    """An answer can repeat its prompt, so it is a quote too."""
    columns = (Column("Model"), Column("Why it ended", share=2), Column("Answer", share=3))
    rows = tuple((each.name, each.why, each.text)[: 2 + quote_data] for each in result.answers)
    return section("Answers", Table(columns[: 2 + quote_data], rows))


def _of_ranking(ranking: Ranking, quote_data: bool) -> list[Section]:
    numbers = tuple(Column(title, "number") for title in ("Bits", "Against", "KL"))
    columns = (Column("Sample", "number"), *numbers, Column("Text", share=5))[: 4 + quote_data]
    changed = sorted((each for each in ranking.samples if each.kl is not None), key=lambda s: -(s.kl or 0))
    worst, most_changed = (
        tuple(
            (f"{s.place + 1:,}", *map(_number, (s.bits, s.other_bits, s.kl)), s.excerpt)[: len(columns)]
            for s in samples[:_LISTED]
        )
        for samples in (ranking.samples, changed)
    )
    tokens = tuple(
        (t.label, f"{t.count:,}", *map(_number, (t.bits, t.other_bits, t.kl)))
        for t in ranking.tokens[: _LISTED * quote_data]
    )
    return [
        section("The worst samples", Paragraph(f"In {ranking.unit}.", muted=True), Table(columns, worst)),
        section("The samples that changed most", Table(columns, most_changed)),
        section(
            "The tokens that cost most",
            Table((Column("Token", "token", 2), Column("Count", "number"), *numbers), tokens),
        ),
    ]
