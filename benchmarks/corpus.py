"""Corpus measures: throughput against bare `encode_batch`, and memory at ten times the corpus."""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from harness import SHARED_DATA, Line, best_in_turns, private_megabytes

from tokenloupe.corpus.detection import detect_language
from tokenloupe.corpus.language_names import language_name
from tokenloupe.corpus.measure import compare_on_corpus
from tokenloupe.corpus.samples import CLINICAL, GENERAL
from tokenloupe.formats.data import DataSource
from tokenloupe.sources import TokenizerSource

GPT2 = "openai-community/gpt2"
_BARE_BATCH = 2000


def write_corpus(path: Path, megabytes: float) -> DataSource:
    """Real lines, each with a new word, so that the distinct words keep growing as in a real corpus."""
    files = [*SHARED_DATA.glob("flores/*_Latn.dev*")] or [
        Path(each.data.path) for each in (GENERAL, CLINICAL)
    ]
    lines = [line for file in sorted(files) for line in file.read_text(encoding="utf-8").splitlines()]
    chance = random.Random(0)
    with path.open("wb") as out:
        while out.tell() < megabytes * 1e6:
            out.write(f"{chance.choice(lines)} {''.join(chance.choices('aeioulmnrst', k=7))}\n".encode())
    return DataSource(str(path))


def throughput(source: str, data: DataSource, repeats: int = 3) -> Line:
    backend = TokenizerSource(source).open().backend
    texts = Path(data.path).read_text(encoding="utf-8").splitlines()

    def bare() -> None:
        for start in range(0, len(texts), _BARE_BATCH):
            backend.encode_batch(texts[start : start + _BARE_BATCH], add_special_tokens=False)

    ours, theirs = best_in_turns(lambda: compare_on_corpus([TokenizerSource(source)], data), bare, repeats)
    return Line(
        f"Every corpus measure on 10 MB, {source.split('/')[1]}",
        ours,
        "bare encode_batch on text already in memory",
        theirs,
        at_most=1 / 0.7,
    )


def peak_megabytes(data: DataSource) -> float:
    """Of a fresh process."""
    peak = 0.0
    child = psutil.Popen([sys.executable, __file__, data.path])
    while child.poll() is None:
        peak = max(peak, private_megabytes(child))
        time.sleep(0.02)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, child.args)
    return peak


def detection() -> Line:
    """On FLORES sentences, whose language is known."""
    right = [
        language_name(file.stem).startswith(detect_language(sentence))
        for file in SHARED_DATA.glob("flores/*.dev")
        for sentence in file.read_text(encoding="utf-8").splitlines()
    ]
    wrong = len(right) - sum(right)
    return Line("Sentences given a wrong language, or none", wrong, "all sentences", len(right), 0.02, "")


def measure() -> list[Line]:
    with tempfile.TemporaryDirectory() as folder:
        small, large = (write_corpus(Path(folder, f"{size}.txt"), size) for size in (10, 100))
        speed = throughput(GPT2, small)
        small_peak, large_peak = map(peak_megabytes, (small, large))
    return [
        speed,
        *([detection()] if (SHARED_DATA / "flores").exists() else []),
        Line("Peak memory measuring 100 MB of text", large_peak, "the same on 10 MB", small_peak, 1.25, "MB"),
    ]


if __name__ == "__main__":
    compare_on_corpus([TokenizerSource(GPT2)], DataSource(sys.argv[1]))
