"""What a batch of the manifest records of the work on its rows: asking the model, training, and a donor."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

from tokenloupe.expansion.meaning.results import Status, Tone
from tokenloupe.expansion.training import Settings, Training


@dataclass(frozen=True)
class TermRecord:
    """The stored part of a `Meaning`."""

    status: Status
    reading_drift: float | None
    answer_drift: float | None
    distilled: bool


@dataclass(frozen=True)
class MeaningRecord:
    """The verdict on the terms' meaning, and the settings that a replay needs."""

    sentence: str
    tone: Tone
    distils: bool
    refine: Settings | None
    budget: float  # in minutes
    terms: Mapping[str, TermRecord]


@dataclass(frozen=True)
class DonorRecord:
    source: str
    terms: tuple[str, ...]  # whose rows came from it


class Extras(TypedDict, total=False):
    """The optional records of a batch. A key is present only if that work was done."""

    meaning: MeaningRecord
    training: Training
    donor: DonorRecord


def extras_from_json(value: Mapping[str, Any]) -> Extras:
    extras = Extras()
    if asked := value.get("meaning"):
        # Checked and not converted: reverting a later batch must write this one back byte for byte.
        if not isinstance(asked["budget"], int | float):
            raise ValueError("the budget is not a number")
        extras["meaning"] = MeaningRecord(
            str(asked["sentence"]),
            asked["tone"],
            bool(asked["distils"]),
            Settings(**asked["refine"]) if asked["refine"] else None,
            asked["budget"],
            {term: TermRecord(**item) for term, item in asked["terms"].items()},
        )
    if "training" in value:
        extras["training"] = Training.from_json(value["training"])
    if "donor" in value:
        extras["donor"] = DonorRecord(str(value["donor"]["source"]), tuple(value["donor"]["terms"]))
    return extras
