"""Mining, and the export of the Llama-sized checkpoint."""

import os
import shutil
import tempfile
from pathlib import Path

from big_checkpoint import big_checkpoint
from harness import SHARED_DATA, Line, best_time, peak_growth, private_megabytes

from tokenloupe.expansion import corpus
from tokenloupe.expansion.export import write_expansion
from tokenloupe.expansion.mining import mine
from tokenloupe.expansion.plan import make_plan
from tokenloupe.expansion.recipe import Recipe
from tokenloupe.expansion.rows import initial_rows
from tokenloupe.formats.data import DataSource, read_documents
from tokenloupe.formats.loading import load_tokenizer

MODEL = "distilbert/distilgpt2"
DATA = DataSource(str(SHARED_DATA / "icd10cm" / "descriptions.txt"))


def mining() -> list[Line]:
    tokenizer = load_tokenizer(MODEL)

    def work() -> None:
        corpus._read_corpus.cache_clear()
        mine(MODEL, DATA, 100)

    encoding = best_time(lambda: tokenizer.encode_ids(list(read_documents(DATA))))
    return [
        Line("Mining 100 words from 2.4 MB", best_time(work), "reading and encoding it once", encoding, 3)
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


def measure() -> list[Line]:
    return [*export(), *mining()]
