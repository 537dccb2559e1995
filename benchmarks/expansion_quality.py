"""The quality figures of docs/prove.md: `python benchmarks/expansion_quality.py [CASE...]`.

Each case mines words, refines their rows with the defaults, exports, and evaluates on held-out lines. The
second leak is on FLORES' English, which nothing in tokenloupe trains or tunes on.
"""

import sys
import tempfile
from pathlib import Path

from harness import SHARED_DATA

from tokenloupe.expansion.export import export
from tokenloupe.expansion.mining import mine
from tokenloupe.expansion.proof.build import Prepared, prepare
from tokenloupe.expansion.proof.evaluation import Request, evaluate
from tokenloupe.expansion.training import Settings
from tokenloupe.expansion.proof.results import Change, Evaluation
from tokenloupe.expansion.recipe import Recipe
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.loading import load_tokenizer

ICD, GERMAN = SHARED_DATA / "icd10cm/descriptions.txt", SHARED_DATA / "flores/deu_Latn.devtest"
CASES = {  # model, corpus, words, and held-out lines
    "distilgpt2-icd": ("distilbert/distilgpt2", ICD, 100, 300),
    "pythia-icd": ("EleutherAI/pythia-70m", ICD, 100, 300),
    "pythia-german": ("EleutherAI/pythia-70m", GERMAN, 30, 40),
}
_OTHER_LINES = 50


def recipe_of(case: str) -> Recipe:
    model, data = CASES[case][0], DataSource(str(CASES[case][1]))
    return Recipe(
        model, tuple(candidate.term for candidate in mine(model, data, CASES[case][2]).candidates), data=data
    )


def score(case: str, recipe: Recipe, made: Prepared, out: Path) -> Evaluation:
    export(recipe, out, rows=made.rows, extras=made.extras, attachments=made.attachments)
    found = evaluate(Request(recipe.model, str(out), recipe.data, hold_out=True, limit=CASES[case][3]))
    print(
        f"{case}: {found.new_tokens} rows, {found.documents} lines, saved {found.saved:.1%}, bits per byte "
        f"{_change(found.quality)}, control {_change(found.control_quality)}, KL {found.drift:.3f}, "
        f"leak {found.harm.leak:.3%}, on FLORES {_other_leak(recipe.model, str(out)):.3%}",
        flush=True,
    )
    return found


def _change(change: Change) -> str:
    return f"{change.share:+.1%} ({change.interval[0]:+.1%} to {change.interval[1]:+.1%})"


def _other_leak(base: str, expanded: str) -> float:
    from tokenloupe.inference import scoring
    from tokenloupe.inference.network import load_network

    lines = (SHARED_DATA / "flores/eng_Latn.dev").read_text(encoding="utf-8").splitlines()
    old, new = load_tokenizer(base), load_tokenizer(expanded)
    texts = new.encode_ids(lines[:: len(lines) // _OTHER_LINES][:_OTHER_LINES])
    return scoring.read(load_network(expanded), old, texts, (), range(old.size, new.size)).leak


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as folder:
            wanted = recipe_of(name)
            score(name, wanted, prepare(wanted, None, Settings()), Path(folder, "expanded"))
