import gc
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

from fake_hub import COMMIT, FakeHub, forget_opened
from tiny_checkpoints import EMBEDDING, HEAD, all_rows, plain_tensors, write_model
from tokenloupe.core import progress
from tokenloupe.core.downloads import DownloadNeeded, downloads_allowed
from tokenloupe.core.errors import Cancelled, InputError
from tokenloupe.formats.hub import ranges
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


def test_a_server_that_ignores_ranges_gives_the_same_rows(hub, tmp_path):
    tensors = plain_tensors(rows=2000, width=64)
    hub.repos[MODEL] = write_model(tmp_path / "served", tensors)
    hub.ignores_ranges = True
    checkpoint = load_checkpoint(MODEL)
    np.testing.assert_array_equal(all_rows(checkpoint.embedding), tensors[EMBEDDING])
    np.testing.assert_array_equal(all_rows(checkpoint.head), tensors[HEAD])


def flip_a_byte(path):
    """As quietly as can be: in place, and with the time of change put back."""
    status = path.stat()
    with path.open("r+b") as file:
        byte = file.read(1)
        file.seek(0)
        file.write(bytes([byte[0] ^ 0x40]))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def cached_ranges(tmp_path):
    return [path for path in (tmp_path / "home").glob("**/ranges/*") if not path.suffix]


@pytest.mark.parametrize("damage", [flip_a_byte, lambda path: os.truncate(path, 5), os.unlink])
@pytest.mark.parametrize("are_large", [False, True])
def test_damaged_ranges_are_fetched_again(hub, tensors, tmp_path, monkeypatch, damage, are_large):
    if are_large:
        if damage is flip_a_byte and sys.platform == "win32":
            damage = lambda path: (flip_a_byte(path), path.touch())  # noqa: E731 - it has no time of change
        monkeypatch.setattr(ranges, "_BLOCK_BYTES", 100_000)
    assert len(load_checkpoint(MODEL).embedding) == 2000
    forget_opened()
    gc.collect()
    time.sleep(0.02)  # one tick of the file system's clock
    for path in cached_ranges(tmp_path):
        damage(path)
    with downloads_allowed(False), pytest.raises(DownloadNeeded):
        load_checkpoint(MODEL)
    np.testing.assert_array_equal(all_rows(load_checkpoint(MODEL).embedding), tensors[EMBEDDING])


def test_a_large_range_is_hashed_only_after_it_was_touched(hub, tensors, tmp_path, monkeypatch):
    monkeypatch.setattr(ranges, "_BLOCK_BYTES", 100_000)
    assert len(load_checkpoint(MODEL).embedding) == 2000
    hashed, compute, hub.sent = [], ranges.xxh3_128, 0
    monkeypatch.setattr(ranges, "xxh3_128", lambda data=b"": hashed.append(len(data)) or compute(data))
    for is_touched, times in ((False, 0), (True, 1), (False, 1)):
        for path in cached_ranges(tmp_path) if is_touched else ():
            os.utime(path, (1, 1))
        forget_opened()
        assert len(load_checkpoint(MODEL).embedding) == 2000
        assert (hashed.count(512_000), hub.sent) == (times, 0)


def test_a_damaged_beginning_is_not_resumed(hub, tensors, tmp_path):
    checkpoint, drops = load_checkpoint(MODEL), iter([300_000, 0, 0, 0, 0])
    hub.answer = lambda request: setattr(hub, "drop_after", next(drops, None))
    with pytest.raises(InputError, match="broke off"):
        _ = checkpoint.embedding
    flip_a_byte(max(cached_ranges(tmp_path), key=os.path.getsize))
    np.testing.assert_array_equal(all_rows(checkpoint.embedding), tensors[EMBEDDING])


def test_a_whole_download_shows_progress_and_a_cancel_leaves_nothing(hub, tensors, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.DOWNLOAD_CHUNK_SIZE", 100_000)
    hub.stall_after, done = 200_000, [0]
    listening = progress.listen(
        lambda step: done.append(step.done), is_cancelled=lambda: done[-1] >= 1_600_000
    )
    with listening, pytest.raises(Cancelled):
        locate(MODEL).whole_folder()
    assert done[-1] == 8 * 200_000
    assert sys.platform == "win32" or not list((tmp_path / "hf").rglob("*.incomplete"))
    hub.resume.set()
    folder = locate(MODEL).whole_folder()
    np.testing.assert_array_equal(all_rows(load_checkpoint(folder).head), tensors[HEAD])


def test_several_processes_share_one_download(hub, tensors):
    code = f"from tokenloupe.formats.loading import *; print(load_checkpoint({MODEL!r}).embedding.row(7)[3])"
    processes = [subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) for _ in range(2)]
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
