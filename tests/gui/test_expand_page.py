import json
from pathlib import Path

import pytest
import tokenizers
from PySide6.QtCore import QPoint, QPointF, Qt

import real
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
    window.session.open("model", str(real.model_folder(real.PYTHIA)))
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
    terms, review, initialise, preview, export = (
        next(step for step in wizard.steps if step.title == title)
        for title in ("Terms", "Review", "Initialise", "Preview", "Export")
    )
    click(page.overview.start_button)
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
    assert terms.table.items[0].term.text == "osteomyelitis" and len(terms.table.items) > 1
    between = (terms.plot.rows[1] ** 0.5 + terms.plot.rows[2] ** 0.5) / 2
    at = terms.plot.mapFromScene(terms.plot.getViewBox().mapViewToScene(QPointF(between, 1)))
    qtbot.mouseClick(terms.plot.viewport(), LEFT, pos=at)
    assert state.budget == terms.budget.value() == 1 and "6 terms" in terms.verdict.label.text()

    click(wizard.next_button)
    assert "5 terms" in review.verdict.label.text() and "1 skipped" in review.verdict.label.text()
    click(review.table, 2)  # unticks it
    click(review.table, 3, 1)
    click(review.detail.variants, 0)  # Ménière without its space
    assert "4 terms" in review.verdict.label.text() and state.variants == {"Ménière": ("Ménière",)}

    click(wizard.next_button)
    click(initialise.invitation.action_button)
    assert len(initialise.scores.items) == 5 and state.start.method == state.trial.recommended
    click(initialise.buttons["mean"])
    click(initialise.table, 0)
    initialise.editor.method.setCurrentText("Similar tokens")
    settle()
    assert len(initialise.editor.tokens.edit.text().split()) == 8
    initialise.editor.tokens.edit.selectAll()
    qtbot.keyClicks(initialise.editor.tokens.edit, "hospital street")
    qtbot.keyClick(initialise.editor.tokens.edit, Qt.Key.Key_Return)
    settle()
    assert state.starts == {"E11.9": Start("centroid", (4675, 6406))}

    click(wizard.next_button)
    assert {each.id for each in preview.comparison.trained["centroid"][:2]} == {4675, 6406}
    click(preview.table, 3)
    before = QPointF(preview.map.position)
    preview.editor.method.setCurrentText("Weighted pieces")
    qtbot.waitUntil(lambda: preview.map.position == QPointF(*preview.comparison.positions["weighted"]))
    assert preview.map.position != before and preview.name.text() == "·osteomyelitis"
    click(preview.grid, 0)
    assert window.session.selection.row == preview.comparison.trained["weighted"][0].id

    chosen = state.recipe()
    while wizard.index:
        click(wizard.back_button)
    click(wizard.step_buttons[wizard.steps.index(export)])
    assert wizard.step is export and state.recipe() == chosen and state.trial

    export.folder.setText(str(tmp_path))
    click(export.export_button)
    assert "not empty" in export.status.problem.text() and state.recipe() == chosen
    export.folder.setText(str(tmp_path / "out"))
    click(export.export_button)
    assert state.exported.verification.passed and len(export.checks.items) == 8
    written = tokenizers.Tokenizer.from_file(str(tmp_path / "out" / "tokenizer.json"))
    assert len(written.encode("Ménière E11.9 osteomyelitis<|tool|>").ids) == 4
    methods = {token.term: token.method for token in state.exported.batch.tokens if token.role == "term"}
    assert methods == {
        "E11.9": "centroid",
        "Ménière": "mean",
        "<|tool|>": "mean",
        "osteomyelitis": "weighted",
    }

    click(export.verdict.action_button)
    assert window.page_name == "compare" and Path(window.session.setup.b.source) == tmp_path / "out"
    window.show_page("expand")
    assert wizard.step is export and state.recipe() == chosen


def test_choices_survive_a_workspace_and_random_rows_need_consent(window, page, settle, click):
    page.open_wizard(["humerus", "puerperium", "osteomyelitis"])
    wizard = page.wizard
    click(wizard.next_button)
    click(wizard.step.table, 1)
    click(wizard.next_button)
    click(wizard.step.buttons["copy"])
    assert not wizard.next_button.isEnabled() and "token to copy" in wizard.hint.text()
    click(wizard.step.buttons["random"])
    wizard.step.seed.setValue(5)
    chosen, saved = page.state.recipe(), json.loads(json.dumps(page.save_state()))

    page.restore_state({})
    assert not page.state.terms() and not page.is_wizard_open
    page.restore_state(saved)
    click(wizard.next_button)
    assert page.state.recipe() == chosen and [term.text for term in chosen.terms] == [
        "humerus",
        "osteomyelitis",
    ]
    click(wizard.step_buttons[[step.title for step in wizard.steps].index("Export")])
    assert not wizard.step.export_button.isEnabled()
    click(wizard.step.accept_risk)
    assert wizard.step.export_button.isEnabled()

    window.session.open("model", str(real.model_folder(real.MINILM)))
    settle()
    assert wizard.index == 0 and page.state.review is None and len(page.state.terms()) == 3


def test_without_a_model_the_terms_wait(window):
    window.session.make_tokens(["humerus"])
    wizard = window.page("expand").wizard
    assert wizard.step.editor.toPlainText() == "humerus"
    assert not wizard.next_button.isEnabled() and "model" in wizard.hint.text()
