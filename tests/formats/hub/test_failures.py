import json
import shutil
from types import SimpleNamespace

import pytest

from tokenloupe.core.errors import InputError
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
from tokenloupe.formats.location import locate

MODEL = "org/model"
GATED = {"X-Error-Code": "GatedRepo"}


@pytest.mark.parametrize("load", [load_checkpoint, load_tokenizer])
@pytest.mark.parametrize(
    ("on_files", "answer", "token", "message"),
    [
        (False, (401, {}), "", "no such model on the Hub.*HF_TOKEN"),
        (False, (404, {}), "", "no such model on the Hub"),
        (False, (404, {"X-Error-Code": "RepoNotFound"}), "hf_x", "a token that may read it"),
        (False, (401, {}), "hf_x", "refused your access token"),
        (False, (403, {}), "", "error 403"),
        (True, (403, {"X-Error-Message": "No such scope."}), "hf_x", r"error 403 \(No such scope\). Check"),
        (False, None, "hf_é", "characters that no token has"),
        (
            True,
            (401, GATED),
            "",
            "It is gated. Accept its terms at 127.0.0.1:.*/org/model, then set HF_TOKEN",
        ),
        (True, (403, GATED), "hf_x", "your account has no access"),
        (True, (404, {}), "", "lists this file but does not have it"),
        (True, (429, {}), "", "error 429 .Too Many Requests"),
        (False, (429, {"RateLimit": '"api";r=0;t=240'}), "", "error 429 .Too Many Requests"),
        (True, (503, {}), "", "error 503"),
        (False, (200, {}, b"<html>Sign in to the Wi-Fi"), "", "could not be downloaded.*sign-in"),
        (True, (200, {}, b"<html>Sign in to the Wi-Fi"), "", "could not be downloaded.*sign-in"),
    ],
)
def test_each_refusal_is_explained(hub, tensors, monkeypatch, load, on_files, answer, token, message):
    monkeypatch.setenv("HF_TOKEN", token)
    hub.answer = lambda request: answer if request.is_file == on_files else None
    with pytest.raises(InputError, match=f"^{MODEL}.*{message}") as raised:
        load(MODEL)
    assert ("gated" in str(raised.value)) == (answer is not None and answer[1] == GATED)
    monkeypatch.delenv("HF_TOKEN")
    hub.answer = lambda request: None
    assert load(MODEL).name == MODEL  # no failure is remembered


def test_a_busy_hub_is_asked_again(hub, tensors):
    answers = iter([(429, {}), (502, {})])
    hub.answer = lambda request: next(answers, None) if request.path.endswith(".safetensors") else None
    assert load_checkpoint(MODEL).embedding.shape == (2000, 64)


def test_unknown_names_and_revisions(hub, tensors):
    with pytest.raises(InputError, match="no such model"):
        load_checkpoint("org/modle")
    with pytest.raises(InputError, match="no such model"):
        load_checkpoint("org/mo--del")
    with pytest.raises(InputError, match="no such revision"):
        load_checkpoint(f"{MODEL}@v9")
    with pytest.raises(InputError, match=r"other.safetensors: There is no such file"):
        load_checkpoint(f"{MODEL}#file=other.safetensors")


def test_no_network(hub, tensors):
    hub.close()
    with pytest.raises(InputError, match=r"cannot be reached. Check the network"):
        load_checkpoint(MODEL)


def test_offline_mode_sends_nothing(hub, tensors, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(InputError, match="HF_HUB_OFFLINE forbids downloads"):
        load_checkpoint(MODEL)
    assert not hub.requests


def test_a_stored_login_is_used(hub, tensors, tmp_path):
    (tmp_path / "hf").mkdir()
    (tmp_path / "hf" / "token").write_text("hf_stored\n")
    hub.answer = lambda request: (
        None if request.headers["Authorization"] == "Bearer hf_stored" else (401, GATED)
    )
    assert load_tokenizer(MODEL).size == 96


def test_an_expired_login_is_refreshed(hub, tensors, tmp_path, monkeypatch):
    (tmp_path / "hf").mkdir()
    (tmp_path / "hf" / "token").write_text("hf_expired")
    (tmp_path / "hf" / "stored_tokens").write_text(
        "[mine]\nhf_token = hf_expired\nrefresh_token = again\nexpires_at = 1\n"
    )
    monkeypatch.setattr("huggingface_hub.utils._auth._OAUTH_REFRESH_CACHE", None)

    def answer(request):
        if request.path == "/oauth/token":
            return 200, {}, json.dumps({"access_token": "hf_fresh", "expires_in": 3600}).encode()
        return None if request.headers["Authorization"] == "Bearer hf_fresh" else (401, {})

    hub.answer = answer
    assert load_checkpoint(MODEL).embedding.shape == (2000, 64)


def test_a_download_that_cannot_fit_is_not_started(hub, tensors, monkeypatch):
    checkpoint = load_checkpoint(MODEL)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    with pytest.raises(InputError, match=r"needs 512 kB.*has 1.0 kB free.*TOKENLOUPE_HOME"):
        _ = checkpoint.embedding
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1_000_000))
    with pytest.raises(InputError, match=r"needs 4.1 MB.*has 1.0 MB free.*HF_HOME"):
        locate(MODEL).whole_folder()
    assert hub.sent < 10_000


def test_a_shard_that_the_hub_lacks_is_named(hub, tensors):
    (hub.repos[MODEL] / "model-00003-of-00008.safetensors").unlink()
    with pytest.raises(InputError, match=r"model-00003-of-00008.safetensors: This shard is missing"):
        load_checkpoint(MODEL)


def test_listed_names_cannot_lead_out_of_the_cache(hub, tensors):
    files = {"../../a.gguf": "ab", "b.gguf": "../../b"}
    listing = [{"type": "file", "path": name, "size": 4, "oid": blob} for name, blob in files.items()]
    hub.answer = lambda request: (200, {}, json.dumps(listing).encode()) if "/tree/" in request.path else None
    with pytest.raises(InputError, match="It has no weights"):
        load_checkpoint(MODEL)
    assert not any(request.is_file for request in hub.requests)
