"""The pictures that show sizes: bars, the fit along the IDs, and rows as stripes."""

import math

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from tokenloupe.checks.evidence import FitCurve, Rows
from tokenloupe.gui.slides.canvas import RIGHT, Canvas, Style, ink_colour, ink_name, width_of
from tokenloupe.gui.theme import blend, colours
from tokenloupe.gui.widgets.barcode import EVIDENCE_SCALE, paint_barcode
from tokenloupe.gui.widgets.chip import Chip
from tokenloupe.report.slides.slide import Bars

_AXIS = Style(19, "muted")


def bands(box: QRectF, count: int, tallest: float) -> list[QRectF]:
    """Rows of equal height, a little above the middle of the box."""
    height = min(tallest, box.height() / max(1, count))
    top = box.top() + 0.4 * (box.height() - count * height)
    return [QRectF(box.left(), top + at * height, box.width(), height) for at in range(count)]


def part(band: QRectF, left: float, width: float) -> QRectF:
    return QRectF(band.left() + left, band.top(), width, band.height())


def paint_bars(canvas: Canvas, box: QRectF, chart: Bars) -> None:
    bars = chart.bars
    rows = bands(box, len(bars), 96)
    pixels = int(min(26, max(17, rows[0].height() * 0.5)))
    label = Style(pixels, align=RIGHT)
    value = Style(pixels, bold=True)
    labels = min(box.width() * 0.36, max(width_of(bar.label, label) for bar in bars))
    ends = [width_of(bar.text, value) + width_of(bar.note, Style(pixels - 3)) + 32 for bar in bars]
    sizes = [bar.value if math.isfinite(bar.value) and bar.value > 0 else 0 for bar in bars]
    room = box.width() - labels - 20
    scales = (max(room - end, room / 4) / size for size, end in zip(sizes, ends, strict=True) if size)
    scale = min(scales, default=0)
    neutral = blend(colours().card, colours().muted, 0.45).name()
    for bar, band, size in zip(bars, rows, sizes, strict=True):
        canvas.write(part(band, 0, labels), bar.label, label)
        length = max(3, size * scale)
        inset = band.height() * 0.17
        fill = colours().series[bar.ink == "b"] if bar.ink in ("a", "b") else ink_colour(bar.ink)
        shape = part(band, labels + 20, length).adjusted(0, inset, 0, -inset)
        canvas.panel(shape, fill if bar.ink else neutral, radius=4)
        left = labels + 32 + length
        left += canvas.write(part(band, left, box.width() - left), bar.text, value).width() + 14
        canvas.write(
            part(band, left, box.width() - left), bar.note, Style(pixels - 3, ink_name(bar.ink, "muted"))
        )


def paint_fit(canvas: Canvas, box: QRectF, curve: FitCurve) -> None:
    plot = box.adjusted(90, 14, 0, -34)
    last = max(each.stop for each in curve.ranges)
    for each in sorted(curve.ranges, key=lambda each: each.fails):
        if each.score is not None:
            left = plot.left() + plot.width() * each.start / last
            width = max(3, plot.width() * (each.stop - each.start) / last - 3)
            bar = QRectF(left, plot.bottom() - plot.height() * each.score, width, plot.height() * each.score)
            canvas.panel(bar, colours().bad if each.fails else colours().a_fill, radius=2)
    for level, name in ((1, "match"), (0.5, "chance")):
        y = plot.bottom() - plot.height() * level
        canvas.line(QPointF(plot.left(), y), QPointF(plot.right(), y), colours().text, dashed=True)
        canvas.write(QRectF(box.left(), y - 14, 80, 28), name, Style(19, "muted", align=RIGHT))
    axis = QRectF(plot.left(), plot.bottom() + 4, plot.width(), 30)
    canvas.write(axis, "ID 0", _AXIS)
    canvas.write(axis, f"ID {last - 1:,}", Style(19, "muted", align=RIGHT))


def paint_rows(canvas: Canvas, box: QRectF, rows: Rows) -> None:
    label = Style(22, mono=True, align=RIGHT)
    texts = [Chip(strip.token.label).text for strip in rows.strips]
    labels = min(box.width() * 0.3, max(width_of(text, label) for text in texts))
    notes = min(box.width() * 0.35, max(width_of(strip.note, _AXIS) for strip in rows.strips))
    for strip, text, band in zip(rows.strips, texts, bands(box, len(texts), 64), strict=True):
        canvas.write(part(band, 0, labels), text, label)
        stripes = part(band, labels + 20, box.width() - labels - notes - 40).adjusted(0, 5, 0, -5)
        paint_barcode(canvas.painter, stripes.toRect(), np.array(strip.values, dtype=float), EVIDENCE_SCALE)
        canvas.write(part(band, box.width() - notes, notes), strip.note, _AXIS)
