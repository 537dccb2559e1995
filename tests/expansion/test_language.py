import json
import re
import runpy
import sys
from importlib.resources import files

import pytest
from hypothesis import given
from hypothesis import strategies as st

import real
import scratch
import tokenloupe
from expansion_cases import tiny_model
from reshaping_cases import auto_tokenizer, faults, flores, is_restored
from tokenloupe.expansion.edit import edit_tokenizer
from tokenloupe.expansion.edit.scripts import lifted_pre_tokenizer
from tokenloupe.expansion.recipe import Language
from tokenloupe.expansion.reshaping import short_run
from tokenloupe.formats.loading import load_tokenizer

TOY = "example:model"
OTHERS = ("eng_Latn", "deu_Latn", "tur_Latn", "arb_Arab", "zho_Hans", "hin_Deva", "rus_Cyrl")


@scratch.once
def mined(language, lift="yes"):
    data = real.shared_data(f"flores/{language}.dev")
    return tokenloupe.mine_terms(real.model_folder(real.SMOL), data, 2000, mode="language", lift=bool(lift))


def edit_of(found):
    base = load_tokenizer(real.model_folder(real.SMOL))
    return edit_tokenizer(base, [each.term for each in found.candidates], language=found.language)


@pytest.mark.parametrize(("language", "least"), [("hin_Deva", 0.60), ("rus_Cyrl", 0.534)])
def test_a_language_is_shorter_and_every_other_keeps_its_ids(language, least):
    found = mined(language)
    edit, lines = edit_of(found), flores(f"{language}.devtest")
    before, after = (sum(map(len, each.encode_ids(lines))) for each in (edit.base, edit.tokenizer))
    assert len(edit.tokens) == 2000 and least <= 1 - after / before <= (
        found.limit.lifted or found.limit.today
    )
    assert sum(each.saving for each in found.candidates) / found.corpus_tokens == pytest.approx(
        1 - after / before, abs=0.02
    )
    assert list(map(edit.tokenizer.decode, edit.tokenizer.encode_ids(lines))) == lines
    others = [line for name in OTHERS if name != language for line in flores(f"{name}.devtest")[:150]]
    assert edit.tokenizer.encode_ids(others) == edit.base.encode_ids(others)


def test_a_script_that_the_tokenizer_knows_well_keeps_its_merges():
    llama = files("llama_models") / "llama3" / "tokenizer.model"
    found = tokenloupe.mine_terms(llama, real.shared_data("flores/arb_Arab.dev"), 30, mode="language")
    assert found.language == Language() and sum(each.saving for each in found.candidates) > 0


def test_without_lifting_the_saving_stops_at_the_limit():
    found = mined("hin_Deva", "")
    assert "cuts words at their marks" in found.limit.sentence(False) and not found.language.lifted
    assert (
        found.limit.today - 0.02
        < edit_of(found).share_saved(flores("hin_Deva.dev"))
        < found.limit.today + 0.01
    )


@pytest.fixture(scope="module")
def splitters():
    import tokenizers

    made = []
    for source in (real.model_folder(real.SMOL), real.shared_data("gguf/ggml-vocab-deepseek-coder.gguf")):
        base = load_tokenizer(source)
        spec = {
            "model": {"type": "BPE", "vocab": {}, "merges": []},
            "pre_tokenizer": lifted_pre_tokenizer(base, ["Devanagari"]),
        }
        made.append(
            (base.backend.pre_tokenizer, tokenizers.Tokenizer.from_str(json.dumps(spec)).pre_tokenizer)
        )
    return made


@given(text=st.text("ab Zé\u0301'sलकัก1২\n\t.।🦜", max_size=30))
def test_lifting_changes_no_text_without_the_marks_of_that_script(splitters, text):
    for before, after in splitters:
        assert before.pre_tokenize_str(text) == after.pre_tokenize_str(text)
        assert len(after.pre_tokenize_str("हिन्दी")) == 1


@pytest.mark.parametrize("family", ["byte-level tied", "sentencepiece"])
def test_the_commands_write_a_model_that_transformers_reads_alike(family, tmp_path, cli):
    model, data, out = tiny_model(family), real.shared_data("flores/hin_Deva.dev"), tmp_path / "out"
    assert (
        cli(
            "mine", model, "--data", data, "--mode", "language", "-n", 150, "--out", tmp_path / "hindi.json"
        ).code
        == 0
    )
    result = cli(
        "expand", model, "--terms", tmp_path / "hindi.json", "--init", "mean", "--out", out, "--json"
    ).json
    assert (
        result["rows_added"] == 150 and result["tone"] == "warning" and "needs training" in result["verdict"]
    )
    assert not [each for each in result["runtimes"] if each["status"] == "differs"]
    assert any("llama.cpp" in note for note in result["notes"]) == (family == "byte-level tied")
    lines = flores("hin_Deva.devtest")[:50]
    ids = auto_tokenizer(out)(lines, add_special_tokens=False).input_ids
    assert ids == load_tokenizer(out).encode_ids(lines)
    assert sum(map(len, ids)) < 0.7 * sum(map(len, load_tokenizer(model).encode_ids(lines)))
    tokenloupe.revert(out, tmp_path / "back")
    assert is_restored(tmp_path / "back", model)


def test_a_short_run_and_then_the_script_each_win_some_back(tmp_path, monkeypatch):
    monkeypatch.setitem(short_run.TOKENS, "language", 6000)
    data, out, test = real.shared_data("flores/rus_Cyrl.dev"), tmp_path / "out", tmp_path / "test.txt"
    result = tokenloupe.expand(TOY, tokenloupe.mine_terms(TOY, data, 80, mode="language"), data=data, out=out)
    stages = {each.stage: each.bits_per_byte for each in result.stages}
    assert list(stages) == ["original", "blend", "reading", "trained"]
    assert stages["trained"] < min(stages["blend"], stages["reading"]) and faults(out) == faults(TOY)

    options = ["--whole", "--steps", "30", "--length", "48", "--whole-rate", "1e-3"]
    monkeypatch.setattr(sys, "argv", ["", str(data), str(tmp_path / "trained"), *options])
    runpy.run_path(str(out / "train_new_rows.py"))
    test.write_text("\n".join(flores("rus_Cyrl.devtest")[:20]), encoding="utf-8")
    before, after = (tokenloupe.evaluate(TOY, each, test) for each in (out, tmp_path / "trained"))
    assert after.way == "language" and after.expanded.bits_per_byte < before.expanded.bits_per_byte
    tokenloupe.write_report(after, tmp_path / "report.html")
    assert not re.search("[а-я]", (tmp_path / "report.html").read_text(encoding="utf-8"))
    tokenloupe.replay(out, TOY, tmp_path / "again")
    assert load_tokenizer(tmp_path / "again").spec == load_tokenizer(out).spec


def test_a_script_that_the_tokenizer_cannot_spell_is_refused(tmp_path, cli):
    data = real.shared_data("flores/hin_Deva.dev")
    run = cli(
        "mine",
        real.model_folder(real.T5),
        "--data",
        data,
        "--mode",
        "language",
        "-n",
        9,
        "--out",
        tmp_path / "t.json",
    )
    assert (
        run.code == 2 and "cannot spell" in " ".join(run.err.split()) and not (tmp_path / "t.json").exists()
    )
