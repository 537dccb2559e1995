"""What the defaults achieve on real models. It takes minutes: `pytest benchmarks/test_quality.py`."""

import pytest

import real
import tokenloupe
from answers import answer


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENLOUPE_HOME", str(tmp_path / "home"))


def test_a_chat_model_keeps_a_terms_meaning_by_default(tmp_path):
    source = real.model_folder(real.SMOL_INSTRUCT)
    shown = tokenloupe.expand(source, ["humerus", "puerperium"]).tokens
    assert {" femur", " pelvis"} <= {each.text for each in shown[0].neighbours}
    assert [each.known for each in shown] == [True, False]

    kept = tokenloupe.expand(source, ["COVID-19"], out=tmp_path / "kept")
    said = answer(kept.out, "What are the symptoms of COVID-19?").lower()
    assert kept.tone == "good" and "covid-19" in said and "fever" in said
