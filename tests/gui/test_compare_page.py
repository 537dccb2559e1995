"""The Compare page's ten points, through clicks and keys."""

import shutil

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication

from real import BERT, DISTILGPT2, GPT2, PYTHIA, ROBERTA, SMOL, SMOL_INSTRUCT, copy_model, model_folder
from tokenloupe.compare.samples import BUILT_IN_SOURCES
from tokenloupe.core.alignment import KINDS
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.gui.pages.compare.shown import Mark

LEFT, CONTROL = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ControlModifier
OFFSET = QPoint(4, 4)
TEXT = "The hospital treated atherosclerosis in 2024"


@pytest.fixture
def show(window, settle):
    def fill(a=GPT2, b=BERT, model=DISTILGPT2, text=TEXT):
        sources = {"a": a, "b": b, "model": model}
        folders = {
            name: model_folder(each) if isinstance(each, str) else each for name, each in sources.items()
        }
        window.session.open_all({name: str(folder) for name, folder in folders.items() if folder})
        window.session.set_text(text)
        page = window.show_page("compare")
        settle()
        return page

    return fill


@pytest.fixture
def click_chip(qtbot, settle):
    def click(page, side, place):
        qtbot.mouseClick(
            page.lanes.viewport(), LEFT, pos=page.lanes.rect_of(Mark(side, place)).center().toPoint()
        )
        settle()

    return click


def ids(page, side):
    return page.shown.lanes[side].encoding.ids.tolist()


def labels(page, side):
    return [page.shown.token(Mark(side, place)).label for place in range(len(page.shown.lanes[side]))]


def cells(table, row):
    return [column.text(table.items[row]) for column in table.source.columns]


def test_it_follows_typing_samples_and_switches(show, qtbot, settle):
    page = show(b=SMOL_INSTRUCT, text="")
    assert "Type or paste" in page.lanes_card.empty.label.text()
    qtbot.keyClicks(page.editor, "The hospital")
    settle()
    assert ids(page, "a") == [464, 4436]
    *texts, _, with_tools, as_ids = page.text_card.examples.actions()
    for action in texts:
        action.trigger()
        settle()
        assert ids(page, "a") == load_tokenizer(model_folder(GPT2)).encode_ids([page.editor.text])[0]
    assert page.text_card.chat_template.isChecked()
    assert labels(page, "b")[0] == "<|im_start|>"
    for action, opening in (
        (with_tools, "SmolLM2-135M-Instruct's template drops the tools"),
        (as_ids, "gpt2 makes sense"),
    ):
        action.trigger()
        settle()
        assert page.verdict.label.text().startswith(opening)
    page = show()
    qtbot.keyClick(page.text_card.special_tokens, Qt.Key.Key_Space)
    settle()
    assert (labels(page, "b")[0], labels(page, "b")[-1]) == ("[CLS]", "[SEP]")


def test_editing_keeps_what_qt_would_change(show, qtbot, settle, tmp_path, monkeypatch):
    text = "\ufeffa\xa0b\r\n🦜\u2029␍\x00c\u2028"
    (tmp_path / "text.txt").write_bytes(text.encode("utf-8-sig"))
    monkeypatch.setattr("tokenloupe.gui.widgets.files.ask_open_file", lambda *_: tmp_path / "text.txt")
    page = show(text="")
    qtbot.mouseClick(page.text_card.open_button, LEFT)
    settle()
    qtbot.keyClick(page.editor, Qt.Key.Key_End, CONTROL)
    qtbot.keyClicks(page.editor, "!")
    assert page.session.text == text + "!"
    for key in "acvv":
        qtbot.keyClick(page.editor, key, CONTROL)
    assert page.session.text.replace("\ufeff", "") == 2 * (text[1:] + "!")
    for _ in range(3):
        qtbot.keyClick(page.editor, "z", CONTROL)
    assert page.session.text == text


def test_three_states_and_jumping_between_differences(show, qtbot):
    page = show(b=PYTHIA, text="! hospital atherosclerosis in 2024")
    assert [KINDS[kind] for kind in page.shown.kinds] == [
        "other-id",
        "other-id",
        "split",
        "other-id",
        "split",
    ]
    visited = []
    for pressed in (
        page.lanes_card.next_button,
        page.lanes_card.next_button,
        page.lanes_card.next_button,
        page.lanes_card.previous_button,
    ):
        qtbot.mouseClick(pressed, LEFT)
        visited.append(page.shown.token(page.marks.selected).text)
    assert visited == [" athe", " 2024", " athe", " 2024"]
    picture = page.lanes.viewport().grab().toImage()
    fills = [
        picture.pixelColor((page.lanes.rect_of(Mark("a", at)).topLeft()).toPoint() + OFFSET) for at in (1, 2)
    ]
    assert [colour.name() for colour in fills] == ["#eceef1", "#a9d3f5"]
    assert not show(b=GPT2).lanes_card.next_button.isVisible()


def test_hover_and_selection_are_linked(show, qtbot, click_chip):
    page = show(text="🦜 " + TEXT)
    click_chip(page, "b", 2)
    assert page.editor.extraSelections()[-1].cursor.selectedText() == "hospital"
    assert cells(page.table, page.table.currentIndex().row())[:2] == ["B", "hospital"]
    qtbot.keyClick(page.lanes, Qt.Key.Key_Up)
    qtbot.keyClick(page.lanes, Qt.Key.Key_Right)
    assert page.shown.token(page.marks.selected).text == " treated"
    qtbot.keyClick(page.table, Qt.Key.Key_Down)
    assert page.lanes.selected == Mark("b", 3)

    cursor = page.editor.textCursor()
    cursor.setPosition(4)  # in "The", after an emoji of two UTF-16 units
    point = page.editor.cursorRect(cursor).center() + OFFSET / 2
    qtbot.mouseMove(page.editor.viewport(), point)
    assert page.lanes.hover == page.table.hover == Mark("b", 1)
    qtbot.mouseClick(page.editor.viewport(), LEFT, pos=point)
    assert page.marks.selected == Mark("b", 1)
    qtbot.mouseClick(page.lanes_card.flow_button, LEFT)
    assert page.lanes.rect_of(Mark("b", 1)).top() == page.lanes.rect_of(Mark("a", 3)).top()
    click_chip(page, "a", 4)
    assert page.shown.token(page.marks.selected).text == " hospital"


def test_every_token_is_legible(show):
    page = show(text="a\n🦜 \u200b <img src=x>")
    assert labels(page, "a")[:5] == ["a", "↵", "<F0><9F>", "<A6>", "<9C>"]
    assert "cannot spell 🦜" in page.lanes.describe(Mark("b", 1))
    assert page.lanes.describe(Mark("b", 2)) == "B drops <ZWSP>: the model never sees it."
    assert "bert-base-cased loses text in 2 places" in page.verdict.label.text()


def test_rows_and_the_strip(show, qtbot, settle):
    page = show(model=BERT, text="Turkey hospital")
    assert cells(page.table, 0)[:4] == ["A", "Turkey", "31632", "✕ out of range"]
    side, _, _, holds, norm, nearest = cells(page.table, 3)
    assert (side, holds, nearest.split()[0]) == ("B", "✓ hospital", "Hospital") and float(norm) > 0
    assert page.rows_card.note.text() == "21,261 of A's IDs lie past the last row"
    qtbot.mouseClick(page.rows_card.strip, LEFT, pos=OFFSET)
    assert page.marks.selected == Mark("a", 1)
    assert "27 padding rows" in show(a=PYTHIA, model=PYTHIA).rows_card.note.text()


def test_the_side_panel(show, window, qtbot, settle, click_chip):
    page, panel = show(b=PYTHIA), window.panel
    click_chip(page, "b", 1)
    assert "Row 4675 was trained for ·street" in panel.sentence.text()
    under_a, under_b = panel.sections
    assert (cells(under_a.table, 0)[0], cells(under_b.table, 0)[0]) == ("·Hospital", "·streets")
    assert len(under_a.barcode.values) == 768
    cell = under_b.table.visualRect(under_b.table.source.index(0, 0))
    qtbot.mouseClick(under_b.table.viewport(), LEFT, pos=cell.center())
    settle()
    assert panel.heading.text() == "·streets"
    qtbot.mouseClick(panel.back_button, LEFT)
    settle()
    assert panel.heading.text() == "·hospital"
    for query, heading in (
        ("4436", "·hospital"),
        ("Ankara", "·Ankara"),
        ('"<|endoftext|>"', "<|endoftext|>"),
    ):
        panel.search.clear()
        qtbot.keyClicks(panel.search, query + "\r")
        settle()
        assert panel.heading.text() == heading
    qtbot.keyClick(panel.metric_box, Qt.Key.Key_End)
    settle()
    distances = [near.score for near in under_a.table.items]
    assert distances == sorted(distances) and distances[0] > 1

    show(a=PYTHIA, model=PYTHIA)
    reading = [near.id for near in under_a.table.items]
    qtbot.keyClick(panel.matrix_box, Qt.Key.Key_Down)
    settle()
    assert [near.id for near in under_a.table.items] != reading


def test_badges_and_verdicts(show, window, tmp_path):
    page, cards = show(), window.sources.cards
    assert [card.badge.text() for card in cards.values()] == ["✓ matches model", "✕ does not match", ""]
    assert "With bert-base-cased, the model would read the wrong row for all" in page.verdict.label.text()
    assert page.verdict.property("tone") == "warning"
    broken = copy_model(DISTILGPT2, tmp_path / "broken")
    shutil.copyfile(model_folder(ROBERTA) / "tokenizer.json", broken / "tokenizer.json")
    show(a=broken, b=GPT2, model=broken)
    assert page.verdict.property("tone") == "bad"
    assert cards["model"].badge.text() == "✕ wrong tokenizer"
    assert window.panel.note.text() == "Rows are named by B."


def test_what_the_model_writes_next(show, qtbot, settle):
    page = show()
    qtbot.mouseClick(page.next_card.run_button, LEFT)
    settle()
    a, b = page.next_card.outcomes.values()
    assert a.isVisible() and a.written.text() and b.cost.text().startswith("✕")
    assert "writes both answers" in page.next_card.hint.text()
    assert a.result.bits_per_byte < b.result.bits_per_byte
    qtbot.keyClicks(page.editor, "x")
    assert not a.isVisible()


def test_why(show, qtbot, settle, click_chip):
    page = show(b=PYTHIA)
    click_chip(page, "a", 4)
    qtbot.mouseClick(page.lanes_card.why_button, LEFT)
    settle()
    assert page.why.explanation.parts_at == "Model"
    assert page.why.outputs["a", "Model"].text() == "·athe │ ros │ clerosis"
    assert page.why.merges["b"].items[-1].result == ("·atherosclerosis",)


def test_a_notice_when_transformers_disagrees(show, window, qtbot, settle):
    window.session.background_extras = True
    page = show(a=SMOL, b=None, model=None, text="a  1")
    notice = page.notices["a"]
    qtbot.waitUntil(notice.isVisible, timeout=180_000)
    assert ids(page, "a") == [81, 256, 33]
    qtbot.mouseClick(notice.action_button, LEFT)
    settle()
    assert ids(page, "a") == [81, 216, 216, 33]


def test_any_subset_works(show, window, qtbot, settle):
    assert show(a=None, model=None).verdict.label.text() == "bert-base-cased splits this text into 11 tokens."
    page = show(a=None, b=None)
    window.session.open("a", "")
    qtbot.keyClicks(window.panel.search, "hospital\r")
    settle()
    assert page.shown is None and window.panel.sections[0].table.items


def test_equal_lanes_are_drawn_once_and_what_needs_a_model_folds_away(show, window, qtbot, settle):
    page = show(b=DISTILGPT2, model=None)
    assert page.verdict.label.text() == "gpt2 and distilgpt2 agree on this text: 8 tokens, the same IDs."
    assert list(page.shown.lanes) == ["a"] and page.shown.letter("a") == "A, B"
    assert not any(part.isVisible() for part in (page.rows_card, page.next_card, window.panel))
    window.session.look_up("hospital")
    assert window.panel.isVisible()
    page = show(b=ROBERTA)  # the same splits, but other IDs
    assert list(page.shown.lanes) == ["a", "b"]
    assert all(part.isVisible() for part in (page.rows_card, page.next_card, window.panel))


def test_a_long_text_gets_the_room(show, window):
    window.resize(1280, 720)
    page = show(text="The hospital")
    short = page.editor.height(), page.lanes.height()
    assert page.table.isVisible() and page.lanes.verticalScrollBar().maximum() == 0
    assert page.verdict.label.text().startswith("gpt2 and bert-base-cased split this text alike")
    show(text=f"{TEXT}. " * 40)
    assert page.editor.height() > short[0] and page.lanes.height() > 2 * short[1]
    assert not page.rows_card.isVisible()
    page.lanes_card.rows_button.click()
    assert page.table.isVisible()
    a, b = (len(ids(page, side)) for side in "ab")
    assert page.verdict.label.text().startswith(
        f"gpt2 needs {a} tokens, {1 - a / b:.0%} fewer than bert-base-cased's {b};"
    )


def test_a_long_text_is_edited_in_parts_and_copied_whole(show, qtbot, settle):
    text = " ".join([TEXT] * 1500)
    page = show(text=text)
    assert page.shown.columns.complete and len(page.editor.toPlainText()) < 10_000
    qtbot.mouseClick(page.lanes_card.previous_button, LEFT)
    assert not page.lanes.rect_of(page.marks.selected).isEmpty()
    qtbot.keyClicks(page.editor, "!")
    assert page.session.text == text[:-5] + "!" + text[-5:]
    for key in "ac":
        qtbot.keyClick(page.editor, key, CONTROL)
    assert QGuiApplication.clipboard().text() == page.session.text
    qtbot.keyClicks(page.editor, "x")
    assert page.session.text == "x"


def test_a_split_word_leads_to_the_wizard(show, window, qtbot, click_chip):
    page = show()
    click_chip(page, "a", 1)
    assert not page.lanes_card.join_button.isEnabled()
    click_chip(page, "a", 4)
    with qtbot.waitSignal(window.session.expansion_requested) as request:
        qtbot.mouseClick(page.lanes_card.join_button, LEFT)
    assert request.args == [["atherosclerosis"]] and window.stack.page_name == "expand"


def test_the_end_of_a_long_text_is_reached_before_and_after_all_its_lines_are_broken(window, qtbot, settle):
    window.session.open_all(BUILT_IN_SOURCES)
    window.session.open_on_compare("one line\n" * 3000 + "the hospital " * 9000)
    settle()
    page = window.page("compare")
    qtbot.waitUntil(lambda: page.lanes._lines.are_all_broken)
    last, bar = page.shown[len(page.shown) - 1], page.lanes.verticalScrollBar()
    whole_range = bar.maximum()
    page.lanes.set_flowing(False)  # which lays it out anew
    assert bar.maximum() != whole_range
    page.marks.select(last)
    assert page.lanes.mark_at(page.lanes.rect_of(last).center()) == last
    assert bar.value() == bar.maximum() == whole_range


def test_a_long_text_keeps_its_place_when_the_window_changes(window, qtbot, settle):
    window.session.open_all(BUILT_IN_SOURCES)
    window.session.open_on_compare("the hospital " * 9000 + "one line\n" * 3000)
    settle()
    page = window.page("compare")
    qtbot.waitUntil(lambda: page.lanes._lines.are_all_broken)
    bar = page.lanes.verticalScrollBar()
    bar.setValue(position := bar.maximum() - 5000)
    window.resize(window.width() - 10, window.height())
    settle()
    assert bar.value() == position
    window.present(True)
    settle()
    page.table.scrollToBottom()
    window.present(False)
    assert len(page.table.rows_on_screen()) < 50


def test_an_edit_ends_a_selection_of_several_rows(window, qtbot, settle):
    window.session.open_all(BUILT_IN_SOURCES)
    window.session.open_on_compare("The hospital")
    settle()
    page = window.page("compare")
    qtbot.keyClick(page.table, Qt.Key.Key_A, Qt.KeyboardModifier.ControlModifier)
    assert len(page.table.selected_items()) > 1
    qtbot.keyClicks(page.editor, "A ")
    settle()
    assert page.table.selected_items() == [page.marks.selected]
