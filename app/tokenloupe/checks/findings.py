"""What Doctor is asked, and what it answers."""

from dataclasses import dataclass
from typing import Literal

from tokenloupe.checks.evidence import Evidence
from tokenloupe.checks.seen import SeenSample
from tokenloupe.conversation.settings import Loss, Trainer, TrainerSettings
from tokenloupe.core import wording
from tokenloupe.core.errors import InputError
from tokenloupe.core.severity import Severity
from tokenloupe.formats.data import DataSource


@dataclass(frozen=True)
class DoctorRequest:
    model: str
    base: str | None = None
    tokenizer: str | None = None  # the one used for serving, if it is not the model's own
    data: DataSource | None = None
    max_length: int | None = None
    all_rows: bool = False  # rather than a sample of large data
    trainer: Trainer | None = None  # this, `loss` and `max_length` override the run's own files
    loss: Loss | None = None
    settings: str | None = None  # a file with the run's settings, if it is not in the model's folder
    served: str | None = None  # a GGUF file, a Modelfile, an Ollama model or a lone template
    server: str | None = None  # the address of the user's own Ollama, llama-server or vLLM
    chat_template: str | None = None  # an edited template, for Repair to save in place of the model's
    run: bool = False  # whether to run the model too


@dataclass(frozen=True)
class Finding:
    """An error is proven by the files; a warning depends on use; info is only worth knowing."""

    code: str
    severity: Severity
    title: str
    message: str
    fix: str
    ids: tuple[int, ...] = ()
    samples: tuple[int, ...] = ()  # places in the training data, from 0
    evidence: tuple[Evidence, ...] = ()
    caused_by: str | None = None  # the code of the finding that this one follows from
    repairable: bool = False


@dataclass(frozen=True)
class Skipped:
    code: str
    reason: str


@dataclass(frozen=True)
class Diagnosis:
    """`findings` are ordered by severity, each root cause followed by its consequences."""

    model: str
    base: str | None  # as given, or as found from the adapter or the manifest
    tokenizer: str | None  # the source of the tokenizer that was examined
    findings: tuple[Finding, ...]
    skipped: tuple[Skipped, ...]
    passed: tuple[str, ...]
    pending: tuple[str, ...] = ()  # still to run, in an early result
    unreadable: tuple[InputError, ...] = ()  # the model's files that could not be read at all
    unchecked: tuple[InputError, ...] = ()  # what is served, if it was named but could not be compared
    notes: tuple[str, ...] = ()
    knows_cause: bool = True  # false while a check that could explain the findings is still to run
    data: str | None = None
    settings: TrainerSettings | None = None
    rules: str = ""  # whose rules made the samples, and where each setting comes from
    lengths: str = ""  # a sentence on the samples' lengths and loss
    seen: tuple[SeenSample, ...] = ()  # a few of them
    rows: int = 0  # in the data
    rows_checked: int = 0
    revision: str | None = None  # the model's commit on the Hub
    may_be_old: bool = False  # the Hub could not be asked for a newer one

    def count(self, severity: Severity) -> int:
        return sum(finding.severity == severity for finding in self.findings)

    @property
    def has_errors(self) -> bool:
        return bool(self.count("error") or self.unreadable)

    @property
    def verdict(self) -> str:
        """One plain sentence, and then what it is true of, if that is one commit or a part of the data."""
        commit = "the cached and perhaps old commit" if self.may_be_old else "commit"
        limits = [f"{commit} {self.revision[:7]}"] if self.revision else []
        if self.rows_checked < self.rows:
            limits.append(f"{self.rows_checked:,} of the data's {self.rows:,} rows")
        checked = f" Checked: {', on '.join(limits)}." if limits else ""
        checked += " What is served could not be checked." * bool(self.unchecked)
        return self._sentence + checked + " The trainer is only approximated." * self.is_approximated

    @property
    def tone(self) -> Literal["", "good", "warning", "bad"]:
        return (
            "bad"
            if self.has_errors
            else "warning"
            if self.count("warning")
            else "good"
            if self.is_whole
            else ""
        )

    @property
    def is_approximated(self) -> bool:
        return any(sample.caveats for sample in self.seen)

    @property
    def is_whole(self) -> bool:
        """Whether finding nothing deserves green."""
        is_limited = self.pending or self.unchecked or self.may_be_old or self.is_approximated
        return self.rows_checked == self.rows and not is_limited

    @property
    def _sentence(self) -> str:
        errors, warnings = self.count("error"), self.count("warning")
        so_far = " so far" if self.pending else ""
        if self.unreadable:
            return f"This model cannot be loaded. {self.unreadable[0].subject}: {self.unreadable[0].cause}"
        if not errors and not warnings:
            passed = f"No fault found{so_far}: {wording.count(len(self.passed), 'check')} passed"
            return f"{passed}; {len(self.skipped)} could not run." if self.skipped else f"{passed}."
        if not self.knows_cause:
            return f"{wording.count(errors + warnings, 'fault')} found so far; still looking for the cause…"
        title = self.findings[0].title
        first = title[0].lower() + title[1:]
        hazards = wording.count(warnings, "warning")
        if errors:
            tally = wording.count(errors, "error") + (f" and {hazards}" if warnings else "")
            return f"This model is broken: {first} ({tally}{so_far})."
        return f"No error{so_far}, but {hazards}{', first' if warnings > 1 else ''}: {first}."
