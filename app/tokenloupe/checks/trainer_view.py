"""What the trainer sees: its samples under its own settings, and with the tokenizer as it loads it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate, chain
from pathlib import Path

import numpy as np

from tokenloupe.checks.case import Case, Needs
from tokenloupe.checks.findings import DoctorRequest
from tokenloupe.checks.seen import SeenSample, as_seen
from tokenloupe.checks.sources import Sources
from tokenloupe.conversation.samples import Sample, SampleMaker
from tokenloupe.conversation.settings import TrainerSettings
from tokenloupe.conversation.training_data import placed_rows
from tokenloupe.core import notes, progress, wording
from tokenloupe.core.chat import IGNORED_LABEL
from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.data import Row
from tokenloupe.formats.data.files import DataFiles
from tokenloupe.formats.loading import Stamp, load_tokenizer, stamp
from tokenloupe.inference.auto_tokenizer import load_auto_tokenizer
from tokenloupe.inference.trl import packed

PROVISIONAL = "The tokenizer is read as its files say; transformers may build it otherwise."


@dataclass(frozen=True)
class DataOverview:
    places: np.ndarray  # in the data, of the samples that are checked; a pair has two
    lengths: np.ndarray  # of each, in tokens
    kept: np.ndarray  # how many of those the trainer keeps
    labels: np.ndarray  # and how many of these carry loss
    max_length: int | None
    total: int  # rows in the data
    checked: int

    @property
    def cut(self) -> np.ndarray:
        """The places of the samples that are longer than the maximum."""
        return np.unique(self.places[self.kept < self.lengths])

    @property
    def sentence(self) -> str:
        lengths, cut = self.lengths, len(self.cut)
        which = wording.count(self.total, "sample has", "samples have")
        if self.checked < self.total:
            which = f"The {self.checked:,} samples that are checked, of {self.total:,}, have"
        longer = wording.count(cut, "is", "are") if cut else "None is"
        cutting = f" {longer} longer than {self.max_length:,}." if self.max_length else ""
        share = wording.percent(self.labels.sum() / max(1, self.kept.sum()))
        span = f"{lengths.min():,}" + f" to {lengths.max():,}" * int(lengths.min() < lengths.max())
        whole = "those kept" if cut else "the tokens"
        return f"{which} {span} tokens, and {share} of {whole} carry loss.{cutting}"


@dataclass(frozen=True)
class TrainedSample:
    """One sequence of a batch, without its padding."""

    ids: list[int]
    labels: list[int]  # -100 where there is no loss
    row: int | None = None  # its number in the data, from 1; None once packed
    side: str = ""  # "chosen" or "rejected"


@dataclass(frozen=True)
class TrainedSamples:
    rules: str
    samples: tuple[TrainedSample, ...]
    notes: tuple[str, ...] = ()


def trainer_tokenizer(case: Case) -> Tokenizer:
    """Trainers load it through `AutoTokenizer`, which can build another pipeline than the files hold."""
    tokenizer = case.sources.own or case.tokenizer
    if not case.settings.rebuilds_tokenizer or tokenizer.file_format == "GGUF":
        return tokenizer
    try:
        return load_auto_tokenizer(tokenizer.name)
    except InputError as error:
        notes.note(f"{tokenizer.name}: The samples use the tokenizer as its files say. {error.cause}")
        return tokenizer


def overview_of(case: Case) -> DataOverview:
    samples, selection = case.samples, case.sources.selection
    columns = np.array(
        [
            (each.place, len(each.ids), len(each.ids[each.kept]), each.loss[each.kept].sum())
            for each in samples
        ]
    )
    places, lengths, kept, labels = columns.T
    return DataOverview(
        places, lengths, kept, labels, case.settings.cut_at, selection.total, len(np.unique(places))
    )


def data_overview(request: DoctorRequest) -> DataOverview:
    try:
        return overview_of(_checked(request))
    except Needs as need:
        subject = request.data.path if request.data else request.model
        raise InputError(subject, str(need), "Choose other data, or another tokenizer.") from None


def checked_sample(request: DoctorRequest, place: int) -> SeenSample:
    """As `seen_sample`, but at once for a row that `data_overview` has checked in this process."""
    case = _checked(request)
    selection = case.sources.selection
    if place not in selection.places:
        return seen_sample(request, place)
    return seen_row(case, case.tokenizer, selection.rows[selection.places.index(place)], place)


def seen_sample(request: DoctorRequest, place: int) -> SeenSample:
    """Reads no further than that row. Loading transformers takes seconds, so a first view is published."""
    case, rows = _opened(request)
    count = 0
    for count, row in enumerate((row for _, row in rows), 1):
        if count == place + 1:
            first = seen_row(case, case.tokenizer, row, place)
            progress.publish(replace(first, caveats=(*first.caveats, PROVISIONAL)))
            return seen_row(case, trainer_tokenizer(case), row, place)
    raise InputError(
        case.sources.data.path,
        f"There is no sample {place + 1:,}: it has {count:,}.",
        "Choose an earlier one.",
    )


def seen_row(case: Case, tokenizer: Tokenizer, row: Row, place: int) -> SeenSample:
    is_made = tokenizer is case.tokenizer and place in case.sources.selection.places
    samples = [each for each in case.any_samples if each.place == place] if is_made else []
    samples = samples or SampleMaker(tokenizer, case.settings).samples(row, place)
    return as_seen(samples, tokenizer, case.settings, case.stops)


@notes.kept_in_result
def trained_samples(request: DoctorRequest) -> TrainedSamples:
    """Every sequence as the trainer's collator gives it to the model."""
    case, rows = _opened(request, is_exact=True)
    settings, maker = case.settings, SampleMaker(trainer_tokenizer(case), case.settings)
    trained, rules, dropped = [], "", 0
    for place, row in rows:
        samples = maker.samples(row, place)
        rules = rules or settings.describe(row)
        notes.note(*settings.caveats, *samples[0].caveats)
        if _is_dropped(samples[0], settings):
            dropped += 1
            continue
        trained += [
            TrainedSample(each.ids[each.kept].tolist(), each.labels[each.kept].tolist(), place + 1, each.side)
            for each in samples
        ]
    if dropped:
        rows_dropped = wording.count(dropped, "row")
        notes.note(
            f"The trainer leaves out {rows_dropped} with no label within {settings.max_length:,} tokens."
        )
    return TrainedSamples(rules, tuple(_collated(trained, settings)))


def _is_dropped(sample: Sample, settings: TrainerSettings) -> bool:
    if not settings.max_length or sample.row.dialect == "batch" or settings.trainer == "transformers":
        return False
    if settings.trainer != "trl":
        return not len(sample.ids[sample.kept])
    if sample.side:
        return not settings.keeps_end and sample.prompt_length >= settings.max_length
    return not settings.packing and not sample.loss[sample.kept].any()


def _collated(samples: list[TrainedSample], settings: TrainerSettings) -> Iterator[TrainedSample]:
    """Where several samples share a sequence, the first token of each carries no loss."""
    if samples and settings.packing and settings.max_length and settings.trainer == "trl":
        ids, labels = [each.ids for each in samples], [each.labels for each in samples]
        for block in packed(ids, labels, settings.max_length, settings.packing):
            lengths = block.get("seq_lengths") or [0] * settings.padding_free
            for start in accumulate([0, *lengths[:-1]]) if lengths else ():
                block["labels"][start] = IGNORED_LABEL
            yield TrainedSample(block["input_ids"], block["labels"])
    else:
        for sample in samples:
            yield (
                replace(sample, labels=[IGNORED_LABEL, *sample.labels[1:]])
                if settings.padding_free
                else sample
            )


def _opened(request: DoctorRequest, is_exact: bool = False) -> tuple[Case, Iterator[tuple[int, Row]]]:
    """The model, with the settings that fit the data's first row, and all the rows.

    Doctor leaves out empty rows and guesses the trainer from the data; with `is_exact`, neither is done.
    """
    sources = Sources(request)
    if not sources.examined:
        raise InputError(request.model, "It has no tokenizer.", "Give the model's folder, or its base.")
    rows = placed_rows(sources.data, keep_empty=is_exact)
    first = next(rows)
    sources.fit_settings(first[1], guess_trainer=not is_exact)
    return Case(sources, sources.own), chain([first], rows)


def _checked(request: DoctorRequest) -> Case:
    """Kept while its files stay the same, so that stepping through samples is instant."""
    files = [*load_tokenizer(request.model).files, Path(request.model, "training_args.bin")]
    files += DataFiles(request.data.path).paths if request.data else []
    files += [Path(request.settings)] if request.settings else []
    return _read_and_tokenized(request, stamp(files))


@lru_cache(maxsize=1)
def _read_and_tokenized(request: DoctorRequest, _stamp: Stamp) -> Case:
    sources = Sources(request)
    sources.read_data()
    return Case(sources, trainer_tokenizer(Case(sources)))
