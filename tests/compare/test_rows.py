import json
import shutil

import pytest

from real import BERT, DISTILGPT2, GPT2, PYTHIA, ROBERTA, T5, copy_model, model_folder
from tokenloupe import compare_tokenizers, neighbours


@pytest.fixture
def wrong_folder(tmp_path):
    folder = copy_model(DISTILGPT2, tmp_path / "model")
    shutil.copyfile(model_folder(ROBERTA) / "tokenizer.json", folder / "tokenizer.json")
    return folder


def test_another_familys_ids_hit_wrong_rows_or_none():
    gpt2, bert = model_folder(GPT2), model_folder(BERT)
    result = compare_tokenizers(gpt2, bert, "the hospital Turkey", model=bert)
    assert [token.row for token in result.a.tokens] == ["wrong"] * 3
    assert [token.row for token in compare_tokenizers(gpt2, bert, "Turkey", model=bert).a.tokens] == [
        "out-of-range"
    ]
    assert "own tokenizer" not in result.verdict


def test_rows_are_named_by_the_tokenizer_that_fits_not_the_folders(wrong_folder):
    result = compare_tokenizers(wrong_folder, model_folder(GPT2), " hospital", model=wrong_folder)
    (a,), (b,) = result.a.tokens, result.b.tokens
    assert (a.row, b.row, b.row_holds) == ("wrong", "right", " hospital")
    assert a.row_holds not in (None, " hospital")
    assert result.rows_named_by == str(model_folder(GPT2))
    assert result.verdict.endswith("The model's own tokenizer does not match its weights; gpt2 does.")


def test_rows_have_no_names_when_nothing_fits(wrong_folder):
    assert {near.text for near in neighbours(wrong_folder, 4436).neighbours} == {None}
    assert neighbours(wrong_folder, 4436, tokenizer=model_folder(GPT2)).neighbours[0].text == " Hospital"


def test_the_unknown_token_hits_its_own_row():
    t5 = model_folder(T5)
    assert compare_tokenizers(t5, t5, "{", model=t5).a.tokens[-1].row == "right"


def test_a_token_placed_in_a_padding_row_is_wrong(tmp_path):
    folder = copy_model(PYTHIA, tmp_path / "grown")
    spec = json.loads((folder / "tokenizer.json").read_text())
    spec["added_tokens"].append(spec["added_tokens"][0] | {"id": 50277, "content": "<|tool|>"})
    (folder / "tokenizer.json").write_text(json.dumps(spec))
    (token,) = compare_tokenizers(folder, folder, "<|tool|>", model=model_folder(PYTHIA)).a.tokens
    assert (token.id, token.row, token.row_holds) == (50277, "wrong", None)


def test_tokens_added_without_a_resize_are_mentioned_even_if_the_text_has_none(tmp_path):
    folder = copy_model(DISTILGPT2, tmp_path / "unresized")
    spec = json.loads((folder / "tokenizer.json").read_text())
    spec["added_tokens"].append(spec["added_tokens"][0] | {"id": 50257, "content": "<|tool|>"})
    (folder / "tokenizer.json").write_text(json.dumps(spec))
    gpt2 = model_folder(GPT2)
    assert "no row for 1 ID of its own tokenizer" in compare_tokenizers(gpt2, gpt2, "a", model=folder).verdict
