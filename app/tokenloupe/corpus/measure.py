"""The jobs: measuring tokenizers on a corpus, and encoding one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tokenloupe.core import notes, progress
from tokenloupe.core.errors import InputError
from tokenloupe.core.habits import Habit, digits, indentation
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.corpus.batch import Batch, in_batches
from tokenloupe.corpus.chats import ChatReader
from tokenloupe.corpus.decision import Decision
from tokenloupe.corpus.names import names_of
from tokenloupe.corpus.parts import NOTHING, PartCounter
from tokenloupe.corpus.results import CorpusComparison, CorpusResult
from tokenloupe.corpus.scan import scan
from tokenloupe.corpus.tally import Counts, Tally
from tokenloupe.corpus.verdict import corpus_decision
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
        run = _Run(sources, data, chat_template, NOTHING)
        for _ in run.batches():
            pass
    return [replace(result, notes=tuple(noted)) for result in run.results()]


@notes.kept_in_result
def compare_on_corpus(
    sources: Sequence[TokenizerSource],
    data: DataSource,
    names: Sequence[str] = (),
    chat_template: bool = False,
    by: str | None = None,
    words: bool = True,
) -> CorpusComparison:
    """The measures and the decision, on the whole and on its parts (see `PartCounter` for `by`).

    `words` adds the words and documents that stand out, and the overlap of the vocabularies.
    """
    names = names_of(sources, names)
    run = _Run(sources, data, chat_template, by)
    counter = WordCounter()
    documents = DifferingDocuments()
    stages = progress.Stages(10)
    stages.begin(9.5)
    for batch, counts in run.batches():
        if words:
            counter.add(batch.text)
            documents.add(batch.documents, [each.tokens for each in counts])

    results = run.results()
    decision = corpus_decision(names, results)
    caveats = [UNSPACED_NOTE] if results[0].unspaced else []
    if not counter.is_exact:
        caveats.append("The corpus has so many distinct words that the rarer ones' counts are lower bounds.")
    comparison = CorpusComparison(
        names=names,
        verdict=decision.sentence,
        decision=decision,
        results=tuple(results),
        breakdown=run.parts.breakdown(names, run.tokenizers),
        habits=tuple(map(_habits, run.tokenizers)),
        notes=tuple(caveats),
    )
    if not words:
        return comparison
    stages.begin(0.5)
    progress.report("Comparing words")
    splits = WordSplits(run.tokenizers, counter.frequent())
    pair = _closest_pair(decision, names)
    return replace(
        comparison,
        overlap=_overlap(run.tokenizers),
        pair=pair,
        differing_words=splits.differing(*pair) if pair else (),
        differing_documents=documents.between(*pair) if pair else (),
        fragmented_words=tuple(map(splits.fragmented, range(len(sources)))),
    )


def _habits(tokenizer: Tokenizer) -> tuple[Habit, ...]:
    try:
        return digits(tokenizer), indentation(tokenizer)
    except InputError:  # a vocabulary without an unknown token may have no way to spell a probe
        return ()


def _closest_pair(decision: Decision, names: Sequence[str]) -> tuple[int, int] | None:
    others = [bar.name for bar in reversed(decision.bars) if bar.name != decision.winner]
    return (names.index(decision.winner), names.index(decision.runner_up or others[0])) if others else None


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

    def __init__(
        self, sources: Sequence[TokenizerSource], data: DataSource, chat_template: bool, by: str | None
    ) -> None:
        self._sources = sources
        self.tokenizers = [source.open() for source in sources]
        self._tallies = [Tally(tokenizer) for tokenizer in self.tokenizers]
        self._reader = ChatReader(data, self.tokenizers) if chat_template else DataReader(data)
        self.parts = PartCounter(self._reader, by)

    def batches(self) -> Iterator[tuple[Batch, list[Counts]]]:
        reader = self._reader
        message = f"Measuring {Path(reader.data.path).name}"
        progress.report(message, 0, reader.total_bytes)
        documents = self.parts.follow(reader.documents(decoder_of(self.tokenizers[0])))
        for step in scan(self._tallies, documents):
            self.parts.add(*step)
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
