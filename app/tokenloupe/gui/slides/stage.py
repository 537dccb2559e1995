"""Presentation mode. The stage covers the window, so the pages behind it go on working."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QApplication, QCheckBox, QDialog, QWidget

from tokenloupe.core import wording
from tokenloupe.core.display import show_text
from tokenloupe.core.errors import InputError
from tokenloupe.core.progress import Progress
from tokenloupe.gui.jobs import Job, dispatcher
from tokenloupe.gui.session import Session
from tokenloupe.gui.slides.canvas import Canvas, Style
from tokenloupe.gui.slides.painting import SIZE, paint_slide, save_pdf
from tokenloupe.gui.theme import colours, theme
from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.report_button import QUOTE_TIP
from tokenloupe.gui.widgets.text import Label, button, row, set_tone, tip
from tokenloupe.report.slides.slide import Slide

Deck = Callable[[bool], list[Slide]]  # from `quote_data` to at least one slide
_Key = Qt.Key
_STEPS = {
    **dict.fromkeys((_Key.Key_Right, _Key.Key_Down, _Key.Key_PageDown, _Key.Key_Space), 1),
    **dict.fromkeys((_Key.Key_Left, _Key.Key_Up, _Key.Key_PageUp, _Key.Key_Backspace), -1),
    _Key.Key_End: 1000,
    _Key.Key_Home: -1000,
}
_WINDOW_KEYS = {_Key.Key_F11, _Key.Key_Q, *range(_Key.Key_1, _Key.Key_7)}  # its other shortcuts are held back
_REFRESH_MS = 200
_CONTROLS_MS = 3000
_MESSAGE_MS = 8000
_PROGRESS = QRectF(72, 400, 560, 8)


class Stage(QWidget):
    """It asks `deck` several times a second, so a slide follows its result without any signal."""

    def __init__(self, window: QWidget, session: Session, deck: Deck, leave: Callable[[], None]) -> None:
        super().__init__(window)
        self._session = session
        self._deck = deck
        self._leave = leave
        self.slides: list[Slide] = []
        self.index = 0
        self._progress: Progress | None = None
        self._followed: set[Job] = set()
        self._wanted_pdf: Path | None = None  # to be saved once no slide is waiting for its result
        self._put_away: list[QWidget] = []
        self.setAccessibleName("Slides")
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)
        self._build_controls()
        self._refreshing = QTimer(self, singleShot=True, interval=_REFRESH_MS)  # a fault is then met once
        self._refreshing.timeout.connect(self.refresh)
        self._resting = QTimer(self, singleShot=True)
        self._resting.timeout.connect(self._rest)
        theme().changed.connect(self.update)
        dispatcher().unhandled.connect(self._show_problem)
        window.installEventFilter(self)
        self.hide()

    def _build_controls(self) -> None:
        self.back_button = button("‹", lambda: self.go_to(self.index - 1), tooltip="Previous slide (←)")
        self.next_button = button("›", lambda: self.go_to(self.index + 1), tooltip="Next slide (→)")
        self.save_button = button("Save as PDF…", self.ask_save, tooltip="One slide a page (Ctrl+S)")
        self.leave_button = button("Leave", self._leave, tooltip="Back to the window (Esc)")
        self.quote_box = QCheckBox("Quote data")
        self.quote_box.setToolTip(tip(QUOTE_TIP))
        self.quote_box.setChecked(self._session.quote_data)
        self.quote_box.clicked.connect(self._session.set_quote_data)
        self._session.quote_data_changed.connect(self.quote_box.setChecked)
        self.message = Label(wrap=True)
        self.controls = Card()
        self.controls.setParent(self)
        self.controls.setAccessibleName("Slide controls")
        self.controls.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self.controls.body.setContentsMargins(10, 6, 10, 6)
        self.controls.body.addWidget(self.message)
        parts = (self.back_button, self.next_button, self.save_button, self.quote_box, self.leave_button)
        self.controls.body.addLayout(row(*parts[:2], None, *parts[2:]))
        for control in parts:
            control.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # each has a key, and the arrows stay the stage's

    @property
    def slide(self) -> Slide:
        return self.slides[self.index]

    def open(self, key: str = "") -> None:
        """On the slide with this key, or else the first."""
        self._put_away = [each for each in self.window().findChildren(QDialog) if each.isVisible()]
        for dialog in self._put_away:
            dialog.hide()
        self.setGeometry(self.window().rect())
        self.restart()
        self.go_to(next((at for at, slide in enumerate(self.slides) if slide.key == key), 0))
        self.show()
        self.raise_()
        self.setFocus()
        self._refreshing.start()
        self._wake("← and → change the slide. Esc leaves.")

    def shut(self) -> None:
        self._refreshing.stop()
        self.hide()
        if self._wanted_pdf:
            self._session.notify(f"{self._wanted_pdf.name} was not saved: a result was still being computed.")
            self._wanted_pdf = None
        for dialog in set(self._put_away).intersection(self.window().findChildren(QDialog)):
            dialog.show()

    def restart(self) -> None:
        """For another deck."""
        self.slides = []
        self.index = 0
        self._wanted_pdf = None
        self.refresh()

    def refresh(self) -> None:
        self._follow_jobs()
        slides = self._deck(True)
        if slides != self.slides:
            keys = [slide.key for slide in slides]
            key = self.slide.key if self.slides else keys[0]
            self.slides = slides
            self.go_to(keys.index(key) if key in keys else self.index)
        if self._wanted_pdf and not any(slide.state == "working" for slide in slides):
            self._save(self._wanted_pdf)
        if self.isVisible() and not QApplication.activeModalWidget():
            self.setFocus()  # a page behind the stage may have taken it, and would get the presenter's keys
        if not self.isHidden():
            self._refreshing.start()

    def go_to(self, index: int) -> None:
        self.index = max(0, min(index, len(self.slides) - 1))
        self.back_button.setEnabled(self.index > 0)
        self.next_button.setEnabled(self.index + 1 < len(self.slides))
        self.setAccessibleDescription(f"{self.slide.sentence} {self.slide.detail}".strip())
        self.update()

    def _follow_jobs(self) -> None:
        jobs = set(self.window().findChildren(Job))
        for job in jobs - self._followed:
            job.progressed.connect(self._show_progress)
            job.running_changed.connect(self._forget_progress)
        self._followed = jobs

    def _show_progress(self, step: Progress | None) -> None:
        self._progress = step
        if self.slides and self.slide.state == "working":
            self.update()

    def _forget_progress(self) -> None:
        self._show_progress(None)

    def _show_problem(self, problem: object) -> None:
        if self.isVisible():
            self._wake(str(problem), "bad")

    def ask_save(self) -> None:
        if all(slide.state == "missing" for slide in self.slides):
            self._wake("There is no result to save yet.")
        elif path := files.ask_output(self, "Save the slides", "slides.pdf", "PDF (*.pdf)"):
            self._wanted_pdf = path
            self._wake(f"{path.name} will be saved when the last result has arrived.")
            self.refresh()

    def _save(self, path: Path) -> None:
        self._wanted_pdf = None
        shared = self._deck(self._session.quote_data)
        if not (ready := [slide for slide in shared if slide.state == "ready"]):
            self._wake(f"{path.name} was not saved: no slide has a result.", "bad")
            return
        try:
            save_pdf(ready, path)
        except InputError as error:
            self._wake(str(error), "bad")
            return
        message = f"Saved {wording.count(len(ready), 'slide')} as {path}."
        if len(ready) < len(shared):
            message += f" {len(shared) - len(ready):,} without a result were left out."
        if repr(shared) != repr(self.slides):  # NaN would never be equal
            message += " Quotes from your data are left out; tick “Quote data” to include them."
        self._wake(message)

    def _wake(self, message: str = "", tone: str = "") -> None:
        """Show the controls, which go again when the mouse rests."""
        if message:
            self.message.setText(show_text(message))
            set_tone(self.message, tone)
        self.message.setVisible(bool(self.message.text()))
        self.unsetCursor()
        self._place_controls()
        self.controls.show()
        wait = _MESSAGE_MS if message else _CONTROLS_MS
        self._resting.start(max(wait, self._resting.remainingTime()))

    def _rest(self) -> None:
        if self.controls.underMouse() or self._wanted_pdf:
            self._resting.start(_CONTROLS_MS)
            return
        self.message.clear()
        self.controls.hide()
        self.setCursor(Qt.CursorShape.BlankCursor)

    def _place_controls(self) -> None:
        width = 520
        height = max(self.controls.body.totalHeightForWidth(width), self.controls.minimumSizeHint().height())
        self.controls.setGeometry((self.width() - width) // 2, self.height() - height - 6, width, height)

    def paintEvent(self, event: QPaintEvent) -> None:
        zoom = min(self.width() / SIZE.width(), self.height() / SIZE.height())
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colours().card))
            painter.translate(
                (self.width() - zoom * SIZE.width()) / 2, (self.height() - zoom * SIZE.height()) / 2
            )
            painter.scale(zoom, zoom)
            paint_slide(painter, self.slide, f"{self.index + 1} of {len(self.slides)}")
            if self.slide.state == "working":
                _paint_progress(Canvas(painter), self._progress)

    def event(self, event: QEvent) -> bool:
        is_shortcut = event.type() == QEvent.Type.ShortcutOverride
        if is_shortcut and isinstance(event, QKeyEvent) and event.key() not in _WINDOW_KEYS:
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = event.key()
        is_command = event.modifiers() & Qt.KeyboardModifier.ControlModifier
        if key == _Key.Key_Escape:
            self._leave()
        elif is_command and key in (_Key.Key_S, _Key.Key_P):
            self.ask_save()
        elif is_command and key == _Key.Key_D:
            self.quote_box.click()
            self._wake()
        elif key in _STEPS:
            self.go_to(self.index + _STEPS[_Key(key)])
            self._rest()

    def focusNextPrevChild(self, next: bool) -> bool:
        self._wake()
        return True

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.go_to(self.index + (1 if event.button() == Qt.MouseButton.LeftButton else -1))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._wake()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._place_controls()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QResizeEvent):
            self.resize(event.size())
        return False


def _paint_progress(canvas: Canvas, step: Progress | None) -> None:
    text = show_text(wording.progress(step)) if step else "It appears here as soon as it is ready."
    canvas.write(QRectF(_PROGRESS.left(), _PROGRESS.top() - 62, 1136, 56), text, Style(21, "muted"))
    if step and step.overall:
        canvas.panel(_PROGRESS, colours().same, radius=4)
        done = _PROGRESS.adjusted(0, 0, -_PROGRESS.width() * (1 - step.overall), 0)
        canvas.panel(done, colours().a_edge, radius=4)
