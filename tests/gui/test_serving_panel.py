"""Export's table of runtimes and its GGUF button, with a stand-in for the converter."""

from pathlib import Path

from PySide6.QtCore import Qt

import real
from tokenloupe.gui.pages.expand.serving_panel import ServingPanel
from tokenloupe.gui.widgets import files
from tokenloupe.serving.runtimes import Runtime

_CONVERTER = """
import shutil, sys
class ModelBase: pass
def main(): shutil.copyfile({gguf!r}, sys.argv[sys.argv.index("--outfile") + 1])
"""


def test_the_button_converts_and_the_table_says_whether_the_ids_held(
    window, qtbot, settle, tmp_path, monkeypatch
):
    monkeypatch.setenv("TOKENLOUPE_HOME", str(tmp_path / "home"))
    (checkout := tmp_path / "llama.cpp").mkdir()
    script = _CONVERTER.format(gguf=str(real.shared_data("gguf/ggml-vocab-gpt-2.gguf")))
    (checkout / "convert_hf_to_gguf.py").write_text(script)
    folders, notices = [tmp_path, checkout], []
    monkeypatch.setattr(files, "ask_folder", lambda *_: folders.pop(0))
    monkeypatch.setattr(files, "ask_save_file", lambda *_: tmp_path / "model.gguf")
    monkeypatch.setattr(window.session, "notify", notices.append)
    qtbot.addWidget(panel := ServingPanel(window.session))
    panel.show()

    def convert(model):
        panel.show_model(str(model), [Runtime("llama.cpp", "not-checked")], None)
        qtbot.mouseClick(panel.convert_button, Qt.MouseButton.LeftButton)
        settle()
        return panel.table.items[-1]

    assert convert(real.model_folder(real.DISTILGPT2)).status == "not-checked"
    assert "not a checkout of llama.cpp" in notices[0] and not (tmp_path / "model.gguf").exists()
    assert convert(real.model_folder(real.DISTILGPT2)).status == "same"
    assert (tmp_path / "model.Modelfile").read_text().startswith("FROM ./model.gguf\n")

    (tmp_path / "model.Modelfile").write_text("mine")
    wrong = convert("example:model")  # the stand-in writes GPT-2's vocabulary whatever it is given
    assert wrong.status == "differs" and wrong.expected != wrong.found and wrong.text
    assert panel.outcome.property("tone") == "bad"
    assert (
        Path(tmp_path, "model.Modelfile").read_text() == "mine" and (tmp_path / "model-2.Modelfile").is_file()
    )
    assert [entry.name for entry in checkout.iterdir()] == ["convert_hf_to_gguf.py"]
