"""A Hub model is the one on the Hub now."""

import json

import pytest

from fake_hub import COMMIT, forget_opened
from tiny_checkpoints import plain_tensors, write_model, write_tokenizer
from tokenloupe.api import diagnose
from tokenloupe.core import notes
from tokenloupe.core.downloads import downloads_allowed, same_commits
from tokenloupe.formats.hub import revisions
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
from tokenloupe.formats.location import locate
from tokenloupe.sources import TokenizerSource, describe_model, describe_tokenizer

MODEL = "org/model"


@pytest.fixture
def push(hub, tmp_path):
    """The model has 96 rows until this is called."""
    hub.repos[MODEL] = write_tokenizer(write_model(tmp_path / "old", plain_tensors(rows=96)))
    return lambda: hub.push(MODEL, write_tokenizer(write_model(tmp_path / "new", plain_tensors(rows=60))))


@pytest.fixture
def later(monkeypatch):
    """Every answer is already too old when it is next needed."""
    monkeypatch.setattr(revisions, "_ANSWER_HOLDS", -1)
    monkeypatch.setattr(revisions, "_FAILURE_HOLDS", -1)


def rows(source=MODEL):
    return len(load_checkpoint(source).embedding)


def test_doctor_judges_the_commit_that_was_just_pushed(cli, hub, push):
    before = cli("doctor", MODEL, "--json").json["findings"]
    push()
    forget_opened()
    after = cli("doctor", MODEL, "--json").json["findings"]
    assert "60 rows" not in json.dumps(before) and "60 rows" in json.dumps(after)
    assert locate(MODEL).revision == hub.commit != COMMIT


def test_a_process_follows_pushes_but_a_piece_of_work_does_not(hub, push, later):
    with same_commits():
        load_tokenizer(MODEL)
        push()
        assert (rows(), locate(MODEL).revision) == (96, COMMIT)
    assert (rows(), rows(f"{MODEL}@{COMMIT}")) == (60, 96)


def test_a_loop_asks_once_and_a_commit_is_never_asked_for(hub, push):
    assert rows() == 96
    hub.requests.clear()
    assert rows() == 96
    forget_opened()
    assert rows(f"{MODEL}@{COMMIT}") == 96
    assert not hub.requests


@pytest.mark.parametrize("may_download", [True, False])
def test_the_windows_jobs_never_ask_but_follow_its_answer(hub, push, later, may_download):
    commits = describe_model(MODEL).commits
    push()
    hub.requests.clear()
    with downloads_allowed(may_download):
        assert rows() == 96 and not hub.requests
        with downloads_allowed(True):
            revisions.refresh(commits)
        assert rows() == 96
    with downloads_allowed(may_download):
        assert locate(MODEL).revision == hub.commit


def test_every_opening_names_the_commit(hub, push):
    for load in (load_tokenizer, load_tokenizer, load_checkpoint, load_checkpoint):
        with notes.collect() as noted:
            load(MODEL)
        assert noted == ["org/model was read at commit abababa."]
    assert describe_model(MODEL).notes == ()


@pytest.mark.parametrize(
    ("fault", "why"),
    [
        ("offline", "HF_HUB_OFFLINE is set"),
        ("closed", "the Hub cannot be reached"),
        ("silent", "the Hub cannot be reached"),
        (503, "the Hub refused to name the newest ("),
        (401, "the Hub refused to name the newest ("),
    ],
)
def test_without_an_answer_the_cache_is_used_and_that_is_said(hub, push, monkeypatch, fault, why):
    rows(), load_tokenizer(MODEL)
    forget_opened()
    if fault == "offline":
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    elif fault == "closed":
        hub.close()
    elif fault == "silent":
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "0.1")
        hub.answer = lambda request: hub.resume.wait(60) and None
    else:
        hub.answer = lambda request: (fault, {})
    hub.requests.clear()
    with notes.collect() as noted:
        assert (rows(), rows()) == (96, 96)
    (said,) = noted
    assert said.startswith(f"org/model was read at its cached commit abababa, because {why}")
    assert len(hub.requests) <= 1
    with downloads_allowed(False):
        summary = describe_tokenizer(TokenizerSource(MODEL))
    assert (summary.revision, summary.notes) == (COMMIT, (said,))


def test_doctor_offline_says_what_it_could_not_ask_or_read(hub, push, monkeypatch):
    rows(), load_tokenizer(MODEL)
    forget_opened()
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    found = diagnose(MODEL, quick=True)
    assert "cached and perhaps old commit abababa" in found.verdict
    assert any("The head could not be read" in note for note in found.notes)


def test_a_damaged_listing_is_fetched_again(hub, push):
    source = f"{MODEL}@{COMMIT}"
    rows(source)
    for listing in locate(source).snapshot.listings:
        if listing.exists():
            listing.write_text("")
    forget_opened()
    assert rows(source) == 96


def test_the_doubt_ends_when_the_hub_is_back(hub, push, later):
    rows()
    opened = load_checkpoint(MODEL)
    hub.answer = lambda request: (503, {})
    assert "cached commit" in describe_model(MODEL).notes[0]
    hub.answer = lambda request: None
    assert describe_model(MODEL).notes == () and load_checkpoint(MODEL) is opened


def test_a_local_adapter_follows_its_base(hub, push, later, tmp_path):
    adapter = tmp_path / "adapter"
    write_model(adapter, {"base_model.model.q.lora_A.weight": plain_tensors()["lm_head.weight"]})
    (adapter / "model.safetensors").rename(adapter / "adapter_model.safetensors")
    (adapter / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": MODEL}))
    summary = describe_model(str(adapter))
    assert (summary.rows, summary.revision, summary.commits[0].sha) == (96, None, COMMIT)
    push()
    with notes.collect() as noted:
        assert rows(adapter) == 60
    assert noted == [f"org/model was read at commit {hub.commit[:7]}."]
