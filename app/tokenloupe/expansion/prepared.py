"""The rows that an order comes to, and what the model made of them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from tokenloupe.core import wording
from tokenloupe.core.neighbours import Nearest
from tokenloupe.expansion.edit import NewToken
from tokenloupe.expansion.initialisers import follows_meaning
from tokenloupe.expansion.meaning import verdict
from tokenloupe.expansion.meaning.results import Meaning
from tokenloupe.expansion.meaning.verdict import Tone, Verdict, named, sentence_of
from tokenloupe.expansion.order import Order
from tokenloupe.expansion.recipe import DEFAULT_METHOD, Term
from tokenloupe.expansion.reshaping.results import Outcome
from tokenloupe.expansion.rows import Rows
from tokenloupe.expansion.training import Training


@dataclass(frozen=True)
class Added:
    """One term of the order."""

    term: Term
    token: NewToken
    place: int  # of its row
    pieces: tuple[str, ...]  # of all the tokens that were added for it
    method: str  # that it started by
    alike: Nearest | None = None  # the words that the model reads alike, where it was read
    is_known: bool | None = None
    twin: str | None = None  # the label of another new token with nearly the same row
    is_reused: bool = False  # it took over a reserved token

    @property
    def label(self) -> str:
        return self.token.label if self.term.kind == "piece" else self.token.term

    @property
    def is_described(self) -> bool:
        return follows_meaning(self.term, self.method)


@dataclass(frozen=True)
class Prepared:
    order: Order
    version: object  # of the model's weights
    rows: Rows
    terms: Mapping[str, Added]
    meanings: Mapping[str, Meaning]  # markers have none
    donated: tuple[str, ...] = ()
    rounds: Mapping[str, int] = field(
        default_factory=dict
    )  # of distilling, by term, whether or not they helped
    spent: Mapping[str, float] = field(default_factory=dict)  # seconds of the budget, by term
    leak: float | None = None
    training: Training | None = None
    is_asked: bool = False  # whether the model was asked, as far as the budget allowed
    is_checked: bool = False  # whether the work ran to its last check, that for leaks
    is_final: bool = False  # whether all that the order asks for was done, as far as the budget allowed
    seconds_short: float = 0  # what the budget lacked
    problem: str = ""  # why the model could not be asked, or distilled
    outcome: Outcome | None = None  # of a reshaped vocabulary, which is judged as a whole

    def due(self, rounds: int) -> list[str]:
        """The terms that need distilling after so many rounds, the worst first. Few need a second."""

        def is_due(meaning: Meaning) -> bool:
            added = self.terms[meaning.term]
            if self.rounds.get(meaning.term, 0) != rounds or added.is_described:
                return False
            if self.order.refine:
                return not rounds
            drifts = meaning.status in ("loops", "lost", "drifts") or (not rounds and meaning.badness > 1)
            return self.order.distils and added.method == DEFAULT_METHOD and drifts

        return [each.term for each in sorted(filter(is_due, self.meanings.values()), key=lambda m: m.rank)]

    @property
    def to_distil(self) -> list[str]:
        return self.due(0) + self.due(1)

    @property
    def unasked(self) -> list[str]:
        return [term for term in self.meanings if term not in self.spent]

    @property
    def unknown(self) -> list[str]:
        return [
            term for term, added in self.terms.items() if added.is_known is False and not added.is_described
        ]

    @property
    def notes(self) -> list[str]:
        notes = [f"The donor had {wording.count(len(self.donated), 'term')}."] if self.order.donor else []
        appended = [
            t for t, added in self.terms.items() if added.term.kind == "special" and not added.is_reused
        ]
        if self.order.recipe.reuse_reserved and appended:
            notes.append(f"No reserved, untrained token was left for {named(appended)}.")
        if self.training and (unseen := self.training.unseen):
            notes.append(f"The corpus lacks {named(unseen)}; only the model's own texts taught them.")
        if self.training and not self.training.is_split:
            notes.append("The corpus is too small to hold lines out: evaluate on other text.")
        return notes

    @property
    def doing(self) -> str:
        """What comes next, while the work is under way."""
        if self.is_asked and (due := self.to_distil):
            why = "" if self.order.refine else ", to bring the answers closer to the original's"
            return f"Distilling {wording.count(len(due), 'term')}{why}…"
        return (
            f"Asking the model about {wording.count(len(self.unasked), 'term')}…"
            if self.unasked
            else "Checking…"
        )

    @property
    def verdict(self) -> Verdict:
        """Green only if the model was asked about every term, and nothing speaks against the rows."""
        if self.outcome:
            return self.outcome.verdict
        if not self.terms:
            return Verdict("There is no term to add.", "warning")
        faults = sorted(self._faults(), key=lambda fault: fault[0] != "bad")
        sentences = [sentence for _, sentence in faults] or [self._all_is_well()]
        if unknown := self.unknown:
            sentences.append(f"The model does not seem to know {named(unknown)}: a synonym would help.")
        if unused := [
            term for term, added in self.terms.items() if added.term.meaning and not added.is_described
        ]:
            sentences.append(f"The meaning that you gave for {named(unused)} is used only by the reading.")
        if self.is_asked and not self.is_final and (due := self.to_distil):
            sentences.append(f"{wording.count(len(due), 'term')} will be distilled before the export.")
        if self.seconds_short and faults:
            more = wording.duration(self.seconds_short)
            sentences.append(f"The time budget of {self.order.minutes:g} min is short by about {more}.")
        return Verdict(" ".join(sentences), verdict.worst(tone for tone, _ in faults))

    def _faults(self) -> Iterator[tuple[Tone, str]]:
        random = [term for term, added in self.terms.items() if added.method == "random"]
        distilled = {term for term, meaning in self.meanings.items() if meaning.distilled}
        if random := [term for term in random if term not in distilled]:
            rows = "has a random row" if len(random) == 1 else "have random rows"
            yield "bad", f"{named(random)} {rows}, which must be trained before the model is used."
        if self.rows.unread:
            yield "warning", f"Meaning was not checked, and the rows are blends of pieces. {self.rows.unread}"
        elif not self.is_asked:
            yield "warning", f"Meaning was not checked. {self.problem}".strip()
        elif self.problem:
            yield "warning", self.problem
        elif not self.is_checked:
            yield "warning", "The check is not finished."
        for _, tone, clause in verdict.findings(self.meanings.values()):
            yield tone, sentence_of(clause)
        if self.order.refine and self.is_final and (left := self.due(0)):
            yield "warning", f"There was no time to train {named(left)}."
        if self.leak is not None and (
            tone_of_leak := verdict.grade(self.leak, verdict.LEAK_WARNING, verdict.LEAK_DANGER)
        ):
            yield (
                tone_of_leak,
                f"The new tokens take {wording.percent(self.leak)} of the probability on general text.",
            )
        markers = [added for term, added in self.terms.items() if term not in self.meanings]
        if alike := [added.token.term for added in markers if added.twin or added.method == "transformers"]:
            yield "warning", f"The model can hardly tell {named(alike)} from other tokens."

    def _all_is_well(self) -> str:
        kept = [term for term, meaning in self.meanings.items() if meaning.status == "kept"]
        markers, sentences = [term for term in self.terms if term not in self.meanings], []
        if len(kept) == 1:
            still = "treats it as it did" if self.unknown else "knows what it is"
            sentences.append(
                f"{named([self.terms[kept[0]].label])} is now one token, and the model still {still}."
            )
        elif kept:
            sentences.append(
                f"{len(kept):,} terms are now one token each, and the model treats them as it did."
            )
        if markers:
            sentences.append(
                f"{wording.count(len(markers), 'marker is', 'markers are')} ready to be trained."
            )
        return " ".join(sentences)
