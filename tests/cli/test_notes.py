"""What a reader assumed is said wherever the result is."""

import io
import json
from pathlib import Path

import pytest

from tokenloupe.api import DataSource, compare_on_corpus, measure_corpus, mine_terms
from tokenloupe.corpus.samples import CLINICAL
from tokenloupe.expansion import corpus

MODEL = "example:model"
POLISH = "Pacjent zgłasza gorączkę oraz ból żołądka i wątroby od wielu miesięcy.\n" * 3


@pytest.fixture
def polish(tmp_path):
    (path := tmp_path / "notes.txt").write_bytes(POLISH.encode("cp1250"))
    return path


@pytest.mark.parametrize("command", ["encode", "corpus", "untrained", "mine", "doctor"])
def test_the_encoding_is_on_stderr_and_in_json(cli, polish, tmp_path, command):
    more = {"mine": ["-n", 2, "--out", tmp_path / "terms.txt"], "doctor": ["--quick"]}.get(command, [])
    for _ in range(2):  # the second run is served from caches
        run = cli(command, MODEL, "--data", polish, "--json", *more)
        assert "notes.txt: Its encoding is taken to be cp1250" in run.err
        assert sum("cp1250" in note for note in run.json["notes"]) == 1
    named = cli(command, MODEL, "--data", polish, "--encoding", "cp1250", *more)
    assert named.code in (0, 1) and "cp1250" not in named.err + named.out


@pytest.mark.parametrize("command", ["corpus", "doctor"])
def test_reports_have_the_notes(cli, polish, tmp_path, command):
    cli(
        command,
        MODEL,
        "--data",
        polish,
        "--report",
        tmp_path / "a.html",
        *["--quick"] * (command == "doctor"),
    )
    assert "to be cp1250" in (tmp_path / "a.html").read_text("utf-8")


def test_the_api_takes_the_choices_and_gives_the_notes(polish):
    assert "cp1250" in compare_on_corpus([MODEL], polish).notes[0]
    assert "cp1250" in measure_corpus(MODEL, polish)[0].notes[0]
    (result,) = measure_corpus(MODEL, DataSource(polish, encoding="cp1250", documents="file"))
    assert (result.documents, result.bytes, result.notes) == (1, len(POLISH.encode()), ())


def test_terms_have_flags_of_their_own(cli, tmp_path):
    (terms := tmp_path / "a.csv").write_text("code,meaning\nE11.9,diabetes\nI10,hypertension\n")
    expand = ("expand", MODEL, "--terms", terms, "--dry-run", "--init", "mean", "--json")
    asked = cli(*expand)
    assert asked.code == 2 and "code, meaning (--terms-field)" in asked.err
    for flag in ("--terms-field", "--field"):
        assert [token["term"] for token in cli(*expand, flag, "code").json["tokens"]] == ["E11.9", "I10"]


def test_standard_input(cli, monkeypatch):
    rows = [{"text": "one two"}, {"text": "three"}]
    results = []
    for content in ("one two\nthree\n", json.dumps(rows, indent=1), "id;text\n1;one two\n2;three\n"):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
        results.append(cli("corpus", MODEL, "--data", "-", "--json").json["results"])
    assert results[0] == results[1] == results[2] and results[0][0]["words"] == 3


def test_mining_says_what_it_counted(monkeypatch, tmp_path):
    lines = Path(CLINICAL.data).read_text("utf-8").splitlines(keepends=True)
    (path := tmp_path / "large.txt").write_text(
        "".join(f"{n} {line}" for n in range(8) for line in lines), "utf-8"
    )
    monkeypatch.setattr(corpus, "MAX_SAMPLE_CHARS", path.stat().st_size // 3)
    mined = mine_terms(MODEL, path, 5)
    assert "even sample" in mined.notes[0] and f"Counts are from {mined.documents:,} of" in mined.notes[1]
