"""Doctor on more data than it checks, and on samples that are very long."""

import json

import numpy as np
import pytest

import real
from tokenloupe.api import diagnose, training_sample
from tokenloupe.checks import selection
from tokenloupe.conversation import long_text, render, samples
from tokenloupe.conversation.render import render_chat
from tokenloupe.conversation.sandbox import run_template
from tokenloupe.conversation.settings import TrainerSettings
from tokenloupe.core.chat import Chat
from tokenloupe.core.errors import InputError
from tokenloupe.formats.data import DataSource, Row
from tokenloupe.formats.loading import load_tokenizer

MODEL = "example:model"
SHORT, LONG = {"prompt": "Hi.", "completion": " Yes."}, {"prompt": "Hi.", "completion": " and more" * 40}


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "MAX_SAMPLES", 100)

    def run(rows):
        (path := tmp_path / "train.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    return run


def cut_samples(found):
    return next(finding for finding in found.findings if finding.code == "answer-truncated")


def test_sorted_data_fails_the_gate_and_the_verdict_has_the_coverage(write, cli):
    data = write([SHORT] * 500 + [LONG] * 520)
    run = cli("doctor", MODEL, "--data", data, "--max-length", 32, "--quick", "--json")
    (finding,) = (each for each in run.json["findings"] if each["code"] == "answer-truncated")
    assert run.code == 1 and finding["severity"] == "error" and min(finding["samples"]) >= 500
    assert f"{run.json['rows_checked']} of the data's 1,020 rows" in run.json["verdict"]
    assert "--all-rows" in run.err and any("--all-rows" in note for note in run.json["notes"])

    whole = diagnose(MODEL, data=data, max_length=32, all_rows=True, quick=True)
    assert cut_samples(whole).samples == tuple(range(500, 1020)) and "rows" not in whole.verdict


def test_one_long_row_is_found_under_its_own_number(write):
    data = write([SHORT] * 777 + [LONG] + [SHORT] * 300)
    finding = cut_samples(diagnose(MODEL, data=data, max_length=32, quick=True))
    assert finding.samples == (777,) and finding.evidence[0].rows[0][0] in (778, "778")
    assert [training_sample(MODEL, data, place).origin for place in (777, 5, 6)] == [
        f"train.jsonl, line {line}" for line in (778, 6, 7)
    ]


def test_one_id_without_a_row_is_found(write):
    data = write([{"input_ids": [5, 6, 7]}] * 555 + [{"input_ids": [99_999]}] + [{"input_ids": [5, 6]}] * 500)
    (finding,) = (each for each in diagnose(MODEL, data=data, quick=True).findings if 99_999 in each.ids)
    assert (finding.code, finding.severity, finding.samples) == ("ids-out-of-range", "error", (555,))


def test_a_broken_last_row_is_found(write):
    with pytest.raises(InputError, match="Line 1001 has no field"):
        diagnose(MODEL, data=write([SHORT] * 1000 + [{"prompt": "Hi."}]), quick=True)


@pytest.mark.parametrize("total", [100, 101, 399, 3000])
def test_the_sample_is_even_and_has_no_period(write, total):
    places = np.array(selection.select_rows(DataSource(str(write([SHORT] * total)))).places)
    assert 50 <= len(places) <= 102 and 0.3 < np.mean(places % 2) < 0.7
    assert np.diff([0, *places, total]).max() <= 4 * total / 100


@pytest.mark.parametrize("name", [real.GPT2, real.BERT, real.T5, real.SMOL])
def test_windows_give_the_tokens_of_the_whole_text(name, monkeypatch):
    monkeypatch.setattr(long_text, "_WINDOW", 700)
    monkeypatch.setattr(long_text, "_OVERLAP", 200)
    tokenizer = load_tokenizer(real.model_folder(name))
    prose = "The naïve café 🦜 serves 12345 people,\n\n  twice a day. 東京は晴れ。 " * 60
    text = prose + "a" * 1501 + " " * 900 + "7" * 800 + prose
    for special_tokens in (False, True):
        whole, joined = (
            tokenizer.encode(text, special_tokens),
            long_text.encode_long(tokenizer, text, special_tokens),
        )
        for part in ("ids", "starts", "ends", "inserted"):
            assert getattr(joined, part).tolist() == getattr(whole, part).tolist()


def test_a_long_chat_is_rendered_three_times_and_has_the_loss_of_its_prefixes(monkeypatch):
    tokenizer = load_tokenizer(real.model_folder(real.SMOL_INSTRUCT))
    words = ["a", "assistant", "user", "s", "Yes.", "im"]
    messages = tuple({"role": ("user", "assistant")[n % 2], "content": words[n % 5]} for n in range(40))
    calls = []
    maker = samples.SampleMaker(tokenizer, TrainerSettings("axolotl"))
    maker.samples(Row("a", 1, "text", Chat(messages[:2])))  # learns the template's markers
    monkeypatch.setattr(render, "run_template", lambda *given: calls.append(1) or run_template(*given))
    (sample,) = maker.samples(Row("a", 1, "text", Chat(messages)))
    monkeypatch.undo()

    expected = np.zeros(len(sample.ids), dtype=bool)
    for turn in range(1, 40, 2):
        asked, answered = (
            render_chat(tokenizer, messages[:turn], True),
            render_chat(tokenizer, messages[: turn + 1]),
        )
        start, stop = map(len, tokenizer.encode_ids([asked, answered.rstrip()]))
        expected[start:stop] = True
    assert len(calls) == 3 and sample.loss.tolist() == expected.tolist()
