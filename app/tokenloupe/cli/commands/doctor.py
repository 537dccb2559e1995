"""`tokenloupe doctor`: why a fine-tune is broken. It exits 1 on an error, so it can gate a training job."""

import argparse
from typing import TYPE_CHECKING, Any

from tokenloupe.cli.arguments import Commands, add_command, add_data, add_training, given_data, given_training
from tokenloupe.cli.output import own_notes, print_json, print_line, print_table, showing_progress, styled
from tokenloupe.cli.reports import add_report, check_reports

if TYPE_CHECKING:
    from tokenloupe.checks.findings import Diagnosis

_STYLES = {"error": "bold red", "warning": "bold yellow", "info": "blue"}


def register(commands: Commands) -> None:
    parser = add_command(
        commands,
        "doctor",
        "say why a fine-tune is broken",
        "./my-fine-tune --base HuggingFaceTB/SmolLM2-135M --data train.jsonl --max-length 1024",
        run,
    )
    add_options(parser)
    add_report(parser)
    parser.add_argument(
        "--markdown", action="store_true", help="print a report with evidence, for a bug tracker"
    )


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a checkpoint, an adapter or a GGUF file")
    parser.add_argument(
        "--tokenizer", metavar="SRC", help="the tokenizer used for serving, if not the model's own"
    )
    parser.add_argument("--base", metavar="MODEL", help="the model that the fine-tune started from")
    add_data(parser, required=False)
    add_training(parser)
    parser.add_argument(
        "--served", metavar="SRC", help="a GGUF file, a Modelfile, an Ollama model or a template"
    )
    parser.add_argument(
        "--server", metavar="URL", help="your own Ollama, llama-server or vLLM, to ask for its tokens"
    )
    parser.add_argument(
        "--run", dest="run_model", action="store_true", help="run the model, and check what it does"
    )
    parser.add_argument("--all-rows", action="store_true", help="check every row of large data, not a sample")
    parser.add_argument(
        "--quick", action="store_true", help="leave out the slow cross-check with transformers"
    )


def given_options(arguments: argparse.Namespace) -> dict[str, Any]:
    options = {
        name: getattr(arguments, name) for name in ("base", "tokenizer", "all_rows", "served", "server")
    }
    return options | given_training(arguments) | {"data": given_data(arguments), "run": arguments.run_model}


def run(arguments: argparse.Namespace) -> int:
    from tokenloupe.api.doctor import diagnose
    from tokenloupe.checks.markdown import as_markdown

    check_reports(arguments, arguments.model, arguments.base, arguments.tokenizer, arguments.data)
    with showing_progress():
        diagnosis = diagnose(arguments.model, quick=arguments.quick, **given_options(arguments))
        for path in arguments.report:
            from tokenloupe.api.reports import write_report

            write_report(diagnosis, path, quote_data=arguments.quote_data)
    bad_input = next(iter((*diagnosis.unreadable, *diagnosis.unchecked)), None)
    if bad_input and (arguments.json or not diagnosis.count("error")):
        raise bad_input
    if arguments.json:
        print_json(as_json(diagnosis))
    elif arguments.markdown:
        print(as_markdown(diagnosis, arguments.quote_data), end="")
    else:
        print_diagnosis(diagnosis)
    if bad_input:
        raise bad_input
    return int(diagnosis.has_errors)


def as_json(diagnosis: "Diagnosis") -> dict[str, Any]:
    fields = ("code", "severity", "message", "fix", "ids", "title", "caused_by", "samples", "repairable")
    return {
        "verdict": diagnosis.verdict,
        "model": diagnosis.model,
        "revision": diagnosis.revision,
        "base": diagnosis.base,
        "rules": diagnosis.rules,
        "rows": diagnosis.rows,
        "rows_checked": diagnosis.rows_checked,
        "findings": [{name: getattr(finding, name) for name in fields} for finding in diagnosis.findings],
        "skipped": diagnosis.skipped,
        "passed": diagnosis.passed,
        "notes": diagnosis.notes,
    }


def print_diagnosis(diagnosis: "Diagnosis") -> None:
    print_line(diagnosis.verdict, "bold red" if diagnosis.has_errors else "bold")
    for note in filter(None, (diagnosis.rules, *own_notes(diagnosis.notes))):
        print_line(note, "dim")
    if diagnosis.findings:
        rows = (
            (
                styled(finding.severity, _STYLES[finding.severity]),
                styled(f"{'↳ ' if finding.caused_by else ''}{finding.code}", "bold"),
                styled(finding.message) + "\n" + styled(f"Fix: {finding.fix}", "dim") + "\n",
            )
            for finding in diagnosis.findings
        )
        print_table(["Severity", "Check", "Finding"], rows)
    by_reason: dict[str, list[str]] = {}
    for item in diagnosis.skipped:
        by_reason.setdefault(item.reason, []).append(item.code)
    for reason, codes in by_reason.items():
        print_line(f"Not run: {', '.join(codes)}. {reason}", "dim")
    if any(finding.repairable and finding.severity != "info" for finding in diagnosis.findings):
        print_line("`tokenloupe repair` with the same options and --out DIR writes a repaired copy.")
