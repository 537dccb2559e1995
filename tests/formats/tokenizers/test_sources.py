"""Which file a source means, and what is said when there is none."""

import gzip
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

import real
from tokenizer_samples import folder_of, refusal, write_json
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.formats.tokenizers import NoVocabulary, additions


def small_model(folder, word="a"):
    folder.mkdir(parents=True, exist_ok=True)
    save_file({"wte.weight": np.ones((2, 4), np.float32)}, folder / "model.safetensors")
    write_json(folder / "config.json", {"vocab_size": 2})
    if word:
        (folder / "vocab.txt").write_text(f"[UNK]\n{word}\n")
    return folder


def adapter_of(base, folder):
    folder.mkdir(exist_ok=True)
    write_json(folder / "adapter_config.json", {"peft_type": "LORA", "base_model_name_or_path": str(base)})
    save_file({"q.lora_A.weight": np.ones((1, 4), np.float32)}, folder / "adapter_model.safetensors")
    return folder


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", ""])
def test_weights_and_configs_stand_for_the_vocabulary_beside_them(name, tmp_path):
    assert load_tokenizer(small_model(tmp_path) / name).piece(1) == "a"


@pytest.mark.parametrize(
    ("repo", "name", "file_format"),
    [
        (real.BERT, "tokenizer.json", "tokenizer.json"),
        (real.BERT, "vocab.txt", "vocab.txt"),
        (real.T5, "spiece.model", "SentencePiece"),
    ],
)
def test_the_content_decides_not_the_name(repo, name, file_format, tmp_path):
    (folder_of(repo, tmp_path, name) / name).rename(tmp_path / "download (1).gguf")
    assert load_tokenizer(tmp_path / "download (1).gguf").file_format == file_format


def test_a_stray_file_does_not_take_another_tokenizers_config(tmp_path):
    write_json(small_model(tmp_path) / "tokenizer_config.json", {"pad_token": "<pad>"})
    (tmp_path / "other.txt").write_text("[UNK]\nb\n")
    assert (load_tokenizer(tmp_path).size, load_tokenizer(tmp_path / "other.txt").size) == (3, 2)


def test_a_trainers_folder_gives_the_steps_own_tokenizer_or_else_the_runs(tmp_path):
    for step, word in ((9, "nine"), (10, "ten"), (8, None)):
        small_model(tmp_path / f"checkpoint-{step}", word)
    (tmp_path / "vocab.txt").write_text("[UNK]\ntop\n")
    assert [load_tokenizer(f"{tmp_path}{step}").piece(1) for step in ("", "#step=9", "#step=8")] == [
        "ten",
        "nine",
        "top",
    ]
    assert [choice.source for choice in refusal(tmp_path / "checkpoint-8").choices] == [str(tmp_path)]


def test_an_adapter_uses_its_bases_tokenizer(tmp_path):
    adapter = adapter_of(small_model(tmp_path / "base"), tmp_path / "adapter")
    tokenizer = load_tokenizer(adapter)
    assert (tokenizer.name, tokenizer.piece(1)) == (str(adapter), "a")
    assert "its base's" in tokenizer.notes[-1]
    assert load_tokenizer(f"{adapter}#base={small_model(tmp_path / 'other', 'b')}").piece(1) == "b"


@pytest.mark.parametrize("base", ["gone", "adapter"])
def test_an_adapter_whose_base_is_gone_or_itself(base, tmp_path):
    assert "#base=" in refusal(adapter_of(tmp_path / base, tmp_path / "adapter")).fix


def test_a_folder_without_a_vocabulary_offers_those_inside_it(tmp_path):
    small_model(small_model(tmp_path / "model", word=None) / "tokenizer")
    error = refusal(tmp_path / "model")
    assert isinstance(error, NoVocabulary)
    assert load_tokenizer(error.choices[0].source).piece(1) == "a"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 1355256\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html><html><body>tokenizer.json</body></html>", "web page"),
        (b'{"version": "1.0", "truncation": null, "padding": null, "added_tokens": [{"id', "cut short"),
        (b'{"version": "1.0", "trunc', "cut short"),
        (b'{"added_tokens": [], "model": {"type": "Other"}}', "not a valid tokenizer"),
        (b'{"name": "something else"}', "holds no vocabulary"),
        (gzip.compress(b"{}"), "gzip archive"),
        (b"// mine\n{}", "not valid JSON"),
        (bytes(range(256)) * 4, "none of the tokenizer formats"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_named_and_a_good_one_offered(content, cause, tmp_path):
    (small_model(tmp_path) / "tokenizer.json").write_bytes(content)
    error = refusal(tmp_path)
    assert error.subject == str(tmp_path / "tokenizer.json")
    assert cause in str(error)
    assert not isinstance(error, NoVocabulary)
    assert load_tokenizer(error.choices[0].source).piece(1) == "a"


def test_other_text_and_a_wrong_id_are_named(tmp_path):
    (small_model(tmp_path) / "notes.txt").write_text("Some notes\nof mine\n")
    assert "text, but no vocabulary" in refusal(tmp_path / "notes.txt").cause
    write_json(tmp_path / "vocab.json", {"a": 0, "b": "1"})
    assert "'b' has the ID '1'" in refusal(tmp_path).cause


def test_a_bad_config_is_named(tmp_path):
    config = small_model(tmp_path) / "tokenizer_config.json"
    for text in ("<html></html>", "{", '{"added_tokens_decoder": {"99999999999": {"content": "a"}}}'):
        config.write_text(text)
        assert refusal(tmp_path).subject == str(config)


def test_a_link_whose_file_stayed_behind(tmp_path):
    (tmp_path / "tokenizer.json").symlink_to("../../blobs/abc")
    assert "does not exist" in refusal(tmp_path).cause


@pytest.mark.parametrize("name", ["tokenizer.json", "vocab.txt"])
def test_a_vocabulary_past_the_limit(name, tmp_path, monkeypatch):
    monkeypatch.setattr(additions, "MAX_VOCABULARY", 1000)
    assert "the limit is 1,000" in refusal(folder_of(real.BERT, tmp_path, name)).cause


def test_tokenizer_json_needs_no_other_reader_and_no_second_parse():
    script = (
        "import sys; from tokenloupe.formats.loading import load_tokenizer\n"
        "assert 'spec' not in vars(load_tokenizer(sys.argv[1]))\n"
        "print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, real.model_folder(real.GPT2)]
    modules = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert not modules & {"sentencepiece", "tiktoken", "gguf", "torch", "tokenloupe.formats.tokenizers.draft"}
