"""An editor that hands back exactly the text it was given: Qt's own would change line ends, and so IDs."""

from PySide6.QtCore import QEvent, QMimeData, QPoint, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit, QTextEdit

from tokenloupe.compare.comparison import check_text
from tokenloupe.core.errors import InputError

# Characters that Qt would drop or turn into paragraph breaks get a stand-in, one for one.
_REAL, _STAND_INS = "\r␍\u2029\ufdd0\ufdd1\ufeff", "␍\ufdd2\ufdd3\ufdd4\ufdd5\ufdd6"
_TO_QT = str.maketrans(_REAL, _STAND_INS)
_FROM_QT = str.maketrans(_STAND_INS, _REAL)
# Qt lays a paragraph out in one go, which takes seconds for a megabyte; a long text is edited part by part.
_WHOLE_UP_TO = 12_000
PART = 4_000
PLACEHOLDER = "Type or paste a text, JSON messages or token IDs, or pick an example."


class TextEditor(QPlainTextEdit):
    edited = Signal(object)  # the text; as a `str` it would pass through Qt and lose a leading BOM
    replaced = Signal()  # by another text altogether
    pasted = Signal()  # over all of the text
    part_changed = Signal()
    refused = Signal(str)
    pointed_at = Signal(int)  # a position in the whole text, or -1
    caret_moved = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "bare")
        self.setAccessibleName("Text to tokenize")
        self.setPlaceholderText(PLACEHOLDER)
        self.setTabChangesFocus(True)
        self.setAcceptDrops(False)
        self.setMouseTracking(True)
        self.text = ""
        self.part = range(0)  # what is on show
        self._filling = False
        self.textChanged.connect(self._read_back)

    @property
    def caret(self) -> int:
        return self._position(self.textCursor().position())

    def show_text(self, text: str) -> None:
        if text != self.text:
            self.text = text
            self.show_part(0)
            self.replaced.emit()

    def show_part(self, position: int) -> None:
        whole = len(self.text) <= _WHOLE_UP_TO
        start = 0 if whole else max(0, min(position, len(self.text) - 1)) // PART * PART
        self.part = range(start, len(self.text) if whole else min(start + PART, len(self.text)))
        self._filling = True
        self.setPlainText(self.text[self.part.start : self.part.stop].translate(_TO_QT))
        self._filling = False
        self.part_changed.emit()

    def highlight(self, spans: list[tuple[int, int, str]]) -> None:
        """Each span is a start, an end and a colour."""
        selections = []
        for start, end, colour in spans:
            selection = QTextEdit.ExtraSelection()
            selection.cursor = self._cursor(start, end)
            selection.format.setBackground(QColor(colour))
            selections.append(selection)
        self.setExtraSelections(selections)

    def reveal(self, position: int) -> None:
        if not self.part.start <= position <= self.part.stop:
            self.show_part(position)
        self.setTextCursor(self._cursor(position, position))

    def _cursor(self, start: int, end: int) -> QTextCursor:
        cursor = QTextCursor(self.document())
        for position, mode in ((start, cursor.MoveMode.MoveAnchor), (end, cursor.MoveMode.KeepAnchor)):
            before = self.text[self.part.start : max(self.part.start, min(position, self.part.stop))]
            cursor.setPosition(len(before.encode("utf-16-le", "surrogatepass")) // 2, mode)
        return cursor

    def _position(self, units: int) -> int:
        """Qt counts UTF-16 units."""
        shown = self.text[self.part.start : self.part.stop].encode("utf-16-le", "surrogatepass")
        return self.part.start + len(shown[: 2 * units].decode("utf-16-le", "ignore"))

    def position_at(self, point: QPoint) -> int:
        cursor = self.cursorForPosition(point)
        caret = self.cursorRect(cursor)
        if abs(caret.x() - point.x()) > 20 or not caret.top() <= point.y() <= caret.bottom():
            return -1
        return self._position(cursor.position()) - (point.x() < caret.x() and not cursor.atBlockStart())

    def _read_back(self) -> None:
        if self._filling:
            return
        shown = self.document().toRawText().replace("\u2029", "\n")
        if any(map(shown.__contains__, _STAND_INS)):
            shown = shown.translate(_FROM_QT)
        self.text = self.text[: self.part.start] + shown + self.text[self.part.stop :]
        self.part = range(self.part.start, self.part.start + len(shown))
        self.edited.emit(self.text)
        self.part_changed.emit()

    def _selected(self) -> tuple[int, int]:
        """Selecting all of a part stands for the whole text."""
        cursor = self.textCursor()
        start, end = self._position(cursor.selectionStart()), self._position(cursor.selectionEnd())
        return (0, len(self.text)) if start < end and range(start, end) == self.part else (start, end)

    def _replace_selection(self, new: str) -> None:
        start, end = self._selected()
        text = self.text[:start] + new + self.text[end:]
        try:
            check_text(text)
        except InputError as error:
            self.refused.emit(str(error))
            return
        if len(new) <= _WHOLE_UP_TO and end - start <= len(self.part):
            self.insertPlainText(new.translate(_TO_QT))
            return
        self.show_text(text)
        self.reveal(start + len(new) if len(new) <= _WHOLE_UP_TO else start)
        self.edited.emit(text)

    def insertFromMimeData(self, source: QMimeData) -> None:
        is_whole = self._selected() == (0, len(self.text))
        self._replace_selection(source.text())
        if is_whole:
            self.pasted.emit()

    def createMimeDataFromSelection(self) -> QMimeData:
        data = QMimeData()
        data.setText(self.text[slice(*self._selected())])
        return data

    def keyPressEvent(self, event: QKeyEvent) -> None:
        before, (start, end) = self.text, self._selected()
        erases = event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace)
        types = (
            event.text().isprintable()
            and event.text()
            and not event.modifiers() & Qt.KeyboardModifier.ControlModifier
        )
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._replace_selection("\n")  # with Shift, Qt would type U+2028
        elif end - start > len(self.part) and (erases or types):
            self._replace_selection("" if erases else event.text())
        else:
            super().keyPressEvent(event)
        if self.text is before and self._selected() != (start, end):
            self.caret_moved.emit(self.caret)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        self.pointed_at.emit(self.position_at(event.position().toPoint()))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if (position := self.position_at(event.position().toPoint())) >= 0:
            self.caret_moved.emit(position)

    def leaveEvent(self, event: QEvent) -> None:
        self.pointed_at.emit(-1)
