"""A table that reads only the rows on screen, sorts, and can be copied."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    Qt,
    Signal,
)
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QFontMetrics,
    QGuiApplication,
    QKeyEvent,
    QKeySequence,
    QPaintEvent,
    QPalette,
    QResizeEvent,
)
from PySide6.QtWidgets import QHeaderView, QMenu, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from tokenloupe.core.display import figures, isolate, show_text
from tokenloupe.gui.theme import colours, font, theme
from tokenloupe.gui.widgets.column_widths import share_width
from tokenloupe.gui.widgets.files import view_menu
from tokenloupe.gui.widgets.text import elide, tip

_Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()
# Looking an enum up costs more than answering a role, and Qt asks seven roles for every cell.
_DISPLAY, _FONT, _ALIGNMENT, _FOREGROUND, _TOOLTIP = (
    role.value
    for role in (
        Qt.ItemDataRole.DisplayRole,
        Qt.ItemDataRole.FontRole,
        Qt.ItemDataRole.TextAlignmentRole,
        Qt.ItemDataRole.ForegroundRole,
        Qt.ItemDataRole.ToolTipRole,
    )
)
_LEFT = (Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter).value
_RIGHT = (Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter).value
_WRAPS = QStyleOptionViewItem.ViewItemFeature.WrapText
_TICKED = QStyleOptionViewItem.ViewItemFeature.HasCheckIndicator
_MAX_COPIED_ROWS = 20_000
_CELL_MARGINS = 15  # the style sheet's padding and Qt's own
_TITLE_MARGINS = 15
_NARROWEST = 60
_LONGEST_FIGURE = 32  # characters; a longer cell is a sentence, and may give way


@dataclass(frozen=True)
class Column:
    title: str
    value: Callable[[Any], Any]  # from an item to what is shown and sorted by; None shows as a dash
    format: str | Callable[[Any], str] = ""  # a function, or as for `format()`; it aligns the column right
    width: int = 0  # 0 shares what is left
    tooltip: str = ""
    mono: bool = False
    colour: Callable[[Any], str | None] | None = None  # a field of `Colours`, such as "bad"

    def text(self, item: Any) -> str:
        value = self.value(item)
        if value is None:
            return "–"
        if isinstance(value, str):
            return show_text(value)
        return self.format(value) if callable(self.format) else format(value, self.format)

    def shown(self, item: Any) -> str:
        """Isolated, so that a right-to-left token does not reorder what stands beside it."""
        return isolate(self.text(item))


class ItemModel(QAbstractTableModel):
    def __init__(self, columns: Sequence[Column]) -> None:
        super().__init__()
        self.columns = list(columns)
        self.items: Sequence[Any] = ()

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.items)

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return len(self.columns)

    def data(self, index: _Index, role: int = _DISPLAY) -> Any:
        if role not in (_DISPLAY, _FONT, _ALIGNMENT, _FOREGROUND, _TOOLTIP):
            return None
        column = self.columns[index.column()]
        if role == _FONT:
            return font(mono=True) if column.mono else None
        if role == _ALIGNMENT:
            return _RIGHT if column.format else _LEFT
        item = self.items[index.row()]
        if role == _FOREGROUND:
            name = column.colour(item) if column.colour else None
            return QColor(getattr(colours(), name)) if name else None
        return column.shown(item) if role == _DISPLAY else tip(column.text(item))

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _DISPLAY) -> Any:
        if role not in (_DISPLAY, _TOOLTIP, _ALIGNMENT) or orientation != Qt.Orientation.Horizontal:
            return None
        column = self.columns[section]
        if role == _ALIGNMENT:
            return _RIGHT if column.format else _LEFT
        return column.title if role == _DISPLAY else tip(column.tooltip)

    def replace(self, items: Sequence[Any]) -> None:
        self.beginResetModel()
        self.items = items
        self.endResetModel()

    def adopt(self, items: Sequence[Any]) -> None:
        """As `replace`, for a view that repaints itself: its header, selection and position stay."""
        before, after = len(self.items), len(items)
        if after > before:
            self.beginInsertRows(_ROOT, before, after - 1)
        elif after < before:
            self.beginRemoveRows(_ROOT, after, before - 1)
        self.items = items
        if after != before:
            (self.endInsertRows if after > before else self.endRemoveRows)()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if 0 <= column < len(self.columns):
            value = self.columns[column].value
            known = [item for item in self.items if value(item) is not None]
            known.sort(key=value, reverse=order == Qt.SortOrder.DescendingOrder)
            self.replace(known + [item for item in self.items if value(item) is None])


class CellDelegate(QStyledItemDelegate):
    def initStyleOption(self, option: Any, index: _Index) -> None:
        """A wrong row stays red while it is selected, and text that gives way keeps its numbers whole."""
        super().initStyleOption(option, index)
        option.palette.setBrush(QPalette.ColorRole.HighlightedText, option.palette.text())
        if option.rect.isValid() and not option.features & _WRAPS and not option.features & _TICKED:
            option.text = elide(option.fontMetrics, option.text, option.rect.width() - _CELL_MARGINS + 1)


class DataTable(QTableView):
    """Items can be any sequence, such as a `range`. Leave `sortable` off past some ten thousand of them."""

    item_chosen = Signal(object)  # by a click or the arrow keys
    item_activated = Signal(object)  # by a double click or Enter

    def __init__(self, name: str, columns: Sequence[Column], sortable: bool = True) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.source = ItemModel(columns)
        self.setModel(self.source)
        # A header that follows the selection asks about every selected row: seconds for a vocabulary.
        self.horizontalHeader().setSelectionModel(QItemSelectionModel(self.source, self))
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setItemDelegate(CellDelegate(self))
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(sortable)
        self.horizontalHeader().setMinimumSectionSize(20)
        self.horizontalHeader().sectionResized.connect(self._note_drag)
        self._is_sharing = False
        self._fit_columns()
        theme().changed.connect(self._fit_columns)
        self.clicked.connect(self._choose)
        self.doubleClicked.connect(self._activate)

    @property
    def items(self) -> Sequence[Any]:
        """In the order shown."""
        return self.source.items

    def height_for(self, rows: int) -> int:
        """The height that shows so many rows whole."""
        header = self.horizontalHeader().sizeHint().height()
        return header + rows * self.verticalHeader().defaultSectionSize() + 2

    def set_items(self, items: Sequence[Any]) -> None:
        self.source.replace(items)
        if self.isSortingEnabled():
            header = self.horizontalHeader()
            self.source.sort(header.sortIndicatorSection(), header.sortIndicatorOrder())
        self._needed = self._title_widths()
        self._share_width()

    def set_columns(self, columns: Sequence[Column]) -> None:
        self.source.beginResetModel()
        self.source.columns = list(columns)
        self.source.items = ()
        self.source.endResetModel()
        self._fit_columns()

    def selected_items(self) -> list[Any]:
        selection = self.selectionModel().selection()
        spans = [selection.at(index) for index in range(selection.count())]
        rows = {row for span in spans for row in range(span.top(), span.bottom() + 1)}
        return [self.items[row] for row in sorted(rows)]

    def copy(self, everything: bool = False) -> None:
        """As tab-separated text, which spreadsheets take."""
        items = self.items if everything else self.selected_items()
        columns = self.source.columns
        lines = [[column.title for column in columns]] if len(items) != 1 or everything else []
        for index in range(min(len(items), _MAX_COPIED_ROWS)):
            lines.append([_inert(column, items[index]) for column in columns])
        if len(items) > _MAX_COPIED_ROWS:
            lines.append([f"({len(items) - _MAX_COPIED_ROWS:,} more rows were not copied)"])
        QGuiApplication.clipboard().setText("\n".join("\t".join(line) for line in lines))

    def fill_menu(self, menu: QMenu) -> None:
        """Override to add to the context menu."""
        menu.addAction("Copy", self.copy)
        menu.addAction("Copy whole table", lambda: self.copy(everything=True))

    def rows_on_screen(self) -> range:
        first, last = self.rowAt(0), self.rowAt(self.viewport().height() - 1)
        if first < 0:  # no rows, or rows that have just shrunk and are not laid out yet
            return range(0)
        return range(first, len(self.items) if last < 0 else last + 1)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        menu = view_menu(self)
        self.fill_menu(menu)
        menu.popup(event.globalPos())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        before = self.currentIndex().row()
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and before >= 0:
            self._activate(self.currentIndex())
        else:
            super().keyPressEvent(event)
            if self.currentIndex().row() != before:
                self._choose(self.currentIndex())

    def _choose(self, index: QModelIndex) -> None:
        self.item_chosen.emit(self.items[index.row()])

    def _activate(self, index: QModelIndex) -> None:
        self.item_activated.emit(self.items[index.row()])

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._share_width()

    def paintEvent(self, event: QPaintEvent) -> None:
        self._share_width()  # scrolling, sorting and late results all bring other numbers into view
        super().paintEvent(event)

    def _fit_columns(self) -> None:
        self.verticalHeader().setDefaultSectionSize(25)
        self._wanted = [column.width for column in self.source.columns]
        self._needed = self._title_widths()
        self._dragged: dict[int, int] = {}
        self._share_width()

    def _title_widths(self) -> list[int]:
        metrics = QFontMetrics(font(12, bold=True))
        return [
            max(
                min((column.width or _NARROWEST), _NARROWEST),
                metrics.size(0, column.title).width() + _TITLE_MARGINS,
            )
            for column in self.source.columns
        ]

    def _note_drag(self, section: int, _: int, width: int) -> None:
        if (
            not self._is_sharing
            and width
            and self.horizontalHeader().underMouse()
            and QGuiApplication.mouseButtons()
        ):
            self._dragged[section] = width

    def _share_width(self) -> None:
        """A column is as wide as the numbers that it has shown; words give way, then the table scrolls."""
        columns = self.source.columns
        if self._is_sharing or len(self._needed) != len(columns):
            return
        shown = [section for section in range(len(columns)) if not self.isColumnHidden(section)]
        faces = QFontMetrics(font()), QFontMetrics(font(mono=True))
        for row in self.rows_on_screen():
            item = self.items[row]
            for section in shown:
                text = columns[section].text(item)
                if len(text) <= _LONGEST_FIGURE and figures(text):
                    width = faces[columns[section].mono].horizontalAdvance(text) + _CELL_MARGINS + 1
                    self._needed[section] = max(self._needed[section], width)
        widths = share_width(
            self.viewport().width(),
            [self._dragged.get(section, self._wanted[section]) for section in shown],
            [self._dragged.get(section, self._needed[section]) for section in shown],
        )
        self._is_sharing = True
        for section, width in zip(shown, widths, strict=True):
            self.horizontalHeader().resizeSection(section, width)
        self._is_sharing = False


def _inert(column: Column, item: Any) -> str:
    """A spreadsheet would run a pasted token that begins like a formula."""
    text = column.text(item)
    return (
        "'" + text if isinstance(column.value(item), str) and text.startswith(("=", "+", "-", "@")) else text
    )
