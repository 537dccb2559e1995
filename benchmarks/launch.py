"""From launch to the first neighbours on screen, against a script that uses AutoTokenizer and AutoModel."""

import os
import subprocess
import sys
import tempfile
import time
from statistics import median

import psutil
from big_checkpoint import big_checkpoint
from harness import Line

# Each script prints a line when its neighbours are there, and then waits to be weighed.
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
_APP = """
import sys
from tokenloupe.cli.main import main
from tokenloupe.gui import system

def watch(offscreen, check=system.check_libraries):
    check(offscreen)
    from tokenloupe.gui.panel.row_section import ValuesBarcode
    def paint(self, event, paint=ValuesBarcode.paintEvent):
        paint(self, event)
        print("painted", flush=True)
    ValuesBarcode.paintEvent = paint

system.check_libraries = watch  # the last step before Qt is imported
a, b, model = sys.argv[1:]
main(["-a", a, "-b", b, "-m", model])
"""


def _launch(script: str, sources: tuple[str, str, str]) -> tuple[float, float]:
    """Seconds until the first line, and the proportional resident memory of all processes just then."""
    with tempfile.TemporaryDirectory() as home:
        settings = {"QT_QPA_PLATFORM": "offscreen", "HF_HUB_OFFLINE": "1", "TOKENLOUPE_HOME": home}
        started = time.perf_counter()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with psutil.Popen(
            [sys.executable, "-c", script, *sources], env=os.environ | settings, **pipes
        ) as process:
            assert process.stdout.readline(), "it ended without neighbours"
            seconds = time.perf_counter() - started
            family = [process, *process.children(recursive=True)]
            memory = [each.memory_full_info() for each in family]
            for each in family:
                each.kill()
    return seconds, sum(getattr(each, "pss", each.rss) for each in memory) / 1e6


def measure() -> list[Line]:
    gpt2, bert, xlmr = "openai-community/gpt2", "google-bert/bert-base-cased", "FacebookAI/xlm-roberta-base"
    cases = {
        "DistilGPT2": (gpt2, bert, "distilbert/distilgpt2"),
        "XLM-R": (xlmr, bert, xlmr),
        "big checkpoint": (big_checkpoint(), gpt2, big_checkpoint()),
    }
    lines = []
    for name, sources in cases.items():
        runs = [[_launch(script, sources) for script in (_APP, _BASELINE)] for _ in range(7)]
        ours, theirs = ([median(run[side][at] for run in runs) for at in (0, 1)] for side in (0, 1))
        lines.append(
            Line(f"Launch to first neighbours, {name}", ours[0], "AutoModel script", theirs[0], 1 / 8)
        )
        lines.append(
            Line(f"Memory at that moment, {name}", ours[1], "AutoModel script", theirs[1], 1 / 2, "MB")
        )
    return lines
