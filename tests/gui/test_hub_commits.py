"""The window shows the cached commit, asks, and moves on."""

import pytest

from fake_hub import hub  # noqa: F401
from tiny_checkpoints import plain_tensors, write_model, write_tokenizer
from tokenloupe.formats.cache import update_model
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
from tokenloupe.gui import slot
from tokenloupe.gui.jobs import Job, Lane, dispatcher
from tokenloupe.gui.session import Session
from tokenloupe.sources import describe_model

MODEL = "org/model"
PATIENCE = 120_000


@pytest.fixture
def session(qtbot, hub):  # noqa: F811
    """With workers that begin with this test's environment, and end with it."""
    dispatcher().shut_down()
    made = Session()
    yield made
    made.open_all({})
    dispatcher().shut_down()


def test_it_follows_a_push_in_all_its_workers(qtbot, settle, session, hub, tmp_path, monkeypatch):  # noqa: F811
    def push(rows):
        hub.push(MODEL, write_tokenizer(write_model(tmp_path / str(rows), plain_tensors(rows=rows))))
        return hub.commit

    old = push(96)
    _ = load_checkpoint(MODEL).embedding, load_tokenizer(MODEL)
    new = push(100)
    hub.answer = lambda request: hub.resume.wait(120) and None
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "120")
    monkeypatch.setattr(slot, "_ASK_SOON_MS", 50)
    session.open("model", f"https://hf.co/{MODEL}/tree/main")
    qtbot.waitUntil(lambda: session.assessment is not None, timeout=PATIENCE)
    assert (session.model.source, session.model.summary.revision) == (MODEL, old)

    setups = []
    session.setup_changed.connect(lambda: setups.append(session.setup.model))
    hub.resume.set()
    qtbot.waitUntil(lambda: session.model.summary.rows == 100, timeout=PATIENCE)
    settle()
    assert None in setups and session.setup.model == MODEL and session.a.summary.revision == new
    assert session.model.summary.notes == (f"org/model has moved from commit {old[:7]} to {new[:7]}.",)
    job = Job(session, Lane.LONG)
    with qtbot.waitSignal(job.finished, timeout=PATIENCE) as finished:
        job.start(describe_model, MODEL)
    assert finished.args[0].revision == new

    # Another program has heard of a commit, which the workers now read too.
    push(110)
    assert update_model(MODEL)
    _ = load_checkpoint(MODEL).embedding, load_tokenizer(MODEL)
    qtbot.waitUntil(lambda: session.model.summary.rows == 110, timeout=PATIENCE)
    settle()

    setups.clear()
    hub.close()
    session.model._asker.ask_soon()
    qtbot.waitUntil(lambda: "cannot be reached" in session.model.summary.notes[-1], timeout=PATIENCE)
    assert not setups
