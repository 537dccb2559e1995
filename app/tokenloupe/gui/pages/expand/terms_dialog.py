"""Choosing how a list of terms is read, with its first terms in view."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from tokenloupe.formats.data import DataSource
from tokenloupe.gui.widgets.data_picker import DataPicker
from tokenloupe.gui.widgets.text import Label, button, column, row


class TermsDialog(QDialog):
    def __init__(self, parent: QWidget, source: DataSource) -> None:
        super().__init__(parent)
        self.setWindowTitle("Import terms")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.picker = DataPicker(show_rows=True, optional=False, are_terms=True)
        self.import_button = button("Import", self.accept, "primary")
        self.picker.changed.connect(lambda: self.import_button.setEnabled(False))
        self.picker.previewed.connect(lambda preview: self.import_button.setEnabled(not preview.problem))
        self.picker.set_source(source)
        buttons = row(None, button("Cancel", self.reject), self.import_button)
        layout = column(
            Label("How should this list be read?", "title"), self.picker, None, buttons, spacing=10
        )
        layout.setContentsMargins(16, 14, 16, 14)
        self.setLayout(layout)
        self.resize(760, 320)
