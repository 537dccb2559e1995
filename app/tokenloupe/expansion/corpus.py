"""A corpus, split so that nothing is judged on the lines that chose it."""

import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from importlib.resources import files
from pathlib import Path

from tokenloupe.core import notes
from tokenloupe.core.errors import InputError
from tokenloupe.formats.data import DataSource, read_documents
from tokenloupe.formats.data.files import DataFiles
from tokenloupe.formats.loading import Stamp, stamp

MIN_DOCUMENTS_TO_SPLIT = 200
MAX_SAMPLE_CHARS = 40_000_000


@dataclass(frozen=True, eq=False)
class Corpus:
    """A document's own text decides its part, so the order and copies of documents change nothing.

    With too few distinct documents to split, all serve for mining and the trial, and none is held out.
    """

    mining: tuple[str, ...]  # 80%: mining, review and training
    trial: tuple[str, ...]  # 10%: choosing an initialiser
    held_out: tuple[str, ...]  # 10%: evaluation only
    documents: int  # all that were read
    sampled: int = 0  # how many were kept, if they were too many to keep all

    @property
    def training(self) -> tuple[str, ...]:
        """All but the held-out lines."""
        return self.mining + self.trial if self.held_out else self.mining

    @cached_property
    def text(self) -> str:
        return "\n".join(self.mining)

    @cached_property
    def chunks(self) -> Counter[str]:
        """What stands between spaces in the mining part, each with the space or line end before it."""
        counts: Counter[str] = Counter()
        for first in range(0, len(self.mining), 20_000):
            block = "\n" + "\n".join(self.mining[first : first + 20_000])
            counts.update(block.replace("\n", " \n").split(" "))
        return Counter({key if key[0] == "\n" else " " + key: n for key, n in counts.items() if key.strip()})


def document_hash(document: str) -> int:
    return zlib.crc32(document.encode(errors="replace"))


def even_sample(documents: Sequence[str], chars: int = 100_000) -> list[str]:
    """About so many characters, from all over the documents."""
    return [text[:chars] for text in documents[:: sum(map(len, documents)) // chars + 1]]


def split_corpus(documents: Iterable[str]) -> Corpus:
    kept: list[tuple[int, str]] = []
    limit, lowest, size, seen = 1 << 32, 1 << 32, 0, 0
    for document in documents:
        seen += 1
        if (key := document_hash(document)) < limit and document.strip():
            kept.append((key, document))
            lowest, size = min(lowest, key), size + len(document)
        while size > MAX_SAMPLE_CHARS and lowest < limit // 2:
            limit //= 2
            kept = [entry for entry in kept if entry[0] < limit]
            size = sum(len(text) for _, text in kept)
    sampled = len(kept) if limit < 1 << 32 else 0
    if len({key for key, _ in kept}) < MIN_DOCUMENTS_TO_SPLIT:
        everything = tuple(text for _, text in kept)
        return Corpus(everything, everything, (), seen, sampled)
    return Corpus(
        tuple(text for key, text in kept if key % 10 > 1),
        tuple(text for key, text in kept if key % 10 == 1),
        tuple(text for key, text in kept if key % 10 == 0),
        seen,
        sampled,
    )


def read_corpus(data: DataSource) -> Corpus:
    """Kept until its files change."""
    corpus, noted = _read_corpus(data, stamp(DataFiles(data.path).paths))
    notes.note(*noted)
    return corpus


@lru_cache(maxsize=1)
def _read_corpus(data: DataSource, _: Stamp) -> tuple[Corpus, list[str]]:
    with notes.collect() as noted:
        corpus = split_corpus(read_documents(data))
    if not corpus.mining:
        raise InputError(data.path, "It holds no text.", "Choose another file or field.")
    if corpus.sampled:
        sample = f"an even sample of {corpus.sampled:,} of its {corpus.documents:,} documents"
        noted.append(f"{Path(data.path).name}: It is large, so only {sample} is used.")
    return corpus, noted


@cache
def general_text() -> tuple[str, ...]:
    """Everyday paragraphs on no one subject, on which an expansion should change nothing."""
    return tuple((files("tokenloupe_resources") / "general.txt").read_text(encoding="utf-8").splitlines())


@cache
def everyday_english() -> tuple[str, ...]:
    """`general_text`, without its few paragraphs in languages that one might add."""
    return tuple(text for text in general_text() if " the " in text)
