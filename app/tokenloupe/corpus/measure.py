"""The jobs: measuring tokenizers on a corpus, and encoding one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tokenloupe.core import notes, progress
from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.corpus.batch import Batch, in_batches
from tokenloupe.corpus.chats import ChatReader
from tokenloupe.corpus.names import short_names
from tokenloupe.corpus.results import CorpusComparison, CorpusResult
from tokenloupe.corpus.scan import scan
from tokenloupe.corpus.tally import Tally
from tokenloupe.corpus.verdict import corpus_verdict
from tokenloupe.corpus.words import DifferingDocuments, WordCounter, WordSplits
from tokenloupe.formats.data import DataReader, DataSource, decoder_of
from tokenloupe.sources import TokenizerSource

UNSPACED_NOTE = (
    "Much of this text is written without spaces, so measures by word mean little: use bytes per token."
)


def measure_corpus(
    sources: Sequence[TokenizerSource], data: DataSource, chat_template: bool = False
) -> list[CorpusResult]:
    """Every measure, for each tokenizer. With `chat_template`, each counts chats through its own."""
    with notes.collect() as noted:
        run = _Run(sources, data, chat_template)
        for _ in run.batches():
            pass
    return [replace(result, notes=tuple(noted)) for result in run.results()]


@notes.kept_in_result
def compare_on_corpus(
    sources: Sequence[TokenizerSource],
    data: DataSource,
    names: Sequence[str] = (),
    chat_template: bool = False,
) -> CorpusComparison:
    """The measures, with a verdict and the words and documents that stand out."""
    run = _Run(sources, data, chat_template)
    words, documents = WordCounter(), DifferingDocuments()
    for batch, counts in run.batches():
        words.add(batch.text)
        documents.add(batch.documents, counts)

    progress.report("Comparing words")
    splits = WordSplits(run.tokenizers, words.frequent())
    results = run.results()
    names = tuple(names) or short_names([source.source for source in sources])
    caveats = [UNSPACED_NOTE] if results[0].unspaced else []
    if not words.is_exact:
        caveats.append("The corpus has so many distinct words that the rarer ones' counts are lower bounds.")
    return CorpusComparison(
        names=names,
        verdict=corpus_verdict(names, results),
        results=tuple(results),
        overlap=_overlap(run.tokenizers),
        differing_words=splits.differing(),
        differing_documents=tuple(documents.best),
        fragmented_words=tuple(map(splits.fragmented, range(len(sources)))),
        notes=tuple(caveats),
    )


def encode_documents(
    source: TokenizerSource, data: DataSource, special_tokens: bool = False
) -> Iterator[list[int]]:
    """Each document's IDs. Rows that hold only IDs are decoded, and so encoded afresh."""
    reader, tokenizer = DataReader(data), source.open()
    for texts in in_batches(reader.documents(decoder_of(tokenizer))):
        progress.report("Encoding", reader.bytes_read, reader.total_bytes)
        yield from tokenizer.encode_ids(texts, special_tokens)


class _Run:
    """One pass over a corpus."""

    def __init__(self, sources: Sequence[TokenizerSource], data: DataSource, chat_template: bool) -> None:
        self._sources = sources
        self.tokenizers = [source.open() for source in sources]
        self._tallies = [Tally(tokenizer) for tokenizer in self.tokenizers]
        self._reader = ChatReader(data, self.tokenizers) if chat_template else DataReader(data)

    def batches(self) -> Iterator[tuple[Batch, list[np.ndarray]]]:
        reader = self._reader
        message = f"Measuring {Path(reader.data.path).name}"
        progress.report(message, 0, reader.total_bytes)
        for step in scan(self._tallies, reader.documents(decoder_of(self.tokenizers[0]))):
            progress.report(message, reader.bytes_read, reader.total_bytes)
            yield step

    def results(self) -> list[CorpusResult]:
        path = self._reader.data.path
        results = [
            tally.result(source.source, path)
            for source, tally in zip(self._sources, self._tallies, strict=True)
        ]
        if isinstance(self._reader, ChatReader):
            results = [
                replace(
                    result,
                    templated_documents=self._reader.rendered,
                    dropping_documents=dropped.total(),
                    dropped_parts=tuple(dict.fromkeys(part for parts in dropped for part in parts)),
                )
                for result, dropped in zip(results, self._reader.dropped, strict=True)
            ]
        if not results[0].characters:
            raise InputError(path, "All its documents are empty.", "Choose another field or another file.")
        return results


def _overlap(tokenizers: Sequence[Tokenizer]) -> tuple[int, ...]:
    if len(tokenizers) == 1:
        return (tokenizers[0].size,)
    first = set(tokenizers[0].all_bytes) - {None}
    return tuple(len(first.intersection(tokenizer.all_bytes)) for tokenizer in tokenizers)
