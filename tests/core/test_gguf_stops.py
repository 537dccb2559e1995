"""The stop set of a GGUF file, against the one that llama.cpp logs when it loads the file."""

import re
import subprocess

import pytest

import real
from tokenizer_samples import write_gguf
from tokenloupe.core.special_ids import gguf_stops
from tokenloupe.formats.loading import load_tokenizer


def logged_stops(path):
    command = [real.program("llama-tokenize"), "-m", path, "-p", "a"]
    log = subprocess.run(command, capture_output=True, check=True, encoding="utf-8", errors="replace").stderr
    return {int(found) for found in re.findall(r"EOG token += (\d+)", log)}


@pytest.mark.parametrize("name", ["bert-bge", "deepseek-coder", "llama-spm", "starcoder"])
def test_published_vocabularies(name):
    path = real.shared_data("gguf") / f"ggml-vocab-{name}.gguf"
    assert set(gguf_stops(load_tokenizer(str(path)))) == logged_stops(path)


@pytest.mark.parametrize(
    ("markers", "declared", "expected"),
    [
        (["<|im_start|>", "<|im_end|>", "<stop>"], {"eos": 2}, ["<stop>", "<|im_end|>"]),
        (["<stop>", "<turn>", "<tool>"], {"eos": 0, "eot": 1, "eom": 2}, ["<stop>", "<turn>", "<tool>"]),
        (["<|return|>", "<|call|>", "<|end|>"], {"eos": 0}, ["<|return|>", "<|call|>"]),
        (["<eos>", "<|tool_response>", "</s>"], {"eos": 0}, ["<eos>", "<|tool_response>"]),
        (["<pad>", "<|fim_pad|>", "<|file_sep|>"], {"eos": 99, "fim_pad": 0}, ["l", "<pad>", "<|file_sep|>"]),
    ],
)
def test_declared_and_recognised_endings(tmp_path, markers, declared, expected):
    tokens = [*"abcdefghijklm", "ab", *markers]
    vocabulary = {"model": "gpt2", "pre": "gpt-2", "tokens": tokens, "merges": ["a b"]}
    vocabulary |= {f"{role}_token_id": 14 + place for role, place in declared.items()}
    path = write_gguf(tmp_path / "model.gguf", vocabulary)
    stops = gguf_stops(load_tokenizer(str(path)))
    assert [tokens[item] for item in stops] == expected
    assert set(stops) == logged_stops(path)
