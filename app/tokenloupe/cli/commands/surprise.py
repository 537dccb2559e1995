"""`tokenloupe surprise`: what each token costs a model, and where it differs from another."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokenloupe.cli import arguments as shared
from tokenloupe.cli.reports import add_report, check_reports

if TYPE_CHECKING:
    from tokenloupe.api.behaviour import Answers, Ranking, Surprise
    from tokenloupe.core.chat import Chat

_MAX_TABLE_ROWS = 2000
_RANKED = 15
_SURPRISING = 10  # bits


def register(commands: shared.Commands) -> None:
    parser = shared.add_command(
        commands,
        "surprise",
        "show how surprised a model is by each token, against its base or another model",
        'HuggingFaceTB/SmolLM2-135M-Instruct --against HuggingFaceTB/SmolLM2-135M --text "The hospital said"',
        run,
    )
    parser.add_argument("model", metavar="MODEL", help="a checkpoint or an adapter")
    given = parser.add_mutually_exclusive_group(required=True)
    given.add_argument("--text", metavar="T", help="the text, verbatim")
    given.add_argument("--text-file", metavar="F", type=Path, help="a file that holds the text, verbatim")
    given.add_argument("--messages", metavar="F", type=Path, help="a conversation, as JSON")
    given.add_argument("--data", metavar="F", help="training data: rank its samples, or show one (--sample)")
    other = parser.add_mutually_exclusive_group()
    other.add_argument("--against", metavar="MODEL", help="another model (default: its base, if it is here)")
    other.add_argument("--alone", dest="against", action="store_const", const="", help="no other model")
    shared.add_special_tokens(parser)
    parser.add_argument(
        "--answer", metavar="N", type=shared.positive, help="also let both write up to N tokens"
    )
    data = parser.add_argument_group("data")
    data.add_argument("--sample", metavar="N", type=shared.positive, help="the sample to show, from 1")
    data.add_argument("--limit", metavar="N", type=shared.positive, default=200, help="samples to rank (200)")
    data.add_argument("--loss", choices=("all", "assistant", "completion"), help="default: as the run's was")
    data.add_argument("--documents", choices=("file", "paragraph", "line"), help="what a document is")
    shared.add_reading(data, "--", "text")
    add_report(parser)


def run(arguments: argparse.Namespace) -> None:
    from tokenloupe.api.behaviour import rank_samples, surprise, write_answers
    from tokenloupe.api.reports import write_report
    from tokenloupe.cli.output import print_json, showing_progress
    from tokenloupe.core import notes
    from tokenloupe.core.errors import InputError

    model, against, data = arguments.model, arguments.against, shared.given_data(arguments)
    check_reports(arguments, model, against, arguments.text_file, arguments.messages, arguments.data)
    if arguments.sample and not data:
        raise InputError("--sample", "It picks a row of training data.", "Give that with --data.")
    if arguments.answer and data and not arguments.sample:
        raise InputError("--answer", "It needs one sample to answer.", "Pick one with --sample.")
    given: dict[str, Any] = {
        "text": shared.given_text(arguments),
        "messages": given_chat(arguments),
        "data": data,
        "sample": (arguments.sample or 1) - 1,
        "against": against,
        "special_tokens": arguments.special_tokens,
    }
    result: Surprise | Ranking
    with showing_progress():
        if data and not arguments.sample:
            result = rank_samples(model, data, against=against, loss=arguments.loss, limit=arguments.limit)
        else:
            result = surprise(model, **given, loss=arguments.loss)
        answers = None
        try:
            if arguments.answer:
                answers = write_answers(model, **given, max_new_tokens=arguments.answer)
        except InputError as error:  # the scores stand all the same
            notes.note(f"No answer was written. {error}")
        for path in arguments.report:
            write_report([result, answers] if answers else result, path, quote_data=arguments.quote_data)
    if arguments.json:
        print_json(_fields(result) | ({"answers": answers.answers} if answers else {}))
    else:
        _print(result, answers)


def given_chat(arguments: argparse.Namespace) -> "Chat | None":
    from tokenloupe.core.limits import MAX_COMPARE_BYTES
    from tokenloupe.formats.data.chats import parse_chat
    from tokenloupe.formats.text import read_user_text

    path = arguments.messages
    return parse_chat(read_user_text(path, MAX_COMPARE_BYTES, arguments.encoding), path) if path else None


def _fields(result: "Surprise | Ranking") -> dict[str, Any]:
    from tokenloupe.api.behaviour import Ranking
    from tokenloupe.core import notes

    if isinstance(result, Ranking):
        return {"verdict": result.verdict} | vars(result)
    fields: dict[str, Any] = {
        "verdict": result.verdict.sentence,
        "model": result.model.source,
        "tokens": result.tokens,
        "bits_per_token": result.model.bits_per_token,
        "bits_per_byte": result.bits_per_byte[0],
        "kl": result.mean_kl,
        "against": None,
        "notes": notes.so_far() or result.notes,
    }
    if other := result.other:
        fields["against"] = {
            "model": other.source,
            "tokens": result.other_tokens,
            "bits_per_token": other.bits_per_token,
            "bits_per_byte": result.bits_per_byte[1],
        }
    return fields


def _print(result: "Surprise | Ranking", answers: "Answers | None") -> None:
    from tokenloupe.api.behaviour import Ranking
    from tokenloupe.cli.output import print_line

    if answers and answers.tone:
        print_line(answers.verdict, "bold yellow")
    if isinstance(result, Ranking):
        _print_ranking(result)
    else:
        _print_tokens(result)
    if result.rules:
        print_line(result.rules, "dim")
    for answer in answers.answers if answers else ():
        print_line(f"{answer.name}: {answer.why}", "bold")
        print_line(answer.text)


def _print_tokens(result: "Surprise") -> None:
    from tokenloupe.behaviour.verdict import chance
    from tokenloupe.cli.output import Cell, print_line, print_table, styled

    model, other = result.model, result.other
    print_line(result.verdict.sentence, "bold red" if result.verdict.tone == "bad" else "bold")
    tokens = result.tokens[:_MAX_TABLE_ROWS]
    styles = ("dim" if not each.loss else "red" * ((each.bits or 0) > _SURPRISING) for each in tokens)
    columns: dict[str, list[Cell]] = {
        "Token": [styled(model.label(place), style) for place, style in enumerate(styles)],
        "ID": [token.id for token in tokens],
        "Bits": [token.bits for token in tokens],
    }
    if other and not result.by_bytes:
        columns["Against"] = [token.bits for token in result.other_tokens[:_MAX_TABLE_ROWS]]
        columns["KL"] = [token.kl for token in tokens]
    columns["Stop"] = [None if token.stop is None else chance(token.stop) for token in tokens]
    columns["Expected"] = [" ".join(e.label for e in model.expected(at)[:3]) for at in range(len(tokens))]
    if not model.loss.all():
        columns["Loss"] = ["yes" * token.loss for token in tokens]
    print_table(list(columns), zip(*columns.values(), strict=True))
    if len(model.ids) > _MAX_TABLE_ROWS:
        print_line("The table stops here; --json has every token.", "dim")


def _print_ranking(ranking: "Ranking") -> None:
    from tokenloupe.cli.output import print_line, print_table

    print_line(ranking.verdict, "bold")
    print_table(
        ["Sample", ranking.unit.capitalize(), "Against", "KL", "Text"],
        ([s.place + 1, s.bits, s.other_bits, s.kl, s.excerpt] for s in ranking.samples[:_RANKED]),
    )
    print_table(
        ["Token", "Count", "Bits", "Against", "KL", "Worst in sample"],
        (
            [t.label, t.count, t.bits, t.other_bits, t.kl, t.worst_sample + 1]
            for t in ranking.tokens[:_RANKED]
        ),
    )
