import io
import json
import os
import random
import tracemalloc

import numpy as np
import pytest
import torch
from safetensors.torch import save

from tiny_checkpoints import EMBEDDING, HEAD, all_rows, plain_tensors, write_model
from tokenloupe.core.errors import InputError
from tokenloupe.formats.checkpoints import read_checkpoint
from tokenloupe.formats.loading import load_checkpoint
from tokenloupe.formats.location import locate

FUZZ_CASES = int(os.environ.get("TOKENLOUPE_FUZZ_CASES", 300))
FORMATS = ("safetensors", "zip", "legacy")


def saved(file_format, state=None):
    if state is None:
        state = {name: torch.from_numpy(values) for name, values in plain_tensors(6, 4, layers=1).items()}
    if file_format == "safetensors":
        return save(state)
    torch.save(state, file := io.BytesIO(), _use_new_zipfile_serialization=file_format == "zip")
    return file.getvalue()


def with_header(header):
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + bytes(64)


def entry(**changes):
    return with_header({EMBEDDING: {"dtype": "F32", "shape": [4, 4], "data_offsets": [0, 64]} | changes})


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 548105171\n", "Git LFS pointer"),
        (b"<!DOCTYPE html><html><body>Log in</body></html>", "web page"),
        (b"%PDF-1.7 and so on", "PDF"),
        (b"some notes of mine", "not a safetensors, PyTorch or GGUF file"),
        ((1 << 60).to_bytes(8, "little") + b"{}", "impossible size"),
        ((1 << 20).to_bytes(8, "little") + b"{}", "cut short"),
        (entry(shape=[1 << 40, 1 << 40]), "but 64 bytes"),
        (entry(shape=[1 << 30, 4], data_offsets=[0, 1 << 34]), "cut short"),
        (entry(shape=[-4, -4]), "no usable shape"),
        (entry(data_offsets=[64, 0]), "no usable shape"),
        (entry(dtype="F4"), "stored as F4"),
    ],
)
def test_a_bad_file_is_named_for_what_it_is(tmp_path, contents, message):
    (tmp_path / "model.safetensors").write_bytes(contents)
    with pytest.raises(InputError, match=rf"model\.safetensors: .*{message}"):
        _ = load_checkpoint(tmp_path).embedding


@pytest.mark.parametrize("file_format", FORMATS)
def test_a_cut_file_is_called_cut_wherever_it_ends(tmp_path, file_format):
    whole, path = saved(file_format), tmp_path / "weights"
    for length in range(16, len(whole), 37):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="weights: It is cut short"):
            read_checkpoint(locate(path))


@pytest.mark.parametrize("fault", ["missing", "cut"])
def test_a_lost_shard_is_named_and_the_rest_can_be_opened(tmp_path, fault):
    tensors = plain_tensors()
    shard = write_model(tmp_path, tensors, sharded=True) / "model-00003-of-00004.safetensors"
    shard.unlink() if fault == "missing" else os.truncate(shard, 500)
    with pytest.raises(InputError, match=f"{shard.name}: .*{fault}") as raised:
        load_checkpoint(tmp_path)
    rest = load_checkpoint(raised.value.choices[0].source)
    np.testing.assert_array_equal(all_rows(rest.head), tensors[HEAD])
    assert shard.name in rest.notes[0]


@pytest.mark.parametrize("name", ["config.json", "model.safetensors.index.json"])
def test_a_config_that_is_a_web_page_is_named(tmp_path, name):
    (write_model(tmp_path, plain_tensors(), sharded=True) / name).write_text("<!doctype html><html>")
    with pytest.raises(InputError, match=f"{name}: It is a saved web page"):
        load_checkpoint(tmp_path)


def test_an_index_cannot_lead_out_of_its_folder(tmp_path):
    write_model(tmp_path, plain_tensors())
    (tmp_path / "inner").mkdir()
    index = {"weight_map": {EMBEDDING: "../model.safetensors"}}
    (tmp_path / "inner" / "model.safetensors.index.json").write_text(json.dumps(index))
    with pytest.raises(InputError, match="outside its own folder"):
        load_checkpoint(tmp_path / "inner")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("tokenizer.json", "no weights"),
        ("model.onnx", "ONNX"),
        ("model.safetensors.crdownload", "unfinished download"),
        ("global_step500", "DeepSpeed"),
    ],
)
def test_a_folder_without_weights_says_what_it_has(tmp_path, name, message):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match=message):
        load_checkpoint(tmp_path)


@pytest.mark.parametrize("file_format", ["zip", "legacy"])
def test_a_pickle_runs_nothing(tmp_path, file_format):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    state = {EMBEDDING: torch.ones(4, 4), "extra": MakesAFolder()}
    (tmp_path / "pytorch_model.bin").write_bytes(saved(file_format, state))
    with pytest.raises(InputError, match=r"more than weights.*mkdir"):
        load_checkpoint(tmp_path)
    assert not (tmp_path / "made").exists()


def test_a_small_pickle_cannot_claim_a_huge_matrix(tmp_path):
    torch.save({EMBEDDING: torch.ones(1).expand(1 << 20, 1 << 20)}, tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match="larger than its storage"):
        load_checkpoint(tmp_path)


def test_too_many_rows_are_refused(tmp_path):
    checkpoint = load_checkpoint(write_model(tmp_path, {EMBEDDING: np.zeros((2_000_001, 1), np.float16)}))
    with pytest.raises(InputError, match="more than the limit of 2,000,000"):
        _ = checkpoint.embedding


def test_broken_shapes_still_open_for_doctor(tmp_path):
    tensors = plain_tensors() | {EMBEDDING: np.zeros(0, np.float32)}
    checkpoint = load_checkpoint(write_model(tmp_path, tensors, vocab_size=96))
    assert (checkpoint.roles.embeddings, checkpoint.roles.head) == ((EMBEDDING,), HEAD)
    with pytest.raises(InputError, match="sharded run"):
        _ = checkpoint.embedding


def mutate(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice((1, 1, 2, 6))):
        at = chance.randrange(len(data))
        digits = str(chance.choice((0, -1, 1 << 31, 1 << 70))).encode()
        new = chance.choice((chance.randbytes(1), chance.randbytes(1), b"\xff\xff\xff\x7f", b"\0", digits))
        data[at : at + chance.choice((len(new), len(new), len(new), 0, 9))] = new
    return data


@pytest.mark.parametrize("file_format", FORMATS)
def test_fuzzed_files_open_or_are_refused_in_little_memory(tmp_path, file_format):
    whole, chance, path, refused = saved(file_format), random.Random(file_format), tmp_path / "weights", 0
    path.write_bytes(whole)
    read_checkpoint(locate(path))  # imports are not to be counted
    tracemalloc.start()
    try:
        for _ in range(FUZZ_CASES):
            path.unlink()
            path.write_bytes(mutate(whole, chance))
            try:
                checkpoint = read_checkpoint(locate(path))
                with np.errstate(all="ignore"):
                    all_rows(checkpoint.embedding), all_rows(checkpoint.head), checkpoint.bias
            except InputError:
                refused += 1
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
    assert FUZZ_CASES / 10 < refused < FUZZ_CASES


def test_fuzzed_configs_open_or_are_refused(tmp_path):
    chance, refused = random.Random(0), 0
    write_model(tmp_path / "base", plain_tensors())
    (adapter := tmp_path / "adapter").mkdir()
    shapes = {
        "model.embed_tokens.token_adapter.trainable_tokens_delta": (2, 16),
        "lm_head.lora_A.weight": (2, 16),
        "lm_head.lora_B.weight": (96, 2),
        "lm_head.lora_magnitude_vector": (96,),
        "lm_head.base_layer.weight": (96, 16),
    }
    files = {
        adapter / "adapter_config.json": {
            "base_model_name_or_path": "", "trainable_token_indices": [1, 2], "lora_alpha": 4,
            "alpha_pattern": {}, "modules_to_save": None, "revision": None, "init_lora_weights": True,
            "peft_type": "LORA",
        },
        tmp_path / "base" / "config.json": {
            "architectures": [], "vocab_size": 96, "text_config": None, "tie_word_embeddings": False,
        },
    }  # fmt: skip
    values = (
        None,
        True,
        -1,
        1e99,
        "x",
        "(",
        [],
        [None],
        [-1, 1 << 60],
        [[1]],
        {},
        {"(": []},
        {"lm_head": "x"},
    )
    for case in range(FUZZ_CASES):
        for path, config in files.items():
            path.write_text(json.dumps(config | {chance.choice(list(config)): chance.choice(values)}))
        odd = {chance.choice(list(shapes)): chance.choice(((0,), (0, 16), (2, 0), (3, 3), (), (200, 16)))}
        state = {name: torch.ones(shape) for name, shape in (shapes | (odd if case % 2 else {})).items()}
        (adapter / "adapter_model.safetensors").unlink(missing_ok=True)
        (adapter / "adapter_model.safetensors").write_bytes(save(state))
        try:
            checkpoint = read_checkpoint(locate(f"{adapter}#base={tmp_path / 'base'}"))
            all_rows(checkpoint.embedding), all_rows(checkpoint.head)
        except InputError:
            refused += 1
    assert 0 < refused < FUZZ_CASES
