"""The measures that run a network, on the start of the corpus: latency and bits per byte."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from tokenloupe.core import progress
from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.errors import InputError, blame
from tokenloupe.core.fit import judge_fit
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.data import DataSource, decoder_of, read_documents
from tokenloupe.formats.loading import load_checkpoint
from tokenloupe.sources import TokenizerSource

_TIMED = 16, 6_000  # at most so many documents and characters
_SCORED = 100, 30_000


@dataclass(frozen=True)
class Timing:
    """The time that one model takes to read the same documents as one tokenizer splits them."""

    tokenizer: str
    model: str
    device: str
    documents: int
    tokens: int
    seconds: float
    fastest: float
    slowest: float


@dataclass(frozen=True)
class Score:
    tokenizer: str
    model: str | None
    documents: int
    bits_per_byte: float | None
    note: str  # why there is no score


def time_model(sources: Sequence[TokenizerSource], model: str, data: DataSource) -> list[Timing]:
    tokenizers = [source.open() for source in sources]
    texts = _start_of(data, tokenizers[0], *_TIMED)
    progress.report("Loading torch")
    from tokenloupe.inference.latency import measure_latencies
    from tokenloupe.inference.network import shared_network

    network = shared_network(model)
    measured = measure_latencies([(network, tokenizer.encode_ids(texts)) for tokenizer in tokenizers])
    return [
        Timing(
            source.source, model, run.device, len(texts), run.tokens, run.seconds, run.fastest, run.slowest
        )
        for source, run in zip(sources, measured, strict=True)
    ]


def score_models(sources: Sequence[TokenizerSource], model: str | None, data: DataSource) -> list[Score]:
    """Each tokenizer with `model` if it fits, or else with the weights that it came with."""
    texts = _start_of(data, sources[0].open(), *_SCORED)
    scores = []
    for source in sources:
        try:
            checkpoint = _checkpoint_for(source, model)
            bits = _bits(source.open(), checkpoint, texts)
        except InputError as error:
            scores.append(Score(source.source, None, len(texts), None, error.cause))
        else:
            size = sum(len(text.encode()) for text in texts)
            scores.append(Score(source.source, checkpoint.name, len(texts), bits / size, ""))
    return scores


def _start_of(data: DataSource, tokenizer: Tokenizer, documents: int, characters: int) -> list[str]:
    texts: list[str] = []
    for text in filter(None, read_documents(data, decoder_of(tokenizer))):
        texts.append(text[:characters])
        characters -= len(text)
        if characters <= 0 or len(texts) == documents:
            break
    if not texts:
        raise InputError(data.path, "All its documents are empty.", "Choose another field or another file.")
    return texts


def _checkpoint_for(source: TokenizerSource, model: str | None) -> Checkpoint:
    loaded = load_checkpoint(model) if model else None
    if loaded and loaded.kind == "decoder" and judge_fit(source.open(), loaded.embedding).verdict == "fits":
        return loaded
    with suppress(InputError):
        own = load_checkpoint(source.source)
        if own.kind == "decoder" and own.has_head:
            return own
    raise InputError(source.source, "No left-to-right language model at hand fits.", "")


def _bits(tokenizer: Tokenizer, checkpoint: Checkpoint, texts: Sequence[str]) -> float:
    documents = tokenizer.encode_ids(texts)
    if max(max(ids, default=0) for ids in documents) >= len(checkpoint.embedding):
        raise InputError(tokenizer.name, "It gives IDs past the model's last row.", "")
    progress.report("Loading torch")
    from tokenloupe.inference.network import shared_network
    from tokenloupe.inference.scoring import read

    network = shared_network(checkpoint.name)
    with blame(checkpoint.name, "The model failed on this text", ""):
        return float(
            read(network, tokenizer, documents, message=f"Scoring with {checkpoint.name}").bits.sum()
        )
