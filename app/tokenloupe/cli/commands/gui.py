"""`tokenloupe gui`, which is also what `tokenloupe` alone does."""

import argparse
import gc
import os
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tokenloupe.cli import arguments as shared
from tokenloupe.core import notes, wording
from tokenloupe.core.errors import InputError
from tokenloupe.gui.pages import PAGE_NAMES

if TYPE_CHECKING:
    from tokenloupe.gui.window import MainWindow
    from tokenloupe.gui.workspace import Workspace
    from tokenloupe.workers.process import Worker

_FALLBACK_SCREENSHOT = Path("tokenloupe-screenshot.png")


def register(commands: shared.Commands) -> None:
    parser = shared.add_command(
        commands,
        "gui",
        "open the window (the default command)",
        "-m distilbert/distilgpt2 -b FacebookAI/roberta-base --screenshot compare.png",
        run,
        has_json=False,
    )
    parser.add_argument("-a", metavar="SRC", help="tokenizer A (default: the model's own)")
    parser.add_argument("-b", metavar="SRC", help="tokenizer B")
    parser.add_argument("-m", "--model", metavar="MODEL", help="the checkpoint")
    shared.add_text(parser, required=False)
    parser.add_argument("--against", metavar="MODEL", help="for Behaviour (default: the model's base)")
    parser.add_argument("--messages", type=Path, metavar="F", help="for Behaviour: a conversation, as JSON")
    parser.add_argument("--page", choices=PAGE_NAMES, help="the page to open")
    parser.add_argument("--workspace", type=Path, metavar="F", help="a saved workspace")
    parser.add_argument("--theme", choices=("system", "light", "dark"), help="for this run only")
    parser.add_argument("--size", type=_size, metavar="WxH", help="the window's size (default 1440x900)")
    parser.add_argument(
        "--screenshot", type=Path, metavar="F.png", help="save the filled window and exit; needs no display"
    )


def _size(value: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d{3,4})x(\d{3,4})", value)):
        raise argparse.ArgumentTypeError(f"{value!r} is not a size such as 1280x720")
    return int(match[1]), int(match[2])


def run(arguments: argparse.Namespace) -> int:
    gc.disable()  # a launch allocates much and frees little
    from tokenloupe.workers.warm_up import start_first_worker

    worker = start_first_worker()
    try:
        return _open(arguments, worker)
    finally:
        gc.enable()
        worker.dismiss()


def _open(arguments: argparse.Namespace, worker: "Worker") -> int:
    from tokenloupe.gui import system
    from tokenloupe.workers.warm_up import warm_up

    screenshot = arguments.screenshot
    no_display = not screenshot and not os.environ.get("QT_QPA_PLATFORM") and not system.has_display()
    if no_display:
        screenshot = _FALLBACK_SCREENSHOT
        print("There is no display, so here is the comparison as text, and a screenshot.", file=sys.stderr)
    if screenshot and sys.platform == "linux":
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    workspace = _first_workspace(arguments, may_restore=not screenshot)
    if screenshot:
        from tokenloupe.formats.overwriting import check_not_input

        check_not_input(
            screenshot, [*workspace.inputs(), arguments.text_file, arguments.workspace, arguments.messages]
        )
    sources = {name: saved.source for name, saved in workspace.sources.items() if saved.loader == "files"}
    warm_up(worker, sources)
    system.check_libraries(offscreen=os.environ.get("QT_QPA_PLATFORM") == "offscreen")
    system.import_qt()
    from tokenloupe.gui import app
    from tokenloupe.gui.widgets import files

    window = app.open_window(workspace, worker, interactive=not screenshot, theme_name=arguments.theme)
    gc.freeze()
    gc.enable()
    window.workspace_path = arguments.workspace
    if arguments.text_file:
        files.note_opened(arguments.text_file)
    for note in notes.so_far():
        window.session.notify(wording.without_flags(note))
    if arguments.size:
        window.resize(*arguments.size)
    if not screenshot:
        return app.run(window, workspace)
    app.take_screenshot(window, screenshot)
    for slot in window.session.slots.values():
        if problem := slot.problem:
            raise InputError(problem.subject or slot.source, problem.cause, problem.fix, problem.choices)
    if no_display:
        _print_comparison(window)
    print(f"Saved {screenshot}", file=sys.stderr)
    return 0


def _first_workspace(arguments: argparse.Namespace, may_restore: bool) -> "Workspace":
    """What the command line names, over the named workspace, the last state or the first example."""
    from tokenloupe.compare.samples import FIRST_SOURCES, sample_text
    from tokenloupe.gui.workspace import SavedSource, Workspace, load_last_state, load_workspace

    given = {name: SavedSource(source) for name in FIRST_SOURCES if (source := getattr(arguments, name))}
    if arguments.workspace:
        workspace = load_workspace(arguments.workspace)
        given = workspace.sources | given
    else:
        workspace = (load_last_state() if may_restore else None) or Workspace.of(
            FIRST_SOURCES, sample_text("Prose")
        )
    text = shared.given_text(arguments)
    return replace(
        workspace,
        sources=given or workspace.sources,
        text=workspace.text if text is None else text,
        page=arguments.page or workspace.page,
        pages=workspace.pages | _behaviour_choices(arguments, workspace, text is not None),
    )


def _behaviour_choices(
    arguments: argparse.Namespace, workspace: "Workspace", has_text: bool
) -> dict[str, dict[str, object]]:
    saved = workspace.pages.get("behaviour", {})
    given: dict[str, object] = {"input": "text"} if has_text and saved else {}
    if arguments.against:
        given |= {"against": arguments.against, "alone": False}
    if arguments.messages:
        from tokenloupe.behaviour.inputs import as_lines
        from tokenloupe.cli.commands.surprise import given_chat

        chat = given_chat(arguments)
        given |= {"input": "conversation", "conversation": chat and as_lines(chat)}
    return {"behaviour": saved | given} if given else {}


def _print_comparison(window: "MainWindow") -> None:
    from tokenloupe.api.compare import compare_tokenizers
    from tokenloupe.cli.commands.compare import print_comparison

    setup = window.session.setup
    if sources := [each.source for each in setup.tokenizers.values()]:
        print_comparison(compare_tokenizers(sources[0], sources[-1], window.session.text, model=setup.model))
