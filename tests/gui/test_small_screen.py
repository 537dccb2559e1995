"""Every screen, filled with real results, at 1280 x 720.

SCREENS=folder saves their pictures, and DARK=1 chooses the dark theme.
"""

import json
import os
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QTabBar

import real
from behaviour_cases import TEXT, TOY, copy_of_toy, trained, write_chats
from gui.clipping import SCREEN, clipped
from served_cases import write_gguf
from tokenloupe.compare.samples import GPT2_IDS, TOOL_CHAT, sample_text
from tokenloupe.corpus.samples import CLINICAL, PARALLEL
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.gui.cache_dialog import CacheDialog
from tokenloupe.gui.dialogs import AboutDialog
from tokenloupe.gui.pages.expand.terms_dialog import TermsDialog
from tokenloupe.gui.theme import theme
from tokenloupe.gui.widgets.switch import Switch
from tokenloupe.workers.messages import Problem

SIX = (real.GPT2, real.BERT, real.T5, real.SMOL, real.PYTHIA, real.ROBERTA)


class Walk:
    def __init__(self, window, settle):
        self.window = window
        self.settle = settle
        self.faults = {}  # each with the first screen that has it
        self.seen = []

    def look(self, name, top=None):
        self.settle()
        top = top or self.window
        self.seen.append(name)
        for fault in clipped(top):
            self.faults.setdefault(fault, name)
        if folder := os.environ.get("SCREENS"):
            top.grab().save(str(Path(folder) / f"{name.replace('/', ' ')} {theme().name}.png"))

    def tabs(self, name, inside, above=(), with_switches=False):
        """Every tab in a widget, and the tabs within those."""
        self.settle()
        bars = [bar for bar in inside.findChildren(QTabBar) if bar.isVisible() and bar not in above]
        if not bars:
            self.look(name)
            for switch in inside.findChildren(Switch) if with_switches else ():
                for value in list(switch.buttons)[1:] if switch.isVisible() else ():
                    switch.choose(value)
                    self.look(f"{name}/{value}")
        for bar in bars[:1]:
            for place in range(bar.count()):
                if bar.isTabVisible(place) and bar.isTabEnabled(place):
                    bar.setCurrentIndex(place)
                    self.tabs(f"{name}/{bar.tabText(place)}", inside, (*above, bar), with_switches)
            bar.setCurrentIndex(0)

    def beside_the_panel(self, name, inside):
        """A click on any token takes 300 pixels from the page."""
        self.window.session.look_up(" hospital")
        self.tabs(f"{name} and panel", inside)
        self.window.panel.hide()

    def slides(self, name):
        self.window.present(True)
        self.window.showNormal()  # the test's screen is not the projector's
        self.settle()
        self.window.resize(*SCREEN)
        stage = self.window.stage
        while any(slide.state == "working" for slide in stage.slides):
            self.settle()
            stage.refresh()
        assert any(slide.state == "ready" for slide in stage.slides), name
        for place, slide in enumerate(stage.slides):
            stage.go_to(place)
            self.look(f"{name}/slide {slide.key}", stage)
        self.window.present(False)
        self.window.resize(*SCREEN)

    def dialog(self, name, dialog):
        assert isinstance(dialog, QDialog)
        dialog.show()
        self.look(name, dialog)
        dialog.reject()


@pytest.fixture
def walk(window, settle):
    theme().choose("dark" if os.environ.get("DARK") else "light")
    window.resize(*SCREEN)
    return Walk(window, settle)


def check(walk, least):
    assert not walk.faults, "\n".join(f"{name}: {fault}" for fault, name in walk.faults.items())
    assert len(walk.seen) >= least, walk.seen


def on_hub(repo):
    real.model_folder(repo)  # which skips the test if it cannot be had
    return repo


def test_compare_and_embeddings(walk, window):
    session = window.session
    session.open_all({"a": on_hub(real.GPT2), "b": on_hub(real.PYTHIA), "model": on_hub(real.DISTILGPT2)})
    session.open_on_compare(sample_text("Prose"))
    page = window.page("compare")
    walk.look("compare")
    page.next_card.run()
    page.marks.jump(1)
    walk.look("compare/written")
    walk.slides("compare")
    page.explain()
    walk.dialog("compare/why", page.why)
    session.set_text(GPT2_IDS)
    page.text_card.ids.setChecked(True)
    walk.look("compare/ids")
    session.set_text(sample_text("Numbers") * 3000)
    walk.look("compare/long")

    embeddings = window.show_page("embeddings")
    walk.tabs("embeddings", embeddings)
    walk.beside_the_panel("embeddings", embeddings)

    session.open_all({"a": on_hub(real.SMOL_INSTRUCT), "b": on_hub(real.SMOL_INSTRUCT)})
    session.open_on_compare(sample_text("Prose"))
    walk.look("compare/equal")
    session.open("b", TOY)
    session.open_chat_on_compare(TOOL_CHAT, TOY)
    walk.look("compare/chat")
    page.edit_template("a")
    walk.look("compare/template")
    check(walk, 16)


def test_doctor_and_behaviour(walk, window, tmp_path):
    session = window.session
    data = DataSource(
        str(write_chats(tmp_path / "chats.jsonl", ["a place for the sick. " * 9, "", "no"] * 400))
    )
    tuned = Path(copy_of_toy(tmp_path / "my-fine-tune", generation_config={"eos_token_id": 50_000}))
    (tuned / "model.safetensors").write_bytes((Path(trained("sound")) / "model.safetensors").read_bytes())
    losses = [{"step": step * 500, "loss": 2 / step} for step in range(1, 30)]
    (tuned / "trainer_state.json").write_text(json.dumps({"log_history": losses}))
    write_gguf(tuned / "tiny.gguf", "{% for m in messages %}{{ m.content }}{% endfor %}")
    page = window.show_page("doctor")
    walk.look("doctor/empty")
    session.open("model", str(tuned))
    page.inputs.max_length.setValue(32)
    session.open_on_doctor(TOY, data)
    walk.tabs("doctor", page)
    tree = page.findings.tree
    for finding in page.diagnosis.findings:
        tree.setCurrentItem(tree.findItems(finding.title, Qt.MatchFlag.MatchRecursive)[0])
        walk.look(f"doctor/{finding.code}")
    walk.slides("doctor")
    walk.beside_the_panel("doctor", page)
    page.open_repair()
    walk.look("doctor/repair", page.repair_dialog)
    page.repair_dialog.write_button.click()
    walk.dialog("doctor/repaired", page.repair_dialog)

    session.open_on_behaviour(text=TEXT, against=TOY)
    walk.look("behaviour/text")
    session.open_on_behaviour(data=data)
    walk.tabs("behaviour", window.page("behaviour"))
    walk.slides("behaviour")
    assert "behaviour/slide ranking" in walk.seen
    walk.beside_the_panel("behaviour", window.page("behaviour"))
    check(walk, 13)


def test_corpus(walk, window, qtbot, tmp_path):
    page = window.show_page("corpus")
    page.restore_state({"tokenizers": [on_hub(repo) for repo in SIX]})
    page.picker.set_source(CLINICAL.data)
    walk.tabs("corpus", page, with_switches=True)
    walk.beside_the_panel("corpus", page)
    walk.slides("corpus")
    assert len(page.tokenizers.sources) == 6

    rows = [
        {"text": line, "lang": code}
        for code in ("hin_Deva", "rus_Cyrl", "eng_Latn")
        for line in (Path(PARALLEL.data.path) / f"{code}.txt").read_text(encoding="utf-8").splitlines()
    ]
    (own := tmp_path / "own.jsonl").write_text("\n".join(map(json.dumps, rows)))
    page.picker.open(own)
    walk.look("corpus/by language")
    qtbot.mouseClick(page.overview.why_button, Qt.MouseButton.LeftButton)
    walk.look("corpus/why")
    assert page.overview.why.isVisible() and "Of the extra" in page.overview.why.sentence.text()
    check(walk, 10)


def test_the_wizard(walk, window, tmp_path):
    window.session.open("model", TOY)
    page = window.show_page("expand")
    walk.tabs("expand", page)
    page.open_wizard(["tachycardia", "metoprolol", "E11.9"])
    wizard = page.wizard
    wizard.step.picker.set_source(CLINICAL.data)
    page.state.distils = False
    for step in wizard.steps:
        walk.settle()
        assert wizard.step is step
        if step.title == "Export":
            step.folder.setText(str(tmp_path / "expanded"))
            walk.look("expand/before the export")
            step.accept_risk.setChecked(True)
            step.export_button.click()
        if step.title == "Prove":
            step.panel.evaluate_button.click()
        walk.tabs(f"expand/{step.title}", step)
        walk.beside_the_panel(f"expand/{step.title}", step)
        wizard.next_button.click()
    walk.slides("expand")
    check(walk, 15)


@pytest.mark.parametrize("way", ["language", "prune", "transplant"])
def test_the_other_ways_into_the_wizard(walk, window, qtbot, tmp_path, way):
    def click(button):
        assert button.isVisible() and button.isEnabled()
        qtbot.mouseClick(button, Qt.MouseButton.LeftButton)
        walk.settle()

    window.session.open_all({"a": TOY, "b": "example:other-tokenizer", "model": TOY})
    page = window.show_page("expand")
    wizard, out = page.wizard, tmp_path / "out"
    page.state.minutes = 0.01
    walk.settle()
    if way == "transplant":
        window.session.open_on_compare(sample_text("Prose"))
        compare = window.page("compare")
        walk.look("compare/misfit")
        click(compare.fit_button)
        assert wizard.step.title == "Check" and page.state.tokenizer == "example:other-tokenizer"
        click(wizard.back_button)
    else:
        click(page.overview.way_buttons[way])
        walk.look(f"{way}/empty")
        assert not wizard.next_button.isEnabled()
        hindi = DataSource(str(real.shared_data("flores/hin_Deva.dev")))
        wizard.step.picker.set_source(hindi if way == "language" else CLINICAL.data)
        walk.settle()
        box = wizard.step.found.budget if way == "language" else wizard.step.keep
        box.selectAll()
        qtbot.keyClicks(box, "600")
        qtbot.keyClick(box, Qt.Key.Key_Return)
    saved = page.save_state()
    for step in wizard.steps:
        assert wizard.step is step
        if step.title == "Export":
            step.folder.setText(str(out))
            step.accept_risk.setChecked(True)
            click(step.export_button)
        if step.title == "Prove":
            step.panel.limit.setValue(5)
            click(step.panel.evaluate_button)
        walk.tabs(f"{way}/{step.title}", step)
        if step.title != "Prove":
            click(wizard.next_button)
    assert step.panel.result.way == way and page.state.exported.verification.passed
    assert not any(risk in step.verdict.label.text() for risk in step.panel.result.risks)
    assert load_tokenizer(out).size == {"language": 6744, "prune": 600, "transplant": 6602}[way]
    walk.slides(way)
    order = page.state.order()
    page.restore_state(json.loads(json.dumps(saved)))
    walk.settle()
    assert page.state.order() == order
    page.close_wizard()
    window.session.open("model", str(out))
    walk.look(f"{way}/history")
    check(walk, 12)


def test_a_corpus_too_small_to_split_can_still_be_proved_on(window, settle, tmp_path):
    (data := tmp_path / "few.txt").write_text("The patient is well.\nNo fever today.\n")
    window.session.open("model", TOY)
    settle()
    page = window.show_page("expand")
    page.open_way("prune")
    page.wizard.step.picker.set_source(DataSource(str(data)))
    page.state.out = str(tmp_path / "out")
    for title in ("Check", "Preview", "Export", "Prove"):
        settle()
        page.wizard.next_button.click()
        step = page.wizard.step
        assert step.title == title
        if title == "Export":
            step.export_button.click()
    step.panel.evaluate_button.click()
    settle()
    assert step.panel.result.documents == 2 and "this very corpus" in step.panel.result.verdict


def test_dialogs(walk, window, tmp_path):
    window.show_page("compare")
    walk.dialog("about", AboutDialog(window))
    walk.dialog("cache", CacheDialog(window))
    window.show_problem(Problem.of(ValueError("It failed.")))
    walk.dialog("error", window.error_dialog)
    (terms := tmp_path / "terms.csv").write_text("term,count\n" + "tachycardia,1200\n" * 1500)
    walk.dialog("terms", TermsDialog(window, DataSource(str(terms))))
    check(walk, 4)
