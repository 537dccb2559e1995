import csv

import pytest
import tokenizers

from real import BERT, GPT2, SMOL, model_folder


@pytest.fixture
def data(tmp_path):
    (tmp_path / "a.txt").write_bytes("The hospital\r\n\r\n a 🦜\r\n".encode())
    (tmp_path / "b.jsonl").write_text('{"text": "one", "body": "a  1"}\n{"text": "", "body": "b"}\n')
    return tmp_path


def test_encode(cli, data):
    bert = model_folder(BERT)
    plain = tokenizers.Tokenizer.from_file(str(bert / "tokenizer.json"))
    for flags in ([], ["--special-tokens"]):
        for name, texts in (("a.txt", ["The hospital", " a 🦜"]), ("b.jsonl", ["one", ""])):
            expected = [plain.encode(text, add_special_tokens=bool(flags)).ids for text in texts]
            assert cli("encode", bert, "--data", data / name, "--json", *flags).json == {
                "schema": 1,
                "notes": [],
                "ids": expected,
            }
    assert "4 tokens in 2 documents" in cli("encode", bert, "--data", data / "a.txt").out


def test_encode_with_either_loader(cli, data):
    from transformers import AutoTokenizer

    smol = model_folder(SMOL)
    command = ("encode", smol, "--data", data / "b.jsonl", "--field", "body", "--json")
    assert cli(*command).json["ids"][0] == [81, 256, 33]
    expected = AutoTokenizer.from_pretrained(smol).encode("a  1", add_special_tokens=False)
    assert cli(*command, "--loader", "transformers").json["ids"][0] == expected


def test_pre_tokenized_rows_are_decoded(cli, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"input_ids": [464, 4436]}\n')
    result = cli("corpus", model_folder(GPT2), "--data", tmp_path / "a.jsonl", "--json").json["results"][0]
    assert (result["bytes"], result["tokens"]) == (len("The hospital"), 2)
    (tmp_path / "a.jsonl").write_text('{"input_ids": [464, 60000]}\n')
    assert (
        "Line 1 holds the ID 60000" in cli("corpus", model_folder(GPT2), "--data", tmp_path / "a.jsonl").err
    )


def test_corpus_lists_data_fastest(cli, data):
    gpt2, bert, a, b = map(str, (model_folder(GPT2), model_folder(BERT), data / "a.txt", data / "b.jsonl"))
    results = cli("corpus", gpt2, bert, "--data", a, "--data", b, "--json").json["results"]
    fields = ("tokenizer", "data", "documents", "bytes", "words", "tokens", "unknown_tokens")
    assert [tuple(result[field] for field in fields) for result in results] == [
        (gpt2, a, 2, 19, 4, 6, 0),
        (gpt2, b, 2, 3, 1, 1, 0),
        (bert, a, 2, 19, 4, 4, 1),
        (bert, b, 2, 3, 1, 1, 0),
    ]


def test_corpus_table_cost_languages_and_csv(cli, data):
    options = ("--price", 2, "--volume", 1e6, "--context", 2, "--languages", "--csv", data / "out.csv")
    out = cli("corpus", model_folder(GPT2), model_folder(BERT), "--data", data / "a.txt", *options).out
    assert "33% fewer tokens" in out and "but loses" in out and "$2.00 (33%) less" in out and "Turkish" in out
    with (data / "out.csv").open(encoding="utf-8-sig") as file:
        assert [row["tokens"] for row in csv.DictReader(file)] == ["6", "4"]


def test_the_json_gives_the_decision_under_the_given_names(cli, data):
    command = (
        "corpus",
        model_folder(GPT2),
        model_folder(BERT),
        "--name",
        "ours",
        "--name",
        "theirs",
        "--json",
    )
    languages = ("--languages", "--only", "tur,Hindi")
    rates = ("--price", 2, "--volume", 1e6, "--currency", "€")
    printed = cli(*command, "--data", data / "a.txt", "--by", "file", *rates, *languages).json
    (corpus,) = printed["corpora"]
    assert printed["winner"] == "ours" and printed["verdict"].startswith("ours wins")
    assert [part["name"] for part in corpus["breakdown"]["parts"]] == ["a.txt"]
    assert [bar["text"] for bar in corpus["cost"]["bars"]] == ["€4.00", "€6.00"]
    assert "across 2 languages" in cli(*command, *languages).json["verdict"]


@pytest.mark.parametrize("command", ["encode", "corpus"])
@pytest.mark.parametrize(
    ("content", "field", "said"),
    [
        (b"", [], "empty"),
        (bytes(range(256)), [], "binary"),
        (b'{"text": "a"}', ["--field", "body"], "no field"),
        (b'{"text": "a"}\n' * 20_100 + b"{", [], "Line 20101"),
    ],
    ids=["empty", "binary", "field", "late"],
)
def test_bad_data_gets_one_message(cli, tmp_path, command, content, field, said):
    (tmp_path / "a.jsonl").write_bytes(content)
    result = cli(command, model_folder(GPT2), "--data", tmp_path / "a.jsonl", "--json", *field)
    assert (result.code, result.out) == (2, "")
    assert said in result.err.splitlines()[-1] and "a.jsonl" in result.err


def test_bad_usage(cli, data):
    base = ("corpus", model_folder(GPT2), "--data", data / "a.txt")
    for argv in (
        base[:2],
        (*base, "--price", 1),
        (*base, "--price", "nan"),
        (*base, "--only", "tur"),
        (*base, "--by", "team"),
        (*base, "--name", "a", "--name", "b"),
        (*base, "--csv", data / "a.txt"),
    ):
        assert cli(*argv).code == 2
    assert (data / "a.txt").read_text(encoding="utf-8").startswith("The hospital")
