"""Keeping a guided example's text in sight while a dialog is open."""

from PySide6.QtCore import QObject, QPoint, QRect
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QDialog, QFileDialog, QLabel, QWidget

from tokenloupe.gui.widgets.text import Label

_GAP = 6
_TITLE_BAR = 38  # assumed until the window manager has drawn one


class DialogKeeper(QObject):
    """A new dialog goes below the banner. Where it cannot, it repeats the text at its top."""

    def __init__(self, banner: QWidget, text: QLabel) -> None:
        super().__init__(banner)
        self._banner = banner
        self._text = text
        self._seen: set[QDialog] = set()  # the user may move these as they like
        if isinstance(application := QGuiApplication.instance(), QGuiApplication):
            application.focusWindowChanged.connect(self.tidy)

    def tidy(self) -> None:
        if not self._text.isVisible():
            return
        dialogs = {each for each in self._banner.window().findChildren(QDialog) if each.isVisible()}
        for dialog in dialogs - self._seen:
            if not isinstance(dialog, QFileDialog) and not self._move_below(dialog):
                self._repeat_text(dialog)
        self._seen = dialogs

    def _move_below(self, dialog: QDialog) -> bool:
        if QGuiApplication.platformName() in ("wayland", "cocoa"):
            return False  # Wayland lets no program place a window, and macOS hangs a sheet from the title bar
        if layout := self._banner.window().layout():
            layout.activate()  # the step's text may just have changed the banner's height
        banner = QRect(self._banner.mapToGlobal(QPoint()), self._banner.size())
        frame = dialog.frameGeometry()
        top = banner.bottom() + _GAP
        if frame.top() >= top:
            return True
        decoration = frame.height() - dialog.height() or _TITLE_BAR
        room = self._banner.screen().availableGeometry().bottom() - top - decoration
        if room < dialog.minimumSizeHint().height():
            return False
        dialog.resize(dialog.width(), min(dialog.height(), room))
        dialog.move(frame.left(), top)
        return True

    def _repeat_text(self, dialog: QDialog) -> None:
        if layout := dialog.layout():
            if earlier := layout.menuBar():
                earlier.deleteLater()
            label = Label(self._text.text(), wrap=True)
            label.setContentsMargins(14, 10, 14, 0)
            layout.setMenuBar(label)
