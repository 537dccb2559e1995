"""`tokenloupe compare`"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from tokenloupe.cli import arguments as shared
from tokenloupe.cli.reports import add_report, check_reports

if TYPE_CHECKING:
    from tokenloupe.api.compare import TextComparison, Token

_MAX_TABLE_ROWS = 2000
_COLOURS = {"A": "deep_sky_blue3", "B": "dark_orange3"}
_DIFFERENCES = {"same": "", "other-id": "other ID", "split": "other split"}


def register(commands: shared.Commands) -> None:
    parser = shared.add_command(
        commands,
        "compare",
        "show how two tokenizers split a text, and the rows that their IDs hit",
        'openai-community/gpt2 google-bert/bert-base-cased -m distilbert/distilgpt2 --text "The hospital"',
        run,
    )
    parser.add_argument("a", metavar="A", help="a tokenizer: Hub ID, folder or file")
    parser.add_argument("b", metavar="B", help="another")
    parser.add_argument("-m", "--model", metavar="MODEL", help="the checkpoint whose rows the IDs hit")
    shared.add_text(parser, required=False)
    parser.add_argument(
        "--messages", metavar="F", type=Path, help="a conversation in JSON: messages, or a row with its tools"
    )
    shared.add_special_tokens(parser)
    parser.add_argument(
        "--chat-template",
        action="store_true",
        help="render the text as a chat: JSON, or lines that begin User:",
    )
    shared.add_loader(parser)
    add_report(parser, can_quote=False)


def run(arguments: argparse.Namespace) -> None:
    from tokenloupe.api.compare import compare_tokenizers
    from tokenloupe.api.reports import write_comparison_report
    from tokenloupe.cli.output import print_json, showing_progress
    from tokenloupe.core.errors import InputError

    if (arguments.text, arguments.text_file, arguments.messages).count(None) != 2:
        raise InputError("compare", "It needs one text.", "Give one of --text, --text-file and --messages.")
    if arguments.messages:
        arguments.text_file = arguments.messages
        arguments.chat_template = True
    check_reports(arguments, arguments.a, arguments.b, arguments.model, arguments.text_file)
    inputs = arguments.a, arguments.b, shared.given_text(arguments) or ""
    options = {
        name: getattr(arguments, name) for name in ("model", "special_tokens", "chat_template", "loader")
    }
    with showing_progress():
        result = compare_tokenizers(*inputs, **options)
        for path in arguments.report:
            write_comparison_report(*inputs, path, **options)
    (print_json if arguments.json else print_comparison)(result)


def print_comparison(result: "TextComparison") -> None:
    from bisect import bisect_right

    from tokenloupe.cli.output import Cell, print_line, print_table, styled
    from tokenloupe.core.display import show_token
    from tokenloupe.core.fit import MATCH_WORDS
    from tokenloupe.core.wording import count

    print_line(result.verdict, "bold")
    sides = {"A": result.a, "B": result.b}
    for name, side in sides.items():
        fit = f", {MATCH_WORDS[side.fit.verdict]}" if side.fit else ""
        print_line(f"{name}  {side.source}: {count(len(side.tokens), 'token')}{fit}", _COLOURS[name])
        for note in side.notes:
            print_line(f"   {note}", "yellow")
    has_model = result.a.fit is not None

    def cells(name: str, token: "Token | None", differs: bool) -> list[Cell]:
        if token is None:
            return [None] * (2 + has_model)
        holds = "" if token.row_holds is None else show_token(token.row_holds)
        row = styled("✓") if token.row == "right" else styled(f"{token.row} {holds}", "red")
        spelt: list[Cell] = [styled(token.label, _COLOURS[name] if differs else ""), token.id]
        return [*spelt, row] if has_model else spelt

    ends = [region.end for region in result.regions]
    groups: dict[tuple[int, bool], dict[str, list[Token]]] = {}
    for name, side in sides.items():
        for token in side.tokens:
            has_text = token.start < token.end
            key = bisect_right(ends, token.end - has_text), has_text
            groups.setdefault(key, {"A": [], "B": []})[name].append(token)
    rows = []
    for (region, has_text), group in sorted(groups.items()):
        note = _DIFFERENCES[result.regions[region].kind] if has_text else "inserted"
        for place in range(max(map(len, group.values()))):
            a, b = (tokens[place] if place < len(tokens) else None for tokens in group.values())
            rows.append([*cells("A", a, bool(note)), *cells("B", b, bool(note)), "" if place else note])
        if len(rows) > _MAX_TABLE_ROWS:
            break
    headers = [title for name in sides for title in (name, "ID", "Model reads")[: 2 + has_model]]
    print_table([*headers, "Difference"], rows)
    if len(rows) > _MAX_TABLE_ROWS:
        print_line("The table stops here; --json has every token.", "dim")
