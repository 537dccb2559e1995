"""The longest stall of the interface during each kind of work, against a 16 ms timer's when idle."""

import tempfile
from pathlib import Path
from statistics import median

from big_checkpoint import big_checkpoint
from driving import longest_gap, pause, real_window
from harness import SHARED_DATA, Line, in_fresh_processes

from tokenloupe.gui.afterwards import Afterwards
from tokenloupe.gui.app import wait_until_filled

XLMR = "FacebookAI/xlm-roberta-base"


def _longest_gaps(_: int) -> dict[str, float]:
    corpus, big = SHARED_DATA / "icd10cm" / "descriptions.txt", big_checkpoint()
    with real_window() as window, tempfile.TemporaryDirectory(dir=Path(big).parent) as scratch:
        session = window.session
        gaps = {"idle": longest_gap(lambda: pause(3))}

        def during(name: str, work) -> None:
            gaps[name] = longest_gap(work)

        def catch_up() -> None:
            afterwards = Afterwards(window)
            while not afterwards.finished:
                pause(0.05)

        def export() -> None:
            step.folder.setText(str(Path(scratch, "expanded")))
            step.export_button.click()

        session.set_text("The hospital treated atherosclerosis")
        during("building the other pages, after the launch", catch_up)
        during("loading XLM-R", lambda: session.open_all({"a": XLMR, "b": session.b.source, "model": XLMR}))
        during("opening 1 MB of text", lambda: session.set_text(corpus.read_text()[: 10**6]))
        session.set_text("The hospital treated atherosclerosis")
        during("mapping 250,002 rows", lambda: window.show_page("embeddings"))
        during("listing both vocabularies", lambda: window.page("embeddings").show_tab("vocabulary"))
        during("opening Corpus", lambda: window.show_page("corpus"))
        during("measuring a corpus", lambda: window.page("corpus").picker.open(corpus))
        window.show_page("compare")
        during("loading the big checkpoint", lambda: session.open_all({"a": big, "model": big}))
        during("Doctor on it", lambda: window.show_page("doctor"))
        during("opening the wizard", lambda: session.make_tokens(["atherosclerosis", "nondisplaced"]))
        wizard = window.page("expand").wizard
        while wizard.step.title != "Export":
            wizard.next_button.click()
            wait_until_filled()
        step = wizard.step
        during("exporting it", export)
        assert not step.blocker(), "the export failed"
    return gaps


def measure() -> list[Line]:
    runs = in_fresh_processes(_longest_gaps, range(3))
    gaps = {name: median(run[name] for run in runs) for name in runs[0]}
    idle = gaps.pop("idle")
    return [Line(f"Longest stall: {name}", gap, "idle", idle, 3) for name, gap in gaps.items()]
