"""Breaking the lanes into lines, and drawing one line: as chips, or as flowing text side by side."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter

from tokenloupe.compare.columns import COLUMN_GAP, MAX_LABEL, Geometry
from tokenloupe.core.alignment import DROPPED, OTHER_ID
from tokenloupe.core.display import shorten, show_token
from tokenloupe.gui.pages.compare.chip import (
    CHIP_HEIGHT,
    NOTE_HEIGHT,
    Chip,
    SqueezingFont,
    chip_picture,
    dress,
)
from tokenloupe.gui.pages.compare.shown import Mark, Shown
from tokenloupe.gui.theme import colours, font, scaled, theme
from tokenloupe.sources import Side

_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_LINES_AT_ONCE = 1000


class Box(NamedTuple):
    mark: Mark
    kind: int
    rect: QRectF  # within its line


class Lines(ABC):
    height: int  # of one line

    def __init__(self, shown: Shown, width: int) -> None:
        self.shown, self.width = shown, width
        self.mono = font(13, mono=True)
        self.cell = QFontMetricsF(self.mono).horizontalAdvance("0")
        self.firsts = [0]  # the first column of each line so far, and of the next
        self._column_count = len(shown.columns.regions)

    def __len__(self) -> int:
        """An estimate until all lines are broken."""
        return (len(self.firsts) - 1) * self._column_count // max(1, self.firsts[-1])

    @property
    def are_all_broken(self) -> bool:
        return self.firsts[-1] == self._column_count

    def _begin(self, geometry: Geometry, room: float) -> None:
        self._offsets, self._cells_per_line = geometry.offsets.data, room / self.cell
        self.break_more()

    def break_more(self) -> None:
        offsets, line_ends, column = self._offsets, self.shown.columns.line_ends.data, self.firsts[-1]
        for _ in range(_LINES_AT_ONCE):
            if column == self._column_count:
                return
            past = bisect_right(
                offsets, offsets[column] + self._cells_per_line, column, line_ends[column] + 1
            )
            column = max(column + 1, past - 1)
            self.firsts.append(column)

    def existing(self, lines: range) -> range:
        while len(self.firsts) <= lines.stop and not self.are_all_broken:
            self.break_more()
        return range(max(0, lines.start), min(lines.stop, len(self.firsts) - 1))

    def line_of(self, mark: Mark) -> int:
        column = int(self.shown.columns.edges[mark.side].searchsorted(mark.place, "right")) - 1
        while self.firsts[-1] <= column and not self.are_all_broken:
            self.break_more()
        return bisect_right(self.firsts, column) - 1

    def likeness(self, line: int) -> Hashable:
        """Equal for two lines that look the same, also in different texts: a keystroke changes few."""
        columns, (first, stop) = self.shown.columns, self.firsts[line : line + 2]
        parts: list[Hashable] = [type(self), self.width, self.height]
        parts.append(self.shown.kinds[columns.regions[first:stop]].tobytes())
        for side, lane in self.shown.lanes.items():
            edges, encoding = columns.edges[side][first : stop + 1], lane.encoding
            low, high = edges.item(0), edges.item(-1)
            start, end = encoding.ends[max(0, low - 1) : low], encoding.ends[max(low, high - 1) : high]
            text = self.shown.text[start.sum() : end.sum()]
            parts += [side, (edges - low).tobytes(), encoding.ids[low:high].tobytes(), text]
        return tuple(parts)

    def _columns(self, line: int, side: Side) -> Iterator[tuple[int, int, range]]:
        """Each column of a line, with its kind and one lane's tokens."""
        first, stop = self.firsts[line], self.firsts[line + 1]
        edges = self.shown.columns.edges[side][first : stop + 1].tolist()
        kinds = self.shown.kinds[self.shown.columns.regions[first:stop]].tolist()
        for at, kind in enumerate(kinds):
            yield first + at, kind, range(edges[at], edges[at + 1])

    @abstractmethod
    def boxes(self, line: int) -> list[Box]: ...

    @abstractmethod
    def paint(self, painter: QPainter, boxes: list[Box]) -> None: ...


class ChipLines(Lines):
    def __init__(self, shown: Shown, width: int) -> None:
        super().__init__(shown, width)
        self._chip, self._note = scaled(CHIP_HEIGHT), scaled(NOTE_HEIGHT)
        misread = [
            side for side, lane in shown.lanes.items() if {"wrong", "out-of-range"} & set(lane.verdicts)
        ]
        self._gutter = scaled(66 if misread else 24)
        self._tops: dict[Side, int] = {}
        self._misread, top = misread, 2
        for side in shown.lanes:
            self._tops[side] = top
            top += self._chip + 3 + self._note * (side in misread)
        self.height = top + scaled(9)
        self._begin(shown.columns.chips, width - self._gutter)

    def boxes(self, line: int) -> list[Box]:
        geometry, boxes = self.shown.columns.chips, []
        first = self.firsts[line]
        lefts = (
            (geometry.offsets[first : self.firsts[line + 1] + 1] - geometry.offsets[first]) * self.cell
        ).tolist()
        for side, top in self._tops.items():
            for column, kind, places in self._columns(line, side):
                left, right = lefts[column - first], lefts[column - first + 1] - COLUMN_GAP * self.cell
                widths = geometry.token_widths[side][places.start : places.stop].tolist()
                stretch = (min(right, self.width - self._gutter - 2) - left) / (sum(widths) or 1)
                for place, width in zip(places, widths, strict=True):
                    rect = QRectF(round(self._gutter + left), top, round(width * stretch) - 1, self._chip)
                    boxes.append(Box(Mark(side, place), kind, rect))
                    left += width * stretch
        return boxes

    def paint(self, painter: QPainter, boxes: list[Box]) -> None:
        scheme = colours()
        for side, top in self._tops.items():
            painter.setFont(font(13, bold=True))
            painter.setPen(scheme.edge(side))
            painter.drawText(QRectF(0, top, self._gutter, self._chip), _LEFT, side.upper())
            if side in self._misread:
                painter.setFont(font(11))
                painter.setPen(scheme.muted)
                painter.drawText(QRectF(0, top + self._chip, self._gutter, self._note), _LEFT, "row holds")
        ratio = painter.device().devicePixelRatioF()
        for (side, place), kind, rect in boxes:
            lane = self.shown.lanes[side]
            entry, token_id = lane.entries.item(place), lane.encoding.ids.item(place)
            label = self.shown.token(Mark(side, place)).label if token_id == DROPPED else lane.labels[entry]
            misread_as = lane.row_labels[entry] if lane.verdicts[entry] in ("wrong", "out-of-range") else None
            chip = Chip(side, kind, token_id, label, token_id in (DROPPED, lane.unknown_id), misread_as)
            painter.drawPixmap(
                rect.topLeft(), chip_picture(chip, int(rect.width()), scheme, theme().scale, ratio)
            )


class FlowLines(Lines):
    def __init__(self, shown: Shown, width: int) -> None:
        super().__init__(shown, width)
        self.height = scaled(23)
        self._pane, self._margin = width / len(shown.lanes), scaled(24)
        self._label = SqueezingFont(self.mono)
        self._begin(shown.columns.flow, self._pane - self._margin - 8)

    def boxes(self, line: int) -> list[Box]:
        boxes = []
        for pane, (side, lane) in enumerate(self.shown.lanes.items()):
            left, limit = pane * self._pane + self._margin, (pane + 1) * self._pane - 4
            starts, ends = lane.encoding.starts, lane.encoding.ends
            for _, kind, places in self._columns(line, side):
                for place in places:
                    gap = self.cell * bool(place and starts[place] > ends[place - 1])
                    width = float(self.shown.columns.flow.token_widths[side][place]) * self.cell
                    rect = QRectF(left + gap, 2, max(1, min(width, limit - left) - gap), self.height - 4)
                    boxes.append(Box(Mark(side, place), kind, rect))
                    left += width
        return boxes

    def paint(self, painter: QPainter, boxes: list[Box]) -> None:
        scheme = colours()
        painter.setFont(font(10, bold=True))
        for pane, side in enumerate(self.shown.lanes):
            painter.setPen(scheme.edge(side))
            painter.drawText(QRectF(pane * self._pane + 4, 0, self._margin, self.height), _LEFT, side.upper())
        for mark, kind, rect in boxes:
            token = self.shown.token(mark)
            lost = token.id in (DROPPED, self.shown.lanes[mark.side].unknown_id)
            edge = QColor(scheme.edge(mark.side))
            inner = rect.adjusted(0.5, 0.5, -0.5, -0.5)
            dress(painter, mark.side, kind, lost, scheme)
            painter.drawRoundedRect(inner, 3, 3)
            if kind == OTHER_ID:
                painter.fillRect(QRectF(inner.left() + 1, inner.bottom() - 1.5, inner.width() - 2, 1.5), edge)
            text = token.text if token.id != DROPPED else token.text[:MAX_LABEL]
            label = " " + show_token(text[1:]) if text[:1] == " " and text[1:].strip() else show_token(text)
            self._label.write(painter, rect, shorten(label, MAX_LABEL), scheme.text)
