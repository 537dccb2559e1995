import os
import shutil
import time

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent

from real import BERT, DISTILGPT2, GPT2, copy_model, model_folder
from tokenloupe.compare.samples import BUILT_IN_SOURCES
from tokenloupe.gui.jobs import Job, Lane, dispatcher
from tokenloupe.gui.workspace import Workspace
from tokenloupe_resources import ROOT

LEFT = Qt.MouseButton.LeftButton


def drop(widget, path):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(path)])
    widget.dropEvent(
        QDropEvent(QPointF(), Qt.DropAction.CopyAction, data, LEFT, Qt.KeyboardModifier.NoModifier)
    )


def menu_item(card, *titles):
    card.picker.menu.aboutToShow.emit()
    menu = card.picker.menu
    for title in titles:
        action = next(action for action in menu.actions() if action.text() == title)
        menu = action.menu()
    return action


@pytest.fixture
def page(window):
    window.session.set_text("The hospital")
    return window.show_page("compare")


def test_typed_dropped_browsed_recent_and_cached_sources(window, page, qtbot, settle, monkeypatch):
    cards, session, bert = window.sources.cards, window.session, model_folder(BERT)
    model_folder(DISTILGPT2), model_folder(GPT2)
    session.background_extras = True
    monkeypatch.setattr("tokenloupe.gui.pages.compare.loader_notice.LoaderNotice.check_soon", lambda *_: None)
    cards["model"].picker.field.setText(DISTILGPT2)
    qtbot.keyClick(cards["model"].picker.field, Qt.Key.Key_Return)
    drop(cards["b"], bert / "tokenizer.json")
    settle()
    assert session.a.source == DISTILGPT2
    assert cards["model"].detail.text() == "50,257 × 768 · float32 · tied head"
    qtbot.mouseClick(window.sources.swap_button, LEFT)
    settle()
    assert cards["a"].detail.text() == "28,996 tokens · WordPiece"
    assert page.shown.lanes["b"].encoding.ids.tolist() == [464, 4436]

    menu_item(cards["a"], "Already downloaded", GPT2).trigger()
    assert session.a.source == GPT2
    menu_item(cards["a"], "Recent", str(bert / "tokenizer.json")).trigger()
    assert session.a.source == str(bert / "tokenizer.json")
    monkeypatch.setattr("tokenloupe.gui.widgets.files.ask_folder", lambda *_: bert)
    menu_item(cards["model"], "Open a folder…").trigger()
    settle()
    assert session.model_summary.kind == "encoder"


def test_a_drop_on_the_window_goes_where_it_belongs(window, page, settle):
    drop(window, model_folder(DISTILGPT2))
    settle()
    drop(window, model_folder(BERT) / "tokenizer.json")
    settle()
    assert window.session.setup.model == window.session.setup.a.source == str(model_folder(DISTILGPT2))
    assert window.session.setup.b.source.endswith("tokenizer.json")


def opened(window):
    return {name: slot.source for name, slot in window.session.slots.items() if slot.source}


def test_anything_of_ones_own_closes_the_example_and_nothing_else_does(window, page, settle):
    session, cards = window.session, window.sources.cards
    mine = ROOT / "example" / "model"
    tokenizer = str(mine / "tokenizer.json")

    def after(action):
        window.stack.restore(Workspace.of(BUILT_IN_SOURCES, "The hospital"))
        action()
        settle()
        return opened(window)

    assert after(lambda: drop(window, mine)) == {"a": str(mine), "model": str(mine)}
    assert after(lambda: drop(window, tokenizer)) == {"a": tokenizer}
    assert after(lambda: drop(cards["b"], tokenizer)) == {"b": tokenizer}
    cards["a"].picker.choose(str(mine))
    assert opened(window) == {"a": str(mine), "b": tokenizer}
    assert after(lambda: cards["b"].picker.choose("")) == {"a": "example:model", "model": "example:model"}
    assert len(after(session.swap)) == 3 and session.shows_example
    cards["model"].picker.choose(str(mine))
    assert opened(window) == {"a": str(mine), "model": str(mine)}


def test_a_page_shows_only_the_sources_that_it_uses(window, settle):
    def shown():
        return [name for name, card in window.sources.cards.items() if card.isVisible()]

    for name in ("doctor", "behaviour", "expand", "embeddings"):
        window.show_page(name)
        assert shown() == ["model"], name
    window.page("embeddings").show_tab("vocabulary")
    assert shown() == ["a", "b"]
    window.show_page("expand")
    drop(window, ROOT / "example" / "model" / "tokenizer.json")
    settle()
    assert window.stack.page_name == "compare" and shown() == ["a", "b", "model"]


@pytest.mark.parametrize(
    "content", [None, b"", b'{"model": {"type": "BPE", "vocab": {"a"', b"\x89PNG\r\n\x1a\n" + bytes(99)]
)
def test_a_bad_file_is_told_on_its_card_and_the_rest_stays(window, page, settle, tmp_path, content):
    path = tmp_path / "<b>tokenizer.json"
    if content is not None:
        path.write_bytes(content)
    window.session.open_all({"a": str(model_folder(GPT2)), "b": str(path)})
    settle()
    card = window.sources.cards["b"]
    assert card.message.isVisible() and card.action_button.isVisible()
    assert window.session.b.problem.subject == str(path)
    assert (list(page.shown.lanes), page.editor.text) == (["a"], "The hospital")


def test_a_changed_file_offers_a_reload(window, page, qtbot, settle, tmp_path):
    folder, card = copy_model(GPT2, tmp_path / "mine"), window.sources.cards["a"]
    window.session.open("a", str(folder))
    settle()
    shutil.copyfile(model_folder(BERT) / "tokenizer.json", folder / "tokenizer.json")
    qtbot.waitUntil(lambda: card.action_button.text() == "Reload")
    qtbot.mouseClick(card.action_button, LEFT)
    settle()
    assert card.detail.text().endswith("WordPiece")


def test_a_worker_that_dies_while_loading_is_told_and_retried(window, page, qtbot, settle):
    Job(window).start(os._exit, 9)
    settle()
    assert "worker process stopped" in window.notice.label.text()
    window.session.open("a", str(model_folder(BERT)))
    for worker in dispatcher().workers:
        worker.kill()
    settle()
    card = window.sources.cards["a"]
    assert "worker process stopped" in card.message.text()
    qtbot.mouseClick(card.action_button, LEFT)
    settle()
    assert page.shown.lanes["a"].labels == ["The", "hospital"]


def test_only_the_newest_run_is_delivered_and_a_stuck_one_is_killed(window, settle, monkeypatch):
    monkeypatch.setattr("tokenloupe.gui.jobs._GRACE_MS", 100)
    job, results = Job(window, Lane.LONG), []
    job.finished.connect(results.append)
    job.start(time.sleep, 3600)
    for number in range(-5, 0):
        job.start(abs, number)
    settle()
    assert results == [1]
