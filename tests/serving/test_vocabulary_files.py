"""A copy has every vocabulary file of its original, and each program reads the IDs of training from it."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from sentencepiece import SentencePieceProcessor

import tokenloupe
from expansion_cases import mistral_file
from serving_cases import ENGLISH, commonest_words, flores, make, sentences, training_ids
from tiny_families import TEXT, save_tiny

_OLD_TRANSFORMERS = """
import json, sys, transformers
assert transformers.__version__.startswith("4.")
def ids(folder, fast):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, use_fast=fast)
    return tokenizer(texts, add_special_tokens=False).input_ids
texts = json.load(sys.stdin)
print(json.dumps([ids(sys.argv[1], fast) for fast in (True, False)]))
"""


def expanded(model, out, terms, **options):
    return tokenloupe.expand(model, terms, out=out, init="mean", budget=0, **options)


def statuses(result):
    return {runtime.name: runtime.status for runtime in result.runtimes}


@pytest.mark.parametrize(
    ("family", "file", "shift"),
    [("phi-3", "tokenizer.model", 0), ("t5", "spiece.model", 0), ("xlm-r", "sentencepiece.bpe.model", 1)],
)
def test_sentencepiece_gives_the_ids_of_training_after_two_expansions(family, file, shift, tmp_path):
    model, more = make(family, tmp_path / "model"), commonest_words("deu_Latn", 150)
    model = expanded(model, tmp_path / "once", ENGLISH, special=["<|tool|>"]).out
    result = expanded(model, tmp_path / "twice", [*ENGLISH, *more])
    texts = [*sentences([*ENGLISH, *more]), *(line for line in flores("deu_Latn")[:100] if line.isascii())]
    # Scores add up in float32. That far in, even the base's two files split "Memorial" differently.
    texts.append(" ".join(text for text in texts if "Memorial" not in text))
    processor = SentencePieceProcessor(model_file=str(tmp_path / "twice" / file))
    found = [[i + shift for i in ids] for ids in processor.encode(texts)]
    assert found == training_ids(tmp_path / "twice", texts)
    assert processor.vocab_size() + shift == result.growth.tokens_after
    assert statuses(result) == dict.fromkeys(("tokenizers", "transformers", "SentencePiece"), "same") | {
        "llama.cpp": "not-checked"
    }


@pytest.mark.parametrize("family", ["phi-3", "smollm", "t5", "bert"])
def test_transformers_4_reads_the_copy_alike_fast_and_slow(family, tmp_path):
    if not (old := os.environ.get("TRANSFORMERS_4_DIR")):
        pytest.skip("TRANSFORMERS_4_DIR does not name a folder with transformers 4")
    model = make(family, tmp_path / "model")
    # Slow tokenizers have rules of their own for added tokens and phrases, which no file can change.
    terms = [term for term in ENGLISH if term.isalpha() or family in ("phi-3", "smollm")]
    expanded(model, tmp_path / "out", terms, special=["<|tool|>"])
    texts = [*sentences(terms), "<|tool|>", *["<extra_id_3>"] * (family == "t5")]
    done = subprocess.run(
        [sys.executable, "-c", _OLD_TRANSFORMERS, tmp_path / "out"],
        input=json.dumps(texts),
        env=os.environ | {"PYTHONPATH": old, "USE_TORCH": "0"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    fast, slow = json.loads(done.stdout)
    assert fast == slow == training_ids(tmp_path / "out", texts)


@pytest.mark.parametrize(("family", "files"), [("llama", ["tokenizer.model"]), ("bert", ["vocab.txt"])])
def test_a_repair_of_the_pipeline_keeps_the_vocabulary_files(family, files, tmp_path):
    base = make(family, tmp_path / "base")
    model = shutil.copytree(base, tmp_path / "model")
    spec = json.loads((model / "tokenizer.json").read_text())
    spec["truncation"] = {"direction": "Right", "max_length": 8, "strategy": "LongestFirst", "stride": 0}
    (model / "tokenizer.json").write_text(json.dumps(spec))
    result = tokenloupe.repair(model, tmp_path / "out", base=base, init="mean")
    assert "baked-truncation" in result.fixed and not result.left_out
    assert all((tmp_path / "out" / name).read_bytes() == (model / name).read_bytes() for name in files)


def test_a_program_that_reads_other_ids_is_named_with_its_text(tmp_path, monkeypatch):
    from tokenloupe.formats.writer import tokenizer

    monkeypatch.setattr(tokenizer, "rewritten", lambda path, *_: path.read_bytes())
    result = expanded(make("llama", tmp_path / "model"), tmp_path / "out", ["humerus"])
    [runtime] = [each for each in result.runtimes if each.status == "differs"]
    assert runtime.name == "SentencePiece" and "humerus" in runtime.text and not runtime.is_inherited
    assert result.tokens[0].id in runtime.expected and result.tokens[0].id not in runtime.found
    assert result.tone != "good" and "SentencePiece" in result.verdict


def test_tekken_is_rewritten_for_mistrals_own_tokenizer_or_said_to_be_left_out(tmp_path):
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    model = save_tiny("MistralForCausalLM", tmp_path / "model", TEXT | {"vocab_size": 8192})
    for file in model.glob("tokenizer*"):
        file.unlink()
    # Its first ranks are a vocabulary too. Like the whole file, it lists more than the model uses.
    with open(mistral_file("tekken_240911.json"), encoding="utf-8") as file:  # noqa: PTH123
        content = json.load(file)
    content["vocab"] = content["vocab"][:9000]
    content["config"] |= {"num_vocab_tokens": 9000, "default_vocab_size": 8192}
    (model / "tekken.json").write_text(json.dumps(content))
    terms = ["pseudarthrosis", "Ménière", "nontraumatic"]
    result = expanded(model, tmp_path / "out", terms)
    tekken, texts = Tekkenizer.from_file(tmp_path / "out" / "tekken.json"), sentences(terms)
    found = [tekken.encode(text, bos=False, eos=False) for text in texts]
    assert found == training_ids(tmp_path / "out", texts)
    assert {token.id for token in result.tokens} <= {i for ids in found for i in ids}
    [left] = tokenloupe.expand(model, ["E11.9"], init="mean").left_out
    assert (left.name, left.reason) == ("tekken.json", "cannot hold the new vocabulary")


@pytest.mark.parametrize(("name", "rows"), [("llama-bpe", 1), ("tekken", 1), ("gpt-4o", 3)])
def test_words_are_looked_up_whole_only_where_llama_cpp_does_so_too(name, rows, tmp_path):
    from tokenloupe.formats.tokenizers.pre_tokenizers import PRE_TOKENIZERS

    model = save_tiny("LlamaForCausalLM", tmp_path / "model")
    spec = json.loads((model / "tokenizer.json").read_text())
    pattern = {"Regex": PRE_TOKENIZERS[name].patterns[0]}
    split = {"type": "Split", "pattern": pattern, "behavior": "Isolated", "invert": False}
    as_bytes = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
    spec["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": [split, as_bytes]}
    spec["model"]["ignore_merges"] = True
    (model / "tokenizer.json").write_text(json.dumps(spec))
    assert min(3, tokenloupe.expand(model, ["zyzzyva"], init="mean").rows_added) == rows

    expanded(model, tmp_path / "old", ["zyzzyva"], whole_words=True)
    manifest = tmp_path / "old" / "tokenloupe-manifest.json"
    manifest.write_text(manifest.read_text().replace('"whole_words": true', '"whole_words": false'))
    assert tokenloupe.replay(manifest, model, tmp_path / "again").rows_added == 1
