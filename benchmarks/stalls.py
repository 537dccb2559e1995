"""The longest stall of the window during long work, against a 16 ms timer's longest gap when idle."""

import tempfile
from pathlib import Path

from big_checkpoint import big_checkpoint
from driving import longest_gap, pause, real_window
from harness import SHARED_DATA, Line

from tokenloupe.gui.app import wait_until_filled
from tokenloupe.gui.pages import PAGE_NAMES

XLMR = "FacebookAI/xlm-roberta-base"


def measure() -> list[Line]:
    corpus = SHARED_DATA / "icd10cm" / "descriptions.txt"
    big = big_checkpoint()
    with real_window() as window, tempfile.TemporaryDirectory(dir=Path(big).parent) as scratch:
        session = window.session
        for name in (*PAGE_NAMES, "compare"):  # the pause of a page's first visit is not measured
            window.show_page(name)
            wait_until_filled()
        idle = longest_gap(lambda: pause(3))
        gaps = {}

        def during(name: str, work) -> None:
            gaps[name] = longest_gap(work)

        during("loading XLM-R", lambda: session.open_all({"a": XLMR, "b": session.b.source, "model": XLMR}))
        during("opening 1 MB of text", lambda: session.set_text(corpus.read_text()[: 10**6]))
        session.set_text("The hospital treated atherosclerosis")
        during("mapping 250,002 rows", lambda: window.show_page("embeddings"))
        window.show_page("corpus")
        during("measuring a corpus", lambda: window.page("corpus").picker.open(corpus))
        window.show_page("compare")
        during("loading the big checkpoint", lambda: session.open_all({"a": big, "model": big}))
        during("Doctor", lambda: window.show_page("doctor"))

        page = window.page("expand")
        page.restore_state({"choices": {"start": {"method": "weighted", "tokens": []}}})
        session.make_tokens(["atherosclerosis", "nondisplaced"])
        page.state.runs_network = False
        for _ in range(3):
            page.wizard.next_button.click()
            wait_until_filled()
        step = page.wizard.step
        step.folder.setText(str(Path(scratch, "expanded")))
        step.accept_risk.setChecked(True)
        during("exporting", step.export_button.click)
        assert page.state.exported, "the export failed"
    worst = max(gaps, key=gaps.get)
    return [Line(f"Longest stall during long work ({worst})", gaps[worst], "idle", idle)]
