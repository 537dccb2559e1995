import csv
import json
from xml.etree import ElementTree

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage

from gui.clipping import SCREEN, clipped
from real import BERT, DISTILGPT2, FLAN, GPT2, PYTHIA, ROBERTA, SMOL, model_folder
from tokenloupe.api.corpus import measure_corpus
from tokenloupe.compare.samples import BUILT_IN_SOURCES
from tokenloupe.corpus.samples import CLINICAL, CODE
from tokenloupe.gui.pages.corpus import CorpusPage
from tokenloupe.gui.pages.corpus.splits import token_boxes
from tokenloupe.gui.theme import colours
from tokenloupe.gui.widgets import files

LEFT = Qt.MouseButton.LeftButton
ENTER = Qt.Key.Key_Return
MODEL, OTHER = "example:model", "example:other-tokenizer"


@pytest.fixture
def page(qtbot, window, settle):
    window.session.open("a", str(model_folder(GPT2)))
    window.session.open("b", str(model_folder(FLAN)))
    made = window.show_page("corpus")
    made.picker.set_source(CLINICAL.data)
    for entry, name in zip(made.tokenizers.entries, ("gpt2", "flan"), strict=True):
        retype(qtbot, entry.name, name)
    settle()
    return made


@pytest.fixture
def open_tab(qtbot, page, settle):
    def click(title, view=None):
        index = next(at for at in range(page.tabs.count()) if page.tabs.tabText(at) == title)
        qtbot.mouseClick(page.tabs, LEFT, pos=page.tabs.tabRect(index).center())
        if view:
            qtbot.mouseClick(page.more.switch.buttons[view], LEFT)
        settle()

    return click


def retype(qtbot, field, text):
    field.selectAll()
    qtbot.keyClicks(field, str(text))
    qtbot.keyClick(field, ENTER)


def add(qtbot, page, source):
    page.tokenizers.picker.field.setText(str(source))
    qtbot.keyClick(page.tokenizers.picker.field, ENTER)


def listed(page):
    return [entry.source.source for entry in page.tokenizers.entries]


def cell(table, row, column):
    return table.visualRect(table.model().index(row, column))


def test_tokenizers_that_are_added_in_a_row_all_stay(qtbot, window, settle):
    page = window.show_page("corpus")
    assert page.empty.action_button.isVisible() and not page.export_button.isEnabled()
    for source in (MODEL, "/no/such/tokenizer.json", OTHER):
        add(qtbot, page, source)
    assert page.tokenizers.is_loading
    settle()
    assert [result.tokenizer for result in page.comparison.results] == [MODEL, OTHER]
    assert "/no/such" in page.tokenizers.problems.text() and not window.session.a.source

    measured = page.comparison
    qtbot.mouseClick(page.tokenizers.entries[1].remove_button, LEFT)
    assert page.comparison is measured and not page.tokenizers.problems.isVisible()
    qtbot.mouseClick(page.tokenizers.entries[0].remove_button, LEFT)
    settle()
    assert [result.tokenizer for result in page.comparison.results] == [OTHER]


def test_the_list_follows_compare_until_it_is_changed(qtbot, window, settle):
    page, gpt2 = window.show_page("corpus"), str(model_folder(GPT2))
    window.session.open("a", MODEL)
    assert listed(page) == [MODEL]
    add(qtbot, page, OTHER)
    window.session.open("a", gpt2)
    assert listed(page) == [MODEL, OTHER]
    page.restore_state(
        {"tokenizers": [OTHER], "cost": {"price": {OTHER: 2}}}
    )  # as earlier releases stored it
    assert listed(page) == [gpt2, OTHER] and page.cost.currency.currentText() == ""

    page.restore_state({})
    window.session.open_all(BUILT_IN_SOURCES)
    assert len(listed(page)) == 2
    add(qtbot, page, gpt2)
    assert listed(page) == [gpt2]
    settle()


def test_the_winner_has_the_name_that_is_typed(qtbot, page):
    a, b = measure_corpus([model_folder(GPT2), model_folder(FLAN)], CLINICAL.data.path)
    margin = f"{1 - a.tokens / b.tokens:.1%}"
    assert page.verdict.label.text().startswith(f"gpt2 wins: it needs {margin} fewer tokens than flan")
    retype(qtbot, page.tokenizers.entries[0].name, "<b>Ours")
    assert page.verdict.label.text().startswith("<b>Ours wins") and not page.job.running
    assert [bar.name for bar in page.overview.chart.bars] == ["✓ <b>Ours", "flan"]
    add(qtbot, page, "/no/such/tokenizer.json")
    assert page.verdict.label.text().startswith("<b>Ours wins") and not page.job.running


def test_a_corpus_is_broken_down_as_chosen(qtbot, page, settle, tmp_path):
    rows = [{"text": "The cat sat.", "team": "red"}, {"text": "Der Hund schläft im Garten.", "team": "blue"}]
    (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    page.accept_drop(path)
    settle()
    assert not page.overview.table.isVisible()
    qtbot.keyClick(page.breakdown, Qt.Key.Key_End)
    settle()
    assert [row.name for row in page.overview.table.items] == ["blue", "red"]
    assert "flan wins on blue" in page.overview.sentence.text() and page.save_state()["by"] == "team"
    page.picker.set_source(CODE.data)  # it has no such column, but one of languages
    settle()
    assert page.breakdown.currentText() == "By language" and page.overview.table.items[0].name == "Python"


def test_words_and_documents_lead_to_other_pages(qtbot, window, page, open_tab):
    session, table, pages, terms = window.session, page.more.words.table, [], []
    for signal, heard in ((session.page_requested, pages), (session.expansion_requested, terms)):
        signal.disconnect()
        signal.connect(heard.append)
    open_tab("More", "words")
    first, second = table.items[1:3]
    qtbot.mouseClick(table.viewport(), LEFT, pos=cell(table, 1, 1).center())
    qtbot.mouseClick(table.viewport(), LEFT, Qt.KeyboardModifier.ControlModifier, cell(table, 2, 0).center())
    qtbot.mouseClick(page.more.words.wizard_button, LEFT)
    assert terms == [[first.text, second.text]] and not pages

    box, _ = list(token_boxes(first.splits[1], cell(table, 1, 4)))[-1]
    qtbot.mouseClick(table.viewport(), LEFT, pos=box.center())
    assert session.selection.b == first.splits[1].ids[-1]
    qtbot.mouseClick(table.viewport(), LEFT, pos=cell(table, 1, 0).center())
    assert (session.text, pages) == (" " + first.text, ["compare"])

    open_tab("More", "documents")
    documents = page.more.documents.table
    qtbot.mouseClick(documents.viewport(), LEFT, pos=cell(documents, 0, 1).center())
    assert session.text == documents.items[0].text


def test_cost_languages_and_exports(qtbot, page, open_tab, settle, tmp_path, monkeypatch):
    open_tab("Cost")
    retype(qtbot, page.cost.currency.lineEdit(), "SEK")
    for rate, typed in (("price", "2"), ("volume", "1000000")):
        retype(qtbot, page.cost.inputs[rate][0], typed)
    a, b = page.comparison.results
    assert f"it costs SEK {2 * (b.tokens - a.tokens) / a.documents:.2f}" in page.verdict.label.text()

    open_tab("Languages")
    assert page.verdict.label.text().startswith("gpt2 wins across 22 languages")
    menu, table = page.languages.menu, page.languages.table
    menu.popup(page.pos())
    qtbot.mouseClick(menu.none_button, LEFT)
    for name in ("Hindi", "Turkish"):
        menu.list.setCurrentItem(menu.list.findItems(name, Qt.MatchFlag.MatchExactly)[0])
        qtbot.keyClick(menu.list, Qt.Key.Key_Space)
    menu.close()
    settle()
    assert [row.name for row in table.items[1:]] == ["English", "Hindi", "Turkish"]
    qtbot.mouseClick(table.viewport(), LEFT, pos=cell(table, 2, 2).center())
    assert page.languages.why.sentence.text().startswith("flan loses")
    qtbot.keyClick(table, Qt.Key.Key_Left)
    assert "broken characters" in page.languages.why.sentence.text()
    assert all(flow.chips for flow in page.languages.why.examples)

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
    assert everything["corpus"]["decision"]["winner"] == "gpt2" and len(everything["parallel"]["gini"]) == 2
    assert [len(list(tmp_path.glob(kind))) for kind in ("*.csv", "*.png", "*.svg")] == [5, 7, 7]
    image = QImage(str(tmp_path / "tokens-for-the-whole-corpus.png"))
    assert colours().a_edge in {image.pixelColor(image.width() // 2, y).name() for y in range(image.height())}
    drawing = ElementTree.parse(tmp_path / "tokens-for-the-whole-corpus.svg").getroot()
    assert f"{a.tokens:,}" in "".join(drawing.itertext())

    monkeypatch.setattr(files, "ask_save_file", lambda *_: tmp_path / "measures.csv" / "inside.csv")
    page.export_menu.actions()[0].trigger()
    assert "cannot be written" in page.status.problem.text()

    other = CorpusPage(page.session)
    qtbot.addWidget(other)
    other.restore_state(state := json.loads(json.dumps(page.save_state())))
    assert other.save_state() == state and other.tokenizers.names == ("gpt2", "flan")
    assert (state["languages"], state["cost"]["currency"]) == (["hin_Deva", "tur_Latn"], "SEK")


def test_six_tokenizers_fit_a_small_screen(qtbot, window, page, settle):
    window.resize(*SCREEN)
    for repo in (ROBERTA, BERT, PYTHIA, SMOL):
        add(qtbot, page, model_folder(repo))
        retype(qtbot, page.tokenizers.entries[-1].name, repo.partition("/")[2])
    page.picker.set_source(CODE.data)
    settle()
    page.cost.inputs["price"][0].setValue(15)
    page.cost.inputs["volume"][0].setValue(1e10)
    assert len(page.comparison.results) == 6
    for tab in ("overview", "languages", "habits", "cost", *page.more.switch.buttons):
        page.show_tab(tab)
        settle()
        assert not clipped(window), tab

    page.show_tab("languages")
    page.languages.table.choose_cell(2, 5)
    chips = page.languages.why.examples[1]
    qtbot.mouseClick(chips, LEFT, pos=chips.boxes[0].center())
    settle()
    assert window.panel.heading.text() == chips.chips[0].label and not clipped(window)
    qtbot.mouseClick(page.languages.compare_button, LEFT)
    assert window.session.a.source == str(model_folder(SMOL)) and len(listed(page)) == 6


def test_bad_data_cancel_and_recovery(qtbot, page, settle, tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text('{"text": "a"}\n' * 60 + "{broken")
    assert page.accept_drop(path) and page.accept_drop(model_folder(ROBERTA)) and len(listed(page)) == 3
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
    assert page.overview.isVisible() and page.comparison.results[0].words == 0


def test_latency_and_bits_per_byte_on_request(qtbot, window, page, open_tab, settle, tmp_path):
    (tmp_path / "a.txt").write_text("The hospital treated him.")
    page.accept_drop(tmp_path / "a.txt")
    window.session.open("model", str(model_folder(DISTILGPT2)))
    settle()
    open_tab("More", "measures")
    qtbot.mouseClick(page.more.measures.score_button, LEFT)
    open_tab("More", "latency")
    qtbot.mouseClick(page.more.latency.button, LEFT)
    settle()
    assert 0.5 < page.more.measures.scores[0].bits_per_byte < 3
    assert [timing.tokens for timing in page.more.latency.timings] == [
        each.tokens for each in page.comparison.results
    ]
    assert page.more.latency.chart.isVisible()


def test_the_chat_template_switch(qtbot, window, settle, tmp_path):
    data = tmp_path / "chats.jsonl"
    data.write_text(json.dumps({"messages": [{"role": "user", "content": "Hello"}]}))
    window.session.open("a", "example:model")
    page = window.show_page("corpus")
    page.accept_drop(data)
    settle()
    plain = page.comparison.results[0].tokens
    qtbot.keyClick(page.chat_template, Qt.Key.Key_Space)
    settle()
    (expected,) = measure_corpus("example:model", data, chat_template=True)
    assert page.comparison.results[0].tokens == expected.tokens > plain
    assert "chat template" in page.verdict.label.text() and page.save_state()["chat_template"]
