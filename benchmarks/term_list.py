"""A list of terms and one ten times as long, from the review to the written model."""

import random
import tempfile
import time
from pathlib import Path

from harness import SHARED_DATA, Line, in_fresh_processes, peak_growth

from tokenloupe.expansion.export import write_expansion
from tokenloupe.expansion.old_rows import old_rows
from tokenloupe.expansion.order import Order
from tokenloupe.expansion.plan import make_plan, open_model
from tokenloupe.expansion.reading.dictionary import dictionary_of
from tokenloupe.expansion.recipe import Recipe, Term
from tokenloupe.expansion.review import review
from tokenloupe.expansion.rows import initial_rows
from tokenloupe.expansion.workflow import preview
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.inference.network import running

MODEL = "distilbert/distilgpt2"
USUAL = 1000


def _terms(count: int) -> tuple[Term, ...]:
    """Words of the ICD descriptions and of FLORES that the model splits, in a seeded order."""
    files = [SHARED_DATA / "icd10cm" / "descriptions.txt", *SHARED_DATA.glob("flores/*_Latn.dev")]
    words = sorted({word for file in files for word in file.read_text("utf-8").split() if word.isalpha()})
    splits = load_tokenizer(MODEL).encode_ids([f" {word}" for word in words])
    split = [word for word, ids in zip(words, splits, strict=True) if len(ids) > 1]
    return tuple(map(Term, random.Random(0).sample(split, count)))


def _expand(terms: tuple[Term, ...]) -> tuple[dict[str, float], float]:
    recipe = Recipe(MODEL, terms, data=DataSource(str(SHARED_DATA / "icd10cm" / "descriptions.txt")))
    with running(MODEL):
        dictionary_of(old_rows(*open_model(MODEL)))
    seconds = {}
    with tempfile.TemporaryDirectory() as folder, peak_growth() as megabytes:
        steps = {
            "Reviewing": lambda: review(recipe, frozenset()),
            "Reading": lambda: preview(Order(recipe), until="start"),
            "Writing": lambda: write_expansion(
                plan := make_plan(recipe), initial_rows(plan), Path(folder, "m")
            ),
        }
        for name, step in steps.items():
            started = time.perf_counter()
            step()
            seconds[name] = time.perf_counter() - started
    return seconds, megabytes()


def measure() -> list[Line]:
    (once, memory), (tenfold, more) = in_fresh_processes(_expand, (_terms(USUAL), _terms(10 * USUAL)))
    many, few = f"{10 * USUAL:,} terms", f"{USUAL:,} terms"
    lines = [Line(f"{name} {many}", tenfold[name], few, once[name], 11) for name in once]
    return [*lines, Line(f"Memory that {many} add", more, few, memory, 11, "MB")]
