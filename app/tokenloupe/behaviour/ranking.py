"""The training samples, and the tokens, on which a model is worst or has changed most."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from tokenloupe.behaviour.inputs import Request, SampleAt
from tokenloupe.behaviour.lining_up import line_up
from tokenloupe.behaviour.models import announce_cost, open_pair
from tokenloupe.behaviour.results import Surprise, Tone, mean
from tokenloupe.behaviour.samples import TrainingData, kept_loss
from tokenloupe.behaviour.scoring import fill
from tokenloupe.behaviour.verdict import NO_SHARE
from tokenloupe.conversation.samples import Sample
from tokenloupe.core import notes, progress, wording
from tokenloupe.core.display import shorten
from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.data import Row

MAX_SAMPLES = 200
_TOKENS_PER_ROUND = 1500  # after each round the ranking so far is published
_EXCERPT = 120
_HOPELESS = 10  # rows in a row on which the template fails


@dataclass(frozen=True)
class RankedSample:
    place: int  # in the data, from 0
    excerpt: str  # of what carries loss
    tokens: int  # that carry loss
    bits: float  # in the ranking's `unit`, like the next
    other_bits: float | None
    kl: float | None  # the mean; None unless both read the same IDs
    stop: float | None  # the chance of stopping where its last answer ends


@dataclass(frozen=True)
class RankedToken:
    id: int
    label: str
    count: int
    bits: float  # the mean, like the next two
    other_bits: float | None
    kl: float | None
    worst_sample: int  # its place in the data

    @property
    def total_bits(self) -> float:
        return self.count * self.bits


@dataclass(frozen=True)
class Ranking:
    """The worst come first: samples by their mean bits, and tokens by their share of the loss."""

    sources: tuple[str, ...]  # the model, then the other
    names: tuple[str, ...]
    data: str
    rows: int  # in the data
    unit: str
    samples: tuple[RankedSample, ...]
    tokens: tuple[RankedToken, ...]
    rules: str
    notes: tuple[str, ...] = ()

    @property
    def would_not_stop(self) -> bool:
        shares = [sample.stop for sample in self.samples if sample.stop is not None]
        return bool(shares) and float(np.median(shares)) < NO_SHARE

    @property
    def tone(self) -> Tone:
        return "bad" if self.would_not_stop else ""

    @property
    def verdict(self) -> str:
        if not self.samples:
            return "No sample has been scored."
        worst, typical = self.samples[0], self.samples[len(self.samples) // 2]
        among = f"{wording.count(len(self.samples), 'sample')} drawn from {self.rows:,}"
        among = wording.count(self.rows, "sample") if len(self.samples) == self.rows else among
        sentence = (
            f"Of {among}, {self.names[0]} is worst on sample {worst.place + 1:,}: "
            f"{worst.bits:.2f} {self.unit}, where the median is {typical.bits:.2f}."
        )
        if self.would_not_stop:
            sentence = f"{self.names[0]} would not stop where most answers end. {sentence}"
        if not self.names[1:]:
            return sentence
        worse = sum(
            each.bits > each.other_bits + 1e-3 for each in self.samples if each.other_bits is not None
        )
        return f"{sentence} It is worse than {self.names[1]} on {worse or 'none'} of them."


@dataclass
class _Tally:
    label: str = ""
    values: list[np.ndarray] = field(
        default_factory=list
    )  # bits, the other's bits, KL and the sample's place


@notes.kept_in_result
def rank(request: Request, most: int = MAX_SAMPLES) -> Ranking:
    """Score what carries loss in at most so many samples, drawn from all the data."""
    assert isinstance(request.given, SampleAt)
    pair = open_pair(request.model, request.against)
    data = TrainingData(pair, request.given)
    rows, total = data.some_rows(most)
    samples = _usable(data, rows)
    results = [line_up(pair, sample) for sample in samples]
    sizes = [int(np.flatnonzero(result.model.loss)[-1]) for result in results]
    announce_cost(pair.models, sum(sizes), 1 + sum(sizes) // 384, request.ask_first)
    by_bytes = any(result.by_bytes for result in results)
    ranked: list[RankedSample] = []
    tallies: dict[int, _Tally] = defaultdict(_Tally)

    def so_far() -> Ranking:
        tokens = (_ranked_token(token_id, tally) for token_id, tally in tallies.items())
        return Ranking(
            tuple(model.source for model in pair.models),
            tuple(model.name for model in pair.models),
            data.source.path,
            total,
            "bits per byte" if by_bytes else "bits per token",
            tuple(sorted(ranked, key=lambda each: -each.bits)),
            tuple(sorted(tokens, key=lambda each: -each.total_bits)),
            data.maker.settings.describe(rows[0][1]),
        )

    edges = np.cumsum([0, *sizes])
    rounds = edges[:-1] // max(_TOKENS_PER_ROUND, edges[-1] // 50)
    for chosen in np.split(np.arange(len(samples)), np.flatnonzero(np.diff(rounds)) + 1):
        step = progress.Progress("Scoring the samples", edges[chosen[0]], edges[-1])
        with progress.within(step, edges[chosen[-1] + 1] - edges[chosen[0]]):
            for _ in fill(pair, [results[index] for index in chosen], only_loss=True):
                pass
        for index in chosen:
            ranked += _ranked_sample(samples[index], results[index], by_bytes, pair.model.tokenizer)
            _count_tokens(tallies, results[index], samples[index].place)
        progress.publish(so_far())
    if unscored := len(samples) - len(ranked):
        notes.note(f"Left out for having no score: {wording.count(unscored, 'sample')}.")
    return so_far()


def _usable(data: TrainingData, rows: list[tuple[int, Row]]) -> list[Sample]:
    samples: list[Sample] = []
    failures: list[InputError] = []
    for done, (place, row) in enumerate(rows):
        progress.report("Tokenizing the training data", done, len(rows))
        try:
            samples.append(data.sample(row, place))
        except InputError as error:
            failures.append(error)
            if not samples and len(failures) == min(len(rows), _HOPELESS):
                raise
    if failures:
        notes.note(
            f"Left out for not rendering: {wording.count(len(failures), 'sample')}. {failures[0].cause}"
        )
    usable = [sample for sample in samples if kept_loss(sample)[1:].any()]
    if not usable:
        raise InputError(data.source.path, "No token of it carries loss.", "Doctor can tell why.")
    if lossless := len(samples) - len(usable):
        notes.note(f"Left out for having no token with loss: {wording.count(lossless, 'sample')}.")
    notes.note(*(caveat for sample in usable for caveat in sample.caveats))
    return usable


def _ranked_sample(
    sample: Sample, result: Surprise, by_bytes: bool, tokenizer: Tokenizer
) -> list[RankedSample]:
    model = result.model
    costs = result.bits_per_byte if by_bytes else result.costs
    if costs[0] is None:
        return []
    shown = model.loss & sample.answers if (model.loss & sample.answers).any() else model.loss
    spelt = b"".join(tokenizer.token_bytes(each) or b"" for each in model.ids[shown][:_EXCERPT].tolist())
    excerpt = spelt.decode(errors="ignore")  # one character can take several tokens
    return [
        RankedSample(
            sample.place,
            shorten(excerpt.strip(), _EXCERPT),
            int(model.loss[1:].sum()),
            costs[0],
            costs[1] if result.other else None,
            result.mean_kl,
            mean(model.stop[model.answer_ends[-1:]]),
        )
    ]


def _count_tokens(tallies: dict[int, _Tally], result: Surprise, place: int) -> None:
    model = result.model
    unknown = np.full(len(model.bits), np.nan)
    theirs, kl = (unknown, unknown) if result.kl is None else (result.tracks[1].bits, result.kl)
    values = np.stack([model.bits, theirs, kl, np.full(len(model.bits), place)], axis=1)
    for at in np.flatnonzero(model.loss & ~np.isnan(model.bits[:-1])).tolist():
        tally = tallies[int(model.ids[at])]
        tally.label = model.label(at)
        tally.values.append(values[at])


def _ranked_token(token_id: int, tally: _Tally) -> RankedToken:
    bits, theirs, kl, places = np.array(tally.values).T
    worst = int(places[bits.argmax()])
    return RankedToken(token_id, tally.label, len(bits), float(bits.mean()), mean(theirs), mean(kl), worst)
