"""What the trainer sees: each sample as tokens, with its markers, its loss and where it is cut."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np

from tokenloupe.checks.case import Case, Needs
from tokenloupe.checks.findings import DoctorRequest
from tokenloupe.checks.selection import placed_rows
from tokenloupe.checks.sources import Sources
from tokenloupe.conversation.samples import Sample, SampleMaker
from tokenloupe.core.errors import InputError
from tokenloupe.core.special_ids import is_control, prefix_of
from tokenloupe.formats.data.files import DataFiles
from tokenloupe.formats.loading import Stamp, load_tokenizer, stamp

TokenRole = Literal["text", "template", "marker", "bos", "eos", "pad"]
_MOST_TOKENS = 20_000
_HOW = {
    "chat": "Rendered with the chat template; loss on the assistant's turns.",
    "completion": "Prompt and completion joined; loss on the completion.",
    "text": "Plain text, with the tokenizer's own special tokens; loss on all of it.",
    "ids": "IDs and labels exactly as stored.",
}


@dataclass(frozen=True)
class DataOverview:
    places: np.ndarray  # in the data, of the samples that are checked
    lengths: np.ndarray  # of each, in tokens
    labels: np.ndarray  # how many of its tokens carry loss
    max_length: int | None
    total: int  # samples in the data

    @property
    def cut(self) -> np.ndarray:
        """The places of the samples that are longer than the maximum."""
        return self.places[self.lengths > (self.max_length or np.inf)]


@dataclass(frozen=True)
class SeenSample:
    place: int  # in the data, from 0
    origin: str  # its file and line
    how: str
    text: str
    length: int
    ids: tuple[int, ...]
    labels: tuple[str, ...]  # as shown on screen
    roles: tuple[TokenRole, ...]
    loss: tuple[bool, ...]
    max_length: int | None


def data_overview(request: DoctorRequest) -> DataOverview:
    case = _case(request)
    lengths = np.array([len(sample.ids) for sample in case.samples])
    labels = np.array([int(sample.loss[: request.max_length].sum()) for sample in case.samples])
    selection = case.sources.selection
    return DataOverview(np.array(selection.places), lengths, labels, request.max_length, selection.total)


def seen_sample(request: DoctorRequest, place: int) -> SeenSample:
    case = _case(request)
    selection = case.sources.selection
    assert request.data
    if not 0 <= place < selection.total:
        cause = f"There is no sample {place + 1:,}: it has {selection.total:,}."
        raise InputError(request.data.path, cause, "Choose an earlier one.")
    if place in selection.places:
        sample = case.samples[selection.places.index(place)]
    else:
        row = next(row for at, row in placed_rows(request.data) if at == place)
        sample = SampleMaker(case.tokenizer, case.settings).samples(row)[0]
    ids = sample.ids[:_MOST_TOKENS].tolist()
    return SeenSample(
        place=place,
        origin=f"{Path(sample.row.file).name}, line {sample.row.line:,}",
        how=_HOW[sample.kind],
        text=sample.text,
        length=len(sample.ids),
        ids=tuple(ids),
        labels=tuple(map(case.tokenizer.label, ids)),
        roles=_roles(case, sample, ids),
        loss=tuple(sample.loss[:_MOST_TOKENS].tolist()),
        max_length=request.max_length,
    )


def _roles(case: Case, sample: Sample, ids: list[int]) -> tuple[TokenRole, ...]:
    tokenizer = case.tokenizer
    starts, pad = {prefix_of(tokenizer), tokenizer.role_id("bos")}, tokenizer.role_id("pad")
    ends = {*case.stops, tokenizer.role_id("eos")}
    roles: list[TokenRole] = []
    for place, token_id in enumerate(ids):
        previous = roles[-1] if roles else "bos"
        if token_id in starts and previous == "bos":
            roles.append("bos")
        elif token_id == pad and (token_id not in ends or previous in ("eos", "pad")):
            roles.append("pad")
        elif token_id in ends:
            roles.append("eos")
        elif token_id in tokenizer.added and is_control(tokenizer, token_id):
            roles.append("marker")
        else:
            roles.append("text" if sample.content[place] else "template")
    return tuple(roles)


def _case(request: DoctorRequest) -> Case:
    """Kept while its files stay the same, so that stepping through samples is instant."""
    files = [*load_tokenizer(request.tokenizer or request.model).files]
    files += DataFiles(request.data.path).paths if request.data else []
    return _tokenized(replace(request, max_length=None), stamp(files))


@lru_cache(maxsize=1)
def _tokenized(request: DoctorRequest, _stamp: Stamp) -> Case:
    sources = Sources(request)
    sources.read_data()
    case = Case(sources)
    try:
        _ = case.samples
    except Needs as need:
        subject = request.data.path if request.data else request.model
        raise InputError(subject, str(need), "Choose other data, or another tokenizer.") from None
    return case
