"""The item that paints points, links, marks and labels over a plot's view."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QPolygonF

from tokenloupe.gui.pages.embeddings.plotting.labels import Labeller, PlacedLabel, candidates, draw_labels
from tokenloupe.gui.pages.embeddings.plotting.raster import PixelFrame, dot_radius, rasterise
from tokenloupe.gui.theme import colours

Colour = str | int  # a field of `Colours`, a place in its `series`, or "#rrggbb"

_PAN_MARGIN = 0.3
_BEHIND_LINKS = 0.6  # the points give way, so that lines over them can be followed


def resolve(colour: Colour) -> str:
    if isinstance(colour, int):
        return colours().series[colour]
    return colour if colour.startswith("#") else getattr(colours(), colour)


@dataclass(frozen=True)
class Marker:
    point: int
    colour: Colour
    shape: Literal["circle", "square", "cross", "ring"]
    labelled: bool = True
    label_fill: Colour | None = None


@dataclass(frozen=True)
class Links:
    pairs: np.ndarray
    colour: Colour
    dashed: bool = False


@dataclass(frozen=True)
class Look:
    """All that decides the picture, apart from the positions."""

    groups: np.ndarray | None = None  # each point's place in the palette
    palette: Sequence[Colour] = ("muted",)
    emphasis: np.ndarray | None = None  # a mask; the other points fade
    label: Callable[[int], str] | None = None
    label_ranks: np.ndarray | None = None  # without them, only marks are labelled
    marks: Sequence[Marker] = ()
    links: Sequence[Links] = ()


@dataclass(frozen=True)
class _Picture:
    frame: PixelFrame
    radii: list[float]
    strength: float
    images: list[tuple[QRectF, QImage]] = field(default_factory=list)
    labels: list[PlacedLabel] = field(default_factory=list)


class Cloud(pg.GraphicsObject):
    """Works in the view's pixels. A pan slides the last picture, which is then made with room to spare."""

    def __init__(self, view: pg.ViewBox) -> None:
        super().__init__()
        self._view = view
        self.setParentItem(view)
        self.xy = np.empty((0, 2))
        self.look = Look()
        self.lasso = QPolygonF()
        self._shuffled: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None  # points, x and y
        self._picture: _Picture | None = None
        view.sigRangeChanged.connect(self._view_changed)
        view.sigResized.connect(self._view_changed)
        view.sigResized.connect(self.redraw)

    def set_points(self, xy: np.ndarray) -> None:
        if len(xy) != len(self.xy):
            self.look = Look()
        self.xy = xy
        self._shuffled = None
        self.redraw()

    def redraw(self) -> None:
        self._picture = None
        self.update()

    @property
    def labels(self) -> list[PlacedLabel]:
        return self._picture.labels if self._picture else []

    def frame(self) -> PixelFrame:
        (left, right), (bottom, top) = (map(float, span) for span in self._view.viewRange())
        width, height = max(1.0, self._view.width()), max(1.0, self._view.height())
        return PixelFrame(left, top, width / (right - left), height / (top - bottom), int(width), int(height))

    def boundingRect(self) -> QRectF:
        return self._view.rect()

    def _view_changed(self) -> None:
        self.prepareGeometryChange()
        self.update()

    def paint(self, painter: QPainter, *_: object) -> None:
        view, picture = self.frame(), self._picture
        ratio = painter.device().devicePixelRatioF()
        if picture is None or not picture.frame.same_zoom(view):
            picture = self._make_picture(view, ratio, [])
        elif not picture.frame.covers(view):
            picture = self._make_picture(view.widened(_PAN_MARGIN), ratio, picture.radii)
        self._picture = picture
        self._draw_picture(painter, picture, view)
        if not self.lasso.isEmpty():
            painter.setPen(QPen(QColor(colours().text), 1.5, Qt.PenStyle.DashLine))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawPolygon(self.lasso)

    def _draw_picture(self, painter: QPainter, picture: _Picture, view: PixelFrame) -> None:
        dx, dy = map(round, picture.frame.offset_in(view))
        painter.save()
        painter.translate(dx, dy)
        for target, image in picture.images:
            painter.drawImage(target, image)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self._draw_links(painter, picture.frame)
        self._draw_marks(painter, picture.frame)
        draw_labels(painter, picture.labels, QRectF(-dx, -dy, view.width, view.height))
        painter.restore()

    def _make_picture(self, frame: PixelFrame, ratio: float, radii: list[float]) -> _Picture:
        look = self.look
        has_links = any(len(links.pairs) for links in look.links)
        picture = _Picture(frame, list(radii), _BEHIND_LINKS if has_links and look.emphasis is None else 1)
        if self._shuffled is None:
            order = _drawing_order(len(self.xy))
            self._shuffled = order, self.xy[:, 0][order], self.xy[:, 1][order]
        x, y = frame.pixels(*self._shuffled[1:])
        inside = np.flatnonzero(frame.holds(x, y))
        x, y, points = x[inside], y[inside], self._shuffled[0][inside]
        if look.emphasis is not None:
            kept = look.emphasis[points]
            faded = np.array(QColor(colours().border).rgb() & 0xFFFFFF, np.uint32)
            _add_layer(picture, x[~kept], y[~kept], faded, ratio)
            x, y, points = x[kept], y[kept], points[kept]
        palette = np.array([QColor(resolve(colour)).rgb() & 0xFFFFFF for colour in look.palette], np.uint32)
        rgb = palette[0] if look.groups is None else palette[look.groups[points]]
        _add_layer(picture, x, y, rgb, ratio)
        self._place_labels(picture, x, y, points)
        return picture

    def _place_labels(self, picture: _Picture, x: np.ndarray, y: np.ndarray, points: np.ndarray) -> None:
        look, frame = self.look, picture.frame
        if look.label is None:
            return
        labeller = Labeller(frame)
        marked = self._placed_marks(frame)
        for _, at in marked:
            labeller.reserve(*at)
        for mark, at in {mark.point: (mark, at) for mark, at in reversed(marked) if mark.labelled}.values():
            fill = None if mark.label_fill is None else resolve(mark.label_fill)
            labeller.place(look.label(mark.point), *at, resolve("text" if fill else mark.colour), True, fill)
        if look.label_ranks is not None:
            for i in candidates(x, y, look.label_ranks[points], frame).tolist():
                labeller.place(look.label(int(points[i])), x[i], y[i], colours().text, marked=False)
        picture.labels.extend(labeller.placed)

    def _placed_marks(self, frame: PixelFrame) -> list[tuple[Marker, tuple[float, float]]]:
        x, y = frame.pixels(*self.xy[[mark.point for mark in self.look.marks]].T)
        return [(self.look.marks[i], (float(x[i]), float(y[i]))) for i in np.flatnonzero(frame.holds(x, y))]

    def _draw_links(self, painter: QPainter, frame: PixelFrame) -> None:
        for links in self.look.links:
            colour = QColor(resolve(links.colour))
            colour.setAlpha(190)
            painter.setPen(QPen(colour, 1, Qt.PenStyle.DashLine if links.dashed else Qt.PenStyle.SolidLine))
            ends = [axis for points in links.pairs.T for axis in frame.pixels(*self.xy[points].T)]
            painter.drawLines([QLineF(*line) for line in np.column_stack(ends).tolist()])

    def _draw_marks(self, painter: QPainter, frame: PixelFrame) -> None:
        size = 4
        for mark, (x, y) in self._placed_marks(frame):
            colour = QColor(resolve(mark.colour))
            is_outline = mark.shape in ("cross", "ring")
            painter.setPen(QPen(colour, 2) if is_outline else QPen(QColor(colours().card), 1.2))
            painter.setBrush(Qt.BrushStyle.NoBrush if is_outline else colour)
            if mark.shape == "square":
                painter.drawRect(QRectF(x - size, y - size, 2 * size, 2 * size))
            elif mark.shape == "cross":
                painter.drawLines([QLineF(x - 3, y - 3, x + 3, y + 3), QLineF(x - 3, y + 3, x + 3, y - 3)])
            else:
                radius = size + (3 if is_outline else 0.5)
                painter.drawEllipse(QPointF(x, y), radius, radius)


@lru_cache(maxsize=2)
def _drawing_order(points: int) -> np.ndarray:
    """Shuffled, so that no range of IDs hides another."""
    return np.random.default_rng(0).permutation(points)


def _add_layer(picture: _Picture, x: np.ndarray, y: np.ndarray, rgb: np.ndarray, ratio: float) -> None:
    frame, layer = picture.frame, len(picture.images)
    if layer == len(picture.radii):
        picture.radii.append(dot_radius(len(x), frame.width * frame.height))
    radius = picture.radii[layer]
    size = int(frame.width * ratio) + 1, int(frame.height * ratio) + 1
    pixels, border = rasterise(x * ratio, y * ratio, rgb, size, radius * ratio, picture.strength)
    height, width = pixels.shape
    image = QImage(pixels.data, width, height, QImage.Format.Format_ARGB32)
    target = QRectF(-border / ratio, -border / ratio, width / ratio, height / ratio)
    picture.images.append((target, image.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)))
