"""Asking for files, taking dropped ones, and saving any view as an image."""

import os
from functools import partial
from pathlib import Path

from PySide6.QtCore import QMimeData, QPoint, Qt
from PySide6.QtGui import QGuiApplication, QPainter, QPixmap
from PySide6.QtWidgets import QFileDialog, QGraphicsView, QMenu, QWidget

from tokenloupe.core.errors import InputError
from tokenloupe.formats.atomic import atomic_file
from tokenloupe.formats.overwriting import Input, check_not_input, note_output
from tokenloupe.gui.jobs import dispatcher
from tokenloupe.gui.settings import settings, store
from tokenloupe.gui.theme import colours
from tokenloupe.gui.workspace import SUFFIX
from tokenloupe.workers.messages import Problem

IMAGE_FILTERS = "PNG image (*.png);;SVG image (*.svg)"
_opened: set[Path] = set()


def note_opened(path: Path | None) -> Path | None:
    """A text or a list of terms is read once, and no page remembers its file; yet it is an input."""
    if path and path.suffix != SUFFIX and os.path.isfile(path):  # noqa: PTH113 - it never raises
        _opened.add(path.absolute())
    return path


def _chosen(name: str) -> Path | None:
    """The next dialog opens where this one ended."""
    if name:
        store(folder=str(Path(name).parent))
    return Path(name) if name else None


def ask_open_file(parent: QWidget, title: str, filters: str = "") -> Path | None:
    return note_opened(_chosen(QFileDialog.getOpenFileName(parent, title, settings().folder, filters)[0]))


def ask_folder(parent: QWidget, title: str) -> Path | None:
    return _chosen(QFileDialog.getExistingDirectory(parent, title, settings().folder))


def ask_save_file(parent: QWidget, title: str, suggested: str, filters: str) -> Path | None:
    """A name without a suffix gets the chosen filter's."""
    name, chosen = QFileDialog.getSaveFileName(
        parent, title, str(Path(settings().folder, suggested)), filters
    )
    if name and not Path(name).suffix and "*." in chosen:
        name += "." + chosen.split("*.")[1].split()[0].rstrip(")")
    return _chosen(name)


def ask_output(parent: QWidget, title: str, suggested: str, filters: str, *inputs: Input) -> Path | None:
    """Every save asks through this. It refuses an input of the window, or one of `inputs`, and says why."""
    if path := ask_save_file(parent, title, suggested, filters):
        owner = parent.window()
        while above := owner.parentWidget():  # a dialog's inputs are its window's
            owner = above.window()
        try:
            check_not_input(path, [*inputs, *_opened, *getattr(owner, "inputs", list)()])
        except InputError as error:
            dispatcher().unhandled.emit(Problem.of(error))
            return None
    return path


def dropped_path(data: QMimeData) -> Path | None:
    return note_opened(next((Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()), None))


def save_image(view: QWidget, path: Path, zoom: int = 1) -> None:
    """SVG if the name says so, else a bitmap. Raises `InputError` when the file cannot be written."""
    with atomic_file(path) as draft:
        if path.suffix.lower() == ".svg":
            draft.write_bytes(_as_svg(view))
        elif not _as_bitmap(view, zoom).save(
            str(draft), None if path.suffix.lower() in (".jpg", ".jpeg") else "PNG"
        ):
            raise OSError("the image could not be saved")
    if path.suffix.lower() != ".png":  # which is never taken for data
        note_output(path)


def ask_save_image(view: QWidget) -> None:
    """Sharp enough for a slide. A view with a `save` of its own, such as a chart, is left to it."""
    name = "-".join((view.accessibleName() or "tokenloupe").lower().split())
    if path := ask_output(view, "Save as image", f"{name}.png", IMAGE_FILTERS):
        try:
            getattr(view, "save", partial(save_image, view, zoom=2))(path)
        except InputError as error:
            dispatcher().unhandled.emit(Problem.of(error))
        else:
            getattr(view.window(), "notify", str)(f"Saved {path}")  # a dialog has nowhere to say so


def view_menu(view: QWidget) -> QMenu:
    """A context menu that turns the view into an image."""
    menu = QMenu(view)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    menu.addAction("Copy as image", lambda: QGuiApplication.clipboard().setPixmap(view.grab()))
    menu.addAction("Save as image…", lambda: ask_save_image(view))
    menu.addSeparator()
    return menu


def _as_bitmap(view: QWidget, zoom: int) -> QPixmap:
    if zoom == 1:
        return view.grab()
    picture = QPixmap(view.size() * zoom)
    picture.setDevicePixelRatio(zoom)
    picture.fill(colours().card)
    with QPainter(picture) as painter:
        QWidget.render(view, painter, QPoint())
    return picture


def _as_svg(view: QWidget) -> bytes:
    # pyqtgraph's own SVG exporter fails on current Qt.
    from PySide6.QtCore import QBuffer
    from PySide6.QtSvg import QSvgGenerator

    buffer, generator = QBuffer(), QSvgGenerator()
    generator.setOutputDevice(buffer)
    generator.setSize(view.size())
    generator.setViewBox(view.rect())
    generator.setResolution(view.logicalDpiX())
    with QPainter(generator) as painter:
        if isinstance(view, QGraphicsView):
            view.render(painter)
        else:
            view.render(painter, QPoint())
    return bytes(buffer.data().data())
