"""The About box, and the dialog for an error that nobody expected."""

import logging
import platform
from importlib import metadata

from PySide6.QtCore import Qt, qVersion
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QDialog, QLabel, QPlainTextEdit, QWidget

from tokenloupe import __version__
from tokenloupe.core.directories import log_path
from tokenloupe.core.log import without_messages
from tokenloupe.gui.theme import font
from tokenloupe.gui.widgets.text import Label, button, column, row

_LIBRARIES = ("tokenizers", "transformers", "torch", "peft", "numpy", "numkong", "pyqtgraph")


def versions() -> str:
    lines = [f"tokenloupe {__version__}", f"Python {platform.python_version()}", f"Qt {qVersion()}"]
    for library in _LIBRARIES:
        try:
            lines.append(f"{library} {metadata.version(library)}")
        except metadata.PackageNotFoundError:
            lines.append(f"{library} is not installed")
    return "\n".join([*lines, platform.platform()])


class _DetailsDialog(QDialog):
    def __init__(self, parent: QWidget, title: str, heading: str, message: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.details = QPlainTextEdit(readOnly=True)
        self.details.setAccessibleName("Details")
        self.details.setFont(font(mono=True))
        icon = QLabel()
        icon.setPixmap(parent.windowIcon().pixmap(56))
        self.copy_button = button(
            "Copy details", lambda: QGuiApplication.clipboard().setText(self._to_copy())
        )
        top = row(
            icon, (column(Label(heading, "heading"), Label(message, wrap=True), spacing=2), 1), spacing=14
        )
        layout = column(
            top, (self.details, 1), row(self.copy_button, None, button("Close", self.accept, "primary"))
        )
        layout.setContentsMargins(16, 16, 16, 14)
        self.setLayout(layout)
        self.resize(580, 420)

    def _to_copy(self) -> str:
        return self.details.toPlainText()


class AboutDialog(_DetailsDialog):
    def __init__(self, parent: QWidget) -> None:
        message = (
            "A tokenizer inspector. It sends nothing anywhere: its only requests are downloads of the "
            "examples and of what you open."
        )
        super().__init__(parent, "About tokenloupe", f"tokenloupe {__version__}", message)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.details.setPlainText(versions())


class ErrorDialog(_DetailsDialog):
    def __init__(self, parent: QWidget) -> None:
        message = f"Your files and your work are safe. The error is noted in {log_path()}."
        super().__init__(parent, "Unexpected error", "Something went wrong", message)

    def report(self, details: str) -> None:
        logging.getLogger(__name__).error("%s", details)
        self.details.setPlainText(f"{details}\n{versions()}")
        self.show()

    def _to_copy(self) -> str:
        """For a bug report, and so without the error's message, which may quote the user's data."""
        return without_messages(super()._to_copy().removesuffix(versions())) + versions()
