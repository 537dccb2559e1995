import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import save_file

import real
from tiny_checkpoints import EMBEDDING, HEAD, ROWS, WIDTH, all_rows, plain_tensors, tiny_llama, write_model
from tokenloupe.core.errors import InputError
from tokenloupe.formats.checkpoints.trainer import resolve_step
from tokenloupe.formats.loading import load_checkpoint
from tokenloupe.formats.location import locate


def assert_holds(checkpoint, state):
    assert checkpoint.tensors.keys() == state.keys()
    for name, values in state.items():
        np.testing.assert_array_equal(
            checkpoint.tensors[name].array().astype("float32"), values.detach().float()
        )


@pytest.mark.parametrize("repo", [real.GPT2, real.BERT, real.FLAN, real.PYTHIA, real.SMOL])
def test_real_rows_equal_the_librarys(repo):
    with safe_open(real.model_folder(repo) / "model.safetensors", "pt") as file:
        checkpoint = load_checkpoint(repo)
        expected = file.get_slice(checkpoint.roles.embeddings[0])[20_000:20_010].float()
    np.testing.assert_array_equal(checkpoint.embedding.rows(range(20_000, 20_010)), expected)
    assert checkpoint.tied == (repo not in (real.FLAN, real.PYTHIA))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_shards_open_from_any_of_their_files(tmp_path, dtype):
    model = tiny_llama().to(dtype)
    model.save_pretrained(tmp_path, max_shard_size="4KB")
    shards = sorted(tmp_path.glob("*.safetensors"))
    assert len(shards) > 2
    for source in (tmp_path, shards[1], tmp_path / "model.safetensors.index.json", tmp_path / "config.json"):
        assert_holds(load_checkpoint(source), model.state_dict())
    (tmp_path / "model.safetensors.index.json").unlink()
    assert_holds(load_checkpoint(tmp_path), model.state_dict())


@pytest.mark.parametrize("protocol", [2, 4])
@pytest.mark.parametrize("zipped", [True, False], ids=["zip", "legacy"])
def test_pickles_equal_what_torch_saved(tmp_path, zipped, protocol):
    state, whole = tiny_llama(tied=True).state_dict(), torch.randn(12, 10)
    state |= {
        "layers.0.transposed": whole.T,
        "layers.0.sliced": whole[3:9:2, 1:4],
        "layers.0.repeated": torch.arange(5).expand(3, 5),
        "layers.0.parameter": torch.nn.Parameter(whole.bfloat16()),
        "layers.0.scalar": torch.tensor(-1e4).half(),
        "layers.0.empty": torch.zeros(0, 4),
        "layers.0.mask": whole > 0,
    }
    if zipped:
        state["layers.0.eight_bits"] = whole.to(torch.float8_e4m3fn)
    path = tmp_path / "pytorch_model.bin"
    torch.save(state, path, _use_new_zipfile_serialization=zipped, pickle_protocol=protocol)
    checkpoint = load_checkpoint(tmp_path)
    assert_holds(checkpoint, state)
    assert checkpoint.tied and checkpoint.file_format == "PyTorch"


def test_sharded_and_nested_pickles_are_read_without_torch(tmp_path):
    state = {name: torch.from_numpy(values) for name, values in plain_tensors().items()}
    for number, name in enumerate(state):
        torch.save({name: state[name]}, tmp_path / f"part{number}.bin")
    index = {"weight_map": {name: f"part{number}.bin" for number, name in enumerate(state)}}
    (tmp_path / "pytorch_model.bin.index.json").write_text(json.dumps(index))
    torch.save({"epoch": 3, "state_dict": state}, tmp_path / "last.ckpt")
    assert_holds(load_checkpoint(tmp_path / "last.ckpt"), state)
    code = (
        "import sys; from tokenloupe.formats.loading import load_checkpoint as load;"
        "print(load(sys.argv[1]).head.row(4)[2], 'torch' in sys.modules)"
    )
    value, imported = subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).split()
    assert (np.float32(value), imported) == (state[HEAD][4, 2].item(), "False")


def test_the_format_is_told_by_content(tmp_path):
    state = tiny_llama().state_dict()
    torch.save(state, tmp_path / "model.safetensors")
    save_file(state, tmp_path / "blob")
    assert_holds(load_checkpoint(tmp_path), state)
    assert_holds(load_checkpoint(tmp_path / "blob"), state)


def test_several_sets_of_weights_are_offered(tmp_path):
    for number in (1, 2):
        save_file({EMBEDDING: torch.full((9, 4), float(number))}, tmp_path / f"epoch{number}.safetensors")
    with pytest.raises(InputError, match="several sets") as raised:
        load_checkpoint(tmp_path)
    assert [load_checkpoint(choice.source).embedding.row(0)[0] for choice in raised.value.choices] == [1, 2]


def test_a_trainer_folder_opens_its_final_model_or_newest_step(tmp_path):
    steps = {step: plain_tensors(seed=step) for step in (500, 1000, 0)}
    for step in (500, 1000):
        write_model(tmp_path / f"checkpoint-{step}", steps[step])
    (tmp_path / "checkpoint-1500").mkdir()  # still being written
    (tmp_path / "training_args.bin").write_bytes(b"not weights")
    newest = load_checkpoint(tmp_path)
    np.testing.assert_array_equal(all_rows(newest.embedding), steps[1000][EMBEDDING])
    assert "step 1,000" in newest.notes[0]
    earlier = load_checkpoint(dict(newest.alternatives)["Step 500"])
    np.testing.assert_array_equal(all_rows(earlier.embedding), steps[500][EMBEDDING])
    assert resolve_step(locate(earlier.name)).whole_folder() == tmp_path / "checkpoint-500"
    final = load_checkpoint(write_model(tmp_path, steps[0]))
    np.testing.assert_array_equal(all_rows(final.embedding), steps[0][EMBEDDING])
    assert [choice.label for choice in final.alternatives] == ["Step 1,500", "Step 1,000", "Step 500"]
    with pytest.raises(InputError, match="no step 7") as raised:
        load_checkpoint(f"{tmp_path}#step=7")
    assert [choice.label for choice in raised.value.choices][:2] == ["Final model", "Step 1,500"]
    assert len(raised.value.choices) == 4


PACKED = {
    "GPTQ or AWQ": {"qweight": ((WIDTH // 8, ROWS), "int32"), "scales": ((1, ROWS), "float16")},
    "bitsandbytes, 4 bits": {
        "weight": ((ROWS * WIDTH // 2, 1), "uint8"),
        "weight.absmax": ((24,), "float32"),
    },
    "bitsandbytes, 8 bits": {"weight": ((ROWS, WIDTH), "int8"), "SCB": ((ROWS,), "float32")},
    "compressed-tensors": {"weight_packed": ((ROWS, 2), "int32"), "weight_scale": ((ROWS, 1), "float16")},
    "MLX": {
        "weight": ((ROWS, 2), "uint32"),
        "scales": ((ROWS, 1), "float16"),
        "biases": ((ROWS, 1), "float16"),
    },
}


@pytest.mark.parametrize("layout", PACKED)
@pytest.mark.parametrize("packed", [EMBEDDING, HEAD])
def test_what_is_plain_is_read_and_what_is_packed_is_named(tmp_path, layout, packed):
    tensors = plain_tensors()
    for name in (packed, "model.layers.0.mlp.weight"):
        del tensors[name]
        tensors |= {name.replace("weight", part): np.ones(*form) for part, form in PACKED[layout].items()}
    checkpoint = load_checkpoint(write_model(tmp_path, tensors, vocab_size=ROWS, hidden_size=WIDTH))
    plain, unreadable = ("head", "embedding") if packed == EMBEDDING else ("embedding", "head")
    np.testing.assert_array_equal(
        all_rows(getattr(checkpoint, plain)), tensors[HEAD if plain == "head" else EMBEDDING]
    )
    with pytest.raises(InputError, match=layout):
        getattr(checkpoint, unreadable)
    assert checkpoint.tensors[packed].shape == (ROWS, WIDTH)
    assert len(checkpoint.notes) == 1
