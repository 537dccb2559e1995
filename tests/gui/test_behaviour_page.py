import json

import numpy as np
import pytest
from PySide6.QtCore import Qt

from behaviour_cases import CHAT, TEXT, TOY, copy_of_toy, trained, write_chats
from tokenloupe.behaviour import models
from tokenloupe.behaviour.inputs import Request
from tokenloupe.behaviour.scoring import score
from tokenloupe.checks.diagnose import diagnose
from tokenloupe.checks.findings import DoctorRequest
from tokenloupe.core.chat import Chat
from tokenloupe.formats.data import DataSource
from tokenloupe.gui.pages.behaviour.findings import open_finding
from tokenloupe.report.behaviour import behaviour_report
from tokenloupe.workers.messages import Problem

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def page(window, settle):
    window.resize(1280, 720)
    window.session.open("model", trained("sound"))
    window.session.open_on_behaviour(text=TEXT, against=TOY)
    settle()
    return window.page("behaviour")


def test_tokens_are_coloured_walked_and_lead_to_their_rows(page, window, qtbot, settle):
    tab, strip, result = page.tokens, page.tokens.strip, page.tokens.result
    assert page.against.isVisible() and not window.sources.cards["a"].isVisible()
    qtbot.mouseClick(tab.measure.buttons["change"], LEFT)
    for place in np.argsort(-result.kl[1:-1])[:2] + 1:
        qtbot.mouseClick(tab.worst_button, LEFT)
        assert strip.current == (0, place)
    boxes = {(side, place): box for side, place, box in strip.boxes()}
    picture = strip.viewport().grab().toImage()
    mild, strong = (
        picture.pixelColor(round(boxes[0, place].center().x()), round(boxes[0, place].top()) + 3).blue()
        for place in (np.nanargmin(result.kl[:-1]), np.nanargmax(result.kl[:-1]))
    )
    assert strong < mild
    qtbot.mouseClick(strip.viewport(), LEFT, pos=boxes[1, 3].center().toPoint())
    qtbot.keyClick(strip, Qt.Key.Key_Right)
    assert strip.current == (1, 4)
    qtbot.mouseClick(tab.expected.sides[1].links[0], LEFT)
    settle()
    assert window.panel.isVisible() and window.session.selection.row == result.other.top_ids[4, 0]
    window.show_page("compare")
    assert window.sources.cards["a"].isVisible() and not page.against.isVisible()


def test_a_model_that_would_not_stop_says_so_answers_and_leads_to_doctor(
    page, window, qtbot, settle, tmp_path
):
    window.session.open("model", copy_of_toy(tmp_path / "deaf", generation_config={"eos_token_id": 5000}))
    window.session.open_on_behaviour(chat=Chat(tuple(CHAT)), against=trained("sound"))
    settle()
    assert "deaf would not stop" in page.verdict.label.text()
    assert page.tokens.expected.heading.text() == "<|im_end|>"
    page.show_tab("answers")
    settle()
    ours, theirs = page.answers.cards
    assert "cut off" in ours.why.text() and theirs.text.toPlainText() == "it is a thing"
    qtbot.mouseClick(page.verdict.action_button, LEFT)
    assert window.stack.page_name == "doctor" and window.stack.page("doctor").run_box.isChecked()


def test_the_report_of_a_ranking_is_red_when_the_model_would_not_stop(page, window, settle, tmp_path):
    window.session.open("model", copy_of_toy(tmp_path / "deaf", generation_config={"eos_token_id": 5000}))
    data = write_chats(tmp_path / "train.jsonl", ["it is a thing"])
    window.session.open_on_behaviour(data=DataSource(str(data)), loss="assistant")
    page.show_tab("ranking")
    settle()
    verdict = behaviour_report([page.ranking.result]).verdict
    assert "would not stop" in verdict.text and verdict.tone == "bad"


def test_a_finding_opens_on_the_conversation_that_showed_it(page, window, settle):
    request = DoctorRequest(trained("empty"), TOY, run=True)
    (finding,) = (each for each in diagnose(request, False).findings if each.code == "empty-answers")
    window.session.open("model", request.model)
    open_finding(window.session, finding, request)
    settle()
    assert "empty stops without a word" in page.verdict.label.text()


def test_the_worst_sample_opens_and_is_reported(page, window, qtbot, settle, tmp_path, monkeypatch):
    data = write_chats(tmp_path / "train.jsonl", ["it is a thing", "zebra quartz 77", "it is a thing"])
    window.session.open_on_behaviour(data=DataSource(str(data)), loss="assistant")
    page.show_tab("ranking")
    settle()
    assert "worst on sample 2" in page.verdict.label.text()
    page.ranking.samples.selectRow(0)
    qtbot.keyClick(page.ranking.samples, Qt.Key.Key_Return)
    settle()
    tokens = page.tokens.result.tokens
    assert "".join(token.text for token in tokens if token.loss) == "zebra quartz 77<|im_end|>"
    assert page.ranking.result is not None and "loss on the assistant's turns" in page.notes.text()
    monkeypatch.setattr("tokenloupe.gui.widgets.files.ask_save_file", lambda *_: tmp_path / "report.html")
    qtbot.mouseClick(page.report_button.button, LEFT)
    settle()
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "The worst samples" in report and "zebra" not in report


def test_choices_are_saved_and_bad_input_is_said(page, window, qtbot, settle):
    page.inputs.kind.choose("conversation")
    qtbot.keyClicks(page.inputs.conversation, "{")
    qtbot.waitUntil(lambda: "not valid JSON" in page.verdict.label.text())
    assert page.tokens.strip.result is None
    qtbot.mouseClick(page.tokens.measure.buttons["stop"], LEFT)
    page.answers.length.setValue(9)
    saved = json.loads(json.dumps(page.save_state()))
    page.restore_state({})
    assert page.against.against is None and page.inputs.kind.value == "text"
    page.restore_state(saved)
    assert page.save_state() == saved and TOY in window.inputs()


def test_a_long_run_waits_for_a_click(page, qtbot, settle, monkeypatch):
    monkeypatch.setattr("tokenloupe.inference.network.operations_per_second", lambda: 1e5)
    with pytest.raises(models.Costly, match=r"takes about \d+ min") as raised:
        score(Request(TOY, TEXT, ask_first=True))
    page.tokens.result = None
    page.tokens.job.deliver("failed", Problem.of(raised.value))
    assert page.verdict.action_button.text() == "Run"
    qtbot.mouseClick(page.verdict.action_button, LEFT)
    settle()
    assert page.tokens.result is not None
