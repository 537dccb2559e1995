"""Every token with the row it hits. Norms and neighbours are fetched for the rows on screen only."""

from typing import Any

from PySide6.QtCore import QEvent, QTimer, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QResizeEvent

from tokenloupe.compare.inspection import glance_at_rows
from tokenloupe.compare.lanes import Token
from tokenloupe.core.alignment import DROPPED
from tokenloupe.core.display import isolate
from tokenloupe.gui.jobs import Job
from tokenloupe.gui.pages.compare.shown import Mark, Shown
from tokenloupe.gui.session import Session
from tokenloupe.gui.theme import colours
from tokenloupe.gui.widgets.table import Column, DataTable

_NEIGHBOURS = 5
_PAUSE_MS = 120  # typing and scrolling come first
_KEPT_ROWS = 5000
_SIGNS = {"right": "✓", "wrong": "✕", "unknown": "?"}


class _NeighboursColumn(Column):
    def shown(self, item: Any) -> str:
        """Each neighbour is isolated, or right-to-left ones would swap places."""
        return "\u200e" + "  ".join(map(isolate, self.text(item).split("  ")))


class TokenTable(DataTable):
    hovered = Signal(object)  # a Mark or None

    def __init__(self, session: Session) -> None:
        columns = [
            Column(
                "",
                lambda mark: self._shown and self._shown.letter(mark.side),
                width=46,
                colour=lambda mark: f"{mark.side}_edge",
            ),
            Column("Token", lambda mark: self._token(mark).label, width=170, mono=True),
            Column("ID", self._id, "d", 76, "The token's number, which picks a row of the model.", mono=True),
            Column(
                "Model reads",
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
            _NeighboursColumn(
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
        self._shown = shown
        self.hover = None
        self._last_token = (None, None)
        (self.source.adopt if shown else self.source.replace)(shown or ())
        selection = self.selectionModel().selection()
        if sum(selection.at(at).height() for at in range(selection.count())) > 1:
            self.selectionModel().clear()  # those rows hold other tokens now
        self._fetch_soon()

    def set_marks(self, selected: Mark | None, hover: Mark | None, reveal: bool) -> None:
        self.hover = hover
        if self._shown and selected and (row := self._shown.row_of(selected)) != self.currentIndex().row():
            self.setAutoScroll(reveal)
            self.setCurrentIndex(self.source.index(row, 0))
            self.setAutoScroll(True)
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
        self.viewport().update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.scrollTo(self.currentIndex())
        self._fetch_soon()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self._shown and self.hover:
            row = self._shown.row_of(self.hover)
            with QPainter(self.viewport()) as painter:
                painter.setPen(colours().muted)
                size = self.viewport().width() - 1, self.rowHeight(row) - 1
                painter.drawRect(0, self.rowViewportPosition(row), *size)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        row = self.rowAt(int(event.position().y()))
        self.hovered.emit(self._shown[row] if self._shown and row >= 0 else None)

    def leaveEvent(self, event: QEvent) -> None:
        self.hovered.emit(None)
