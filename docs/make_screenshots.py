"""Take the README's screenshots from the real window: python docs/make_screenshots.py"""

import os
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

from PySide6.QtWidgets import QApplication

from tokenloupe.compare.samples import FIRST_SOURCES, sample_text
from tokenloupe.gui.app import wait_until_filled
from tokenloupe.gui.guide import TOUR_TITLES
from tokenloupe.gui.jobs import dispatcher
from tokenloupe.gui.theme import theme
from tokenloupe.gui.widgets.files import save_image
from tokenloupe.gui.window import MainWindow
from tokenloupe_resources import ROOT

IMAGES = Path(__file__).absolute().parent / "images"
# For each guided example: its pictures, and the steps to take before each.
TOUR_STOPS = ({"behaviour": 0, "doctor": 3}, {}, {"expand": 3})
FAMILIES = (
    "openai-community/gpt2",
    "EleutherAI/pythia-70m",
    "HuggingFaceTB/SmolLM2-135M",
    "FacebookAI/xlm-roberta-base",
    "google-bert/bert-base-cased",
    "google/flan-t5-small",
)


def picture_corpus(window: MainWindow) -> None:
    (folder := Path("samples")).mkdir()
    for name in ("code.jsonl", "general.txt", "parallel/hin_Deva.txt", "parallel/tur_Latn.txt"):
        shutil.copy(ROOT / "corpora" / name, folder)
    state = {"tokenizers": FAMILIES, "with_compare": False, "data": {"path": str(folder)}, "by": "language"}
    window.show_page("corpus").restore_state(state)
    wait_until_filled()
    save_image(window, IMAGES / "corpus.png")


def main() -> None:
    application = QApplication([])
    theme().choose("light")
    window = MainWindow()
    window.session.background_extras = False
    window.show()
    window.session.open_all(FIRST_SOURCES)
    window.session.open_on_compare(sample_text("Prose"))
    wait_until_filled()
    page = window.page("compare")
    page.marks.select(page.shown.mark_at(page.shown.text.index("hospital"), "b"))
    page.next_card.run()
    wait_until_filled()
    save_image(window, IMAGES / "compare.png")
    picture_corpus(window)
    for title, stops in zip(TOUR_TITLES, TOUR_STOPS, strict=True):
        window.start_tour(title)
        for name, steps in stops.items():
            for _ in range(steps):
                wait_until_filled()
                window.guide.next_button.click()
            wait_until_filled()
            if name == "expand" and (consent := window.page("expand").wizard.reader.run_button).isVisible():
                consent.click()  # a slow machine asks before it runs the model
                wait_until_filled()
            save_image(window, IMAGES / f"{name}.png")
    dispatcher().shut_down()
    application.quit()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["TOKENLOUPE_HOME"] = "."  # a relative path keeps this machine out of the pictures
        main()
