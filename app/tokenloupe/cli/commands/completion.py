"""`tokenloupe completion`"""

import argparse

from tokenloupe.cli import arguments as shared

_PATH_METAVARS = {"F", "F.png", "F.html", "DIR", "SRC", "MODEL", "A", "B", "BASE", "EXPANDED", "TERMS"}


def register(commands: shared.Commands) -> None:
    parser = shared.add_command(
        commands,
        "completion",
        "print a tab-completion script for your shell",
        "bash > ~/.local/share/bash-completion/completions/tokenloupe",
        run,
        has_json=False,
    )
    parser.add_argument("shell", choices=("bash", "zsh", "fish", "tcsh"), help="the shell to write it for")


def run(arguments: argparse.Namespace) -> None:
    import shtab

    from tokenloupe.cli.main import build_parser

    parser = build_parser()
    (commands,) = (action for action in parser._actions if isinstance(action, argparse._SubParsersAction))
    for command in commands.choices.values():
        for action in command._actions:
            if action.metavar in _PATH_METAVARS:
                action.complete = shtab.FILE
    print(shtab.complete(parser, arguments.shell))
