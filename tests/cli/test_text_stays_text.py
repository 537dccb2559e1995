"""Markup, formulas, control and direction characters in a file name, a token, a term and the data."""

import csv
import json
import shutil
import sys
import unicodedata

import pytest
from pypdf import PdfReader

from real import ROOT

EXAMPLE = ROOT / "resources" / "tokenloupe_resources" / "example" / "model"
NASTY = "=1+1\u202e&amp;[red]" if sys.platform == "win32" else "=1+1<img src=x>\u202e[red]\x1b[2J\x07\x9b"


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    model = shutil.copytree(EXAMPLE, folder / NASTY)
    spec = json.loads((model / "tokenizer.json").read_text("utf-8"))
    spec["added_tokens"].append(
        spec["added_tokens"][0] | {"id": len(spec["model"]["vocab"]), "content": NASTY}
    )
    (model / "tokenizer.json").write_text(json.dumps(spec), "utf-8")
    plain = shutil.copytree(EXAMPLE, folder / f"{NASTY}plain")
    data, terms = folder / f"{NASTY}.jsonl", folder / f"{NASTY}.json"
    rows = (json.dumps({"text": f"{NASTY} hypertension{NASTY} number {number}"}) for number in range(40))
    data.write_text("\n".join(rows))
    terms.write_text(json.dumps([NASTY, f"word{NASTY}", "=cmd", "<b>x</b>"]))
    return {"model": model, "plain": plain, "data": data, "terms": terms, "missing": folder / f"no{NASTY}"}


def steering(text):
    """The isolates that keep right-to-left tokens in place are the program's own."""
    return {char for char in text if unicodedata.category(char) in ("Cc", "Cf")} - set("\n\u2068\u2069")


@pytest.mark.parametrize(
    "command",
    [
        "compare {model} {plain} -m {model} --text-file {data}",
        "neighbours {model} --id 300",
        "vocab {model} {plain}",
        "untrained {model}",
        "doctor {model} --base {plain} --data {data} --quick",
        "doctor {model} --base {plain} --data {data} --quick --markdown",
        "corpus {model} {plain} --data {data}",
        "mine {plain} --data {data} -n 5 --out {missing}.txt",
        "expand {plain} --terms {terms} --data {data} --dry-run",
        "history {model}",
        "repair {model} --out {missing}.repaired",
        "compare {missing} {plain} --text a",
    ],
)
def test_nothing_steers_the_terminal(cli, places, command):
    run = cli(*(word.format(**places) for word in command.split()))
    assert "usage:" not in run.err and run.out + run.err
    assert not steering(run.out + run.err)


@pytest.mark.parametrize(
    "command",
    [
        "compare {model} {plain} -m {model} --text-file {data}",
        "doctor {model} --base {plain} --data {data} --quick",
        "corpus {model} {plain} --data {data}",
    ],
)
def test_reports_show_it_as_text(cli, places, command, tmp_path):
    for name in ("r.html", "r.pdf"):
        cli(*(word.format(**places) for word in command.split()), "--report", tmp_path / name)
    html = (tmp_path / "r.html").read_text("utf-8")
    pdf = "".join(page.extract_text() for page in PdfReader(tmp_path / "r.pdf").pages)
    assert "<img" not in html and not steering(html + pdf)
    assert "=1+1" in html and "=1+1" in pdf


def test_no_cell_of_a_csv_is_a_formula(cli, places, tmp_path):
    cli("corpus", places["model"], places["plain"], "--data", places["data"], "--csv", tmp_path / "r.csv")
    with (tmp_path / "r.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert any("=1+1" in cell for cell in cells)
    assert not [cell for cell in cells if cell.startswith("=") or steering(cell)]
