import json
import subprocess
import sys

import pytest

from real import BERT, DISTILGPT2, GPT2, SMOL, copy_model, model_folder


def test_compare_has_the_contracts_fields(cli):
    run = cli("compare", model_folder(GPT2), model_folder(BERT), "--text", "🦜 hospital", "--json")
    assert (run.code, run.json["schema"]) == (0, 1)
    last = run.json["a"]["tokens"][-1]
    expected = {"id": 4436, "piece": "Ġhospital", "text": " hospital", "start": 1, "end": 10, "row": None}
    assert last | expected | {"row_holds": None} == last
    assert run.json["regions"] == [
        {"start": 0, "end": 1, "kind": "split"},
        {"start": 1, "end": 10, "kind": "other-id"},
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_text_file_is_taken_verbatim(cli, tmp_path, encoding):
    text, path, gpt2 = "a\xa0b\r\nc\n", tmp_path / "text.txt", model_folder(GPT2)
    path.write_bytes(text.encode(encoding))
    tokens = cli("compare", gpt2, gpt2, "--text-file", path, "--json").json["a"]["tokens"]
    assert "".join(token["text"] for token in tokens) == text


def test_the_table_keeps_markup_and_control_characters_as_text(cli):
    run = cli("compare", model_folder(GPT2), model_folder(BERT), "--text", "[/bold]\x1b[2J\u202e[SEP]")
    assert "[SEP]" in run.out and "<ESC>" in run.out
    assert "\x1b" not in run.out and "\u202e" not in run.out


def test_the_transformers_loader_gives_what_autotokenizer_gives(cli):
    from transformers import AutoTokenizer

    smol = model_folder(SMOL)
    runs = [
        cli("compare", smol, smol, "--text", "a  1", "--loader", each, "--json")
        for each in ("files", "transformers")
    ]
    files, auto = ([token["id"] for token in run.json["a"]["tokens"]] for run in runs)
    assert auto == AutoTokenizer.from_pretrained(smol)("a  1").input_ids != files


def test_neighbours_by_token_and_by_id(cli):
    model = model_folder(DISTILGPT2)
    by_token = cli("neighbours", model, "--token", " hospital", "-k", 3, "--json").json
    assert by_token == cli("neighbors", model, "--id", 4436, "-k", 3, "--json").json
    assert [near["text"] for near in by_token["neighbours"]] == [" Hospital", " hospitals", "hospital"]
    assert set(by_token["neighbours"][0]) == {"id", "text", "cosine"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--id", 50257], "no row 50257"),
        (["--id", -1], "no row -1"),
        (["--token", "atherosclerosis"], "not one token"),
    ],
)
def test_a_token_that_is_not_there_exits_2(cli, options, message):
    run = cli("neighbours", model_folder(DISTILGPT2), *options, "--json")
    assert (run.code, run.out) == (2, "")
    assert message in run.err


def test_a_rust_panic_is_one_message_naming_the_file(cli, tmp_path):
    folder = copy_model(GPT2, tmp_path / "edited")
    spec = json.loads((folder / "tokenizer.json").read_text())
    spec["normalizer"] = {"type": "Precompiled", "precompiled_charsmap": "AAAA"}
    (folder / "tokenizer.json").write_text(json.dumps(spec))
    run = cli("compare", folder, folder, "--text", "a")
    assert run.code == 2
    assert str(folder / "tokenizer.json") in run.err


def test_comparing_imports_neither_torch_nor_qt():
    script = (
        "import sys, tokenloupe; m = sys.argv[1]; tokenloupe.compare_tokenizers(m, m, 'a', model=m); "
        "tokenloupe.neighbours(m, 1); print({'torch', 'transformers', 'PySide6'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, model_folder(DISTILGPT2)], text=True)
        == "set()\n"
    )


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completion_knows_the_commands(cli, shell):
    script = cli("completion", shell).out
    assert "neighbours" in script and "special-tokens" in script
