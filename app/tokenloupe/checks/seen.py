"""A training sample as the trainer sees it, in plain values for the window and the reports."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tokenloupe.conversation.samples import Sample
from tokenloupe.conversation.settings import TrainerSettings
from tokenloupe.core.chat import Chat
from tokenloupe.core.special_ids import is_control, prefix_of
from tokenloupe.core.tokenizer import Tokenizer

TokenRole = Literal["text", "template", "marker", "bos", "eos", "pad"]
_MOST_TOKENS = 20_000


@dataclass(frozen=True)
class SeenSample:
    place: int  # in the data, from 0
    origin: str  # its file and line
    how: str  # whose rules these are, and where each setting comes from
    caveats: tuple[str, ...]  # where the real trainer is only approximated
    text: str
    length: int
    ids: tuple[int, ...]
    labels: tuple[str, ...]  # as shown on screen
    roles: tuple[TokenRole, ...]
    loss: tuple[bool, ...]
    targets: dict[int, str]  # by place: the label of a token that is trained to be another
    max_length: int | None
    kept: range  # the places that the trainer does not cut off
    chat: Chat | None
    tokenizer: str
    rejected: "SeenSample | None" = None  # of a preference pair, whose chosen side this is

    @property
    def trained(self) -> int:
        """How many tokens carry loss."""
        return sum(self.loss[self.kept.start : self.kept.stop])


def as_seen(
    samples: list[Sample], tokenizer: Tokenizer, settings: TrainerSettings, stops: tuple[int, ...]
) -> SeenSample:
    """`samples` are those of one row: one, or a pair."""
    sample, *rejected = samples
    ids, labels = sample.ids[:_MOST_TOKENS].tolist(), sample.labels[:_MOST_TOKENS].tolist()
    loss = sample.loss[:_MOST_TOKENS].tolist()
    return SeenSample(
        place=sample.place,
        origin=f"{Path(sample.row.file).name}, line {sample.row.line:,}",
        how=settings.describe(sample.row),
        caveats=(*settings.caveats, *sample.caveats),
        text=sample.text,
        length=len(sample.ids),
        ids=tuple(ids),
        labels=tuple(map(tokenizer.label, ids)),
        roles=_roles(tokenizer, stops, sample, ids),
        loss=tuple(loss),
        targets={
            at: tokenizer.label(label) for at, label in enumerate(labels) if loss[at] and label != ids[at]
        },
        max_length=settings.cut_at,
        kept=range(len(sample.ids))[sample.kept],
        chat=sample.chat,
        tokenizer=tokenizer.name,
        rejected=as_seen(rejected, tokenizer, settings, stops) if rejected else None,
    )


def _roles(
    tokenizer: Tokenizer, stops: tuple[int, ...], sample: Sample, ids: list[int]
) -> tuple[TokenRole, ...]:
    starts, pad = {prefix_of(tokenizer), tokenizer.role_id("bos")}, tokenizer.role_id("pad")
    ends = {*stops, tokenizer.role_id("eos")}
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
