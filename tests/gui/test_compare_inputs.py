"""Conversations, templates and IDs on the Compare page, through clicks and keys."""

import json

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication, QTextCursor

from real import BERT, DISTILGPT2, GPT2, SMOL_INSTRUCT, model_folder
from tokenloupe.compare.samples import sample_text
from tokenloupe.core.chat import Chat
from tokenloupe.gui.pages.compare.shown import Mark

LEFT, CONTROL = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ControlModifier
CALL = {"type": "function", "function": {"name": "look_up", "arguments": {}}}
MESSAGES = [
    {"role": "user", "content": 'Say "hospital"'},
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
]
LOOP = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"


@pytest.fixture
def show(window, settle):
    def fill(**sources):
        window.session.open_all({name: str(model_folder(each)) for name, each in sources.items()})
        page = window.show_page("compare")
        settle()
        return page

    return fill


@pytest.fixture
def paste(qtbot, settle):
    def over(editor, text):
        QGuiApplication.clipboard().setText(text)
        for key in "av":
            qtbot.keyClick(editor, key, CONTROL)
        settle()

    return over


def labels(page, side):
    return [page.shown.token(Mark(side, place)).label for place in range(len(page.shown.lanes[side]))]


def ids(page, side):
    return [each for each in page.shown.columns.comparison.lanes[side].encoding.ids.tolist() if each >= 0]


def test_pasted_messages_are_rendered_and_linked_to_the_json(show, paste, qtbot):
    page = show(a=SMOL_INSTRUCT, b=GPT2)
    paste(page.editor, json.dumps(MESSAGES))
    assert page.verdict.label.text().startswith(
        "SmolLM2-135M-Instruct's template drops the tool call of message 2."
    )
    assert "B has no chat template" in page.notes.text()
    page.marks.select(Mark("a", labels(page, "a").index('·"')))
    assert page.editor.extraSelections()[-1].cursor.selectedText() == ' \\"'
    for _ in range(4):
        qtbot.keyClick(page.editor, Qt.Key.Key_Right)
    assert page.shown.token(page.marks.selected).text == "hospital"
    paste(page.editor, json.dumps(MESSAGES)[:-1])
    assert "not valid JSON" in page.verdict.label.text()
    qtbot.mouseClick(page.verdict.action_button, LEFT)
    assert not page.text_card.chat_template.isChecked()


def test_a_template_is_edited_in_place(show, window, paste, qtbot, settle, monkeypatch):
    smol, page = str(model_folder(SMOL_INSTRUCT)), show(b=SMOL_INSTRUCT)
    window.session.open("a", smol)
    window.session.open_chat_on_compare(Chat(tuple(MESSAGES)), smol)
    settle()
    card, own = page.template_card, ids(page, "a")
    qtbot.mouseClick(page.verdict.action_button, LEFT)
    qtbot.mouseClick(card.side_buttons["b"], LEFT)
    settle()
    assert (
        card.isVisible() and "<|im_start|>" in card.editor.toPlainText() and not card.save_button.isEnabled()
    )
    card.editor.moveCursor(QTextCursor.MoveOperation.End)
    qtbot.keyClicks(card.editor, "{{ eos_token }")
    settle()
    assert "fails in line" in card.problem.text() and card.editor.extraSelections()
    assert ids(page, "a") == own and not card.save_button.isEnabled()
    qtbot.keyClicks(card.editor, "}")
    settle()
    assert ids(page, "b") == [*own, 2] and not card.problem.isVisible()

    saved = []
    opener = "tokenloupe.gui.pages.doctor.repair_dialog.open_template_repair"
    monkeypatch.setattr(opener, lambda *arguments: saved.append(arguments[2:]))
    qtbot.mouseClick(card.save_button, LEFT)
    assert saved == [(smol, card.editor.toPlainText())]

    state = json.loads(json.dumps(page.save_state()))
    paste(card.editor, LOOP)
    assert "seconds" in card.problem.text() and window.session.b.status == "ready"
    qtbot.mouseClick(card.reset_button, LEFT)
    settle()
    assert ids(page, "b") == own and page.save_state()["templates"] == []
    page.restore_state(state)
    settle()
    assert ids(page, "b") == [*own, 2] and card.editor.toPlainText() == saved[0][1]
    window.session.open("b", str(model_folder(GPT2)))
    settle()
    assert card.editor.toPlainText() == "" and "<|im_end|>" not in labels(page, "b")


def test_pasted_ids_are_decoded_under_both(show, window, paste, qtbot, settle):
    page = show(a=GPT2, b=BERT)
    listed = "-100, -100, 464, 10496, 1287, 5716, 262, 3871, ..., 11, 290, 262, 7519, 531, 13, 50256"
    paste(page.editor, f"tensor([[{listed}]], device='cuda:0')")
    assert page.verdict.label.text().startswith(
        "gpt2 makes sense of these 13 IDs; under bert-base-cased they are a jumble."
    )
    assert labels(page, "a")[:4] == ["-100", "The", "·hosp", "ital"]
    a, b = page.decoded_card.panes.values()
    assert a.text.toPlainText().startswith("The hospital treated the patients […] , and")
    assert "B has no token for ID 50256" in b.finding.text()
    qtbot.mouseClick(page.lanes_card.next_button, LEFT)
    assert page.editor.extraSelections()[-1].cursor.selectedText() == "10496"
    assert "encodes as 4436" in page.lanes.describe(page.marks.selected)
    assert "encodes as 4436" in str(page._report_contents()())
    page.lanes.setFocus()
    window.session.open_on_compare("The hospital")
    settle()
    assert labels(page, "a") == ["The", "·hospital"] and not page.decoded_card.isVisible()


def test_behaviour_gets_the_text_and_the_other_model(show, window, paste, qtbot, settle, monkeypatch):
    asked = []
    monkeypatch.setattr(window.session, "open_on_behaviour", lambda **given: asked.append(given))
    for other, text in ((GPT2, "The hospital"), (BERT, "User: Hi")):
        page = show(a=DISTILGPT2, b=other, model=DISTILGPT2)
        page.text_card.chat_template.setChecked(other == BERT)
        paste(page.editor, text)
        qtbot.mouseClick(page.next_card.behaviour_button, LEFT)
        settle()
    assert asked == [
        {"text": "The hospital", "against": str(model_folder(GPT2))},
        {"chat": Chat(({"role": "user", "content": "Hi"},)), "against": None},
    ]


def test_a_files_encoding_can_be_changed(show, window, qtbot, settle, tmp_path):
    page, path = show(a=GPT2), tmp_path / "text.txt"
    path.write_bytes(raw := "Zażółć gęślą jaźń".encode("cp1250"))
    page.accept_drop(path)
    settle()
    box = page.text_card.choices.encoding
    box.setCurrentIndex(box.findData("cp1251") - 1)
    qtbot.keyClick(box, Qt.Key.Key_Down)
    settle()
    assert window.session.text == raw.decode("cp1251") and box.isVisible()
    qtbot.keyClicks(page.editor, "!")
    assert not box.isVisible()


def test_two_lines_of_chips_are_whole_in_the_smallest_window(show, window, paste):
    window.resize(1280, 720)
    page = show(a=GPT2, b=BERT, model=DISTILGPT2)
    paste(page.editor, sample_text("Prose"))
    last = page.lanes.rect_of(page.shown[len(page.shown) - 1])
    assert (
        page.lanes.line_height < last.top() and page.lanes.viewport().height() >= 2 * page.lanes.line_height
    )
