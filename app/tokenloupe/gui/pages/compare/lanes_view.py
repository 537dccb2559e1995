"""The two lanes. Only the lines on screen are drawn; their pictures are kept for hovering and scrolling."""

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QPixmap,
    QResizeEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QToolTip

from tokenloupe.core.alignment import DROPPED
from tokenloupe.core.display import isolate, shorten, show_token
from tokenloupe.gui.pages.compare.lines import Box, ChipLines, FlowLines, Lines
from tokenloupe.gui.pages.compare.shown import Mark, Shown
from tokenloupe.gui.theme import colours, theme
from tokenloupe.gui.widgets.text import tip

_KEPT_LINES = 100
_STEPS = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}


class LanesView(QAbstractScrollArea):
    chosen = Signal(object)  # a Mark
    activated = Signal(object)
    laid_out = Signal()  # the lines may be more or fewer
    hovered = Signal(object)  # a Mark or None
    menu_requested = Signal(object, object)  # a Mark and a point on the screen

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Token lanes")
        self.setAccessibleDescription(
            "Arrow keys move between tokens and lanes; Enter explains a difference."
        )
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.viewport().setMouseTracking(True)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.shown: Shown | None = None
        self.flowing = False
        self.line_height = 113  # of the last chips; a half-typed template must not move the page
        self.content_height = self.line_height
        self.selected: Mark | None = None
        self.hover: Mark | None = None
        self._lines: Lines | None = None
        self._drawn: dict[tuple[int, float], QPixmap] = {}  # by line and pixel ratio
        self._breaking = QTimer(self)  # a long text's lines are broken between events, a batch at a time
        self._breaking.timeout.connect(self._break_more)
        self._last_boxes: tuple[int, list[Box]] = -1, []
        theme().changed.connect(self._lay_out)

    def show_comparison(self, shown: Shown | None) -> None:
        self.shown = shown
        self.selected = None
        self.hover = None
        self._lay_out()

    def set_flowing(self, flowing: bool) -> None:
        self.flowing = flowing
        self._lay_out()
        if self.selected:
            self.reveal(self.selected)

    def set_marks(self, selected: Mark | None, hover: Mark | None) -> None:
        self.selected = selected
        self.hover = hover
        self.viewport().update()

    def reveal(self, mark: Mark) -> None:
        if lines := self._lines:
            top, bar = lines.line_of(mark) * lines.height, self.verticalScrollBar()
            self._set_range()
            bar.setValue(min(top, max(bar.value(), top + lines.height - self.viewport().height())))

    def rect_of(self, mark: Mark) -> QRectF:
        """In the viewport; empty if the token's line is off screen."""
        if self._lines is None or (line := self._lines.line_of(mark)) not in self._visible_lines():
            return QRectF()
        box = next(box for box in self._boxes(line) if box.mark == mark)
        return box.rect.translated(0, line * self._lines.height - self.verticalScrollBar().value())

    def mark_at(self, point: QPointF) -> Mark | None:
        if self._lines is None:
            return None
        line, y = divmod(int(point.y()) + self.verticalScrollBar().value(), self._lines.height)
        boxes = self._boxes(line) if self._lines.existing(range(line, line + 1)) else []
        return next((box.mark for box in boxes if box.rect.contains(point.x(), y)), None)

    def _lay_out(self) -> None:
        self._last_boxes = -1, []
        self._drawn.clear()
        # Room for the scroll bar is always left, so that its coming and going changes no line.
        width = self.width() - self.verticalScrollBar().sizeHint().width()
        self._lines = (FlowLines if self.flowing else ChipLines)(self.shown, width) if self.shown else None
        self.setMinimumHeight(56)
        self._set_range()
        self.viewport().update()
        self._breaking.start()
        if self._lines and not self.flowing and self.shown and not self.shown.has_failed_template:
            self.line_height = self._lines.height
        self.content_height = len(self._lines) * self._lines.height if self._lines else self.line_height
        self.laid_out.emit()

    def _break_more(self) -> None:
        if self._lines and not self._lines.are_all_broken:
            self._lines.break_more()
        else:
            self._breaking.stop()
            self._set_range()

    def _set_range(self) -> None:
        bar, lines, height = self.verticalScrollBar(), self._lines, self.viewport().height()
        # An estimate that is too low must not pull the view back.
        least = bar.value() if lines and not lines.are_all_broken else 0
        bar.setRange(0, max(least, len(lines) * lines.height - height) if lines else 0)
        bar.setPageStep(height)
        bar.setSingleStep(24)

    def _visible_lines(self) -> range:
        assert self._lines is not None
        top, height = self.verticalScrollBar().value(), self._lines.height
        return self._lines.existing(range(top // height, (top + self.viewport().height()) // height + 1))

    def _boxes(self, line: int) -> list[Box]:
        assert self._lines is not None
        if self._last_boxes[0] != line:
            self._last_boxes = line, self._lines.boxes(line)
        return self._last_boxes[1]

    def _picture(self, line: int) -> QPixmap:
        assert self._lines is not None
        ratio = self.devicePixelRatioF()
        if (line, ratio) not in self._drawn:
            if len(self._drawn) >= _KEPT_LINES:
                del self._drawn[next(iter(self._drawn))]
            picture = QPixmap(round(self._lines.width * ratio), round(self._lines.height * ratio))
            picture.setDevicePixelRatio(ratio)
            picture.fill(colours().card)
            with QPainter(picture) as painter:
                self._lines.paint(painter, self._boxes(line))
            self._drawn[line, ratio] = picture
        return self._drawn[line, ratio]

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), QColor(colours().card))
            if self._lines is None or self.shown is None:
                return
            top = self.verticalScrollBar().value()
            for line in self._visible_lines():
                painter.drawPixmap(0, line * self._lines.height - top, self._picture(line))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            counterpart = self.shown.counterpart(self.selected) if self.selected else None
            for mark, width in ((self.hover, 1.2), (counterpart, 1.0), (self.selected, 2.2)):
                if mark:
                    painter.setPen(QPen(QColor(colours().text), width))
                    painter.drawRoundedRect(self.rect_of(mark), 5, 5)

    def resizeEvent(self, event: QResizeEvent) -> None:
        width = self.width() - self.verticalScrollBar().sizeHint().width()
        (self._set_range if self._lines is not None and self._lines.width == width else self._lay_out)()

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            mark = self.mark_at(QPointF(event.pos()))
            QToolTip.showText(event.globalPos(), tip(self.describe(mark)) if mark else "", self)
            return True
        if event.type() == QEvent.Type.Leave:
            self.hovered.emit(None)
        return super().viewportEvent(event)

    def describe(self, mark: Mark) -> str:
        assert self.shown is not None
        token, name = self.shown.token(mark), mark.side.upper()
        source = isolate(shorten(show_token(self.shown.text[token.start : token.end][:80]), 60))
        remark = self.shown.remark(mark)
        if remark and remark.caption:
            return f"{name}: {remark.meaning}"
        if token.id == DROPPED:
            return f"{name} drops {source}: the model never sees it."
        lines = [f"{name}: {isolate(token.label)}, ID {token.id}"]
        if self.shown.columns.comparison.decoded:
            lines += [remark.meaning] if remark else []
        elif token.id == self.shown.lanes[mark.side].unknown_id:
            lines.append(f"The unknown token: {name} cannot spell {source}.")
        elif token.start == token.end:
            writer = "chat template" if self.shown.columns.comparison.conversation else "tokenizer"
            lines.append(f"Inserted by the {writer}.")
        if token.row:
            lines.append(
                f"The model reads {isolate(self.shown.row_label(mark))} ({token.row.replace('-', ' ')})."
            )
        return "\n".join(lines)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.hovered.emit(self.mark_at(event.position()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if mark := self.mark_at(event.position()):
            self.chosen.emit(mark)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if mark := self.mark_at(event.position()):
            self.activated.emit(mark)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        by_mouse = event.reason() == QContextMenuEvent.Reason.Mouse
        if mark := self.mark_at(QPointF(event.pos())) if by_mouse else self.selected:
            self.menu_requested.emit(mark, event.globalPos())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        shown, mark, key = self.shown, self.selected, Qt.Key(event.key())
        if not shown or not mark:
            super().keyPressEvent(event)
        elif key in _STEPS:
            last = len(shown.lanes[mark.side]) - 1
            self.chosen.emit(Mark(mark.side, max(0, min(last, mark.place + _STEPS[key]))))
        elif key in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self.chosen.emit(shown.counterpart(mark) or mark)
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.activated.emit(mark)
        else:
            super().keyPressEvent(event)
