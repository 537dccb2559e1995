import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import real
from tokenloupe.core import progress
from tokenloupe.core.errors import Cancelled, InputError
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.formats.writer import TensorEdit, plan_checkpoint, tokenizer_files, write_checkpoint

EMBEDDING, HEAD = "model.embed_tokens.weight", "lm_head.weight"


def listing(folder):
    return sorted(entry.name for entry in folder.iterdir())


def make_model(folder, dtype=np.float32, sharded=False):
    rng = np.random.default_rng(0)
    shapes = {EMBEDDING: (20, 3), "model.layers.0.w": (3, 3), HEAD: (20, 3), "final_logits_bias": (1, 20)}
    tensors = {name: rng.normal(size=shape).astype(dtype) for name, shape in shapes.items()}
    folder.mkdir()
    (folder / "config.json").write_text('{"vocab_size": 20}')
    if not sharded:
        save_file(tensors, folder / "model.safetensors", {"format": "pt"})
        return tensors
    files = {name: f"model-0000{place + 1}-of-00004.safetensors" for place, name in enumerate(tensors)}
    for name, file in files.items():
        save_file({name: tensors[name]}, folder / file, {"format": "pt"})
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": files}))
    return tensors


@pytest.mark.parametrize("sharded", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_rows_are_added_changed_and_cut_in_the_stored_dtype(tmp_path, dtype, sharded):
    old = make_model(tmp_path / "in", dtype, sharded)
    row = np.array([0.1, 0.2, 0.3], np.float32)
    edits = {
        EMBEDDING: TensorEdit(23, {4: row, 22: -row}),
        HEAD: TensorEdit(18),
        "final_logits_bias": TensorEdit(21, {20: np.float32(0.5)}, axis=1),
    }
    write_checkpoint(str(tmp_path / "in"), tmp_path / "out", edits=edits, files={})

    new = {
        name: t for file in (tmp_path / "out").glob("*.safetensors") for name, t in load_file(file).items()
    }
    grown = np.concatenate([old[EMBEDDING], np.zeros((3, 3), dtype)])
    grown[4], grown[22] = row, -row
    bias = np.concatenate([old["final_logits_bias"], np.full((1, 1), 0.5, dtype)], axis=1)
    expected = old | {EMBEDDING: grown, HEAD: old[HEAD][:18], "final_logits_bias": bias}
    assert {n: (t.shape, t.dtype, t.tobytes()) for n, t in new.items()} == {
        n: (t.shape, t.dtype, t.tobytes()) for n, t in expected.items()
    }
    sizes = plan_checkpoint(str(tmp_path / "in"), edits=edits, files={}).sizes
    assert sizes == {file.name: file.stat().st_size for file in (tmp_path / "out").iterdir()}


BELONGS = """README.md LICENSE
mm_projector.bin non_lora_trainables.bin value_head.safetensors modeling_mine.py
preprocessor_config.json generation_config.json label_map.json sparse_linear.pt 1_Pooling/config.json
2_Dense/model.safetensors vision_tower/config.json vision_tower/pytorch_model.bin speech/codec/weights.pt
additional_chat_templates/tools.jinja MODEL_LICENSE COPYING USAGE_POLICY.md model.value_head.safetensors
model_head.pkl val_head.pt data_projector.bin chat_template.txt sampler_head.pt"""
STAYS = """train.jsonl alpaca.json squad.json notes.txt eval.csv train_ids.bin train.log trainer_state.json
all_results.json optimizer.pt scheduler.pt rng_state_0.pth training_args.bin events.out.tfevents.1 .env
pytorch_model.bin consolidated.00.pth tf_model.h5 model-q4.gguf 1_Pooling/samples.jsonl holiday.jpg
qa.json labels.json tokenizer_train_data.json vocab_corpus.txt cached_lm_128.bin input_ids.npy tokenized.pt
notes.yaml secrets.json runs/ wandb/ checkpoint-500/ data/ onnx/ original/ merged/ tokenised/ .git/"""


def test_what_belongs_to_the_model_is_carried_and_the_rest_is_listed(tmp_path):
    make_model(model := tmp_path / "in", sharded=True)
    config = '{"vocab_size": 20, "model_type": "mine"}'
    texts = {
        "alpaca.json": '[{"text": "a"}]',
        "squad.json": '{"data": [{"title": "a"}]}',
        "config.json": config,
    }
    texts |= {"merged/config.json": config, "tokenised/dataset_info.json": "{}"}
    texts |= {"qa.json": '{"1": {"question": "Who wrote this?"}}', "labels.json": '[{"text": "a"}]'}
    for name in [*BELONGS.split(), *STAYS.split(), *texts]:
        path = model / (f"{name}weights.bin" if name.endswith("/") else name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(texts.get(name, "{}"))
    (model / "speech" / "loop").symlink_to(model)
    left_out = write_checkpoint(str(model), out := tmp_path / "out", edits={}, files={})
    written = {path.relative_to(out).as_posix() for path in out.rglob("*") if path.is_file()}
    shards = {name for name in written if name.startswith(("model-0", "model.safetensors"))}
    assert written - shards == {"config.json", *BELONGS.split()}
    assert sorted(each.name for each in left_out) == sorted(STAYS.split())


def test_an_empty_folder_is_filled_and_not_replaced(tmp_path, monkeypatch):
    make_model(tmp_path / "in")
    (out := tmp_path / "out").mkdir()
    out.chmod(0o2750)
    before = out.stat()
    monkeypatch.chdir(out)
    write_checkpoint(str(tmp_path / "in"), Path(), edits={}, files={})
    assert listing(Path()) == ["config.json", "model.safetensors"]
    assert (out.stat().st_ino, out.stat().st_mode) == (before.st_ino, before.st_mode)


def test_an_adapters_own_tensors_are_edited(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "adapter_config.json").write_text("{}")
    save_file({"wte": np.ones((2, 2), np.float32)}, tmp_path / "in" / "adapter_model.safetensors")
    write_checkpoint(str(tmp_path / "in"), tmp_path / "out", edits={"wte": TensorEdit(3)}, files={})
    assert load_file(tmp_path / "out" / "adapter_model.safetensors")["wte"].sum(axis=1).tolist() == [2, 2, 0]


@pytest.mark.parametrize(
    ("out", "cause"), [("in", "own folder"), (".", "not empty"), ("in/config.json", "a file")]
)
def test_a_used_output_is_refused(tmp_path, out, cause):
    make_model(tmp_path / "in")
    with pytest.raises(InputError, match=cause):
        write_checkpoint(str(tmp_path / "in"), tmp_path / out, edits={}, files={})


def test_a_cancel_an_overflow_or_a_full_disk_leaves_nothing(tmp_path, monkeypatch):
    make_model(tmp_path / "in", np.float16)
    source, out = str(tmp_path / "in"), tmp_path / "out"
    with progress.listen(is_cancelled=lambda: len(listing(tmp_path)) > 1), pytest.raises(Cancelled):
        write_checkpoint(source, out, edits={}, files={})
    with pytest.raises(InputError, match="overflow"):
        write_checkpoint(source, out, edits={HEAD: TensorEdit(21, {20: np.full(3, 1e9)})}, files={})

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        write_checkpoint(source, out, edits={}, files={})
    assert listing(tmp_path) == ["in"]


def test_what_a_killed_run_left_is_removed_by_the_next(tmp_path):
    make_model(tmp_path / "in")
    script = (
        "import os, sys, pathlib; from tokenloupe.formats.writer import write_checkpoint;"
        "write_checkpoint(sys.argv[1], pathlib.Path(sys.argv[2]), edits={}, files={},"
        "finish=lambda _: os._exit(9))"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "in", tmp_path / "out"]).returncode == 9
    assert len(listing(tmp_path)) == 2 and not (tmp_path / "out").exists()
    write_checkpoint(str(tmp_path / "in"), tmp_path / "out", edits={}, files={})
    assert listing(tmp_path) == ["in", "out"]


def test_a_real_model_keeps_its_modules_and_its_vocabulary(tmp_path):
    source = str(real.model_folder(real.MINILM))
    tokenizer = load_tokenizer(source)
    write_checkpoint(source, tmp_path / "out", edits={}, files=tokenizer_files(tokenizer))
    assert (tmp_path / "out" / "1_Pooling" / "config.json").is_file()
    assert (tmp_path / "out" / "vocab.txt").read_bytes() == Path(source, "vocab.txt").read_bytes()
    assert load_tokenizer(tmp_path / "out").encode_ids(["Héllo"]) == tokenizer.encode_ids(["Héllo"])


def test_a_pickled_checkpoint_becomes_safetensors_and_a_loose_file_leaves_its_neighbours(tmp_path):
    import torch

    state = {EMBEDDING: torch.randn(20, 3).bfloat16(), "model.layers.0.w": torch.randn(2, 3).T}
    torch.save(state, tmp_path / "pytorch_model.bin")
    (tmp_path / "config.json").write_text('{"vocab_size": 20}')
    (tmp_path / "holiday.jpg").write_text("x")
    source = str(tmp_path / "pytorch_model.bin")
    write_checkpoint(source, tmp_path / "out", edits={EMBEDDING: TensorEdit(21)}, files={})
    assert listing(tmp_path / "out") == ["config.json", "model.safetensors"]
    new = load_file(tmp_path / "out" / "model.safetensors")
    assert np.array_equal(new[EMBEDDING][:20].astype(np.float32), state[EMBEDDING].float())
    assert np.array_equal(new["model.layers.0.w"], state["model.layers.0.w"])
