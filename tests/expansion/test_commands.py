import subprocess
import sys

import pytest
import tokenizers

from expansion_cases import icd, tiny_model


@pytest.fixture
def model():
    return tiny_model("byte-level tied")


def test_mine_then_expand(cli, model, tmp_path):
    terms, out = tmp_path / "terms.txt", tmp_path / "out"
    mined = cli("mine", model, "--data", icd().path, "-n", 12, "--out", terms, "--json").json
    assert [item["term"] for item in mined["terms"]] == terms.read_text().split()
    terms.write_text("hospital\n\n" + terms.read_text() + "neoplasm\n")

    dry = cli("expand", model, "--terms", terms, "--dry-run", "--special", "<|tool|>", "--json").json
    assert not out.exists()
    result = cli(
        "expand", model, "--terms", terms, "--out", out, "--special", "<|tool|>", "--budget", 0, "--json"
    ).json
    assert result["tokens"] == dry["tokens"] and len(result["tokens"]) == 13 and result["init"] == "reading"
    assert result["tone"] == dry["tone"] == "warning" and "Meaning was not checked" in result["verdict"]
    assert [item["term"] for item in result["skipped"]] == ["hospital", "", "neoplasm"]
    written = tokenizers.Tokenizer.from_file(str(out / "tokenizer.json"))
    assert written.get_vocab_size() == 50257 + result["rows_added"]
    for token in result["tokens"]:
        assert written.encode("the " + token["term"]).ids[-1] == token["id"] and token["neighbours"]


def test_the_trial_compares_the_methods(cli, model, tmp_path):
    (tmp_path / "terms.txt").write_text("humerus\n")
    (tmp_path / "data.txt").write_text("a broken humerus heals\n")
    run = cli(
        "expand",
        model,
        "--terms",
        tmp_path / "terms.txt",
        "--data",
        tmp_path / "data.txt",
        "--dry-run",
        "--trial",
    )
    assert run.code == 0 and "Would add 1 term" in run.out and "Bits per byte" in run.out


def test_bad_input_gets_one_message_and_writes_nothing(cli, model, tmp_path):
    for name, text in (("good.txt", "humerus"), ("known.txt", "hospital"), ("empty.txt", "\n")):
        (tmp_path / name).write_text(text)
    good, out = tmp_path / "good.txt", tmp_path / "out"
    for arguments, message in (
        (("--terms", tmp_path / "known.txt", "--out", out), "none to add"),
        (("--terms", tmp_path / "empty.txt", "--out", out), "empty"),
        (("--terms", tmp_path / "absent.txt", "--out", out), "absent.txt"),
        (("--terms", good, "--out", tmp_path), "not empty"),
        (("--terms", good, "--out", model), "own folder"),
        (("--terms", good, "--out", out, "--init", "best"), "reading, weighted, mean"),
        (("--terms", good, "--out", out, "--seed", -1), "seed"),
        (("--terms", good, "--out", out, "--budget", "nan"), "budget"),
        (("--terms", good, "--out", out, "--pad-to", 10**9), "multiple"),
        (("--terms", good, "--out", out, "--means", "femur", "bone"), "not among the terms"),
        (("--out", out), "nothing to add"),
    ):
        run = cli("expand", model, *arguments)
        assert (run.code, run.out) == (2, "") and message in run.err and not out.exists()


def test_a_dry_run_of_a_blend_needs_no_torch(model):
    script = "import sys; from tokenloupe.api.expansion import expand;"
    script += "assert expand(sys.argv[1], ['humerus'], init='mean').tokens[0].neighbours;"
    script += "assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, model], check=True)
