"""`tokenloupe vocab`: the overlap of two vocabularies, and their family cards."""

import argparse

from tokenloupe.cli.arguments import Commands, add_command, add_loader
from tokenloupe.cli.output import Cell, print_json, print_line, print_table, showing_progress, styled
from tokenloupe.report.json import plain


def register(commands: Commands) -> None:
    parser = add_command(
        commands,
        "vocab",
        "count the tokens that two vocabularies share",
        "openai-community/gpt2 FacebookAI/roberta-base",
        run,
    )
    parser.add_argument("a", metavar="A", help="a tokenizer")
    parser.add_argument("b", metavar="B", help="another tokenizer")
    add_loader(parser)


def run(arguments: argparse.Namespace) -> None:
    from tokenloupe.api.vocabulary import compare_vocabularies, family_card

    with showing_progress():
        overlap = compare_vocabularies(arguments.a, arguments.b, loader=arguments.loader)
        a, b = (family_card(source, loader=arguments.loader) for source in (arguments.a, arguments.b))
    if arguments.json:
        print_json(plain(overlap) | {"a": a, "b": b})
        return
    print_line(overlap.summary, "bold")
    counts: list[tuple[Cell, int]] = [
        ("Shared", overlap.shared),
        ("  with the same ID", overlap.same_id),
        ("  moved", overlap.moved),
        (styled("Only A", "blue"), overlap.only_a),
        (styled("Only B", "yellow"), overlap.only_b),
    ]
    print_table(("By decoded bytes", "Tokens"), counts)
    facts = [
        ("Family", a.family, b.family),
        ("Tokens", f"{a.size:,}", f"{b.size:,}"),
        ("Special tokens", f"{len(a.special_tokens):,}", f"{len(b.special_tokens):,}"),
        ("Scripts", ", ".join(a.covered_scripts), ", ".join(b.covered_scripts)),
        *((one.topic, one.finding, other.finding) for one, other in zip(a.habits, b.habits, strict=True)),
    ]
    print_table(("", f"A  {a.name}", f"B  {b.name}"), facts)
