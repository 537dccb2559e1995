"""Finds what a person could not read or reach on a small screen.

    window.resize(*SCREEN)
    settle()
    assert not clipped(window)  # or a dialog, or a slide

Qt's own controls are measured. Text that our code paints, or pyqtgraph, is caught as it is painted.
"""

import re
from contextlib import contextmanager

import pytest
from PySide6.QtCore import QPoint, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QFontMetrics, QFontMetricsF, QPainter
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractScrollArea,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QGraphicsTextItem,
    QGraphicsView,
    QLabel,
    QLineEdit,
    QStyle,
    QStyleOptionViewItem,
    QTabBar,
    QTableView,
    QWidget,
)

from tokenloupe.core.display import figures
from tokenloupe.gui.slides.canvas import Canvas
from tokenloupe.gui.widgets.frame import Frame
from tokenloupe.gui.widgets.text import ElidedLabel, elide

SCREEN = 1280, 720
_SLACK = 2  # pixels: glyphs have margins of their own
_SENTENCE = 32  # characters: a longer cell may give way, and shows whole as its tooltip
_UNCLIPPED = Qt.TextFlag.TextDontClip.value


def clipped(top):
    """A sentence for each fault among the visible widgets of a shown window or dialog."""
    assert top.isVisible(), "Show it first: hidden widgets are not laid out."
    for _ in range(3):  # a layout that changes asks its parent's to follow
        QApplication.processEvents()
    with _watching_painters() as faults:
        top.grab()
    if top.width() > SCREEN[0] or top.height() > SCREEN[1]:
        faults.append(f"{_name(top)} is {top.width()} x {top.height()}")
    for widget in top.findChildren(QWidget):
        if widget.isVisible() and widget.window() is top.window():
            for kinds, check in _CHECKS:
                if isinstance(widget, kinds):
                    faults += [f"{_name(widget)} {fault}" for fault in check(widget)]
    if any(fault.startswith("Frame") for fault in faults):  # the rest of the page follows from that
        faults = [fault for fault in faults if "is partly outside" not in fault]
    return list(dict.fromkeys(faults))


def _name(widget):
    text = widget.text() if isinstance(widget, QLabel | QAbstractButton) else widget.accessibleName()
    return f"{type(widget).__name__} {text[:90]!r}"


def _out_of_reach(widget):
    """A list inside a page may scroll up and down. The page itself may not."""
    box, scrolls = widget.rect(), False
    while not widget.isWindow():
        box.translate(widget.pos())
        widget = widget.parentWidget()
        area = widget.parentWidget()
        if isinstance(area, QAbstractScrollArea) and area.viewport() is widget:
            scrolls = scrolls or not isinstance(area, Frame)
        room = widget.rect().adjusted(-_SLACK, -_SLACK, _SLACK, _SLACK)
        is_within_height = scrolls or (room.top() <= box.top() and box.bottom() <= room.bottom())
        if not (is_within_height and room.left() <= box.left() and box.right() <= room.right()):
            yield f"is partly outside its {type(widget).__name__}"
            return


def _label(label):
    text, room = label.text(), label.contentsRect()
    if not text:
        return
    yield from _out_of_reach(label)
    if isinstance(label, ElidedLabel):
        shown = elide(label.fontMetrics(), text, label.width() + 1)
        if label.property("role") not in ("mono", "token") and len(figures(shown)) < len(figures(text)):
            yield f"loses a number: it shows {shown!r}"
    elif label.wordWrap():
        if label.heightForWidth(label.width()) > label.height() + _SLACK:
            yield "has lines that are cut off"
    elif label.fontMetrics().size(0, text).width() > room.width() + _SLACK:
        yield "is too narrow"
    if not label.wordWrap() and label.fontMetrics().size(0, text).height() > room.height() + 2 * _SLACK:
        yield "is too low"


def _button(button):
    needed = button.fontMetrics().size(Qt.TextFlag.TextShowMnemonic, button.text())
    if button.text() and (needed.width() > button.width() or needed.height() > button.height() + _SLACK):
        yield "is too small for its text"


def _field(field):
    """A path or a sentence scrolls as it is typed. A number must be seen whole."""
    is_combo = isinstance(field, QComboBox)
    text = field.currentText() if is_combo else field.text()
    room = field.width() - (34 if is_combo else 0)  # the arrow and the padding
    is_number = is_combo or isinstance(field.parentWidget(), QAbstractSpinBox)
    if is_number and figures(text) and field.fontMetrics().horizontalAdvance(text) > room + _SLACK:
        yield f"cuts {text!r}"


def _tabs(bar):
    last = max((place for place in range(bar.count()) if bar.isTabVisible(place)), default=None)
    if last is not None and bar.tabRect(last).right() > bar.width() + _SLACK:
        yield f"hides its tab {bar.tabText(last)!r}"


def _page(frame):
    content, room = frame.widget().size(), frame.viewport().size()
    if content.width() > room.width() or content.height() > room.height():
        widths = {
            type(each).__name__: each.minimumSizeHint().width()
            for each in frame.widget().findChildren(QWidget)
            if each.minimumSizeHint().width() > room.width() / 2
        }
        yield f"scrolls: {content.toTuple()} in {room.toTuple()}; its widest parts are {widths}"


def _table(table):
    model, header, view = table.model(), table.horizontalHeader(), table.viewport()
    if header.length() > view.width() + _SLACK:
        yield f"has columns off its right edge: {header.length()} pixels in {view.width()}"
    first, last = table.rowAt(0), table.rowAt(view.height() - 1)
    rows = range(first, last + 1 if last >= 0 else model.rowCount()) if first >= 0 else ()
    for column in (each for each in range(model.columnCount()) if not table.isColumnHidden(each)):
        title = str(model.headerData(column, Qt.Orientation.Horizontal) or "")
        bold = header.font()
        bold.setBold(True)
        bold.setPixelSize(max(1, bold.pixelSize() - 1))  # as the style sheet has it
        if (
            header.isVisible()
            and title
            and QFontMetrics(bold).size(0, title).width() + 6 > header.sectionSize(column)
        ):
            yield f"cuts the title {title!r}"
        for row in rows:
            yield from _cell(table, model.index(row, column))


def _cell(table, index):
    text = str(index.data() or "")
    if not figures(text):
        return
    option = QStyleOptionViewItem()
    table.initViewItemOption(option)
    option.rect = table.visualRect(index)
    table.itemDelegateForIndex(index).initStyleOption(option, index)
    style = table.style()
    room = style.subElementRect(QStyle.SubElement.SE_ItemViewItemText, option, table)
    width = room.width() - 2 * (style.pixelMetric(QStyle.PixelMetric.PM_FocusFrameHMargin, None, table) + 1)
    metrics = QFontMetrics(option.font)
    if table.wordWrap():
        lines = metrics.boundingRect(QRect(0, 0, width, 9999), Qt.TextFlag.TextWordWrap, text)
        is_cut = lines.height() > room.height() + _SLACK
    else:
        shown = metrics.elidedText(option.text, Qt.TextElideMode.ElideRight, width)
        is_lost = len(text) <= _SENTENCE and len(figures(shown)) < len(figures(text))
        is_cut = shown != text and bool(is_lost or re.search(r"\d[.,]?…$", shown))
    if is_cut:
        yield f"cuts the cell {text[:90]!r}"


def _chart(view):
    room = QRectF(view.viewport().rect()).adjusted(-_SLACK, -_SLACK, _SLACK, _SLACK)
    for item in view.scene().items():
        if isinstance(item, QGraphicsTextItem) and item.isVisible() and re.search(r"\d", item.toPlainText()):
            margin = item.document().documentMargin()
            ink = item.boundingRect().adjusted(margin, margin + _SLACK, -margin, -margin - _SLACK)
            box = item.deviceTransform(view.viewportTransform()).mapRect(ink)
            inside, parent = room, item.parentItem()
            while parent:
                if parent.flags() & parent.GraphicsItemFlag.ItemClipsChildrenToShape:
                    edge = parent.deviceTransform(view.viewportTransform()).mapRect(parent.boundingRect())
                    inside &= edge.adjusted(-_SLACK, -_SLACK, _SLACK, _SLACK)
                parent = parent.parentItem()
            if not inside.contains(box):
                yield f"cuts the label {item.toPlainText()!r}"


@contextmanager
def _watching_painters():
    faults = []
    draw, shorten = QPainter.drawText, QFontMetrics.elidedText

    def draw_text(painter, place, *rest):
        text = next((each for each in rest if isinstance(each, str)), "")
        if re.search(r"\d", text) and (fault := _painted(painter, place, rest, text)):
            faults.append(f"Painted text {text[:90]!r} {fault}")
        return draw(painter, place, *rest)

    def elided_text(metrics, text, *rest):
        shown = shorten(metrics, text, *rest)
        if any(number.start() < len(shown) - 1 < number.end() for number in figures(text)) and shown != text:
            halved.add(shown)
        return shown

    def _painted(painter, place, rest, text):
        return "ends inside a number" if text in halved else _outside(painter, place, rest, text)

    def begin_slide(canvas, painter):
        begin(canvas, painter)
        canvases.append(canvas)

    halved, canvases, begin = set(), [], Canvas.__init__
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(QPainter, "drawText", draw_text)
        patch.setattr(QFontMetrics, "elidedText", elided_text)
        patch.setattr(Canvas, "__init__", begin_slide)
        yield faults
    faults += [f"A slide cuts {text[:90]!r}" for each in canvases for text in each.cuts if figures(text)]


def _outside(painter, place, rest, text):
    if isinstance(place, QPoint | QPointF):
        ink = QFontMetricsF(painter.font()).boundingRect(text).translated(QPointF(place))
    elif isinstance(place, QRect | QRectF) and rest[0] is not text:
        flags = getattr(rest[0], "value", rest[0])
        ink = painter.boundingRect(QRectF(place), flags, text)
        is_larger = ink.width() > place.width() + _SLACK or ink.height() > place.height() + 3 * _SLACK
        if is_larger and not flags & _UNCLIPPED:
            return "is larger than its box"
    else:
        return None
    device = painter.device()
    ink = painter.worldTransform().mapRect(ink)
    if isinstance(device, QWidget) and (
        ink.left() < -_SLACK < ink.right() or ink.left() < device.width() + _SLACK < ink.right()
    ):
        return f"runs off its {type(device).__name__}"
    return None


_CHECKS = (
    (QAbstractButton | QComboBox | QLineEdit | QTableView | QGraphicsView, _out_of_reach),
    (QLabel, _label),
    (QAbstractButton, _button),
    (QComboBox | QLineEdit, _field),
    (QTabBar, _tabs),
    (Frame, _page),
    (QTableView, _table),
    (QGraphicsView, _chart),
)
