"""Models that other programs downloaded."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import real
from fake_hub import forget_opened
from tiny_checkpoints import EMBEDDING, all_rows, plain_tensors, tiny_llama, write_model, write_tokenizer
from tokenloupe.core.downloads import DownloadNeeded, downloads_allowed
from tokenloupe.core.errors import InputError
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
from tokenloupe.formats.location import locate

MODEL = "org/model"


def snapshot(hub, tmp_path, keep_listing=True, **options):
    from huggingface_hub import snapshot_download

    snapshot_download(MODEL, endpoint=hub.url, cache_dir=tmp_path / "hf" / "hub", token=False, **options)
    if not keep_listing:  # as versions before 1.0 leave it
        shutil.rmtree(tmp_path / "hf" / "hub" / "models--org--model" / "trees", ignore_errors=True)
    hub.requests.clear()


def test_a_cached_model_opens_without_importing_a_client(tmp_path):
    real.model_folder(real.DISTILGPT2)
    code = f"""
import sys
from tokenloupe.core.downloads import downloads_allowed
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
with downloads_allowed(False):
    load_checkpoint({real.DISTILGPT2!r}).head, load_tokenizer({real.DISTILGPT2!r})
print(sorted({{"huggingface_hub", "httpx2", "http.client", "ssl", "filelock", "torch"}} & set(sys.modules)))
"""
    environment = os.environ | {"TOKENLOUPE_HOME": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).strip() == "[]"


@pytest.mark.parametrize("keep_listing", [True, False])
def test_a_snapshot_needs_no_request(hub, tensors, tmp_path, keep_listing):
    (hub.repos[MODEL] / ".gitattributes").write_text("*.safetensors filter=lfs")
    snapshot(hub, tmp_path, keep_listing)
    with downloads_allowed(False):
        np.testing.assert_array_equal(all_rows(load_checkpoint(MODEL).embedding), tensors[EMBEDDING])
        assert load_tokenizer(MODEL).size == 96
        assert locate(MODEL).whole_folder().is_relative_to(tmp_path / "hf")


def test_what_transformers_downloaded_needs_no_request(hub, tmp_path):
    import transformers

    tiny_llama().save_pretrained(tmp_path / "served")
    hub.repos[MODEL] = write_tokenizer(tmp_path / "served")
    for auto in (transformers.AutoTokenizer, transformers.AutoModelForCausalLM):
        auto.from_pretrained(MODEL, cache_dir=tmp_path / "hf" / "hub", token=False)
    shutil.rmtree(tmp_path / "hf" / "hub" / "models--org--model" / "trees", ignore_errors=True)
    with downloads_allowed(False):
        assert load_checkpoint(MODEL).head.shape == (96, 16)
        assert load_tokenizer(MODEL).size == 96
        assert locate(MODEL).whole_folder().is_relative_to(tmp_path / "hf")


@pytest.mark.parametrize("keep_listing", [True, False])
def test_a_partial_snapshot_is_completed(hub, tensors, tmp_path, keep_listing):
    (hub.repos[MODEL] / "chat_template.jinja").write_text("{{ messages[0].content }}")
    snapshot(hub, tmp_path, keep_listing, allow_patterns=["*.json", "model-00001*"])
    hub.sent = 0
    assert load_tokenizer(MODEL).chat_template == "{{ messages[0].content }}"
    np.testing.assert_array_equal(all_rows(load_checkpoint(MODEL).embedding), tensors[EMBEDDING])
    assert hub.sent < 3000
    folder = locate(MODEL).whole_folder()
    assert len(load_checkpoint(folder).tensors) == len(tensors)
    assert hub.sent < 7.1 * 512_000


def test_what_we_downloaded_opens_in_transformers_offline(hub, tmp_path):
    import transformers

    tiny_llama().save_pretrained(tmp_path / "served")
    hub.repos[MODEL] = write_tokenizer(tmp_path / "served")
    locate(MODEL).whole_folder()
    # A look at the next commit's tokenizer must not take the whole model from it.
    hub.push(MODEL, write_tokenizer(write_model(tmp_path / "new", plain_tensors())))
    forget_opened()
    load_tokenizer(MODEL)
    hub.close()
    options = {"cache_dir": tmp_path / "hf" / "hub", "local_files_only": True}
    assert transformers.AutoModelForCausalLM.from_pretrained(MODEL, **options).lm_head.weight.shape == (
        96,
        16,
    )
    assert len(transformers.AutoTokenizer.from_pretrained(MODEL, **options)) == 96


@pytest.mark.parametrize("is_whole", [True, False])
def test_a_commit_that_changes_no_weights_costs_no_download(hub, tensors, is_whole):
    _ = locate(MODEL).whole_folder() if is_whole else load_checkpoint(MODEL).embedding
    hub.push(MODEL, hub.repos[MODEL])
    hub.sent = 0
    forget_opened()
    np.testing.assert_array_equal(all_rows(load_checkpoint(MODEL).embedding), tensors[EMBEDDING])
    assert (locate(MODEL).revision, hub.sent) == (hub.commit, 0)


def test_the_quick_lane_does_not_blame_a_partial_snapshot(hub, tensors, tmp_path):
    snapshot(hub, tmp_path, keep_listing=False, allow_patterns=["config.json"])
    for load in (load_tokenizer, load_checkpoint):
        with downloads_allowed(False), pytest.raises(DownloadNeeded):
            load(MODEL)
    with downloads_allowed(True):
        assert load_tokenizer(MODEL).size == 96


@pytest.mark.parametrize("is_silent", [False, True], ids=["refused", "silent"])
def test_without_a_network_what_is_here_opens_and_nobody_waits_twice(
    hub, tensors, tmp_path, monkeypatch, is_silent
):
    snapshot(hub, tmp_path, keep_listing=False)
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "0.1")
    hub.answer = lambda request: hub.resume.wait(60) and None
    if not is_silent:
        hub.close()
    assert load_tokenizer(MODEL).size == 96
    forget_opened()
    with downloads_allowed(False):
        assert load_tokenizer(MODEL).size == 96
        assert load_checkpoint(MODEL).embedding.shape == (2000, 64)


def test_weights_that_are_out_of_reach_are_not_called_absent(hub, tensors, tmp_path):
    snapshot(hub, tmp_path, keep_listing=False, allow_patterns=["tokenizer*", "config.json"])
    hub.close()
    with pytest.raises(InputError, match="cannot be reached"):
        load_checkpoint(MODEL)
