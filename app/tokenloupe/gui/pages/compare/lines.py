"""Breaking the lanes into lines, and drawing one line: as chips, or as flowing text side by side."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QFontMetricsF, QPainter

from tokenloupe.compare.columns import COLUMN_GAP, MAX_LABEL, Geometry
from tokenloupe.core.alignment import DROPPED, OTHER_ID, SPLIT
from tokenloupe.core.display import isolate, shorten, show_token
from tokenloupe.gui.pages.compare.shown import Mark, Shown
from tokenloupe.gui.theme import colours, font
from tokenloupe.gui.widgets.chip import CAPTIONED_HEIGHT, Chip, paint_chip, write_squeezed
from tokenloupe.sources import Side

_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_LINES_AT_ONCE = 1000
_NOTE_HEIGHT = 18


class Box(NamedTuple):
    mark: Mark
    kind: int
    rect: QRectF  # within its line


class Lines(ABC):
    height: int  # of one line

    def __init__(self, shown: Shown, width: int) -> None:
        self.shown = shown
        self.width = width
        self.cell = QFontMetricsF(font(13, mono=True)).horizontalAdvance("0")
        self.firsts = [0]  # the first column of each line so far, and of the next
        self._column_count = len(shown.columns.regions)

    def __len__(self) -> int:
        """An estimate until all lines are broken."""
        return (len(self.firsts) - 1) * self._column_count // max(1, self.firsts[-1])

    @property
    def are_all_broken(self) -> bool:
        return self.firsts[-1] == self._column_count

    def _begin(self, geometry: Geometry, room: float) -> None:
        self._offsets = geometry.offsets.data
        self._cells_per_line = room / self.cell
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

    def _columns(self, line: int, side: Side) -> Iterator[tuple[int, int, range]]:
        """Each column of a line, with its kind and one lane's tokens."""
        first, stop = self.firsts[line], self.firsts[line + 1]
        edges = self.shown.columns.edges[side][first : stop + 1].tolist()
        kinds = self.shown.kinds[self.shown.columns.regions[first:stop]].tolist()
        for at, kind in enumerate(kinds):
            yield first + at, kind, range(edges[at], edges[at + 1])

    def _chip_of(self, box: Box, token_id: int, label: str, caption: str = "") -> Chip:
        side = box.mark.side
        if remark := self.shown.remark(box.mark):
            return Chip(
                label,
                side=side if box.kind == SPLIT else "",
                caption=caption and (remark.caption or caption),
                fill="card" if remark.is_hollow else "",
                edge="muted" if remark.is_hollow and box.kind != SPLIT else "",
                underline="bad" if remark.is_odd else "",
                lost=remark.is_lost,
            )
        return Chip(
            label,
            side=side if box.kind == SPLIT else "",
            caption=caption,
            underline=f"{side}_edge" if box.kind == OTHER_ID else "",
            lost=token_id in (DROPPED, self.shown.lanes[side].unknown_id),
        )

    @abstractmethod
    def boxes(self, line: int) -> list[Box]: ...

    @abstractmethod
    def paint(self, painter: QPainter, boxes: list[Box]) -> None: ...


class ChipLines(Lines):
    def __init__(self, shown: Shown, width: int) -> None:
        super().__init__(shown, width)
        self._chip = CAPTIONED_HEIGHT
        self._note = _NOTE_HEIGHT
        misread = [
            side for side, lane in shown.lanes.items() if {"wrong", "out-of-range"} & set(lane.verdicts)
        ]
        self._gutter = 76 if misread else 38 if shown.are_equal else 24
        self._tops: dict[Side, int] = {}
        self._misread = misread
        top = 2
        for side in shown.lanes:
            self._tops[side] = top
            top += self._chip + 3 + self._note * (side in misread)
        self.height = top + 9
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
            painter.setPen(scheme.muted if self.shown.are_equal else scheme.edge(side))
            painter.drawText(QRectF(0, top, self._gutter, self._chip), _LEFT, self.shown.letter(side))
            if side in self._misread:
                painter.setFont(font(11))
                painter.setPen(scheme.muted)
                painter.drawText(QRectF(0, top + self._chip, self._gutter, self._note), _LEFT, "model reads")
        for box in boxes:
            token = self.shown.token(box.mark)
            caption = "dropped" if token.id == DROPPED else str(token.id)
            paint_chip(painter, box.rect, self._chip_of(box, token.id, token.label, caption))
            if token.row in ("wrong", "out-of-range"):
                below = QRectF(box.rect.left(), box.rect.bottom() + 1, box.rect.width(), self._note - 1)
                misread_as = isolate(shorten(self.shown.row_label(box.mark), MAX_LABEL))
                write_squeezed(painter, below, misread_as, scheme.bad, 11)


class FlowLines(Lines):
    def __init__(self, shown: Shown, width: int) -> None:
        super().__init__(shown, width)
        self.height = 23
        self._pane = width / len(shown.lanes)
        self._margin = 38 if shown.are_equal else 24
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
            painter.drawText(
                QRectF(pane * self._pane + 4, 0, self._margin, self.height), _LEFT, self.shown.letter(side)
            )
        for box in boxes:
            token = self.shown.token(box.mark)
            text = token.text if token.id != DROPPED else token.text[:MAX_LABEL]
            label = " " + show_token(text[1:]) if text[:1] == " " and text[1:].strip() else show_token(text)
            paint_chip(painter, box.rect, self._chip_of(box, token.id, label))
