"""Files, disks, connections and the app itself fail in the middle of the user's work."""

import json
import shutil
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from safetensors.numpy import load_file, save, save_file

from fake_hub import hub  # noqa: F401
from real import ROOT
from tokenloupe.gui.jobs import dispatcher
from tokenloupe.gui.workspace import load_last_state

EXAMPLE = ROOT / "resources" / "tokenloupe_resources" / "example" / "model"
only_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's process controls")


@pytest.fixture
def own_workers():
    """Workers that begin with this test's environment, and end with it."""
    dispatcher().shut_down()
    yield
    dispatcher().shut_down()


def open_export_step(window, settle, model):
    window.session.open_all({"a": str(model), "model": str(model)})
    settle()
    window.page("expand").state.runs_network = False  # only the writing matters here
    window.session.make_tokens(["hypertension"])
    wizard = window.page("expand").wizard
    while settle() or wizard.step.title != "Export":
        wizard.next_button.click()
    return wizard.step


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not let a mapped file be overwritten")
@pytest.mark.parametrize("how", ["in place", "by renaming"])
def test_an_overwritten_checkpoint_is_told_and_its_new_rows_are_shown(window, qtbot, settle, tmp_path, how):
    weights = shutil.copytree(EXAMPLE, tmp_path / "model") / "model.safetensors"
    window.session.open("model", str(weights.parent))
    window.show_page("compare")
    settle()
    window.session.select_row(300)
    settle()
    tensors = load_file(weights)
    (name,) = (name for name in tensors if "embed" in name or "wte" in name)
    tensors[name][777] = tensors[name][300]
    assert window.panel.sections[0].table.items[0].id != 777
    (weights if how == "in place" else tmp_path / "new").write_bytes(save(tensors))
    if how == "by renaming":
        (tmp_path / "new").replace(weights)
    card = window.sources.cards["model"]
    qtbot.waitUntil(lambda: "changed on disk" in card.message.text())
    card.action_button.click()
    settle()
    window.session.select_row(300)
    settle()
    assert window.panel.sections[0].table.items[0].id == 777


@only_linux
def test_a_disk_that_fills_during_an_export_leaves_nothing_and_it_works_again(
    window, settle, tmp_path, own_workers
):
    step = open_export_step(window, settle, EXAMPLE)
    step.folder.setText(str(tmp_path / "out"))
    workers = [psutil.Process(worker.process.pid) for worker in dispatcher().workers]
    half = (EXAMPLE / "model.safetensors").stat().st_size // 2
    for room in (half, psutil.RLIM_INFINITY):
        assert not list(tmp_path.iterdir())
        for worker in workers:
            worker.rlimit(psutil.RLIMIT_FSIZE, (room, psutil.RLIM_INFINITY))
        step.export_button.click()
        settle()
        told = [label.text() for label in step.findChildren(type(step.verdict.label)) if label.isVisible()]
        assert any("out: It cannot be written" in text for text in told) == (room == half)
    assert step.state.exported.verification.passed


_EXPORTING_APP = """
import sys
from PySide6.QtCore import QTimer
from tokenloupe.cli.main import main
from tokenloupe.gui import app

def run(window, workspace, run=app.run):
    def export():
        app.wait_until_filled()
        window.page("expand").state.runs_network = False
        window.session.make_tokens(["hypertension"])
        wizard = window.page("expand").wizard
        while app.wait_until_filled() or wizard.step.title != "Export":
            wizard.next_button.click()
        wizard.step.folder.setText(sys.argv[2])
        wizard.step.export_button.click()

    QTimer.singleShot(0, export)
    return run(window, workspace)

app.run = run
main(["-m", sys.argv[1]])
"""


@only_linux
@pytest.mark.parametrize("with_its_workers", [False, True])
def test_an_app_killed_during_an_export_leaves_no_half_model(tmp_path, monkeypatch, cli, with_its_workers):
    model, exports = shutil.copytree(EXAMPLE, tmp_path / "model"), tmp_path / "exports"
    ballast = {"ballast": np.zeros(10**8, np.float32)}  # so that the writing lasts
    save_file(load_file(model / "model.safetensors") | ballast, model / "model.safetensors", {"format": "pt"})
    exports.mkdir()
    monkeypatch.setenv("TOKENLOUPE_HOME", str(tmp_path / "home"))
    deadline = time.monotonic() + 180

    def wait_for(condition):
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.005)

    with psutil.Popen(
        [sys.executable, "-c", _EXPORTING_APP, model, exports / "out"], stderr=subprocess.DEVNULL
    ) as app:
        try:
            wait_for(lambda: list(exports.glob(".*/*.safetensors")))
            workers = app.children(recursive=True)
            for worker in workers:
                worker.suspend()
            wait_for(lambda: (state := load_last_state()) and "exports" in json.dumps(state.pages))
        finally:
            app.kill()
    for worker in workers:
        worker.kill() if with_its_workers else worker.resume()
    wait_for(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in workers))
    assert not (exports / "out").exists()
    assert any(exports.iterdir()) == with_its_workers  # a hidden draft, which the next export removes
    assert load_last_state().pages["expand"]["choices"]["typed"] == "hypertension"
    if with_its_workers:
        assert (
            cli("expand", EXAMPLE, "--special", "<|tool|>", "--budget", 0, "--out", exports / "out").code == 0
        )
        assert list(exports.iterdir()) == [exports / "out"]
    shutil.rmtree(model)


def test_a_connection_dropped_mid_download_is_told_and_retry_resumes(window, settle, hub, own_workers):  # noqa: F811
    hub.repos["org/model"] = EXAMPLE
    window.session.open("a", "org/model")
    window.session.open_on_compare("my text")
    settle()
    hub.drop_after = 50_000

    def fail_after_a_few(request):
        if sum(each.path.endswith(".safetensors") for each in hub.requests) > 5:
            hub.drop_after = 0

    hub.answer = fail_after_a_few
    window.session.open("model", "org/model")
    settle()
    card, sent_before = window.sources.cards["model"], hub.sent
    assert "broke off" in card.message.text() and card.action_button.text() == "Retry"
    assert window.page("compare").shown.text == "my text"
    hub.answer, hub.drop_after = lambda request: None, None
    card.action_button.click()
    settle()
    window.session.select_row(300)
    settle()
    (rows,) = (
        rows
        for name, rows in load_file(EXAMPLE / "model.safetensors").items()
        if "embed" in name or "wte" in name
    )
    assert np.array_equal(window.panel.sections[0].view.values, rows[300])
    assert hub.sent - sent_before < rows.nbytes
