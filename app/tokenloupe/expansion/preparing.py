"""From an order to its rows: start them, ask the model about each term, and distil those that drift."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from tokenloupe.core import progress
from tokenloupe.core.errors import InputError
from tokenloupe.expansion.corpus import read_corpus
from tokenloupe.expansion.donor import donate
from tokenloupe.expansion.edit import NewToken
from tokenloupe.expansion.initialisers import INITIALISERS
from tokenloupe.expansion.meaning import budget
from tokenloupe.expansion.meaning.prompts import Subject
from tokenloupe.expansion.meaning.relatives import RelativeFinder
from tokenloupe.expansion.meaning.results import Meaning
from tokenloupe.expansion.old_rows import old_rows
from tokenloupe.expansion.order import Order
from tokenloupe.expansion.passages import passages_by_token
from tokenloupe.expansion.plan import Plan
from tokenloupe.expansion.prepared import Added, Prepared
from tokenloupe.expansion.preview import twins_among
from tokenloupe.expansion.reading.dictionary import weights_version
from tokenloupe.expansion.reading.terms import TermReading
from tokenloupe.expansion.reshaping.adapting import adapt, unmeasured_outcome
from tokenloupe.expansion.reshaping.starts import start_rows
from tokenloupe.expansion.rows import GIVEN, Rows, initial_rows, readings_of, starts_of
from tokenloupe.expansion.training import Training, check_memory, default_rounds
from tokenloupe.expansion.trial import leak_of

if TYPE_CHECKING:
    from tokenloupe.expansion.meaning.distilling import Distiller
    from tokenloupe.expansion.meaning.examiner import Examiner

Stage = Literal["start", "ask", "distil"]


def prepare(plan: Plan, order: Order, earlier: Prepared | None, until: Stage) -> Prepared:
    """What `earlier` found for terms that have not changed is kept.

    It publishes a `Prepared` whenever the rows change, and a list of `Meaning` for each batch that is asked.
    """
    if plan.recipe.reshape:
        return _reshaped(plan, order, earlier, until)
    stages = progress.Stages({"start": 1, "ask": 3, "distil": 8}[until])
    stages.begin(1)
    work = _Work(plan, order, _started(plan, order, earlier))
    progress.publish(work.made)
    is_left_unrun = not order.recipe.runs_network or bool(work.made.rows.unread)
    if until == "start" or (is_left_unrun and not order.refine):
        return replace(work.made, is_final=is_left_unrun and not order.refine)
    try:
        stages.begin(2)
        work.ask()
        stages.begin(5)
        # Asking leaves time for distilling, and gets back what that did not need.
        while until == "distil" and (work.distil(0) | work.distil(1) | work.ask()):
            pass
        work.measure_leak()
    except InputError as error:
        if order.refine and until == "distil":
            raise
        stopped = "The work on the model stopped early." * work.made.is_asked
        return replace(work.made, is_final=until == "distil", problem=f"{stopped} {error.cause}".strip())
    made = work.made
    is_final = until == "distil" or not (made.to_distil or made.unasked)
    return replace(made, is_checked=True, is_final=is_final, seconds_short=work.seconds_short())


def _reshaped(plan: Plan, order: Order, earlier: Prepared | None, until: Stage) -> Prepared:
    version = weights_version(plan.checkpoint)
    pieces = tuple(token.piece for token in plan.edit.tokens)
    if (
        earlier
        and earlier.is_final
        and (earlier.order, earlier.version, earlier.rows.pieces) == (order, version, pieces)
    ):
        return earlier
    stages = progress.Stages(1 if until == "start" else 5)
    stages.begin(1)
    if plan.recipe.language:
        made = replace(_started(plan, order, None), meanings={})
    else:
        made = Prepared(order, version, start_rows(plan, plan.recipe.method), {}, {})
    made = replace(made, outcome=unmeasured_outcome(plan, made.rows))
    progress.publish(made)
    stages.begin(4)
    return made if until == "start" else adapt(plan, made, trains=until == "distil")


def _started(plan: Plan, order: Order, earlier: Prepared | None) -> Prepared:
    edit, version = plan.edit, weights_version(plan.checkpoint)
    donated = donate(plan, order.donor) if order.donor else None
    rows = initial_rows(plan, donated.rows if donated else None)
    starts = starts_of(plan, edit.term_tokens)
    reads = [t for t, start in zip(edit.term_tokens, starts, strict=True) if INITIALISERS[start.method].reads]
    readings = {} if rows.unread else readings_of(plan, reads)[0]
    twins = twins_among(old_rows(plan.checkpoint, edit.base), edit, rows)
    pieces: dict[str, tuple[str, ...]] = {}
    for token in edit.tokens:
        pieces[token.term] = (*pieces.get(token.term, ()), token.piece)
    terms = {}
    for (term, token_id), twin in zip(edit.term_ids.items(), twins, strict=True):
        place, read = edit.places[token_id], readings.get(token_id)
        terms[term] = Added(
            plan.terms[term],
            edit.tokens[place],
            place,
            pieces[term],
            rows.methods[place],
            alike=read.alike if read else None,
            is_known=_is_known(plan, edit.tokens[place], read),
            twin=twin,
            is_reused=token_id < edit.base.size,
        )
    meanings = {
        t: Meaning(t, "untried", label=each.label) for t, each in terms.items() if each.term.kind != "special"
    }
    made = Prepared(order, version, rows, terms, meanings, donated.terms if donated else ())
    return _with_earlier(made, earlier) if earlier and _basis(earlier) == _basis(made) else made


def _is_known(plan: Plan, token: NewToken, read: TermReading | None) -> bool | None:
    """Whether the model knows the term; None if it was not read, or is only a piece of words."""
    if read is None or plan.terms[token.term].kind == "piece":
        return None
    return read.is_known and plan.edit.base.unknown_id not in token.old_ids


def _basis(made: Prepared) -> object:
    """All that every term's rows depend on."""
    order = made.order
    return made.version, replace(order.recipe, terms=(), pad_to=1), order.distils, order.refine, order.donor


def _with_earlier(made: Prepared, earlier: Prepared) -> Prepared:
    def essence(added: Added) -> object:
        return added.term, added.pieces, added.method

    same = {
        t
        for t, added in earlier.terms.items()
        if t in made.terms and essence(made.terms[t]) == essence(added)
    }
    rounds = {term: count for term, count in earlier.rounds.items() if term in same}
    trained = [p for term in rounds if earlier.meanings[term].distilled for p in made.terms[term].pieces]
    return replace(
        made,
        rows=made.rows.taking(earlier.rows, trained, GIVEN),
        meanings={**made.meanings, **{t: meaning for t, meaning in earlier.meanings.items() if t in same}},
        rounds=rounds,
        spent={term: seconds for term, seconds in earlier.spent.items() if term in same},
        training=earlier.training if rounds else None,
        is_asked=earlier.is_asked and bool(same),
    )


class _Work:
    """Asks about the terms and distils them. A failure loses only its batch: `made` has the rest."""

    def __init__(self, plan: Plan, order: Order, made: Prepared) -> None:
        self._plan = plan
        self._order = order
        self.made = made
        self._relatives = RelativeFinder(plan)
        self._settings = (order.refine,) * 2 if order.refine else default_rounds(len(made.meanings))

    @contextmanager
    def _examining(self) -> Iterator["Examiner"]:
        from tokenloupe.expansion.meaning.examiner import examining

        with examining(self._plan) as examiner:
            yield examiner

    @cached_property
    def _passages(self) -> dict[int, list[str]]:
        recipe, edit = self._plan.recipe, self._plan.edit
        documents = read_corpus(recipe.data).mining if recipe.data else ()
        count = self._settings[-1].corpus_passages
        return passages_by_token(documents, edit.tokenizer, edit.base.size, count, recipe.seed)

    def _subjects(self, terms: list[str], passages: int) -> list[Subject]:
        edit = self._plan.edit

        def subject(term: str) -> Subject:
            texts = [text for i in edit.forms[term].values() for text in self._passages.get(i, ())]
            return Subject(term, edit.forms[term], self.made.terms[term].is_described, texts[:passages])

        return list(map(subject, terms))

    def _seconds_left(self) -> float:
        return 60 * self._order.minutes - sum(self.made.spent.values())

    @cached_property
    def _asking_pace(self) -> budget.Pace:
        return budget.asking_pace(self._plan.checkpoint)

    @cached_property
    def _distilling_paces(self) -> list[budget.Pace]:
        checkpoint, has_corpus = self._plan.checkpoint, self._plan.recipe.data is not None
        return [
            budget.distilling_pace(checkpoint, each.passages + has_corpus * each.corpus_passages, each.epochs)
            for each in self._settings
        ]

    @cached_property
    def _distiller(self) -> "Distiller":
        from tokenloupe.expansion.meaning.distilling import Distiller

        return Distiller(self._plan)

    def seconds_short(self) -> float:
        """What the budget lacks for asking about every term, and distilling those that are due."""
        made = self.made
        needed = self._asking_pace.seconds(len(made.unasked))
        needed += sum(pace.seconds(len(made.due(n))) for n, pace in enumerate(self._distilling_paces))
        return max(0.0, needed - self._seconds_left()) if needed else 0.0

    @contextmanager
    def _charging(self, pace: budget.Pace, batch: list[Subject]) -> Iterator[None]:
        started = time.monotonic()
        with progress.within(pace.step, len(batch)):
            yield
        seconds = time.monotonic() - started
        spent = {each.term: self.made.spent.get(each.term, 0) + seconds / len(batch) for each in batch}
        self.made = replace(self.made, spent={**self.made.spent, **spent}, is_asked=True)

    def ask(self) -> bool:
        """Ask about the remaining terms, in half of the time if distilling may follow. True if any was."""
        order, unasked = self._order, self.made.unasked
        if not unasked:
            self.made = replace(self.made, is_asked=bool(order.minutes or self.made.spent))
            return False
        seconds = self._seconds_left() / (2 if order.distils or order.refine else 1)
        for batch in self._asking_pace.batches(self._subjects(unasked, 1), seconds):
            with self._charging(self._asking_pace, batch), self._examining() as examiner:
                found = examiner.ask(self._relatives.added_to(batch, examiner), self.made.rows)
                self.made = replace(self.made, meanings={**self.made.meanings, **{m.term: m for m in found}})
            progress.publish(found)
        self.made = replace(self.made, is_asked=bool(self.made.spent))
        progress.publish(self.made)
        return len(self.made.unasked) < len(unasked)

    def distil(self, rounds: int) -> bool:
        """Distil the terms that still drift after so many rounds. True if any was."""
        if not (due := self.made.due(rounds)):
            return False
        settings, pace = self._settings[rounds], self._distilling_paces[rounds]
        for batch in pace.batches(self._subjects(due, settings.corpus_passages), self._seconds_left()):
            check_memory(self._plan.checkpoint)
            with self._charging(pace, batch), self._examining() as examiner:
                subjects = self._relatives.added_to(batch, examiner)
                trained, training = self._distiller.distil(examiner, subjects, self.made.rows, settings)
                self._take(trained, examiner.ask(subjects, trained), training)
            progress.publish(self.made)
        return len(self.made.due(rounds)) < len(due)

    def _take(self, trained: Rows, meanings: list[Meaning], training: Training) -> None:
        """A row is kept only if it does better, on questions that it was not trained on."""
        made = self.made
        better = {m.term: replace(m, distilled=True) for m in meanings if m.beats(made.meanings[m.term])}
        self.made = replace(
            made,
            rows=made.rows.taking(
                trained, [piece for term in better for piece in made.terms[term].pieces], GIVEN
            ),
            meanings={**made.meanings, **better},
            rounds={**made.rounds, **{m.term: made.rounds.get(m.term, 0) + 1 for m in meanings}},
            training=made.training.followed_by(training) if made.training else training,
        )

    def measure_leak(self) -> None:
        if self.made.is_asked and self._plan.checkpoint.kind == "decoder":
            leak = leak_of(self._plan, self.made.rows, "Looking for the new tokens in other text")
            self.made = replace(self.made, leak=leak)
