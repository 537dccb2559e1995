"""The built-in corpora. All are model-written."""

from dataclasses import dataclass

from tokenloupe.formats.data import DataSource
from tokenloupe_resources import ROOT


@dataclass(frozen=True)
class Sample:
    title: str
    file: str

    @property
    def data(self) -> DataSource:
        return DataSource(str(ROOT / "corpora" / self.file))


GENERAL = Sample("General prose", "general.txt")
CODE = Sample("Source code", "code.jsonl")
CLINICAL = Sample("Clinical notes", "clinical.txt")
PARALLEL = Sample("Many languages", "parallel")
FOLLOW_UP = Sample("Follow-up notes", "follow-up.txt")
SAMPLES = (GENERAL, CLINICAL, FOLLOW_UP, CODE, PARALLEL)


def sample_at(path: str) -> Sample | None:
    return next((sample for sample in SAMPLES if sample.data.path == path), None)
