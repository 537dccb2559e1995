"""The pictures that are made of words: cards and grids."""

from dataclasses import replace

from PySide6.QtCore import QPointF, QRectF, QSizeF

from tokenloupe.gui.slides.canvas import (
    CENTRE,
    LEFT,
    Canvas,
    Paragraph,
    Style,
    fit,
    ink_colour,
    ink_name,
    width_of,
)
from tokenloupe.gui.slides.charts import bands, part
from tokenloupe.gui.theme import blend, colours
from tokenloupe.gui.widgets.chip import Chip
from tokenloupe.report.document import MARKS
from tokenloupe.report.slides.slide import Card, Cards, Cell, Grid

_MARGIN = 20
_GAP = 12
_SMALLEST_QUOTE = 20  # a longer quote ends early instead
_CELL_GAP = 28


def _heading(card: Card) -> str:
    return f"{MARKS[card.tone]}  {card.heading}".strip()


def _styles(card: Card, pixels: int) -> tuple[Style, Style]:
    if not card.text:
        return Style(pixels, ink_name(card.tone)), Style(pixels)
    heading = Style(max(16, pixels - 5) if card.is_quote else pixels, ink_name(card.tone), bold=True)
    return heading, Style(pixels if card.is_quote else max(15, pixels - 3))


def paint_cards(canvas: Canvas, box: QRectF, picture: Cards) -> None:
    cards = picture.cards
    width = box.width() - 2 * _MARGIN
    room = box.height() - _GAP * (len(cards) - 1)

    def heights(pixels: int) -> list[float]:
        return [
            pixels
            + sum(
                Paragraph(text, style, width).size.height()
                for text, style in zip((_heading(card), card.text), _styles(card, pixels), strict=True)
                if text
            )
            for card in cards
        ]

    largest = 26 if len(cards) > 3 or box.width() < 800 else 34
    smallest = _SMALLEST_QUOTE if any(card.is_quote for card in cards) else 16
    pixels = next((each for each in range(largest, smallest, -1) if sum(heights(each)) <= room), smallest)
    given = _share(room, heights(pixels))
    top = box.top() + min(0 if box.width() < 800 else 48, 0.4 * (room - sum(given)))
    for card, height in zip(cards, given, strict=True):
        _paint_card(canvas, QRectF(box.left(), top, box.width(), height), card, pixels)
        top += height + _GAP


def _paint_card(canvas: Canvas, box: QRectF, card: Card, pixels: int) -> None:
    scheme = colours()
    is_alarm = card.tone in ("warning", "bad")
    fill = getattr(scheme, f"{card.tone}_fill") if is_alarm else scheme.card
    canvas.panel(box, fill, ink_colour(card.tone) if is_alarm else scheme.border)
    inside = box.adjusted(_MARGIN, 0.5 * pixels, -_MARGIN, -0.5 * pixels)
    heading, body = _styles(card, pixels)
    inside.setTop(inside.top() + canvas.write(inside, _heading(card), heading, at_top=True).height())
    if card.is_quote:
        canvas.draw(inside.topLeft(), fit(card.text, replace(body, smallest=pixels), inside.size()))
    else:
        canvas.write(inside, card.text, body, at_top=True)


def _cell_text(cell: Cell) -> str:
    return Chip(cell.text).text if cell.is_token else cell.text


def _cell_style(cell: Cell, pixels: int) -> Style:
    if cell.heat is not None:
        return Style(pixels, align=CENTRE)
    return Style(pixels, ink_name(cell.ink), mono=cell.is_token)


def _column_widths(grid: Grid, pixels: int, room: float) -> list[float]:
    wanted = []
    for header, column in zip(grid.headers, zip(*grid.rows, strict=True), strict=True):
        cells = max(width_of(_cell_text(cell), _cell_style(cell, pixels)) for cell in column)
        wanted.append(_CELL_GAP + max(cells, min(width_of(header, Style(19, bold=True)), 260)))
    if all(cell.heat is not None for row in grid.rows for cell in row[1:]) and wanted[1:]:  # to be compared
        first = min(wanted[0], room / 4)
        return [first, *[(room - first) / len(wanted[1:])] * len(wanted[1:])]
    spare = max(0, room - sum(wanted)) / len(wanted)
    return [width + spare for width in _share(room, wanted)]


def paint_grid(canvas: Canvas, box: QRectF, grid: Grid) -> None:
    header_height = min(62, box.height() / 5)
    rows = bands(box.adjusted(0, header_height, 0, 0), len(grid.rows), 66)
    columns = list(zip(*grid.rows, strict=True))
    for pixels in range(int(min(26, max(17, rows[0].height() * 0.52))), 16, -1):  # one size for all cells
        widths = _column_widths(grid, pixels, box.width())
        heights = (
            Paragraph(_cell_text(cell), _cell_style(cell, pixels), width - _CELL_GAP).size.height()
            for column, width in zip(columns, widths, strict=True)
            for cell in column
        )
        if max(heights) <= rows[0].height() - 12:
            break
    head = QRectF(QPointF(box.left(), rows[0].top() - header_height), QSizeF(box.width(), header_height))
    for band in rows:
        canvas.line(band.topLeft(), band.topRight(), colours().border)
    left = 0.0
    for header, column, width in zip(grid.headers, columns, widths, strict=True):
        is_heated = any(cell.heat is not None for cell in column)
        style = Style(19, "muted", bold=True, align=CENTRE if is_heated else LEFT, smallest=13)
        canvas.write(part(head, left + 6, width - 12), header, style)
        for cell, band in zip(column, rows, strict=True):
            place = part(band, left, width)
            if cell.heat is not None:
                fill = blend(colours().card, ink_colour(cell.ink), 0.55 * cell.heat).name()
                canvas.panel(place.adjusted(2, 3, -2, -3), fill, radius=4)
            canvas.write(
                place.adjusted(6, 0, -6 if is_heated else 6 - _CELL_GAP, 0),
                _cell_text(cell),
                _cell_style(cell, pixels),
            )
        left += width


def _share(room: float, wanted: list[float]) -> list[float]:
    """If there is too little room, the small get what they want, and the large share the rest."""
    given = [0.0] * len(wanted)
    for done, at in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        given[at] = min(wanted[at], (room - sum(given)) / (len(wanted) - done))
    return given
