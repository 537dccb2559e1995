"""Seeing and clearing tokenloupe's cache."""

from datetime import datetime

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QDialog, QStackedWidget, QWidget

from tokenloupe.core import wording
from tokenloupe.core.directories import cache_directory
from tokenloupe.core.display import show_text
from tokenloupe.formats.cache import CacheContents, CacheEntry, clear_cache, list_cache
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.widgets.card import EmptyState, VerdictBar
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import Label, button, column, row

_COLUMNS = (
    Column("Name", lambda entry: entry.name, tooltip="A model on the Hub, or a kind of computed result."),
    Column(
        "Holds",
        lambda entry: entry.holds,
        width=260,
        tooltip="Of a large model, only the embedding is downloaded until something needs more.",
    ),
    Column("Size", lambda entry: entry.size, wording.size, 90, "The room that clearing it frees."),
    Column(
        "Changed",
        lambda entry: datetime.fromtimestamp(entry.modified) if entry.modified else None,
        "%Y-%m-%d",
        110,
        "When something was last added to it.",
    ),
)


class CacheDialog(QDialog):
    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Cache")
        self.resize(800, 440)
        self._freed = ""
        # A lane of their own, so that neither waits for a long job nor holds up typing.
        self._listing = Job(self, Lane.SOLO)
        self._clearing = Job(self, Lane.SOLO)
        self.verdict = VerdictBar()
        self.table = DataTable("Cache contents", _COLUMNS)
        self.empty = EmptyState("Models opened from the Hub will be listed here.")
        self._content = QStackedWidget()
        self._content.addWidget(self.table)
        self._content.addWidget(self.empty)
        self.status = JobStatus(self._clearing, "Clearing the cache")
        self.clear_selected_button = button(
            "Clear selected", self._clear_selected, tooltip="Delete the selected items."
        )
        self.clear_all_button = button("Clear all", lambda: self._clear(None), tooltip="Delete every item.")
        place = Label(
            f"It is in {show_text(str(cache_directory()))}. Whole files from the Hub are in Hugging "
            "Face's cache, which other programs share. Clearing touches neither that nor your own files.",
            "muted",
            wrap=True,
        )
        buttons = row(self.clear_selected_button, self.clear_all_button, None, button("Close", self.accept))
        layout = column(self.verdict, (self._content, 1), place, self.status, buttons, spacing=10)
        layout.setContentsMargins(16, 16, 16, 16)
        self.setLayout(layout)

        delete = QShortcut(QKeySequence.StandardKey.Delete, self.table, self._clear_selected)
        delete.setContext(Qt.ShortcutContext.WidgetShortcut)
        self.table.selectionModel().selectionChanged.connect(self._enable_buttons)
        self.table.model().modelReset.connect(self._enable_buttons)
        self._listing.finished.connect(self._show_contents)
        self._listing.failed.connect(self.status.show_problem)
        self._clearing.finished.connect(self._note_freed)
        self._clearing.running_changed.connect(self._clearing_changed)
        self.verdict.say("Measuring the cache…")
        self._enable_buttons()
        self._listing.start(list_cache)

    def _show_contents(self, contents: CacheContents) -> None:
        self.verdict.say(self._freed + contents.summary)
        self.table.set_items(contents.entries)
        self._content.setCurrentWidget(self.table if contents.entries else self.empty)

    def _enable_buttons(self) -> None:
        idle = not self._clearing.running
        self.clear_selected_button.setEnabled(idle and bool(self.table.selected_items()))
        self.clear_all_button.setEnabled(idle and bool(self.table.items))

    def _clear_selected(self) -> None:
        entries: list[CacheEntry] = self.table.selected_items()
        if entries:
            self._clear([entry.name for entry in entries])

    def _clear(self, names: list[str] | None) -> None:
        self._freed = ""
        self._clearing.start(clear_cache, names)

    def _note_freed(self, cleared: CacheContents) -> None:
        self._freed = f"Freed {wording.size(cleared.size)}. "

    def _clearing_changed(self, running: bool) -> None:
        self._enable_buttons()
        if not running:  # done, failed or cancelled: some of it may be gone
            self._listing.start(list_cache)
