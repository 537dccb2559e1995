"""Damaged files either open or raise InputError. Set TOKENLOUPE_FUZZ_ROUNDS for a longer run."""

import base64
import json
import os
import random

import gguf
import numpy as np
import pytest
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from tokenizer_samples import tiny_bpe, write_gguf
from tokenloupe.core.errors import InputError
from tokenloupe.formats.gguf.checkpoint import read_gguf_checkpoint
from tokenloupe.formats.location import locate
from tokenloupe.formats.tokenizers import read_tokenizer

ROUNDS = int(os.environ.get("TOKENLOUPE_FUZZ_ROUNDS", 120))
PIECES = ["<unk>", "<s>", "</s>", "<0x0A>", "<b>", "▁", "a", "b", "▁a", "ab"]
TYPES = [2, 3, 3, 6, 4, 1, 1, 1, 1, 1]
SCORES = [-float(i) for i in range(len(PIECES))]
ODD_VALUES = [
    None,
    True,
    -1,
    0,
    3,
    2**70,
    1.5,
    "",
    "a",
    "\ud800",
    "(",
    [],
    [[]],
    ["a", 1],
    {},
    {"content": 1},
]
CONFIG = {
    "added_tokens_decoder": {"300": {"content": "<x>", "special": True, "lstrip": False}},
    "eos_token": {"content": "<x>"}, "unk_token": "<unk>", "additional_special_tokens": ["<y>"],
    "extra_ids": 2, "add_bos_token": True, "do_lower_case": True,
    "chat_template": [{"name": "default", "template": "x"}], "tokenizer_class": "PreTrainedTokenizerFast",
}  # fmt: skip


def gguf_file(model):
    def make(folder):
        vocabulary = {"model": model, "pre": "qwen2", "tokens": PIECES, "scores": SCORES, "token_type": TYPES}
        vocabulary |= {"merges": ["a b"], "bos_token_id": 1, "unknown_token_id": 0, "add_bos_token": True}
        kind = gguf.GGMLQuantizationType.Q4_0
        tensors = {"token_embd.weight": (gguf.quantize(np.ones((10, 32), np.float32), kind), kind)}
        tensors["output.weight"] = np.ones((10, 2), np.float16)
        return {"m.gguf": write_gguf(folder / "m.gguf", vocabulary, tensors=tensors).read_bytes()}

    return make


def sentencepiece_file(model_type):
    pieces = [{"piece": p, "score": s, "type": t} for p, s, t in zip(PIECES, SCORES, TYPES, strict=True)]
    model = ModelProto(
        pieces=pieces, trainer_spec={"model_type": model_type}, normalizer_spec={"name": "identity"}
    )
    return lambda _: {"tokenizer.model": model.SerializeToString(), "tokenizer_config.json": CONFIG}


def ranks():
    return [
        base64.b64encode(raw).decode()
        for raw in (*(bytes([i]) for i in range(256)), *(b"a%d" % i for i in range(99)))
    ]


def tekken_file(_):
    settings = {"pattern": r"\S+|\s+", "default_vocab_size": 260, "default_num_special_tokens": 3}
    vocabulary = [{"rank": i, "token_bytes": raw} for i, raw in enumerate(ranks())]
    special = [{"rank": 1, "token_str": "<s>"}]
    return {"tekken.json": {"config": settings, "special_tokens": special, "vocab": vocabulary}}


def tokenizer_json(_):
    model = {"type": "WordLevel", "unk_token": "<unk>", "vocab": {piece: i for i, piece in enumerate(PIECES)}}
    return {
        "tokenizer.json": {"added_tokens": [], "model": model},
        "special_tokens_map.json": {"pad_token": "a", "extra_special_tokens": {"image_token": "<i>"}},
        "added_tokens.json": {"<z>": 10},
        "config.json": {"model_type": "gpt2", "eos_token_id": [2]},
    }


SAMPLES = {
    **{f"gguf-{model}": gguf_file(model) for model in ("llama", "gpt2", "bert", "t5")},
    "unigram": sentencepiece_file(1),
    "bpe": sentencepiece_file(2),
    "tiktoken": lambda _: {"r.tiktoken": "".join(f"{raw} {i}\n" for i, raw in enumerate(ranks())).encode()},
    "tekken": tekken_file,
    "vocab.txt": lambda _: {"vocab.txt": "\n".join(PIECES).encode(), "tokenizer_config.json": CONFIG},
    "vocab.json": lambda _: {
        "vocab.json": {token: i for i, token in enumerate([*tiny_bpe()[0][:256], "ab"])},
        "merges.txt": b"#version: 0.2\na b\n",
        "tokenizer_config.json": CONFIG,
    },
    "tokenizer.json": tokenizer_json,
}


def as_bytes(content):
    return content if isinstance(content, bytes) else json.dumps(content).encode()


def with_odd_value(value, chance):
    if not value or not isinstance(value, dict | list) or chance.random() < 0.15:
        return chance.choice(ODD_VALUES)
    value = value.copy()
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = with_odd_value(value[key], chance)
    return value


def damaged(content, chance):
    if not isinstance(content, bytes) and chance.random() < 0.7:
        return as_bytes(with_odd_value(content, chance))
    raw = as_bytes(content)
    place = chance.randrange(len(raw))
    patch = chance.choice([chance.randbytes(1), bytes([chance.randrange(13)]), b"\0", b"\xff" * 8, b"9" * 9])
    overwritten = raw[:place] + patch + raw[place + len(patch) :]
    return chance.choice([overwritten, overwritten, raw[:place], raw[:place] + patch + raw[place:]])


def use(folder, name):
    tokenizer = read_tokenizer(locate(f"{folder}#family=qwen"))
    tokenizer.decode(tokenizer.encode("ab a\n<b>é", special_tokens=True).ids)
    [tokenizer.label(i) for i in range(min(tokenizer.size, 12))]
    if name.startswith("gguf"):
        checkpoint = read_gguf_checkpoint("m", folder / "m.gguf")
        checkpoint.embedding.row(0), checkpoint.head.row(0)


@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_files_open_or_are_refused(name, tmp_path):
    files, chance, refused = SAMPLES[name](tmp_path), random.Random(0), 0
    for file, content in files.items():
        (tmp_path / file).write_bytes(as_bytes(content))
    use(tmp_path, name)
    for _ in range(ROUNDS):
        file = chance.choice(list(files))
        (tmp_path / file).write_bytes(damaged(files[file], chance))
        try:
            use(tmp_path, name)
        except InputError:
            refused += 1
        (tmp_path / file).write_bytes(as_bytes(files[file]))
    assert 0 < refused < ROUNDS
