"""`tokenloupe corpus`: how tokenizers do on corpora, across languages, and in cost."""

import argparse
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokenloupe.cli.arguments import Commands, add_command, add_data, add_loader, data_source, positive
from tokenloupe.cli.output import print_json, showing_progress
from tokenloupe.cli.reports import add_report, check_reports
from tokenloupe.core.errors import InputError
from tokenloupe.core.progress import Stages

if TYPE_CHECKING:
    from tokenloupe.corpus.cost import MonthlyCost
    from tokenloupe.corpus.languages import LanguageComparison
    from tokenloupe.corpus.results import CorpusComparison, CorpusResult


def register(commands: Commands) -> None:
    parser = add_command(
        commands,
        "corpus",
        "find the tokenizer that suits your text best",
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
        "--only",
        metavar="LANG,…",
        type=lambda value: [each.strip() for each in value.split(",")],
        action="extend",
        default=[],
        help="with --languages: only these, by code or name",
    )
    parser.add_argument(
        "--by", metavar="WHAT", help="break the corpus down by file, folder, language or a column; or none"
    )
    parser.add_argument("--name", action="append", default=[], help="what to call a SRC; give it for each")
    parser.add_argument(
        "--context", metavar="N", type=positive, help="the share of documents within N tokens"
    )
    parser.add_argument(
        "--price",
        metavar="P",
        type=_amount,
        action="append",
        default=[],
        help="for a million tokens; once, or for each SRC",
    )
    parser.add_argument(
        "--volume",
        metavar="N",
        type=_amount,
        action="append",
        default=[],
        help="documents a month; once, or for each SRC",
    )
    parser.add_argument("--currency", default="$", help="of the prices, such as € or CHF (default $)")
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
    from tokenloupe.api.corpus import compare_languages, compare_on_corpus
    from tokenloupe.cli.corpus_tables import print_comparison, print_habits, print_languages
    from tokenloupe.corpus.cost import project_costs

    _check(arguments)
    options = {"loader": arguments.loader, "names": arguments.name}
    languages = None
    with showing_progress():
        stages = Stages(len(arguments.data or ()) + (arguments.languages is not None))
        compared = []
        for path in arguments.data or ():
            stages.begin(1)
            compared.append(
                compare_on_corpus(
                    arguments.sources,
                    data_source(arguments, path),
                    chat_template=arguments.chat_template,
                    by=arguments.by,
                    words=bool(arguments.report),
                    **options,
                )
            )
        if arguments.languages is not None:
            stages.begin(1)
            folder = arguments.languages or None
            languages = compare_languages(arguments.sources, folder, only=arguments.only, **options)
    costs = [
        project_costs(each.results, arguments.price, arguments.volume, currency=arguments.currency)
        if arguments.price
        else []
        for each in compared
    ]
    _write_files(arguments, compared, languages, costs[0] if costs else [])
    if arguments.json:
        print_json(_json(compared, languages, costs, arguments.context))
        return
    for each, cost in zip(compared, costs, strict=True):
        print_comparison(each, cost, arguments.context)
    if compared:
        print_habits(compared[0])
    if languages:
        print_languages(languages)


def _write_files(
    arguments: argparse.Namespace,
    compared: list["CorpusComparison"],
    languages: "LanguageComparison | None",
    costs: list["MonthlyCost"],
) -> None:
    from tokenloupe.report.corpus import corpus_report
    from tokenloupe.report.corpus_tables import flat_table, languages_table
    from tokenloupe.report.csv import write_csv
    from tokenloupe.report.writing import write_document

    if arguments.csv:
        results = [each.results[index] for index in range(len(arguments.sources)) for each in compared]
        table = languages_table(languages) if languages and not results else flat_table(results)
        write_csv(arguments.csv, *table)
    for path in arguments.report:
        write_document(corpus_report(compared, languages, costs, arguments.quote_data), path)


def _json(
    compared: list["CorpusComparison"],
    languages: "LanguageComparison | None",
    costs: list[list["MonthlyCost"]],
    context: int | None,
) -> dict[str, Any]:
    from tokenloupe.corpus.cost import cost_decision

    lead = compared[0] if compared else languages
    assert lead is not None
    pairs = list(zip(compared, costs, strict=True))
    fields = {
        "verdict": lead.verdict,
        "winner": lead.decision.winner,
        "margin": lead.decision.margin,
        "results": [
            _json_row(each.results[index], cost[index] if cost else None, context) | {"name": name}
            for index, name in enumerate(lead.names)
            for each, cost in pairs
        ],
        "corpora": [
            {
                "data": each.results[0].data,
                "decision": each.decision,
                "breakdown": each.breakdown,
                "cost": cost_decision(each.names, each.results, cost) if cost else None,
            }
            for each, cost in pairs
        ],
        "habits": compared[0].habits if compared else (),
    }
    return fields | ({"parallel": languages} if languages else {})


def _check(arguments: argparse.Namespace) -> None:
    """Before the work starts, since it can be long."""
    from tokenloupe.formats.data.files import DataFiles
    from tokenloupe.formats.overwriting import check_not_input

    if not arguments.data and arguments.languages is None:
        raise InputError("corpus", "It has no text to measure.", "Give --data F, or --languages.")
    if arguments.only and arguments.languages is None:
        raise InputError("--only", "It chooses among the languages of --languages.", "Give that too.")
    if (arguments.by or arguments.price or arguments.volume) and not arguments.data:
        raise InputError("corpus", "A breakdown or a cost needs a corpus.", "Give --data F.")
    lengths = {len(arguments.price), len(arguments.volume)}
    if any(lengths) and not lengths <= {1, len(arguments.sources)}:
        raise InputError(
            "corpus", "A cost needs --price and --volume.", "Give each once, or once for each tokenizer."
        )
    for data in arguments.data or ():
        DataFiles(data)  # the last may be missing
    inputs = [*arguments.sources, *(arguments.data or ()), arguments.languages]
    check_reports(arguments, *inputs)
    if arguments.csv:
        check_not_input(arguments.csv, inputs)


def _json_row(result: "CorpusResult", cost: "MonthlyCost | None", context: int | None) -> dict[str, Any]:
    row = {name: value for name, value in vars(result).items() if not name.endswith(("_lengths", "notes"))}
    if context:
        row["share_fitting"] = result.share_fitting(context)
    if cost:
        row |= {
            "monthly_cost": cost.monthly_cost,
            "cost_difference": cost.difference,
            "currency": cost.currency,
        }
    return row
