"""From process start until a first keystroke has its tokens on screen, against a script."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil
from harness import Line

_SOURCES = "openai-community/gpt2", "google-bert/bert-base-cased", "distilbert/distilgpt2"
_SCRIPT = "an AutoModel script"

# Each script prints a line when it has its answer, and then waits to be weighed.
_BASELINE = """
import sys, torch
from transformers import AutoModel, AutoTokenizer
a, b, model = sys.argv[1:]
text = "Turkey's economy grew"
ids = [AutoTokenizer.from_pretrained(each)(text, add_special_tokens=False).input_ids for each in (a, b)]
rows = AutoModel.from_pretrained(model).get_input_embeddings().weight.detach()
units = torch.nn.functional.normalize(rows, dim=1)
print([(units @ units[each[0]]).topk(11).indices.tolist() for each in ids], flush=True)
input()
"""
# The key is pressed once the first screen is whole: both lanes, the rows' verdicts and the neighbours.
_APP = """
import sys
from tokenloupe.cli.main import main
from tokenloupe.gui import system

def watch(import_qt=system.import_qt):
    import_qt()
    from PySide6.QtCore import QCoreApplication, QEvent, Qt
    from PySide6.QtGui import QKeyEvent
    from tokenloupe.gui.pages.compare.lanes_view import LanesView
    from tokenloupe.gui.widgets.barcode import Barcode

    before = []
    def paint_barcode(self, event, paint=Barcode.paintEvent):
        paint(self, event)
        if not before:
            editor = self.window().page("compare").editor
            before.append(editor.text)
            key = QKeyEvent(QEvent.Type.KeyPress, Qt.Key.Key_X, Qt.KeyboardModifier.NoModifier, "x")
            QCoreApplication.postEvent(editor, key)

    def paint_lanes(self, event, paint=LanesView.paintEvent):
        paint(self, event)
        shown = self.shown
        if before and shown and shown.text == "x" + before[0]:
            if len(shown.lanes) == 2 and shown.columns.comparison.assessment:
                print("painted", flush=True)

    Barcode.paintEvent = paint_barcode
    LanesView.paintEvent = paint_lanes

system.import_qt = watch  # so that Qt is imported no earlier than in a real launch
a, b, model = sys.argv[1:]
main(["-a", a, "-b", b, "-m", model])
"""


def _launch(script: str) -> tuple[float, float]:
    """Seconds until the first line, and the proportional resident memory of all processes just then."""
    with tempfile.TemporaryDirectory() as home:
        settings = {"QT_QPA_PLATFORM": "offscreen", "HF_HUB_OFFLINE": "1", "TOKENLOUPE_HOME": home}
        started = time.perf_counter()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with psutil.Popen(
            [sys.executable, "-c", script, *_SOURCES], env=os.environ | settings, **pipes
        ) as process:
            assert process.stdout.readline(), "it ended without an answer"
            seconds = time.perf_counter() - started
            family = [process, *process.children(recursive=True)]
            memory = [each.memory_full_info() for each in family]
            for each in family:
                each.kill()
    return seconds, sum(getattr(each, "pss", each.rss) for each in memory) / 1e6


def measure(rounds: int = 5) -> list[Line]:
    compileall.compile_dir(Path(__file__).parents[1] / "app", quiet=1)  # as an install does, and as torch is
    runs = [(_launch(_APP), _launch(_BASELINE)) for _ in range(rounds)]
    ours, theirs = ([median(run[side][at] for run in runs) for at in (0, 1)] for side in (0, 1))
    return [
        Line(
            "Launch on DistilGPT2, until a first keystroke has its tokens", ours[0], _SCRIPT, theirs[0], 1 / 6
        ),
        Line("Memory at that moment", ours[1], _SCRIPT, theirs[1], unit="MB"),
    ]
