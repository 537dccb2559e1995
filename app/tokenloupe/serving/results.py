"""What training is compared with a server on, and what comes of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from typing import Literal

from tokenloupe.conversation.samples import Sample
from tokenloupe.conversation.template import Template
from tokenloupe.core import wording
from tokenloupe.core.alignment import shared_start
from tokenloupe.core.chat import Chat
from tokenloupe.core.severity import SEVERITIES, Severity
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.serving.served import Served

Part = Literal["template", "system", "tools", "stops", "vocabulary", "blanks", "context", "prefix", "design"]
_MOST_ALIGNED = 3000  # tokens between the first and the last difference; aligning them is quadratic


@dataclass(frozen=True)
class Trained:
    tokenizer: Tokenizer
    stops: tuple[int, ...]  # on which transformers stops
    stops_from: str
    samples: tuple[Sample, ...] = ()  # the data's first conversation, one of each other shape, the longest

    @cached_property
    def template(self) -> Template | None:
        return Template(self.tokenizer) if self.tokenizer.chat_template else None

    @property
    def chats(self) -> list[Chat]:
        return [sample.row.chat for sample in self.samples if sample.row.chat]

    @property
    def has_chat_without_system(self) -> bool:
        return any(chat.messages[0]["role"] != "system" for chat in self.chats)

    def name_of(self, sample: Sample) -> str:
        is_first = sample is self.samples[0]
        return "the data's first conversation" if is_first else f"sample {sample.place + 1:,} of the data"


@dataclass(frozen=True)
class Fault:
    severity: Severity
    part: Part
    sentence: str  # which never quotes the user's data
    detail: str = ""  # which may


@dataclass(frozen=True)
class Lane:
    ids: tuple[int, ...]
    labels: tuple[str, ...]
    marked: tuple[int, ...] = ()  # the places where it differs from the other lane

    @classmethod
    def of(cls, tokenizer: Tokenizer, ids: Sequence[int], marked: Iterable[int] = ()) -> "Lane":
        return cls(tuple(ids), tuple(map(tokenizer.label, ids)), tuple(marked))


@dataclass(frozen=True)
class Lanes:
    title: str
    text: str  # as trained
    trained: Lane
    served: Lane
    is_data: bool = False  # rather than a probe of ours
    is_rendered: bool = True  # false where `served` is only the text of a Go template
    on_probe: "Lanes | None" = None  # the same fault without the user's data, for a report

    @property
    def differing_tokens(self) -> str:
        """A sentence on the first few."""
        trained, served = (
            " ".join(lane.labels[at] for at in lane.marked[:4]) or "nothing"
            for lane in (self.trained, self.served)
        )
        if trained == served:
            return f"The first such tokens are “{trained}”."
        return f"Training had “{trained}” where “{served}” is served."

    @property
    def first_difference(self) -> int | None:
        if not self.is_rendered or self.trained.ids == self.served.ids:
            return None
        return shared_start(self.trained.ids, self.served.ids)


@dataclass(frozen=True)
class Stop:
    text: str
    id: int | None  # None for a text of several tokens
    why: str
    is_sure: bool = True  # false if only some of the server's engines stop on it


@dataclass(frozen=True)
class Comparison:
    name: str
    served: Served | None  # None for a server whose files are not at hand
    faults: tuple[Fault, ...]  # the worst first
    lanes: Lanes
    trained_stops: tuple[Stop, ...]
    served_stops: tuple[Stop, ...]
    unchecked: tuple[str, ...] = ()  # sentences

    @property
    def rank(self) -> int:
        """Lower is worse."""
        return SEVERITIES.index(self.faults[0].severity) if self.faults else 3 + (not self.unchecked)

    @property
    def tone(self) -> str:
        if self.rank < 2:
            return ("bad", "warning")[self.rank]
        return "good" if not self.unchecked and all(f.part == "design" for f in self.faults) else ""

    @property
    def verdict(self) -> str:
        if self.faults:
            return self.faults[0].sentence
        if not self.lanes.is_rendered:
            return f"{self.name} shows no fault in its text, but its exact tokens were not checked."
        stops = ", and stops where an answer ends" if self.served_stops else ""
        return f"{self.name} sends the tokens of training{stops}."


def token_counts(trained: Sequence[int], served: Sequence[int]) -> str:
    against = (
        ", as many as in training" if len(served) == len(trained) else f" where training had {len(trained):,}"
    )
    return wording.count(len(served), "token") + against


def differing_places(left: Sequence[int], right: Sequence[int]) -> tuple[list[int], list[int]]:
    start = shared_start(left, right)
    tail = shared_start(left[start:][::-1], right[start:][::-1])
    middles = left[start : len(left) - tail], right[start : len(right) - tail]
    is_short = max(map(len, middles)) <= _MOST_ALIGNED
    blocks = SequenceMatcher(None, *middles, autojunk=False).get_matching_blocks() if is_short else []

    def outside(side: int) -> list[int]:
        same = {place for block in blocks for place in range(block[side], block[side] + block.size)}
        return [start + place for place in range(len(middles[side])) if place not in same]

    return outside(0), outside(1)
