"""The five steps of an expansion: what each needs, what has gone stale, and what is risky.

The window keeps a `Workflow`, and runs `preview` and `write` in a worker. The API and the command line call
the same two functions.
"""

from contextlib import suppress
from dataclasses import dataclass, fields, replace
from enum import StrEnum, auto
from pathlib import Path
from typing import Any

from tokenloupe.core import progress
from tokenloupe.core.errors import InputError
from tokenloupe.core.wording import count
from tokenloupe.expansion.choices import Choices
from tokenloupe.expansion.contents import Growth, growth, small_files
from tokenloupe.expansion.corpus import read_corpus
from tokenloupe.expansion.export import Outline, outline, write_expansion
from tokenloupe.expansion.extras import DonorRecord, Extras, MeaningRecord, TermRecord
from tokenloupe.expansion.initialisers import INITIALISERS
from tokenloupe.expansion.manifest import Batch, Decision
from tokenloupe.expansion.meaning.results import Meaning
from tokenloupe.expansion.meaning.verdict import Verdict
from tokenloupe.expansion.old_rows import old_rows
from tokenloupe.expansion.order import Order
from tokenloupe.expansion.plan import Plan, make_plan, open_model
from tokenloupe.expansion.prepared import Prepared
from tokenloupe.expansion.preparing import Stage, prepare
from tokenloupe.expansion.probes import probe_texts
from tokenloupe.expansion.reading.cost import ReadingCost
from tokenloupe.expansion.reading.dictionary import dictionary_of, reading_cost
from tokenloupe.expansion.recipe import DEFAULT_METHOD, Recipe, Start
from tokenloupe.expansion.reshaping.outputs import check_outputs
from tokenloupe.expansion.reshaping.survey import Survey
from tokenloupe.expansion.review import Review
from tokenloupe.expansion.second_loader import agreed_plan
from tokenloupe.expansion.verify import Check, Verification, verify
from tokenloupe.formats.writer import LeftOut, check_output, model_folder, side_files
from tokenloupe.serving.llama_cpp import LlamaCpp
from tokenloupe.serving.runtimes import Runtime, check_runtimes
from tokenloupe_resources import ROOT

SCRIPT_NAME = "train_new_rows.py"
_FIRST_CHOICES = {
    "terms": "Add at least one term.",
    "language": "Choose text in the language, and the rows to spend.",
    "prune": "Choose a corpus, and the tokens to keep.",
    "transplant": "Choose the tokenizer.",
}


class Step(StrEnum):
    TERMS = auto()
    CHECK = auto()
    PREVIEW = auto()
    EXPORT = auto()
    PROVE = auto()


@dataclass(frozen=True)
class Exported:
    out: str
    batch: Batch
    growth: Growth
    verification: Verification
    prepared: Prepared
    left_out: tuple[LeftOut, ...]  # files beside the original that the copy does not have
    runtimes: tuple[Runtime, ...]
    is_run: bool = True  # False if a renumbered copy could not be run beside its original
    has_held_out: bool = False  # whether its corpus was large enough to keep lines back

    @property
    def verdict(self) -> Verdict:
        """Of the files and of the meaning together."""
        if failed := [check for check in self.verification.checks if check.problem]:
            return Verdict(f"Verification failed. {failed[0].claim}: {failed[0].problem}", "bad")
        verdict, faults = self.prepared.verdict, [each.name for each in self.runtimes if each.is_fault]
        doubts = [f"{' and '.join(faults)} would give other IDs than training."] * bool(faults)
        doubts += ["The copy was not run."] * (not self.is_run)
        if doubts:
            return Verdict(
                " ".join([*doubts, verdict.sentence]), "bad" if verdict.tone == "bad" else "warning"
            )
        return verdict


def get_ready(model: str, method: str, is_agreed: bool) -> ReadingCost | None:
    """Build the dictionary ahead of the preview; or, if that is a large job, first give its cost."""
    old = old_rows(*open_model(model))
    if (cost := reading_cost(old)) and cost.is_large and not is_agreed:
        return cost
    with suppress(InputError):  # the preview meets it again, and falls back
        if cost and INITIALISERS[method].reads:
            dictionary_of(old)
    return None


def preview(order: Order, earlier: Prepared | None = None, until: Stage = "ask") -> Prepared:
    """The rows as far as `until`, with nothing written. It publishes what `prepare` does."""
    order.check()
    return prepare(make_plan(order.accepted), order, earlier, until)


def list_files(order: Order) -> Outline:
    plan = _worth_writing(make_plan(order.accepted))
    return outline(plan, _attachments(plan, order))


def left_out_by(plan: Plan) -> tuple[LeftOut, ...]:
    """As an export would list them, without downloading the weights."""
    return tuple(side_files(plan.recipe.model, small_files(plan))[1])


def write(
    order: Order, out: Path, earlier: Prepared | None = None, llama_cpp: Path | None = None
) -> Exported:
    """Do all that `earlier` has not done, write the model to a new folder, and verify it from its files."""
    return write_planned(plan_for(order, out), order, out, earlier, llama_cpp)


def plan_for(order: Order, out: Path) -> Plan:
    """Only a plan for writing asks AutoTokenizer, which may have a term added another way, or skipped."""
    order.check()
    check_output(out, model_folder(order.recipe.model))
    return _worth_writing(agreed_plan(_worth_writing(make_plan(order.accepted))))


def write_planned(
    plan: Plan, order: Order, out: Path, earlier: Prepared | None = None, llama_cpp: Path | None = None
) -> Exported:
    """`llama_cpp` is a checkout, in which the IDs are then checked too."""
    checkout, recipe, edit = LlamaCpp.given(llama_cpp), plan.recipe, plan.edit
    rows_share = 1 if earlier and earlier.is_final else 9
    stages = progress.Stages(rows_share + 3)
    stages.begin(rows_share)
    attachments, made = _attachments(plan, order), prepare(plan, order, earlier, "distil")
    stages.begin(1)
    ran: list[Check | None] = []

    def check(draft: Path) -> None:
        if edit.origins is not None:
            ran.append(check_outputs(plan, draft) if recipe.runs_network else None)

    batch, left_out = write_expansion(
        plan, made.rows, out, order.decisions, _record(made), attachments, check
    )
    folder, corpus = str(out.expanduser().resolve()), read_corpus(recipe.data) if recipe.data else None
    texts = probe_texts(
        edit.tokenizer, (record.form for record in batch.forms), corpus.mining if corpus else ()
    )
    stages.begin(1)
    runtimes = check_runtimes(folder, edit.tokenizer, texts, recipe.model, checkout)
    stages.begin(1)
    verification = Verification((*verify(folder).checks, *filter(None, ran)))
    is_run, has_held_out = None not in ran, bool(corpus and corpus.held_out)
    return Exported(folder, batch, growth(plan), verification, made, left_out, runtimes, is_run, has_held_out)


def _worth_writing(plan: Plan) -> Plan:
    if not plan.edit.tokens and plan.edit.origins is None:
        reasons = "".join(f" “{item.term}”: {item.reason}" for item in plan.edit.skipped[:3])
        raise InputError("The terms", f"There is none to add.{reasons}", "Choose other terms.")
    return plan


def _attachments(plan: Plan, order: Order) -> dict[str, bytes]:
    if order.with_script and plan.checkpoint.kind != "decoder":
        cause = "The training script is for models that continue text."
        raise InputError(plan.recipe.model, cause, "Train the rows here.")
    is_needed = plan.recipe.way in ("language", "transplant") and plan.checkpoint.kind == "decoder"
    return (
        {SCRIPT_NAME: (ROOT / "scripts" / SCRIPT_NAME).read_bytes()} if order.with_script or is_needed else {}
    )


def _record(made: Prepared) -> Extras:
    order, verdict = made.order, made.verdict
    terms = {
        term: TermRecord(each.status, each.reading_drift, each.answer_drift, each.distilled)
        for term, each in made.meanings.items()
    }
    extras = Extras(
        meaning=MeaningRecord(
            verdict.sentence, verdict.tone, order.distils, order.refine, order.minutes, terms
        )
    )
    if made.training and (made.outcome or any(each.distilled for each in made.meanings.values())):
        extras["training"] = made.training
    if order.donor:
        extras["donor"] = DonorRecord(order.donor, made.donated)
    return extras


@dataclass
class Workflow(Choices):
    """The choices, and the results so far. A result counts only while the choices that made it stand."""

    is_ready: bool = False  # `get_ready` has run to its end
    earlier: Prepared | None = None  # the last rows, stale or not: later work keeps what still holds
    last_export: Exported | None = None
    written: frozenset[str] = frozenset()  # the folders of all exports from this model
    _review: tuple[object, Review | Survey] | None = None

    def bind(self, model: str) -> None:
        if model != self.model:
            self._forget()
        super().bind(model)

    def restore(self, saved: dict[str, Any]) -> None:
        self._forget()
        super().restore(saved)

    def _forget(self) -> None:
        for result in fields(Workflow)[len(fields(Choices)) :]:
            setattr(self, result.name, result.default)

    def to_review(self) -> tuple[Recipe, frozenset[str]]:
        """The arguments of `review`. Of them, `survey` takes the first."""
        if self.way != "terms":
            return self.listed_recipe(), frozenset()
        rejected = {term for term, decision in self.decisions.items() if decision.verdict == "rejected"}
        return self.listed_recipe(), self.left_out | rejected

    def take_review(self, asked: object, review: Review | Survey) -> None:
        self._review = asked, review

    @property
    def checked(self) -> Review | Survey | None:
        return self._review[1] if self._review and self._review[0] == self.to_review() else None

    @property
    def review(self) -> Review | None:
        return checked if isinstance(checked := self.checked, Review) else None

    @property
    def survey(self) -> Survey | None:
        return checked if isinstance(checked := self.checked, Survey) else None

    def is_ticked(self, term: str) -> bool:
        return term not in self.left_out and self.decisions.get(term, Decision()).verdict != "rejected"

    def tick(self, terms: set[str], ticked: bool) -> None:
        """Ticking a rejected term takes the rejection back."""
        self.left_out = self.left_out - terms if ticked else self.left_out | terms
        for term in terms if ticked else ():
            if self.decisions.get(term, Decision()).verdict == "rejected":
                self.decisions[term] = replace(self.decisions[term], verdict="undecided")

    def order(self) -> Order:
        if self.way != "terms":
            return Order(replace(self.listed_recipe(), runs_network=self.runs_network), budget=self.minutes)
        refine, recipe = self.settings if self.refines else None, self.recipe(self.review)
        return Order(
            recipe, self.distils, refine, self.minutes, self.donor, self.with_script, dict(self.decisions)
        )

    @property
    def waits_for_model(self) -> bool:
        return self.runs_network and not self.is_ready and self.way != "prune"

    def describe(self, term: str, meaning: str) -> None:
        """Only the reading uses a meaning, so the term then starts by it."""
        self.meanings.pop(term, None)
        if meaning:
            self.meanings[term] = meaning
            if self.starts.get(term, self.start).method != DEFAULT_METHOD:
                self.starts[term] = Start(DEFAULT_METHOD)

    def take_rows(self, result: Prepared | list[Meaning] | Exported) -> None:
        """Whatever `preview` and `write` publish or return."""
        if isinstance(result, Exported):
            self.last_export = result
            self.earlier = result.prepared
            self.written |= {result.out}
        elif isinstance(result, Prepared):
            self.earlier = result
        elif self.earlier:
            meanings = {**self.earlier.meanings, **{each.term: each for each in result}}
            self.earlier = replace(self.earlier, meanings=meanings)

    @property
    def prepared(self) -> Prepared | None:
        return self.earlier if self.earlier and self.earlier.order == self.order() else None

    @property
    def exported(self) -> Exported | None:
        return (
            self.last_export if self.last_export and self.last_export.prepared.order == self.order() else None
        )

    def blocker(self, step: Step) -> str:
        """Why the wizard cannot go past a step; empty if it can."""
        if step is Step.TERMS and not self.model:
            return "Choose a model at the top first."
        if step is Step.TERMS and not (self.terms() if self.way == "terms" else self.reshape()):
            return _FIRST_CHOICES[self.way]
        if step is Step.CHECK and self.checked is None:
            return "The check is not finished."
        if step is Step.CHECK and self.review and not any(t.status == "added" for t in self.review.terms):
            return "No term is left to add."
        lacks_token = INITIALISERS[self.start.method].needs_token and not self.start.tokens
        if step is Step.PREVIEW and lacks_token and self.way == "terms":
            return "Choose the token to copy."
        if step is Step.PREVIEW and self.waits_for_model:
            return "The model has yet to read its own words."
        return "Export the model first." if step is Step.EXPORT and not self.exported else ""

    @property
    def furthest(self) -> Step:
        return next((step for step in Step if self.blocker(step)), Step.PROVE)

    @property
    def work_left(self) -> str:
        """What an export will do before it writes."""
        made, limit = self.prepared, f"for up to {self.order().minutes:g} min."
        if not self.runs_network or (made and made.is_final):
            return ""
        if self.way != "terms":
            return "First it is measured." if self.way == "prune" else f"First the rows are trained, {limit}"
        if made and made.is_asked and made.to_distil:
            return f"First {count(len(made.to_distil), 'term is', 'terms are')} distilled, {limit}"
        return f"First the model is asked about the terms, {limit}"

    @property
    def risk(self) -> str:
        """What is bad enough to ask before exporting. Terms that are yet to be distilled may still mend."""
        made = self.prepared
        if made and made.is_final:
            return made.verdict.sentence if made.verdict.tone == "bad" else ""
        if self.way != "terms":
            return self.survey.verdict.sentence if self.survey and self.survey.verdict.tone == "bad" else ""
        if "random" in {self.start.method, *(start.method for start in self.starts.values())}:
            return "Random rows can take over unrelated text until they are trained."
        return made.verdict.sentence if made and made.verdict.tone == "bad" and not made.to_distil else ""
