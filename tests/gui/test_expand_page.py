import json
from pathlib import Path

import pytest
import tokenizers
from PySide6.QtCore import QPoint, QPointF, Qt

import real
from expansion_cases import fully_read
from tokenloupe.expansion.reading.cost import ReadingCost
from tokenloupe.expansion.recipe import Start
from tokenloupe.formats.data import DataSource
from tokenloupe.gui.widgets import files

LEFT = Qt.MouseButton.LeftButton
NOTES = [
    "The osteomyelitis spread to the humerus.",
    "No thrombosis was seen, only osteomyelitis.",
    "An ulceration.",
]


@pytest.fixture
def page(window, settle):
    window.session.open("model", fully_read(real.PYTHIA))
    settle()
    return window.show_page("expand")


@pytest.fixture
def click(qtbot, settle):
    def press(widget, row=None, column=0):
        if row is None:
            qtbot.mouseClick(widget, LEFT, pos=QPoint(8, widget.height() // 2))
        else:
            cell = widget.visualRect(widget.model().index(row, column))
            qtbot.mouseClick(widget.viewport(), LEFT, pos=QPoint(cell.left() + 9, cell.center().y()))
        settle()

    return press


def test_the_whole_wizard(window, page, qtbot, settle, click, tmp_path, monkeypatch):
    wizard, state = page.wizard, page.state
    assert [step.title for step in wizard.steps] == ["Terms", "Check", "Preview", "Export", "Prove"]
    terms, review, preview, export, _ = wizard.steps
    click(page.overview.way_buttons["terms"])
    assert wizard.step is terms and not wizard.next_button.isEnabled()

    window.session.make_tokens([" E11.9"])
    (tmp_path / "list.csv").write_text(
        "term,why\nhospital,known\n<b>tachycardic</b>,markup\nMénière,accent\n"
    )
    monkeypatch.setattr(files, "ask_open_file", lambda *_: tmp_path / "list.csv")
    click(terms.import_button)
    qtbot.keyClicks(terms.markers, "<|tool|>")
    (tmp_path / "notes.txt").write_text("\n".join(NOTES))
    terms.picker.set_source(DataSource(str(tmp_path / "notes.txt")))
    click(terms.mine_button)
    assert terms.found.table.items[0].term.text == "osteomyelitis" and len(terms.found.table.items) > 1
    between = (terms.found.plot.rows[1] ** 0.5 + terms.found.plot.rows[2] ** 0.5) / 2
    at = terms.found.plot.mapFromScene(terms.found.plot.getViewBox().mapViewToScene(QPointF(between, 1)))
    qtbot.mouseClick(terms.found.plot.viewport(), LEFT, pos=at)
    assert state.budget == terms.found.budget.value() == 1 and "6 terms" in terms.verdict.label.text()

    click(wizard.next_button)
    assert "5 terms" in review.verdict.label.text() and "1 skipped" in review.verdict.label.text()
    click(review.table, 2)  # unticks it
    click(review.table, 3, 1)
    click(review.detail.variants, 0)  # Ménière without its space
    assert "4 terms" in review.verdict.label.text() and state.variants == {"Ménière": ("Ménière",)}

    state.distils = False
    click(wizard.next_button)
    click(preview.table, 3)
    assert preview.shown.term == "osteomyelitis" and preview.meaning.after.text.text()
    click(preview.meaning.star.links[0])
    assert window.session.selection.row == preview.shown.neighbours[0].id
    qtbot.keyClicks(preview.meaning.description, "pneumonia")
    qtbot.keyClick(preview.meaning.description, Qt.Key.Key_Return)
    settle()
    assert (
        preview.shown.neighbours[0].text == " pneumonia"
        and "that you gave" in preview.meaning.after.heading.text()
    )

    click(preview.table, 0)
    preview.editor.method.setCurrentText("Similar tokens")
    settle()
    assert preview.editor.tokens.edit.text().split() == [word.label for word in preview.shown.alike[:8]]
    preview.editor.tokens.edit.selectAll()
    qtbot.keyClicks(preview.editor.tokens.edit, "hospital street")
    qtbot.keyClick(preview.editor.tokens.edit, Qt.Key.Key_Return)
    settle()
    assert state.starts == {"E11.9": Start("centroid", (4675, 6406))}
    assert {each.id for each in preview.shown.neighbours[:2]} == {4675, 6406}
    preview.tabs.setCurrentWidget(preview.methods)
    settle()
    assert [bool(each.meaning) for each in preview.methods.table.items] == [True] * 6

    chosen = state.order()
    while wizard.index:
        click(wizard.back_button)
    click(wizard.step_buttons[wizard.steps.index(export)])
    assert wizard.step is export and state.order() == chosen
    export.accept_risk.setChecked(True)

    export.folder.setText(str(tmp_path))
    click(export.export_button)
    assert "not empty" in export.status.problem.text() and state.order() == chosen
    export.folder.setText(str(tmp_path / "out"))
    export.export_button.click()
    click(export.status.cancel_button)
    assert export.verdict.label.text() == "The export was cancelled. Nothing was written."
    click(export.export_button)
    assert state.exported.verification.passed and len(export.checks.items) == 8
    written = tokenizers.Tokenizer.from_file(str(tmp_path / "out" / "tokenizer.json"))
    assert len(written.encode("Ménière E11.9 osteomyelitis<|tool|>").ids) == 4
    methods = {token.term: token.method for token in state.exported.batch.tokens if token.role == "term"}
    assert methods == {
        "E11.9": "centroid",
        "Ménière": "reading",
        "<|tool|>": "reading",
        "osteomyelitis": "reading",
    }
    assert export.verdict.property("tone") != "good" and "“E11.9”" in export.verdict.label.text()

    click(export.verdict.action_button)
    assert window.stack.page_name == "compare" and Path(window.session.setup.b.source) == tmp_path / "out"
    window.show_page("expand")
    assert wizard.step is export and state.order() == chosen


@pytest.fixture
def toy(window, settle):
    window.session.open("model", "example:model")
    settle()
    return window.show_page("expand")


def choose_for_all(qtbot, preview, title):
    preview.tabs.setCurrentWidget(preview.methods)
    preview.methods.method.setCurrentText(title)
    preview.methods.method.activated.emit(0)


def test_two_clicks_lead_from_a_typed_term_to_its_neighbours(toy, qtbot, settle):
    toy.open_wizard([])
    toy.state.distils = False
    qtbot.keyClicks(toy.wizard.step.editor, "senatorial")
    for _ in range(2):
        qtbot.mouseClick(toy.wizard.next_button, LEFT)
    settle()
    assert toy.wizard.step.title == "Preview" and len(toy.wizard.step.meaning.star.neighbours) == 10


def test_choices_survive_a_workspace_and_random_rows_need_consent(window, toy, qtbot, settle, click):
    toy.open_wizard(["humerus", "puerperium", "osteomyelitis"])
    wizard, toy.state.distils = toy.wizard, False
    click(wizard.next_button)
    click(wizard.step.table, 1)
    wizard.step.pad_to.setValue(64)
    click(wizard.next_button)
    choose_for_all(qtbot, wizard.step, "Copy of a token")
    assert not wizard.next_button.isEnabled() and "token to copy" in wizard.hint.text()
    choose_for_all(qtbot, wizard.step, "Small random")
    wizard.step.methods.seed.setValue(5)
    wizard.step.training.minutes.setValue(3)
    settle()
    chosen, saved = toy.state.order(), json.loads(json.dumps(toy.save_state()))
    assert [term.text for term in chosen.recipe.terms] == ["humerus", "osteomyelitis"]
    assert (chosen.recipe.seed, chosen.recipe.pad_to, chosen.minutes) == (5, 64, 3)

    toy.restore_state({})
    assert not toy.state.terms() and not toy.is_wizard_open
    toy.restore_state(saved)
    click(wizard.next_button)
    assert toy.state.order() == chosen
    click(wizard.step_buttons[3])
    assert not wizard.step.export_button.isEnabled()
    click(wizard.step.accept_risk)
    assert wizard.step.export_button.isEnabled()

    window.session.open("model", str(real.model_folder(real.MINILM)))
    settle()
    assert wizard.index == 0 and toy.state.review is None and len(toy.state.terms()) == 3


def test_a_large_model_is_run_only_if_the_user_agrees(toy, settle, click):
    toy.open_wizard(["senatorial"])
    wizard, reader = toy.wizard, toy.wizard.reader
    reader.show()  # as if its job were under way
    click(wizard.next_button)
    reader.job.finished.emit(ReadingCost(4096, 90_000, False, 280, 16_060_000_000))
    click(wizard.next_button)
    assert (
        "4,096 of its 90,000 words once, in about 5 min, after a download of 16.1 GB"
        in reader.sentence.text()
    )
    assert toy.state.earlier is None and not wizard.next_button.isEnabled()
    click(reader.skip_button)
    preview = wizard.step
    assert preview.shown.method == "weighted" and "Meaning was not checked" in preview.verdict.label.text()
    toy.state.distils = False
    click(preview.verdict.action_button)
    assert preview.shown.method == "reading" and toy.state.prepared.is_asked


def test_without_a_model_the_terms_wait(window):
    window.session.make_tokens(["humerus"])
    wizard = window.page("expand").wizard
    assert wizard.step.editor.toPlainText() == "humerus"
    assert not wizard.next_button.isEnabled() and "model" in wizard.hint.text()
