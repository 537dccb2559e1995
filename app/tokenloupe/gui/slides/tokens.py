"""The pictures that are made of chips: lanes of tokens, and a token among its neighbours."""

import math
from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF

from tokenloupe.core.display import shorten
from tokenloupe.gui.slides.canvas import CENTRE, Canvas, Style, width_of
from tokenloupe.gui.theme import blend, colours
from tokenloupe.gui.widgets.chip import CAPTIONED_HEIGHT, Chip
from tokenloupe.gui.widgets.placer import Direction, Placer
from tokenloupe.report.slides.slide import Lane, Star, Token, Tokens

_NAME = Style(24, "muted")
_TOTAL = Style(26, bold=True)
_WIDEST_NAME = 190  # beside its lane; a longer one stands above it
_NAME_HEIGHT = 36
_ZOOMS = [tenths / 10 for tenths in range(30, 10, -1)]
_SMALLEST_UNWRAPPED = 1.4
_CHIP_HEIGHT = 27
_PADDING = 3
_GAP = 2.5
_STRONGEST = 0.7
_NEIGHBOUR = Style(23, mono=True, align=CENTRE)
# Where each neighbour goes, the nearest first: its side, and its height from -1 to 1.
_PLACES = ((1, -0.45), (-1, 0.45), (-1, -0.45), (1, 0.45), (1, -1), (-1, 1), (-1, -1), (1, 1))


@dataclass(frozen=True)
class _Flow:
    """A lane's chips, and after them its total, from the corner (0, 0)."""

    boxes: list[QRectF]

    @property
    def height(self) -> float:
        return self.boxes[-1].bottom()


def _chip(token: Token) -> Chip:
    scheme = colours()
    if token.heat is not None:
        strong = scheme.series[token.ink == "b"]
        fill = blend(scheme.card, strong, _STRONGEST * token.heat).name()
        return Chip(token.label, caption=token.caption, fill=fill, edge="border")
    if token.ink in ("", "a", "b"):
        return Chip(token.label, side=token.ink, caption=token.caption)
    if token.ink == "bad":
        return Chip(token.label, caption=token.caption, lost=True)
    return Chip(token.label, caption=token.caption, fill=f"{token.ink}_fill", edge=token.ink)


def _widths(picture: Tokens) -> list[list[int]]:
    widths = [[_chip(token).width + _PADDING for token in lane.tokens] for lane in picture.lanes]
    return [list(map(max, zip(*widths, strict=True)))] * len(widths) if picture.in_columns else widths


def _flow(lane: Lane, chips: list[int], zoom: float, room: float) -> _Flow:
    height = zoom * (CAPTIONED_HEIGHT if any(token.caption for token in lane.tokens) else _CHIP_HEIGHT)
    widths = [zoom * width for width in chips]
    widths.append(width_of(lane.total, _TOTAL) + 16 * bool(lane.total))
    boxes = []
    corner = QPointF(0, 0)
    for width in widths:
        if width and corner.x() and corner.x() + width > room:
            corner = QPointF(0, corner.y() + height + zoom * _GAP)
        boxes.append(QRectF(corner.x(), corner.y(), min(width, room), height))
        corner.setX(corner.x() + width + zoom * _GAP)
    return _Flow(boxes)


def paint_tokens(canvas: Canvas, box: QRectF, picture: Tokens) -> None:
    lanes = picture.lanes
    names = max(width_of(lane.name, _NAME) for lane in lanes)
    above = _NAME_HEIGHT if names > _WIDEST_NAME else 0
    indent = 0 if above or not names else names + 28

    widths = _widths(picture)

    def lay_out(zoom: float) -> tuple[list[_Flow], float]:
        flows = [_flow(*each, zoom, box.width() - indent) for each in zip(lanes, widths, strict=True)]
        return flows, sum(flow.height + above for flow in flows)

    least_gaps = 10 * (len(lanes) - 1)
    fitting = [zoom for zoom in _ZOOMS if lay_out(zoom)[1] + least_gaps * zoom <= box.height()]
    unwrapped = (
        zoom
        for zoom in fitting
        if zoom >= (_SMALLEST_UNWRAPPED if lanes[1:] else 2)
        and not any(flow.boxes[-1].top() for flow in lay_out(zoom)[0])
    )
    zoom = (
        next(unwrapped, None)
        or next((each for each in fitting if each <= (2 if lanes[1:] else 2.6)), None)
        or _ZOOMS[-1]
    )
    flows, height = lay_out(zoom)
    gap = min(20 * zoom, max(8, (box.height() - height) / max(1, len(lanes) - 1)))
    top = box.top() + max(0, box.height() - height - gap * (len(lanes) - 1)) * 0.4
    most = math.inf if fitting else (box.height() + gap) / len(lanes) - gap - above
    for lane, flow in zip(lanes, flows, strict=True):
        name_box = QRectF(box.left(), top, box.width() if above else indent, above or flow.boxes[0].height())
        canvas.write(name_box, lane.name, _NAME, at_top=bool(above))
        _paint_lane(canvas, QPointF(box.left() + indent, top + above), lane, flow, zoom, most)
        top += above + min(flow.height, most) + gap


def _paint_lane(canvas: Canvas, corner: QPointF, lane: Lane, flow: _Flow, zoom: float, most: float) -> None:
    """If it is higher than `most`, it ends early, and still gives its total."""
    total = flow.boxes[-1]
    shown = len(lane.tokens)
    if flow.height > most:
        canvas.cuts.append(f"the tokens of {lane.name}")
        last = max((box for box in flow.boxes if box.bottom() <= most), key=QRectF.top, default=flow.boxes[0])
        right = max(box.right() for box in flow.boxes) - total.width() - 40
        shown = sum(
            box.top() < last.top() or (box.top() == last.top() and box.right() < right) for box in flow.boxes
        )
        total = QRectF(flow.boxes[shown].topLeft() + QPointF(30, 0), total.size())
        canvas.write(total.translated(corner).adjusted(-28, 0, 0, 0), "…", _TOTAL)
    for token, place in zip(lane.tokens[:shown], flow.boxes, strict=False):
        box = place.translated(corner)
        canvas.chip(box, _chip(token), zoom)
        if token.heat:  # colour is never the only cue
            bar = QRectF(box.left() + 6, box.bottom() - 8, (box.width() - 12) * token.heat, 4)
            canvas.panel(bar, colours().edge(token.ink), radius=2)
    canvas.write(total.translated(corner).adjusted(14, 0, 0, 0), lane.total, _TOTAL)


def paint_star(canvas: Canvas, box: QRectF, star: Star) -> None:
    chip = Chip(star.centre, side="b")
    zoom = 1.9
    centre = QRectF(0, 0, min(zoom * (chip.width + _PADDING), box.width() * 0.8), zoom * _CHIP_HEIGHT)
    centre.moveCenter(box.center())
    placer = Placer(int(box.width()), int(box.height()))
    placer.reserve(centre.translated(-box.topLeft()).toRect())
    height = 30
    for rank, (label, (side, level)) in enumerate(zip(star.neighbours, _PLACES, strict=False)):
        text = Chip(shorten(label, 18)).text
        width = min(width_of(text, _NEIGHBOUR), box.width() / 2 - 40)
        reach = min(
            box.width() * (0.2 + 0.01 * rank if abs(level) < 1 else 0.11), box.width() / 2 - width - 14
        )
        rise = max(abs(level) * min(170, (box.height() - height) / 2 - 1), (centre.height() + height) / 2 + 4)
        dot = QPointF(box.width() / 2 + side * reach, box.height() / 2 + math.copysign(rise, level))
        direction: Direction = "right" if side > 0 else "left"
        if place := placer.place(dot.x(), dot.y(), int(width) + 1, height, 12, [direction]):
            dot += box.topLeft()
            canvas.line(box.center(), dot, colours().border)
            canvas.panel(QRectF(dot.x() - 5, dot.y() - 5, 10, 10), colours().muted, radius=5)
            canvas.write(QRectF(place).translated(box.topLeft()), text, _NEIGHBOUR)
    canvas.chip(centre, chip, zoom)
