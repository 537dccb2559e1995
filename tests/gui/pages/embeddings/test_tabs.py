import json

import numpy as np
from PySide6.QtCore import QPoint, Qt

from tokenloupe.api.vocabulary import compare_vocabularies, find_untrained
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.gui.pages.embeddings import EmbeddingsPage
from tokenloupe.gui.widgets.chip_flow import ChipFlow
from vocabulary_models import MODEL, OTHER, shifted_from, with_spec

LEFT = Qt.MouseButton.LeftButton


def cells(table, title):
    (column,) = (column for column in table.source.columns if column.title == title)
    return [column.text(item) for item in table.items]


def click_first_row(qtbot, table):
    qtbot.mouseClick(table.viewport(), LEFT, pos=table.visualRect(table.model().index(0, 0)).center())


def test_filters_show_what_the_command_counts(page, settle):
    tab, overlap = page.show_tab("vocabulary"), compare_vocabularies(MODEL, OTHER)
    settle()
    assert tab.verdict.label.text() == overlap.summary
    expected = {
        name: getattr(overlap, name.replace("-", "_")) for name in ("shared", "moved", "only-a", "only-b")
    }
    for name, tokens in (expected | {"same-id": overlap.same_id, "special": 8, "added": 8}).items():
        tab.filter.choose(name)
        assert len(tab.table.items) == tab.ids.plot.cloud.look.emphasis.sum() == tokens
    tab.filter.choose("unreachable")
    settle()
    assert dict(zip(cells(tab.table, "Token"), cells(tab.table, "ID in A"), strict=True))["<FF>"].startswith(
        "⊘"
    )
    tab.script.choose("No letters")
    assert set(cells(tab.table, "Script")) == {"–"}


def test_searching_sorting_and_selecting(page, window, settle, qtbot):
    tab, a, b = page.show_tab("vocabulary"), load_tokenizer(MODEL), load_tokenizer(OTHER)
    settle()
    qtbot.keyClicks(tab.search.field, " hospital")
    click_first_row(qtbot, tab.table)
    assert (window.session.selection.a, window.session.selection.b) == (
        a.find(" hospital"),
        b.find("hospital"),
    )
    tab.search.field.clear()
    tab.search.mode.choose("regex")
    qtbot.keyClicks(tab.search.field, "^ (cat|dog")
    settle()
    assert "not a valid regular expression" in tab.tally.text()
    qtbot.keyClicks(tab.search.field, "|arm)$")
    settle()
    header = tab.table.horizontalHeader()
    for expected in (["·arm", "·cat", "·dog"], ["·dog", "·cat", "·arm"]):
        qtbot.mouseClick(header.viewport(), LEFT, pos=QPoint(20, 8))
        assert cells(tab.table, "Token") == expected
    tab.search.mode.choose("id")
    tab.search.field.setText("6599")
    assert cells(tab.table, "ID in B") == ["6599"]


def test_a_shift_by_one_is_plotted_as_a_step(page, window, settle, tmp_path):
    tab = page.show_tab("vocabulary")
    window.session.open("b", with_spec(tmp_path / "shifted", shifted_from(6000)))
    settle()
    x, y = tab.ids.plot.cloud.xy[:6144].T
    assert tab.ids.axis.key == "shift"
    assert np.array_equal(y, x >= 6000)


def test_family_cards_show_markup_as_text_and_link_their_tokens(page, window, settle, qtbot, tmp_path):
    def edit(spec):
        spec["added_tokens"][1]["content"] = "<img src='x'><s>"
        spec["model"]["vocab"]["<img src='x'><s>"] = spec["model"]["vocab"].pop("<|im_start|>")

    tab = page.show_tab("families")
    window.session.open("a", with_spec(tmp_path / "markup", edit))
    settle()
    assert tab.verdict.label.text().startswith(
        "markup is byte-level BPE and other-tokenizer is WordPiece; they differ on"
    )
    (specials,) = (
        flow for flow in tab.findChildren(ChipFlow) if flow.accessibleName() == "Special tokens of A"
    )
    assert specials.chips[1].label == "<img·src='x'><s>"
    qtbot.mouseClick(specials, LEFT, pos=specials.boxes[0].center())
    assert window.session.selection.a == 0


def test_under_trained_tokens_are_listed_scanned_for_and_tested(page, window, settle, qtbot, tmp_path):
    tab, expected = page.show_tab("untrained"), find_untrained(MODEL)
    settle()
    worst = expected.tokens[0]
    assert tab.verdict.label.text() == expected.summary
    assert len(tab.chart.plot.cloud.xy) == 6144
    click_first_row(qtbot, tab.table)
    assert window.session.selection.row == worst.id
    (tmp_path / "corpus.txt").write_text(f"One line.\nA{worst.text}")
    assert page.accept_drop(tmp_path / "corpus.txt")
    settle()
    assert cells(tab.table, "In corpus")[:2] == ["1", "0"]
    qtbot.mouseClick(tab.repeat_button, LEFT)
    settle()
    assert cells(tab.table, "Repeats")[0].endswith("%")
    assert "ordinary tokens" in tab.findings.text()
    tab.picker.set_source(DataSource(str(tmp_path / "missing.txt")))
    settle()
    assert "In corpus" not in [column.title for column in tab.table.source.columns]


def test_each_tab_says_what_it_lacks_and_drops_old_results(page, window, settle, tmp_path):
    for name in ("vocabulary", "families", "untrained"):
        page.show_tab(name)
        settle()
    for slot in ("a", "b", "model"):
        window.session.open(slot, "")
    for name in ("map", "vocabulary", "families", "untrained"):
        tab = page.show_tab(name)
        assert tab.verdict.label.text().startswith("Open a")
        assert not tab.content.isVisible()
    window.session.open("model", str(tmp_path))
    settle()
    assert page.untrained.verdict.label.text() == "The model did not open."
    window.session.open("b", OTHER)
    page.show_tab("vocabulary")
    settle()
    assert page.vocabulary.verdict.label.text().startswith("other-tokenizer has 6,600 tokens.")


def test_choices_survive_a_workspace_and_odd_ones_are_ignored(page, window, qtbot):
    page.map.options["colour"].choose("norm")
    page.vocabulary.filter.choose("moved")
    page.vocabulary.search.field.setText("ing")
    page.show_tab("families")
    state = json.loads(json.dumps(page.save_state()))
    fresh = EmbeddingsPage(window.session)
    qtbot.addWidget(fresh)
    assert fresh.save_state() != state
    fresh.restore_state(state)
    assert fresh.save_state() == state
    fresh.restore_state({"tab": 3, "map": {"colour": "plaid", "layout": []}, "untrained": {"data": 1}})
    assert fresh.save_state() == state
