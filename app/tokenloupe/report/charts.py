"""Charts as SVG, the same in HTML and PDF."""

import math
from collections.abc import Sequence
from dataclasses import replace
from html import escape
from itertools import accumulate, pairwise

from tokenloupe.core.display import isolate, shorten, show_text
from tokenloupe.report.document import Bar, BarChart, LineChart

FONTS = ("Noto Sans", "Segoe UI", "Helvetica Neue", "Arial", "DejaVu Sans", "Liberation Sans")
_SERIES = ("#0072b2", "#d98200", "#009e73", "#b8578d", "#6f5bd0", "#56b4e9", "#d55e00", "#8a929c")
_INK, _MUTED, _RULE = "#1b1f24", "#59626e", "#d9dde3"
_PARTS = (_SERIES[4], _SERIES[1], _SERIES[2])
_LOSS = "#b3261e"
_LOSS_FILL = "#fdecea"
_WIDTH, _BAR_STEP = 700, 22
_KEY_STEP = 150


def chart_svg(chart: BarChart | LineChart) -> str:
    height, parts = _bars(chart) if isinstance(chart, BarChart) else _lines(chart)
    fonts = ", ".join(f"'{name}'" for name in FONTS)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" role="img" font-size="12" '
        f'aria-label="{_plain(chart.title)}" font-family="{fonts}, sans-serif">{"".join(parts)}</svg>'
    )


def _plain(text: str) -> str:
    # XML cannot hold the two non-characters.
    return escape(show_text(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd"))


def _text(x: float, y: float, text: str, anchor: str = "start", colour: str = _INK) -> str:
    return (
        f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}">{isolate(_plain(text))}</text>'
    )


def _path(steps: str, colour: str, extra: str = "") -> str:
    return f'<path d="{steps}" fill="none" stroke="{colour}" {extra}/>'


def _colour(series: int) -> str:
    return _SERIES[series % len(_SERIES)]


def on_one_scale(charts: Sequence[BarChart]) -> list[BarChart]:
    """Charts that stand together: equal values are drawn equally long in all of them."""
    bars = tuple(bar for chart in charts for bar in chart.bars)
    return [replace(chart, beside=bars) for chart in charts]


def _bars(chart: BarChart) -> tuple[int, list[str]]:
    """From zero, so that lengths can be compared."""
    scaled = (*chart.bars, *chart.beside)
    values = [v for bar in scaled for v in (bar.value, *(bar.interval or ())) if math.isfinite(v)]
    low, high = min([0.0, *values]), max([0.0, *values])
    left = max(110, min(250, 14 + 7 * max(len(bar.label) for bar in scaled)))
    right = _WIDTH - 14 - 7 * max(len(bar.text) for bar in scaled)

    def x(value: float) -> float:
        return left + (right - left) * ((value if math.isfinite(value) else 0) - low) / (high - low or 1)

    parts = []
    for place, name in enumerate(chart.key):
        key = left + _KEY_STEP * place
        parts += [_box(key, key + 14, 9, _PARTS[place]), _text(key + 19, 13, name, colour=_MUTED)]
    top = _BAR_STEP if chart.key else 0
    height = top + _BAR_STEP * len(chart.bars) + 4
    for place, bar in enumerate(chart.bars):
        y = top + _BAR_STEP * place + 13
        start, end = sorted((x(0), x(bar.value)))
        parts += [_text(left - 8, y + 4, shorten(bar.label, 34), "end"), *_boxes(bar, start, end, y)]
        if bar.interval:
            first, last = map(x, bar.interval)
            parts.append(_path(f"M{first:.1f} {y - 4}v8m0 -4H{last:.1f}m0 -4v8", _INK))
            end = max(end, last)
        parts.append(_text(end + 6, y + 4, bar.text))
    return height, [*parts, _path(f"M{x(0):.1f} {top}V{height}", _MUTED)]


def _box(start: float, end: float, y: float, fill: str, extra: str = "") -> str:
    place = f'x="{start:.1f}" y="{y - 8}" width="{max(1, end - start):.1f}" height="16"'
    return f'<rect {place} fill="{fill}" {extra}/>'


def _boxes(bar: Bar, start: float, end: float, y: float) -> list[str]:
    if bar.hollow:
        return [_box(start, end, y, _LOSS_FILL, f'rx="2" stroke="{_LOSS}" stroke-dasharray="4 2"')]
    if not any(bar.parts):
        return [_box(start, end, y, _colour(bar.series), 'rx="2"')]
    edges = [start + (end - start) * part / sum(bar.parts) for part in accumulate((0, *bar.parts))]
    return [_box(*span, y, _PARTS[place]) for place, span in enumerate(pairwise(edges)) if bar.parts[place]]


def _lines(chart: LineChart) -> tuple[int, list[str]]:
    curves = [[(x, y) for x, y in curve.points if math.isfinite(y)] for curve in chart.curves]
    xs, ys = zip(*([point for points in curves for point in points] or [(0, 0)]), strict=True)
    left, right, top, bottom = 44, _WIDTH - 20, 28, 160
    x_ticks, y_ticks = _ticks(min(xs), max(xs)), _ticks(min(0, *ys), max(ys))

    def at(x: float, y: float) -> tuple[float, float]:
        across = (x - x_ticks[0]) / (x_ticks[-1] - x_ticks[0])
        return left + (right - left) * across, bottom - (bottom - top) * (y - y_ticks[0]) / (
            y_ticks[-1] - y_ticks[0]
        )

    parts = [_text((left + right) / 2, bottom + 34, chart.x_label, "middle", _MUTED)]
    for tick in y_ticks:
        y = at(0, tick)[1]
        parts += [
            _path(f"M{left} {y:.1f}H{right}", _RULE),
            _text(left - 6, y + 4, f"{tick:,g}", "end", _MUTED),
        ]
    parts += [_text(at(tick, 0)[0], bottom + 17, f"{tick:,g}", "middle", _MUTED) for tick in x_ticks]
    for place, (curve, points) in enumerate(zip(chart.curves, curves, strict=True)):
        steps = "".join("L{:.1f} {:.1f}".format(*at(*point)) for point in points)
        style, key = 'stroke-width="2"' + ' stroke-dasharray="5 3"' * (place % 2), left + 220 * place
        parts.append(_path(f"M{key} 10h22" + steps.replace("L", "M", 1), _colour(curve.series), style))
        parts.append(_text(key + 28, 14, curve.name))
    return bottom + 40, parts


def _ticks(low: float, high: float) -> list[float]:
    rough = (high - low or 1) / 6
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    first = math.floor(low / step)
    return [round(n * step, 10) for n in range(first, max(first + 1, math.ceil(high / step)) + 1)]
