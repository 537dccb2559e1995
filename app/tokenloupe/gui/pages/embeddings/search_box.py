"""Searching tokens as the user types. Text and IDs are answered at once; a regex runs in a worker."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from tokenloupe.core.errors import InputError
from tokenloupe.gui.jobs import Job
from tokenloupe.gui.pages.embeddings.options import Options
from tokenloupe.gui.widgets.text import row
from tokenloupe.vocabulary.packed import TokenTexts
from tokenloupe.vocabulary.search import find_ids, find_regex, find_text
from tokenloupe.workers.messages import Problem

_EXAMPLES = {"text": "Search tokens", "regex": r"Such as ^ ?\d+$", "id": "Such as 262 or 100-200"}


class SearchBox(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.found: np.ndarray | None = None  # None without a query
        self.problem = ""
        self._texts: TokenTexts | None = None
        self._id_columns: Sequence[np.ndarray] = ()
        self.field = QLineEdit()
        self.field.setAccessibleName("Search tokens")
        self.field.setClearButtonEnabled(True)
        self.field.setMaxLength(500)
        self.field.setMinimumWidth(90)
        self.mode = Options(
            "Search by",
            {"text": "Text", "regex": "Regex", "id": "ID"},
            "Text finds any part of a token, in any case; · stands for a space. A regular expression sees "
            "the token with its real leading space. ID takes numbers and ranges.",
        )
        self.setLayout(row((self.field, 1), self.mode, spacing=4))
        self._job = Job(self)
        self._job.finished.connect(self._show)
        self._job.failed.connect(self._refuse)
        self.field.textChanged.connect(self._search)
        self.mode.changed.connect(self._search)
        self._search()

    def search_in(self, texts: TokenTexts | None, *id_columns: np.ndarray) -> None:
        self._texts = texts
        self._id_columns = id_columns
        self.found = None
        self._search()

    def save_state(self) -> dict[str, Any]:
        return {"query": self.field.text(), "search_by": self.mode.key}

    def restore_state(self, state: dict[str, Any]) -> None:
        self.mode.choose(state.get("search_by"))
        self.field.setText(str(state.get("query") or ""))

    def _search(self) -> None:
        query, mode = self.field.text(), self.mode.key
        self.field.setPlaceholderText(_EXAMPLES[mode])
        self._job.cancel()
        if not query or self._texts is None:
            self._show(None)
        elif mode == "text":
            self._show(find_text(self._texts, query))
        elif mode == "regex":
            self._job.start(find_regex, self._texts.exact, query)
            if self.found is None:
                self._show(None)
        else:
            try:
                self._show(find_ids(query, *self._id_columns))
            except InputError as error:
                self._refuse(Problem.of(error))

    def _refuse(self, problem: Problem) -> None:
        self._show(np.empty(0, np.int64), f"{problem.cause} {problem.fix}")

    def _show(self, found: np.ndarray | None, problem: str = "") -> None:
        self.found = found
        self.problem = problem
        self.changed.emit()
