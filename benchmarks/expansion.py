"""Mining, export of the Llama-sized checkpoint, and the wizard with 5,000 terms."""

import os
import shutil
import tempfile
import time
from pathlib import Path

from big_checkpoint import big_checkpoint
from harness import SHARED_DATA, Line, best_time, peak_growth, private_megabytes

from tokenloupe.expansion import corpus
from tokenloupe.expansion.export import write_expansion
from tokenloupe.expansion.mining import mine
from tokenloupe.expansion.old_rows import old_rows
from tokenloupe.expansion.plan import make_plan, open_model
from tokenloupe.expansion.reading.dictionary import build_dictionary
from tokenloupe.expansion.reading.words import word_ids
from tokenloupe.expansion.recipe import Recipe
from tokenloupe.expansion.rows import initial_rows
from tokenloupe.formats.data import DataSource, read_documents
from tokenloupe.formats.loading import load_tokenizer

MODEL = "distilbert/distilgpt2"
DATA = DataSource(str(SHARED_DATA / "icd10cm" / "descriptions.txt"))


def mining() -> list[Line]:
    tokenizer = load_tokenizer(MODEL)

    def work(data: DataSource) -> None:
        corpus._read_corpus.cache_clear()
        mine(MODEL, data, 100)

    once, encoding = (
        best_time(lambda: work(DATA)),
        best_time(lambda: tokenizer.encode_ids(list(read_documents(DATA)))),
    )
    with tempfile.TemporaryDirectory() as folder:
        (larger := Path(folder, "ten-times.txt")).write_bytes(Path(DATA.path).read_bytes() * 10)
        tenfold = best_time(lambda: work(DataSource(str(larger))), 1)
    return [
        Line("Mining 100 words from 2.4 MB", once, "reading and encoding it once", encoding, 3),
        Line("Mining ten times the corpus", tenfold, "mining it once", once, 11),
    ]


def export() -> list[Line]:
    """From reviewed terms to the folder, without transformers' check. Both sides flush to disk."""
    model = big_checkpoint()
    terms = tuple(candidate.term for candidate in mine(model, DATA, 100).candidates)
    plan = make_plan(Recipe(model, terms, "weighted"))
    before = private_megabytes()

    def copy(out: Path) -> None:
        for file in shutil.copytree(model, out).iterdir():
            with file.open("r+b") as opened:
                os.fsync(opened.fileno())

    def timed(work) -> float:
        with tempfile.TemporaryDirectory(dir=Path(model).parent) as folder:
            return best_time(lambda: work(Path(folder, "out")), 1)

    with peak_growth() as growth:
        rounds = [
            (timed(lambda out: write_expansion(plan, initial_rows(plan), out)), timed(copy)) for _ in range(2)
        ]
    written, copied = map(min, zip(*rounds, strict=True))
    return [
        Line("Export of 100 tokens on the big checkpoint", written, "copying the folder", copied, 2),
        Line("Private memory during that export", before + growth(), "the limit", 1000, 1, "MB"),
    ]


def dictionary() -> list[Line]:
    """With the search for the depth, and with loading the network, which the baseline has done before."""
    import torch
    from transformers import AutoModel

    model = "HuggingFaceTB/SmolLM2-135M"
    old = old_rows(*open_model(model))
    word_ids(old)
    started = time.perf_counter()
    built = build_dictionary(old)
    seconds = time.perf_counter() - started
    network = AutoModel.from_pretrained(model, dtype=torch.float32, num_hidden_layers=built.depth)
    pairs = torch.tensor([[*old.tokenizer.encode_ids(["\n"])[0], i] for i in built.ids.tolist()])
    with torch.inference_mode():
        bare = best_time(lambda: [network(batch, use_cache=False) and None for batch in pairs.split(256)], 1)
    work = f"SmolLM2's dictionary of {len(pairs):,} words"
    return [Line(work, seconds, f"a bare pass of those {built.depth} layers", bare, 1.3)]


def wizard() -> list[Line]:
    from driving import longest_gap, pause, real_window, time_until, wait_until_filled

    from tokenloupe.gui.afterwards import Afterwards

    terms = [candidate.term.text for candidate in mine(MODEL, DATA, 5000).candidates]
    terms += [f"Q{number / 10:04.1f}" for number in range(5000 - len(terms))]  # the corpus has too few words

    def frame(table) -> float:
        bar, started = table.verticalScrollBar(), time.perf_counter()
        for step in range(50):
            time_until(lambda step=step: bar.setValue(step % 2 * bar.maximum()), lambda: True)
        return (time.perf_counter() - started) / 50

    with real_window() as window:
        window.session.open("model", MODEL)
        wait_until_filled()
        afterwards = Afterwards(window)
        while not afterwards.finished:
            pause(0.05)
        page, frames = window.show_page("expand"), []
        wait_until_filled()
        idle = longest_gap(lambda: pause(3))
        for size in (50, 5000):
            page.restore_state({"choices": {"minutes": 0.5}})
            page.open_wizard(terms[:size])
            page.wizard.step.picker.set_source(DATA)
            gaps = [longest_gap(page.wizard.next_button.click)]
            frames.append(frame(page.wizard.step.table))
            while page.wizard.step.title != "Preview":
                gaps.append(longest_gap(page.wizard.next_button.click))
    return [
        Line("Scrolling the review of 5,000 terms, per frame", frames[1], "with 50 terms", frames[0], 1.5),
        Line("Longest stall while 5,000 terms are reviewed and previewed", max(gaps), "when idle", idle, 3),
    ]


def measure() -> list[Line]:
    return [*export(), *mining(), *dictionary(), *wizard()]
