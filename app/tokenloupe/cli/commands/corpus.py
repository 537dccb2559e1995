"""`tokenloupe corpus`: how tokenizers do on corpora, across languages, and in cost."""

import argparse
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokenloupe.cli.arguments import Commands, add_command, add_data, add_loader, data_source, positive
from tokenloupe.cli.output import Cell, print_json, print_line, print_table, showing_progress, styled
from tokenloupe.cli.reports import add_report, check_reports
from tokenloupe.core.errors import InputError
from tokenloupe.core.wording import count, size

if TYPE_CHECKING:
    from tokenloupe.corpus.cost import MonthlyCost
    from tokenloupe.corpus.languages import LanguageComparison
    from tokenloupe.corpus.results import CorpusResult


def register(commands: Commands) -> None:
    parser = add_command(
        commands,
        "corpus",
        "measure tokenizers on your own text",
        "openai-community/gpt2 FacebookAI/xlm-roberta-base --data contracts.jsonl",
        run,
    )
    parser.add_argument("sources", metavar="SRC", nargs="+", help="the tokenizers to compare")
    add_data(parser, required=False, repeat=True)
    parser.add_argument(
        "--chat-template", action="store_true", help="count conversations with each SRC's chat template"
    )
    parser.add_argument(
        "--languages",
        metavar="DIR",
        nargs="?",
        const="",
        help="the premium over English, on a FLORES folder or else the built-in sample",
    )
    parser.add_argument(
        "--context", metavar="N", type=positive, help="the share of documents within N tokens"
    )
    parser.add_argument(
        "--price",
        metavar="P",
        type=_amount,
        action="append",
        help="for a million tokens; once, or for each SRC",
    )
    parser.add_argument(
        "--volume",
        metavar="N",
        type=_amount,
        action="append",
        help="documents a month; once, or for each SRC",
    )
    parser.add_argument("--csv", metavar="F", type=Path, help="also write the table to this file")
    add_report(parser)
    add_loader(parser)


def _amount(value: str) -> float:
    try:
        if math.isfinite(amount := float(value)) and amount >= 0:
            return amount
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{value!r} is not a number such as 2.50")


def run(arguments: argparse.Namespace) -> None:
    from tokenloupe.api.corpus import compare_languages, compare_on_corpus, measure_corpus
    from tokenloupe.corpus.cost import project_costs
    from tokenloupe.corpus.names import short_names
    from tokenloupe.corpus.verdict import corpus_verdict
    from tokenloupe.report.corpus import corpus_report
    from tokenloupe.report.corpus_tables import flat_table, languages_table
    from tokenloupe.report.csv import write_csv
    from tokenloupe.report.writing import write_document

    sources, loader = arguments.sources, arguments.loader
    _check(arguments)
    rates = _rates(arguments)
    options = {"loader": loader, "chat_template": arguments.chat_template}
    languages = None
    with showing_progress():
        corpora = [data_source(arguments, path) for path in arguments.data or ()]
        # A report also shows words, which take more work than the measures.
        compared = [compare_on_corpus(sources, data, **options) for data in corpora if arguments.report]
        by_data = [list(each.results) for each in compared] or [
            measure_corpus(sources, data, **options) for data in corpora
        ]
        if arguments.languages is not None:
            languages = compare_languages(sources, arguments.languages or None, loader=loader)
    costs = [project_costs(results, *rates) if rates else [] for results in by_data]
    results = [each[index] for index in range(len(sources)) for each in by_data]
    if arguments.csv:
        write_csv(
            arguments.csv, *(languages_table(languages) if languages and not results else flat_table(results))
        )
    for path in arguments.report:
        write_document(
            corpus_report(compared, languages, costs[0] if costs else (), arguments.quote_data), path
        )

    if arguments.json:
        rows = [
            _json_row(each[index], cost[index] if cost else None, arguments.context)
            for index in range(len(sources))
            for each, cost in zip(by_data, costs, strict=True)
        ]
        verdict = corpus_verdict(short_names(sources), by_data[0]) if by_data else None
        print_json({"verdict": verdict, "results": rows} | ({"parallel": languages} if languages else {}))
        return
    for each, cost in zip(by_data, costs, strict=True):
        _print_results(short_names(sources), each, cost, arguments.context)
    if languages:
        _print_languages(languages)


def _check(arguments: argparse.Namespace) -> None:
    """Before the work starts, since it can be long."""
    from tokenloupe.formats.data.files import DataFiles
    from tokenloupe.formats.overwriting import check_not_input

    if not arguments.data and arguments.languages is None:
        raise InputError("corpus", "It has no text to measure.", "Give --data F, or --languages.")
    for data in arguments.data or ():
        DataFiles(data)  # the last may be missing
    inputs = [*arguments.sources, *(arguments.data or ()), arguments.languages]
    check_reports(arguments, *inputs)
    if arguments.csv:
        check_not_input(arguments.csv, inputs)


def _rates(arguments: argparse.Namespace) -> tuple[list[float], list[float]] | None:
    if not (arguments.price or arguments.volume):
        return None
    wanted = len(arguments.sources)
    prices, volumes = (
        each * wanted if len(each) == 1 else each for each in (arguments.price or [], arguments.volume or [])
    )
    if not len(prices) == len(volumes) == wanted:
        raise InputError(
            "corpus", "A cost needs --price and --volume.", "Give each once, or once for each tokenizer."
        )
    return prices, volumes


def _json_row(result: "CorpusResult", cost: "MonthlyCost | None", context: int | None) -> dict[str, Any]:
    row = {name: value for name, value in vars(result).items() if not name.endswith(("_lengths", "notes"))}
    if context:
        row["share_fitting"] = result.share_fitting(context)
    if cost:
        row |= {"monthly_cost": cost.monthly_cost, "cost_difference": cost.difference}
    return row


def _print_results(
    names: tuple[str, ...], results: list["CorpusResult"], costs: list["MonthlyCost"], context: int | None
) -> None:
    from tokenloupe.core.wording import percent
    from tokenloupe.corpus.cost import money
    from tokenloupe.corpus.measure import UNSPACED_NOTE
    from tokenloupe.corpus.measures import MEASURES
    from tokenloupe.corpus.verdict import corpus_verdict

    first = results[0]
    print_line(corpus_verdict(names, results), "bold")
    facts = f"{count(first.documents, 'document')}, {count(first.words, 'word')}, {size(first.bytes)}"
    print_line(f"{first.data}: {facts}", "dim")
    rows: list[list[Cell]] = []
    for measure in MEASURES:
        is_loss = measure.key in ("lost_share", "unknown_tokens")
        cells = [
            styled(measure.text(each), "red" if is_loss and measure.value(each) else "") for each in results
        ]
        rows.append([measure.title, *cells])
    if context:
        rows.append(
            [f"Fit in {context:,} tokens", *(percent(each.share_fitting(context)) for each in results)]
        )
    if costs:
        rows.append(["Projected monthly cost", *(money(cost.monthly_cost) for cost in costs)])
        rows.append(["Difference", "", *(money(cost.difference, signed=True) for cost in costs[1:])])
    print_table(("", *names), rows)
    if first.unspaced:
        print_line(UNSPACED_NOTE, "yellow")


def _print_languages(comparison: "LanguageComparison") -> None:
    from tokenloupe.core.wording import percent

    print_line(comparison.verdict, "bold")
    print_line(
        f"Tokens, and their premium over English, for the same {comparison.sentences:,} sentences", "dim"
    )
    rows: list[list[Cell]] = []
    for row in comparison.languages:
        cells = [
            styled(
                f"{tokens:,}  {premium:.2f}×" + (f"  loses {percent(lost)}" if lost else ""),
                "red" if lost else "",
            )
            for tokens, premium, lost in zip(row.tokens, row.premium, row.lost_share, strict=True)
        ]
        rows.append([row.name, *cells])
    print_table(("Language", *comparison.names), rows)
