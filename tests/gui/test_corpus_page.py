import csv
import json
from xml.etree import ElementTree

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage

from real import DISTILGPT2, FLAN, GPT2, ROBERTA, model_folder
from tokenloupe.api.corpus import measure_corpus
from tokenloupe.corpus.samples import CLINICAL
from tokenloupe.gui.pages.corpus import CorpusPage
from tokenloupe.gui.pages.corpus.splits import token_boxes
from tokenloupe.gui.theme import colours
from tokenloupe.gui.widgets import files

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def page(window, settle):
    window.session.open("a", str(model_folder(GPT2)))
    window.session.open("b", str(model_folder(FLAN)))
    settle()
    made = window.show_page("corpus")
    made.picker.set_source(CLINICAL.data)
    settle()
    return made


@pytest.fixture
def open_tab(qtbot, page, settle):
    def click(title):
        index = next(at for at in range(page.tabs.count()) if page.tabs.tabText(at) == title)
        qtbot.mouseClick(page.tabs, LEFT, pos=page.tabs.tabRect(index).center())
        settle()

    return click


def cell(table, row, column):
    return table.visualRect(table.model().index(row, column))


def test_without_a_tokenizer_it_offers_a_start(window):
    page = window.show_page("corpus")
    assert page.empty.action_button.isVisible() and not page.export_button.isEnabled()


def test_verdict_table_and_further_tokenizers(qtbot, page, settle):
    a, b = measure_corpus([model_folder(GPT2), model_folder(FLAN)], CLINICAL.data.path)
    assert page.verdict.label.text().startswith(f"A needs {1 - a.tokens / b.tokens:.1%} fewer tokens than B")
    table = page.overview.table
    assert table.model().index(1, 1).data() == f"{b.tokens:,}"
    table.sortByColumn(1, Qt.SortOrder.DescendingOrder)
    assert list(table.items) == [1, 0]
    page.overview.context.setValue(16)
    assert table.model().index(1, table.model().columnCount() - 2).data() == f"{a.share_fitting(16):.0%}"

    for source in ("/no/such/tokenizer.json", str(model_folder(ROBERTA))):
        assert len(table.items) == 2
        page.more.picker.field.setText(source)
        qtbot.keyClick(page.more.picker.field, Qt.Key.Key_Return)
        settle()
        assert page.more.status.problem.isVisible() == source.startswith("/no")
    assert page.overview.comparison.results[2].tokens == a.tokens  # RoBERTa has GPT-2's splits
    page.more.picker.menu.aboutToShow.emit()
    page.more.picker.menu.actions()[-1].trigger()
    settle()
    assert len(table.items) == 2


def test_words_and_documents_lead_to_other_pages(qtbot, window, page, open_tab):
    session, table, pages, terms = window.session, page.words.table, [], []
    for signal, heard in ((session.page_requested, pages), (session.expansion_requested, terms)):
        signal.disconnect()
        signal.connect(heard.append)
    open_tab("Words")
    first, second = table.items[1:3]
    qtbot.mouseClick(table.viewport(), LEFT, pos=cell(table, 1, 1).center())
    qtbot.mouseClick(table.viewport(), LEFT, Qt.KeyboardModifier.ControlModifier, cell(table, 2, 0).center())
    qtbot.mouseClick(page.words.wizard_button, LEFT)
    assert terms == [[first.text, second.text]] and not pages

    box, _ = list(token_boxes(first.splits[1], cell(table, 1, 4)))[-1]
    qtbot.mouseClick(table.viewport(), LEFT, pos=box.center())
    assert session.selection.b == first.splits[1].ids[-1]
    qtbot.mouseClick(table.viewport(), LEFT, pos=cell(table, 1, 0).center())
    assert (session.text, pages) == (" " + first.text, ["compare"])

    open_tab("Documents")
    documents = page.documents.table
    qtbot.mouseClick(documents.viewport(), LEFT, pos=cell(documents, 0, 1).center())
    assert session.text == documents.items[0].text


def test_cost_languages_and_exports(qtbot, page, open_tab, tmp_path, monkeypatch):
    open_tab("Cost")
    for rate, typed in (("price", "2"), ("volume", "1000000")):
        page.cost.inputs[rate][0].selectAll()
        qtbot.keyClicks(page.cost.inputs[rate][0], typed)
    a, b = page.overview.comparison.results
    assert f"B would cost {2 * (b.tokens - a.tokens) / a.documents:.2f}" in page.verdict.label.text()
    assert not page.latency.button.isEnabled()
    open_tab("Languages")
    assert "B loses text in" in page.verdict.label.text()

    page.export_menu.aboutToShow.emit()
    for action in page.export_menu.actions():
        for suffix in (".png", ".svg") if not action.isSeparator() else ():
            monkeypatch.setattr(
                files,
                "ask_save_file",
                lambda _, __, name, ___, suffix=suffix: tmp_path / name.replace(".png", suffix),
            )
            action.trigger()
    with (tmp_path / "measures.csv").open(encoding="utf-8-sig") as file:
        assert [int(row["tokens"]) for row in csv.DictReader(file)] == [a.tokens, b.tokens]
    everything = json.loads((tmp_path / "corpus.json").read_text())
    assert everything["schema"] == 1 and len(everything["parallel"]["languages"]) == 22
    assert [len(list(tmp_path.glob(kind))) for kind in ("*.csv", "*.png", "*.svg")] == [5, 6, 6]
    image = QImage(str(tmp_path / "tokens-in-all.png"))
    painted = {image.pixelColor(image.width() * 3 // 4, y).name() for y in range(image.height())}
    assert set(colours().series[:2]) <= painted
    assert f"{a.tokens:,}" in "".join(ElementTree.parse(tmp_path / "tokens-in-all.svg").getroot().itertext())

    monkeypatch.setattr(files, "ask_save_file", lambda *_: tmp_path / "measures.csv" / "inside.csv")
    page.export_menu.actions()[0].trigger()
    assert "cannot be written" in page.status.problem.text()

    other = CorpusPage(page.session)
    qtbot.addWidget(other)
    other.restore_state(json.loads(json.dumps(page.save_state())))
    assert other.save_state() == page.save_state()


def test_bad_data_cancel_and_recovery(qtbot, page, settle, tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text('{"text": "a"}\n' * 60 + "{broken")
    assert page.accept_drop(path) and not page.accept_drop(model_folder(GPT2))
    settle()
    assert (
        "Line 61" in page.empty.label.text() and page.empty.isVisible() and not page.export_button.isEnabled()
    )

    path.write_text('{"text": " "}\n')
    qtbot.mouseClick(page.empty.action_button, LEFT)
    qtbot.mouseClick(page.status.cancel_button, LEFT)
    assert "cancelled" in page.verdict.label.text()
    qtbot.mouseClick(page.empty.action_button, LEFT)
    settle()
    assert page.overview.isVisible() and page.overview.comparison.results[0].words == 0


def test_latency_and_bits_per_byte_on_request(qtbot, window, page, open_tab, settle, tmp_path):
    (tmp_path / "a.txt").write_text("The hospital treated him.")
    page.accept_drop(tmp_path / "a.txt")
    window.session.open("model", str(model_folder(DISTILGPT2)))
    settle()
    qtbot.mouseClick(page.overview.score_button, LEFT)
    open_tab("Cost")
    qtbot.mouseClick(page.latency.button, LEFT)
    settle()
    assert 0.5 < page.overview.scores[0].bits_per_byte < 3
    assert [timing.tokens for timing in page.latency.timings] == [
        each.tokens for each in page.overview.comparison.results
    ]
    assert page.latency.table.isVisible()


def test_a_second_tokenizer_that_is_added_becomes_b(window, qtbot, settle):
    window.session.open("a", "example:model")
    page = window.show_page("corpus")
    qtbot.keyClicks(page.more.picker.field, "example:other-tokenizer")
    qtbot.keyClick(page.more.picker.field, Qt.Key.Key_Return)
    settle()
    assert window.session.b.source == "example:other-tokenizer"
    assert len(page.overview.comparison.results) == 2


def test_the_chat_template_switch(qtbot, window, settle, tmp_path):
    data = tmp_path / "chats.jsonl"
    data.write_text(json.dumps({"messages": [{"role": "user", "content": "Hello"}]}))
    window.session.open("a", "example:model")
    page = window.show_page("corpus")
    page.accept_drop(data)
    settle()
    plain = page.overview.comparison.results[0].tokens
    qtbot.keyClick(page.chat_template, Qt.Key.Key_Space)
    settle()
    (expected,) = measure_corpus("example:model", data, chat_template=True)
    assert page.overview.comparison.results[0].tokens == expected.tokens > plain
    assert "chat template" in page.verdict.label.text() and page.save_state()["chat_template"]
