"""What every check declares. docs/checks.md is made from these declarations."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum, StrEnum

from tokenloupe.checks.case import Case
from tokenloupe.checks.draft import Draft
from tokenloupe.checks.evidence import Evidence
from tokenloupe.core.severity import Severity


class Symptom(StrEnum):
    GARBAGE = "garbage from step 0"
    NEVER_STOPS = "never stops"
    INDEX_ERROR = "index error"
    IGNORED = "new tokens ignored"
    SERVED = "fine in the notebook, bad when served"


class Cost(IntEnum):
    """What a check reads. Cheaper checks run, and report, first."""

    FILES = 0
    ROWS = 1
    DATA = 2
    LAYOUT = 3  # what transformers builds from the config
    TRANSFORMERS = 4
    RUN = 5  # the model itself, only when asked for


@dataclass(frozen=True)
class Problem:
    severity: Severity
    message: str
    ids: Iterable[int] = ()
    evidence: tuple[Evidence, ...] = ()
    samples: Iterable[int] = ()  # places in `Case.samples`
    fix: str = ""  # when it is more exact than the check's own
    repair: Callable[[Draft], None] | None = None  # when the files determine the fix
    rows: Iterable[int] = ()  # instead of `samples`: places in `Sources.rows`


@dataclass(frozen=True)
class Check:
    code: str
    title: str  # the fault, as a short sentence without a full stop
    means: str
    matters: str
    fix: str
    spares: str  # the healthy look-alikes
    find: Callable[[Case], Problem | None]
    symptoms: tuple[Symptom, ...] = ()
    follows: tuple[str, ...] = ()  # codes that can be its root cause
    cost: Cost = Cost.FILES
    applies: Callable[[Case], bool] = lambda case: True
    repairs: str = ""  # what `repair` does about it
    repairs_gguf: bool = False  # whether that helps a GGUF file too, which is never rewritten
    blocks_repairs: bool = False  # while it stands, mending its consequences would do harm
    retrain: bool = False  # whether weights trained with this fault stay damaged after the fix


def error_if(proven: object) -> Severity:
    return "error" if proven else "warning"
