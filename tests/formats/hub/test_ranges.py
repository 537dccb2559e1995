import shutil
import subprocess
import sys

import numpy as np
import pytest

from fake_hub import COMMIT, FakeHub, forget_opened
from tiny_checkpoints import EMBEDDING, HEAD, all_rows, plain_tensors, write_model
from tokenloupe.core import progress
from tokenloupe.core.downloads import DownloadNeeded, downloads_allowed
from tokenloupe.core.errors import Cancelled, InputError
from tokenloupe.formats.hub.cache import cached_repositories
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
from tokenloupe.formats.location import locate

MODEL = "org/model"


def test_only_the_embedding_is_fetched_and_the_head_when_it_is_used(hub, tensors):
    checkpoint = load_checkpoint(MODEL)
    assert {name: tensor.shape for name, tensor in checkpoint.tensors.items()} == dict.fromkeys(
        tensors, (2000, 64)
    )
    assert hub.sent < 3000
    np.testing.assert_array_equal(all_rows(checkpoint.embedding), tensors[EMBEDDING])
    assert not checkpoint.tied and not checkpoint.tensors[HEAD].is_local
    assert hub.sent < 1.01 * tensors[EMBEDDING].nbytes
    np.testing.assert_array_equal(all_rows(checkpoint.head), tensors[HEAD])
    assert hub.sent < 1.01 * 2 * tensors[EMBEDDING].nbytes


@pytest.mark.parametrize("is_copy", [True, False])
def test_tying_is_told_without_fetching_the_head(hub, tmp_path, is_copy):
    tensors = plain_tensors(rows=2000, width=64)
    tensors[HEAD] = tensors[EMBEDDING] + (not is_copy)
    hub.repos[MODEL] = write_model(tmp_path / "served", tensors, tie_word_embeddings=True)
    assert load_checkpoint(MODEL).tied == is_copy
    assert hub.sent < 3000


def test_what_was_fetched_opens_again_with_no_request(hub, tensors):
    with downloads_allowed(False), pytest.raises(DownloadNeeded):
        load_checkpoint(MODEL)
    assert not hub.requests
    load_checkpoint(MODEL).embedding, load_tokenizer(MODEL)
    forget_opened()
    with downloads_allowed(False):
        for source in (MODEL, f"{MODEL}@{COMMIT}"):
            np.testing.assert_array_equal(all_rows(load_checkpoint(source).embedding), tensors[EMBEDDING])
        assert load_tokenizer(MODEL).size == 96
        with pytest.raises(DownloadNeeded):
            _ = load_checkpoint(MODEL).head
    assert cached_repositories() == [MODEL]


@pytest.mark.parametrize("zipped", [True, False])
def test_a_pickle_is_read_by_ranges_too(hub, tmp_path, zipped):
    import torch

    tensors = plain_tensors(rows=8000, width=64)
    hub.repos[MODEL] = folder = write_model(tmp_path / "served", tensors)
    (folder / "model.safetensors").unlink()
    state = {name: torch.from_numpy(values) for name, values in tensors.items()}
    torch.save(state, folder / "pytorch_model.bin", _use_new_zipfile_serialization=zipped)
    checkpoint = load_checkpoint(MODEL)
    np.testing.assert_array_equal(all_rows(checkpoint.embedding), tensors[EMBEDDING])
    assert checkpoint.tensors[EMBEDDING].is_local and not checkpoint.tensors[HEAD].is_local
    assert hub.sent < 1.05 * tensors[EMBEDDING].nbytes


def test_a_gguf_is_chosen_and_read_by_ranges(hub, tmp_path):
    import gguf

    rows = plain_tensors(rows=30_000, width=64)[EMBEDDING]
    hub.repos[MODEL] = folder = tmp_path / "served"
    folder.mkdir()
    writer = gguf.GGUFWriter(folder / "a.gguf", "llama")
    writer.add_token_list([f"token {number}" for number in range(len(rows))])
    for name in ("blk.0.ffn_up.weight", "token_embd.weight", "output.weight"):
        writer.add_tensor(name, rows)
    writer.write_header_to_file(), writer.write_kv_data_to_file(), writer.write_tensors_to_file()
    writer.close()
    shutil.copy(folder / "a.gguf", folder / "b.gguf")
    with pytest.raises(InputError, match="several") as raised:
        load_checkpoint(MODEL)
    checkpoint = load_checkpoint(raised.value.choices[1].source)
    np.testing.assert_array_equal(all_rows(checkpoint.embedding), rows)
    assert not checkpoint.tensors["output.weight"].is_local
    assert hub.sent < rows.nbytes + 1.1e6


def test_the_size_is_said_before_the_first_byte(hub, tensors):
    checkpoint, steps = load_checkpoint(MODEL), []
    before = len(hub.requests)
    with progress.listen(lambda step: steps.append((step.done, step.total, step.unit, len(hub.requests)))):
        _ = checkpoint.embedding
    assert steps[0] == (0, 512_000, "bytes", before)
    assert steps[-1][:2] == (512_000, 512_000)


def test_a_stalled_download_is_cancelled_and_later_resumed(hub, tensors):
    checkpoint, done = load_checkpoint(MODEL), [0]
    hub.stall_after = 200_000
    listening = progress.listen(lambda step: done.append(step.done), is_cancelled=lambda: done[-1] >= 200_000)
    with listening, pytest.raises(Cancelled):
        _ = checkpoint.embedding
    hub.resume.set()
    hub.sent = 0
    np.testing.assert_array_equal(all_rows(checkpoint.embedding), tensors[EMBEDDING])
    assert done[-1] == 200_000 and hub.sent <= 312_000


def test_dropped_connections_are_resumed(hub, tensors):
    hub.drop_after = 100_000
    np.testing.assert_array_equal(all_rows(load_checkpoint(MODEL).embedding), tensors[EMBEDDING])
    assert hub.sent < 1.01 * 512_000


def test_a_download_that_keeps_dropping_says_so_and_goes_on_later(hub, tensors):
    checkpoint, drops = load_checkpoint(MODEL), iter([300_000, 0, 0, 0, 0])
    hub.answer = lambda request: setattr(hub, "drop_after", next(drops, None))
    with pytest.raises(InputError, match=r"safetensors: The download broke off at 300 kB of 512 kB"):
        _ = checkpoint.embedding
    hub.sent = 0
    np.testing.assert_array_equal(all_rows(checkpoint.embedding), tensors[EMBEDDING])
    assert hub.sent == 212_000


@pytest.mark.parametrize("fault", ["ignores_ranges", "lists_sizes"])
def test_a_plainer_server_gives_the_same_rows(hub, tmp_path, fault):
    tensors = plain_tensors(rows=2000, width=64)
    hub.repos[MODEL] = write_model(tmp_path / "served", tensors)
    setattr(hub, fault, not getattr(hub, fault))
    checkpoint = load_checkpoint(MODEL)
    np.testing.assert_array_equal(all_rows(checkpoint.embedding), tensors[EMBEDDING])
    np.testing.assert_array_equal(all_rows(checkpoint.head), tensors[HEAD])


def test_several_processes_share_one_download(hub, tensors):
    code = f"from tokenloupe.formats.loading import *; print(load_checkpoint({MODEL!r}).embedding.row(7)[3])"
    processes = [subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) for _ in range(3)]
    printed = {np.float32(process.communicate()[0]) for process in processes}
    assert printed == {tensors[EMBEDDING][7, 3]}
    assert hub.sent < 1.01 * 512_000


def test_the_token_goes_to_the_hub_and_not_where_it_redirects(hub, tensors, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    hub.redirect_to = storage = FakeHub()
    storage.repos = hub.repos
    np.testing.assert_array_equal(all_rows(load_checkpoint(MODEL).embedding), tensors[EMBEDDING])
    storage.close()
    assert {request.headers["Authorization"] for request in hub.requests} == {"Bearer hf_made_up"}
    assert {request.headers["Authorization"] for request in storage.requests} == {None}
    assert storage.sent < 1.01 * 512_000


def test_the_whole_folder_has_one_set_of_weights_and_one_total(hub, tensors):
    served, steps = hub.repos[MODEL], []
    wanted = {path.name: path.read_bytes() for path in served.iterdir()}
    for name in ("pytorch_model.bin", "tf_model.h5", "README.md"):
        (served / name).write_bytes(b"other")
    with progress.listen(steps.append):
        folder = locate(MODEL).whole_folder()
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == wanted
    assert steps[-1].total == sum(len(data) for name, data in wanted.items() if name.endswith("safetensors"))
    with downloads_allowed(False):
        assert locate(MODEL).whole_folder() == folder
        np.testing.assert_array_equal(all_rows(load_checkpoint(MODEL).head), tensors[HEAD])
