"""The selected and the hovered token, kept the same in editor, lanes, strip, table and side panel."""

from PySide6.QtCore import QObject, Signal

from tokenloupe.compare.inspection import Selection
from tokenloupe.core.alignment import DROPPED
from tokenloupe.gui.pages.compare.editor import TextEditor
from tokenloupe.gui.pages.compare.lanes_view import LanesView
from tokenloupe.gui.pages.compare.rows_card import RowsCard
from tokenloupe.gui.pages.compare.shown import Mark, Shown
from tokenloupe.gui.session import Session
from tokenloupe.gui.theme import colours, theme
from tokenloupe.sources import Side


class Marks(QObject):
    selection_changed = Signal()

    def __init__(self, session: Session, editor: TextEditor, lanes: LanesView, rows: RowsCard) -> None:
        super().__init__(lanes)
        self._session = session
        self._editor = editor
        self._lanes = lanes
        self._rows = rows
        self._shown: Shown | None = None
        self.selected: Mark | None = None
        self.hover: Mark | None = None
        self._anchor: tuple[Side, int] = ("a", 0)  # keeps the selection in place while the text is edited
        self._published: Selection | None = None
        for chosen in (lanes.chosen, rows.strip.chosen, rows.table.item_chosen):
            chosen.connect(self.select)
        lanes.hovered.connect(self._set_hover)
        rows.table.hovered.connect(self._set_hover)
        editor.pointed_at.connect(lambda position: self._set_hover(self._mark_at(position)))
        editor.caret_moved.connect(self._follow_caret)
        editor.replaced.connect(self._start_from_the_top)
        theme().changed.connect(self._draw)

    def show_comparison(self, shown: Shown | None) -> None:
        self._shown = shown
        self.selected = None
        self.hover = None
        if shown:
            side, position = self._anchor
            self.selected = shown.mark_at(position, side) or shown[0]
            # A walk among neighbours in the side panel outlasts a keystroke.
            if self._lanes.isVisible() and self._session.selection in (None, self._published):
                self._publish()
            if self._editor.hasFocus() and (typed := self._mark_at(self._editor.caret - 1)):
                self._lanes.reveal(typed)
        self._draw()
        self.selection_changed.emit()

    def select(self, mark: Mark, move_caret: bool = True) -> None:
        assert self._shown is not None
        start = self._shown.token(mark).start
        self.selected = mark
        self._anchor = (mark.side, start)
        self._lanes.reveal(mark)
        if move_caret and (span := self._shown.typed_span(mark)):
            self._editor.reveal(min(span[0], len(self._editor.text)))
        self._draw(reveal=True)
        self._publish()
        self.selection_changed.emit()

    def jump(self, step: int) -> None:
        if self._shown and (mark := self._shown.next_difference(self.selected, step)):
            self.select(mark)

    def _mark_at(self, position: int) -> Mark | None:
        if not self._shown or position < 0:
            return None
        return self._shown.mark_at(self._shown.position_of(position), self._anchor[0])

    def _follow_caret(self, position: int) -> None:
        if (mark := self._mark_at(position)) and mark != self.selected:
            self.select(mark, move_caret=False)

    def _start_from_the_top(self) -> None:
        self._anchor = "a", 0
        self._lanes.verticalScrollBar().setValue(0)
        self._rows.table.scrollToTop()

    def _publish(self) -> None:
        assert self._shown is not None and self.selected is not None
        marks = filter(None, (self.selected, self._shown.counterpart(self.selected)))
        ids = {mark.side: at for mark in marks if (at := self._shown.token(mark).id) != DROPPED}
        self._published = Selection(ids.get("a"), ids.get("b"), self.selected.side) if ids else None
        if self._published != self._session.selection:
            self._session.select(self._published)

    def _set_hover(self, mark: Mark | None) -> None:
        if mark != self.hover:
            self.hover = mark
            self._draw()

    def _draw(self, reveal: bool = False) -> None:
        self._lanes.set_marks(self.selected, self.hover)
        self._rows.table.set_marks(self.selected, self.hover, reveal)
        self._rows.strip.set_selected(self.selected)
        spans = []
        if self._shown and self._shown.typed == self._editor.text:
            for mark in filter(None, (self.hover, self.selected)):
                colour = colours().fill(mark.side) if mark == self.selected else colours().border
                if span := self._shown.typed_span(mark):
                    spans.append((*span, colour))
        self._editor.highlight(spans)
