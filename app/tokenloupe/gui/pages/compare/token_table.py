"""Every token with the row it hits. Norms and neighbours are fetched for the rows on screen only."""

from functools import lru_cache
from typing import Any

from PySide6.QtCore import QEvent, QTimer, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QPixmap, QResizeEvent

from tokenloupe.compare.inspection import glance_at_rows
from tokenloupe.compare.lanes import Token
from tokenloupe.core.alignment import DROPPED
from tokenloupe.core.display import isolate
from tokenloupe.gui.jobs import Job
from tokenloupe.gui.pages.compare.shown import Mark, Shown
from tokenloupe.gui.session import Session
from tokenloupe.gui.theme import Colours, colours, font
from tokenloupe.gui.widgets.cells import Cell, write_cell
from tokenloupe.gui.widgets.table import Column, DataTable

_NEIGHBOURS = 5
_PAUSE_MS = 120  # typing and scrolling come first
_KEPT_ROWS = 5000
_SIGNS = {"right": "✓", "wrong": "✕", "unknown": "?"}

_Cells = tuple[Cell, ...]


@lru_cache(maxsize=64)
def _row_picture(
    cells: _Cells,
    spans: tuple[tuple[int, int], ...],
    selected: bool,
    scheme: Colours,
    width: int,
    height: int,
    ratio: float,
) -> QPixmap:
    picture = QPixmap(max(1, round(width * ratio)), round(height * ratio))
    picture.setDevicePixelRatio(ratio)
    picture.fill(scheme.selection if selected else scheme.card)
    with QPainter(picture) as painter:
        painter.setFont(font(mono=True))
        for cell, (left, room) in zip(cells, spans, strict=True):
            # Right-to-left neighbours would swap places.
            apart = "  ".join(map(isolate, cell.text.split("  ")))
            write_cell(painter, cell._replace(text=apart), scheme, left, 0, room, height)
    return picture


class TokenTable(DataTable):
    hovered = Signal(object)  # a Mark or None

    def __init__(self, session: Session) -> None:
        columns = [
            Column("", lambda mark: mark.side.upper(), width=28, colour=lambda mark: f"{mark.side}_edge"),
            Column("Token", lambda mark: self._token(mark).label, width=170, mono=True),
            Column("ID", self._id, "d", 76, "The token's number, which picks a row of the model.", mono=True),
            Column(
                "Row holds",
                self._row_holds,
                width=190,
                tooltip="The token that this row was trained for: what the model really reads.",
                mono=True,
                colour=lambda mark: "bad" if self._token(mark).row in ("wrong", "out-of-range") else None,
            ),
            Column(
                "Norm",
                lambda mark: self._glance(mark)[0],
                ".2f",
                70,
                "The row's length as a vector.",
                mono=True,
            ),
            Column(
                "Nearest rows",
                lambda mark: "  ".join(self._glance(mark)[1]) or None,
                tooltip="The rows that point most nearly the same way, by cosine.",
                mono=True,
                colour=lambda mark: "muted",
            ),
        ]
        super().__init__("Tokens and their rows", columns, sortable=False)
        self._session = session
        self._shown: Shown | None = None
        self.hover: Mark | None = None
        self._last_token: tuple[Mark | None, Any] = None, None
        self._glances: dict[int, tuple[float | None, list[str]]] = {}
        self._cells: dict[object, _Cells] = {}
        self._painted: object = None
        self._job = Job(self)
        self._job.finished.connect(self._take)
        self._job.failed.connect(session.blame_source)
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._fetch)
        self.setMouseTracking(True)
        self.setMinimumHeight(54)
        self.verticalScrollBar().valueChanged.connect(self._fetch_soon)
        session.setup_changed.connect(self._forget)

    def show_comparison(self, shown: Shown | None) -> None:
        self._shown, self.hover, self._last_token = shown, None, (None, None)
        (self.source.adopt if shown else self.source.replace)(shown or ())
        selection = self.selectionModel().selection()
        if sum(selection.at(at).height() for at in range(selection.count())) > 1:
            self.selectionModel().clear()  # those rows hold other tokens now
        if len(self._cells) > _KEPT_ROWS:
            self._cells.clear()
        self._fetch_soon()

    def set_marks(self, selected: Mark | None, hover: Mark | None, reveal: bool) -> None:
        self.hover = hover
        if self._shown and selected and (row := self._shown.row_of(selected)) != self.currentIndex().row():
            self.setAutoScroll(reveal)
            self.setCurrentIndex(self.source.index(row, 0))
            self.setAutoScroll(True)
        if self._painted != (self._rows_to_paint(), hover):
            self.viewport().update()

    def _token(self, mark: Mark) -> Token:
        assert self._shown is not None
        if mark != self._last_token[0]:  # every column asks for the same one
            self._last_token = mark, self._shown.token(mark)
        return self._last_token[1]

    def _id(self, mark: Mark) -> int | None:
        return None if (token_id := self._token(mark).id) == DROPPED else token_id

    def _row_holds(self, mark: Mark) -> str | None:
        token = self._token(mark)
        if token.id == DROPPED:
            return "dropped"
        if token.row == "out-of-range":
            return "✕ out of range"
        return f"{_SIGNS[token.row]} {self._shown.row_label(mark)}" if token.row and self._shown else None

    def _glance(self, mark: Mark) -> tuple[float | None, list[str]]:
        return self._glances.get(self._token(mark).id, (None, []))

    def _forget(self) -> None:
        self._glances.clear()
        self._cells.clear()
        self._job.cancel()

    def _fetch_soon(self) -> None:
        self._job.cancel()
        if self._session.background_extras:
            self._pause.start()
        else:
            self._fetch()

    def _fetch(self) -> None:
        if not self._shown or not self._session.setup.model:
            return
        tokens = [self._token(self._shown[row]) for row in self.rows_on_screen()]
        wanted = {token.id for token in tokens if token.row not in (None, "out-of-range")} - set(
            self._glances
        )
        if wanted:
            self._job.start(glance_at_rows, self._session.setup, sorted(wanted), _NEIGHBOURS)

    def _take(self, glances: dict[int, tuple[float | None, list[str]]]) -> None:
        if len(self._glances) > _KEPT_ROWS:
            self._glances.clear()
        self._glances |= glances
        self._cells.clear()
        self.viewport().update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.scrollTo(self.currentIndex())
        self._fetch_soon()

    def _cells_of(self, mark: Mark) -> _Cells:
        assert self._shown is not None
        lane = self._shown.lanes[mark.side]
        token_id, entry = lane.encoding.ids.item(mark.place), lane.entries.item(mark.place)
        key = mark.side, token_id, lane.labels[entry], lane.verdicts[entry], lane.row_labels[entry]
        if key not in self._cells or token_id == DROPPED:
            self._cells[key] = tuple(each.cell(mark) for each in self.source.columns)
        return self._cells[key]

    def _rows_to_paint(self) -> dict[int, tuple[Mark, _Cells]]:
        marks = {row: self._shown[row] for row in self.rows_on_screen()} if self._shown else {}
        return {row: (mark, self._cells_of(mark)) for row, mark in marks.items()}

    def paintEvent(self, event: QPaintEvent) -> None:
        """From kept pictures of whole rows: a keystroke changes few."""
        rows = self._rows_to_paint()
        self._painted = rows, self.hover
        scheme, height, columns = colours(), self.rowHeight(0), self.source.columns
        spans = tuple((self.columnViewportPosition(at), self.columnWidth(at)) for at in range(len(columns)))
        size = self.viewport().width(), height, self.devicePixelRatioF()
        with QPainter(self.viewport()) as painter:
            for row, (mark, cells) in rows.items():
                top = self.rowViewportPosition(row)
                selected = self.selectionModel().isSelected(self.source.createIndex(row, 0))
                painter.drawPixmap(0, top, _row_picture(cells, spans, selected, scheme, *size))
                if mark == self.hover:
                    painter.setPen(scheme.muted)
                    painter.drawRect(0, top, size[0] - 1, height - 1)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        row = self.rowAt(int(event.position().y()))
        self.hovered.emit(self._shown[row] if self._shown and row >= 0 else None)

    def leaveEvent(self, event: QEvent) -> None:
        self.hovered.emit(None)
