"""The menu bar and its shortcuts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QAction, QActionGroup, QDesktopServices, QKeySequence
from PySide6.QtWidgets import QApplication, QMainWindow, QMenu

from tokenloupe.compare.samples import BUILT_IN_SOURCES, FIRST_SOURCES
from tokenloupe.core.directories import log_path
from tokenloupe.gui.guide import TOUR_TITLES
from tokenloupe.gui.page_stack import PageStack
from tokenloupe.gui.pages import PAGE_NAMES
from tokenloupe.gui.session import Session
from tokenloupe.gui.settings import store
from tokenloupe.gui.source_card import SourceBar
from tokenloupe.gui.theme import THEME_NAMES, ThemeName, theme
from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.text import literal

_Key = QKeySequence.StandardKey
_EARLIER_LISTED = 15


@dataclass(frozen=True)
class Commands:
    """What the menus ask of the window itself."""

    ask_open_workspace: Callable[[], None]
    open_workspace: Callable[[Path], None]
    save_workspace: Callable[[], None]
    save_workspace_as: Callable[[], None]
    look_up: Callable[[], None]
    toggle_presentation: Callable[[], None]
    start_tour: Callable[[str], None]


def build_menus(window: QMainWindow, pages: PageStack, sources: SourceBar, commands: Commands) -> None:
    bar = window.menuBar()
    session = pages.session

    def open_text() -> None:
        pages.show_page("compare")
        pages.page("compare").text_card.ask_for_file()

    def type_source(name: str) -> None:
        card = sources.cards[name]  # type: ignore[index]
        if not card.isVisible():
            pages.show_page("compare")
        card.start_typing()

    def add(menu: QMenu, text: str, effect: Callable[[], object], keys: str | _Key = "") -> QAction:
        action = QAction(text, window)
        action.setShortcut(QKeySequence(keys))
        action.triggered.connect(lambda: effect())
        menu.addAction(action)
        window.addAction(action)  # so that its keys still work while the bar is hidden
        return action

    menu = bar.addMenu("&File")
    add(menu, "&Open workspace…", commands.ask_open_workspace, _Key.Open)
    earlier = menu.addMenu("&Earlier work")
    earlier.aboutToShow.connect(partial(_list_earlier_work, earlier, commands.open_workspace))
    add(menu, "&Save workspace", commands.save_workspace, _Key.Save)
    add(menu, "Save workspace &as…", commands.save_workspace_as, "Ctrl+Shift+S")
    menu.addSeparator()
    add(menu, "Open &text…", open_text, "Ctrl+T")
    add(
        menu,
        "Save window as &image…",
        lambda: files.ask_save_image(window.centralWidget() or window),
        "Ctrl+Shift+I",
    )
    menu.addSeparator()
    add(menu, "&Downloads and cache…", partial(_show_cache, window))
    add(menu, "&Quit", window.close, "Ctrl+Q").setMenuRole(QAction.MenuRole.QuitRole)

    menu = bar.addMenu("&Edit")
    for text, method in (
        ("&Undo", "undo"),
        ("&Redo", "redo"),
        ("Cu&t", "cut"),
        ("&Copy", "copy"),
        ("&Paste", "paste"),
    ):
        # Each widget handles these keys itself; the menu only names them.
        keys = QKeySequence(getattr(_Key, method.title())).toString(QKeySequence.SequenceFormat.NativeText)
        add(menu, f"{text}\t{keys}", partial(_ask_focused_widget, method))
    menu.addSeparator()
    add(menu, "&Look up a token", commands.look_up, _Key.Find)

    menu = bar.addMenu("&Sources")
    for text, name, keys in (
        ("&A", "a", "Ctrl+Shift+A"),
        ("&B", "b", "Ctrl+Shift+B"),
        ("the &model", "model", "Ctrl+L"),
    ):
        add(menu, f"Choose {text}", partial(type_source, name), keys)
    add(menu, "&Swap A and B", session.swap, "Ctrl+Shift+X")
    menu.addSeparator()
    add(menu, "&GPT-2 and BERT on DistilGPT2", partial(session.open_all, FIRST_SOURCES))
    add(menu, "Built-in example (&offline)", partial(session.open_all, BUILT_IN_SOURCES))

    menu = bar.addMenu("&View")
    for number, name in enumerate(PAGE_NAMES, 1):
        add(menu, name.title(), partial(pages.show_page, name), f"Ctrl+{number}")
    menu.addSeparator()
    themes = QActionGroup(window)
    for choice in THEME_NAMES:
        action = add(menu, f"&{choice.title()} theme", partial(_choose_theme, choice))
        action.setCheckable(True)
        action.setChecked(choice == theme().name)
        themes.addAction(action)
    menu.addSeparator()
    add(menu, "&Presentation mode", commands.toggle_presentation, "F11")

    menu = bar.addMenu("&Help")
    for title in TOUR_TITLES:
        add(menu, title, partial(commands.start_tour, title))
    menu.addSeparator()
    add(menu, "Open the &log folder", partial(_show_log, session))
    add(menu, "&About tokenloupe", partial(_show_about, window)).setMenuRole(QAction.MenuRole.AboutRole)


def _list_earlier_work(menu: QMenu, open_workspace: Callable[[Path], None]) -> None:
    from tokenloupe.gui.recovery import describe, earlier_directory, earlier_work

    menu.clear()
    paths = earlier_work()
    for path in paths[:_EARLIER_LISTED]:
        menu.addAction(literal(describe(path)), partial(open_workspace, path))
    if paths:
        menu.addSeparator()
        folder = QUrl.fromLocalFile(earlier_directory())
        menu.addAction(f"Show the folder ({len(paths):,} kept)", lambda: QDesktopServices.openUrl(folder))
    else:
        menu.addAction("No work has been displaced").setEnabled(False)


def _ask_focused_widget(method: str) -> None:
    if effect := getattr(QApplication.focusWidget(), method, None):
        effect()


def _choose_theme(name: ThemeName) -> None:
    theme().choose(name)
    store(theme=name)


def _show_cache(window: QMainWindow) -> None:
    from tokenloupe.gui.cache_dialog import CacheDialog

    CacheDialog(window).show()


def _show_log(session: Session) -> None:
    session.notify(f"Unexpected errors are written to {log_path()}")
    QDesktopServices.openUrl(QUrl.fromLocalFile(log_path().parent))


def _show_about(window: QMainWindow) -> None:
    from tokenloupe.gui.dialogs import AboutDialog

    AboutDialog(window).show()
