"""From a reshaped vocabulary to its rows: start them, train them briefly, and measure each stage."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from heapq import nsmallest
from itertools import chain
from typing import Any

from tokenloupe.core import progress
from tokenloupe.core.errors import InputError
from tokenloupe.expansion.contents import growth
from tokenloupe.expansion.corpus import even_sample, everyday_english
from tokenloupe.expansion.old_rows import old_rows
from tokenloupe.expansion.passages import random_passages
from tokenloupe.expansion.plan import Plan
from tokenloupe.expansion.prepared import Prepared
from tokenloupe.expansion.reading.cost import seconds_per_token
from tokenloupe.expansion.reshaping import starts
from tokenloupe.expansion.reshaping.results import Measured, Outcome, Placed
from tokenloupe.expansion.reshaping.short_run import short_run
from tokenloupe.expansion.reshaping.survey import judged_on
from tokenloupe.expansion.rows import Rows

_MEASURED_BYTES, _MEASURED_GENERAL = 8000, 3000
_MEASURING_SECONDS = 90  # for one stage; a large model is measured on less text
_PLACED, _NEIGHBOURS = 300, 5


def adapt(plan: Plan, made: Prepared, trains: bool) -> Prepared:
    """`made` has the starting rows. It is published again after each stage."""
    work = _Work(plan, made)
    stages = progress.Stages(10 if trains else 4)
    stages.begin(1)
    work.take_donor()
    try:
        stages.begin(3)
        if work.can_measure:
            work.measure_starts()
            stages.begin(6)
            if trains:
                work.train()
    except InputError as error:
        work.say(unmeasured=f"The work on the model stopped early. {error.cause}")
    work.say(placed=_placed(plan, work.made.rows))
    return replace(work.made, is_checked=True, is_final=trains or not work.can_measure)


def unmeasured_outcome(plan: Plan, rows: Rows) -> Outcome:
    texts, name = judged_on(plan)
    saved, way = plan.edit.share_saved(texts), plan.recipe.way
    if plan.checkpoint.kind != "decoder":  # its outputs on the corpus are checked when it is written
        is_covered = way == "prune" and not saved
        why = "" if is_covered else "It does not continue text, so its quality is measured only by evaluate."
    elif not texts:
        why = "A language needs training, and without a corpus (--data) it was not trained or measured."
    elif rows.unread or not plan.recipe.runs_network:
        why = f"Its quality was not measured. {rows.unread or 'The model was not run.'}"
    else:
        why = "Its quality has yet to be measured."
    return Outcome(way, name, saved, growth(plan).share, warnings=plan.edit.warnings, unmeasured=why)


class _Work:
    def __init__(self, plan: Plan, made: Prepared) -> None:
        assert made.outcome
        self._plan = plan
        self.made = made
        self._outcome = made.outcome
        self._start = made.rows
        self._donated: starts.Donated = {}
        self._texts = random_passages(judged_on(plan)[0], _MEASURED_BYTES, plan.recipe.seed)
        self._general = random_passages(everyday_english(), _MEASURED_GENERAL, 0) if plan.recipe.data else []
        can_run = plan.checkpoint.kind == "decoder" and plan.recipe.runs_network and not made.rows.unread
        self.can_measure = bool(can_run and self._texts)

    def say(self, **changes: Any) -> None:
        self._outcome = replace(self._outcome, **changes)
        self.made = replace(self.made, outcome=self._outcome)

    def take_donor(self) -> None:
        if self.made.order.distils and (donated := starts.donated_guesses(self._plan)):
            self._donated = donated
            self.made = replace(self.made, rows=starts.with_donated(self._plan, self._start, donated))

    def measure_starts(self) -> None:
        plan, method = self._plan, self._plan.recipe.method
        tokens = sum(map(len, plan.edit.base.encode_ids(self._texts)))
        step = math.ceil(tokens * seconds_per_token(plan.checkpoint) / _MEASURING_SECONDS)
        self._texts = self._texts[::step]
        self._general = self._general[::step]
        found = {"pruned": self._start}
        if plan.recipe.way != "prune":
            found = {"blend": starts.start_rows(plan, "mean")}
            found |= {"blend" if method == "mean" else method: self._start}
            found |= {"donor": self.made.rows} if self._donated else {}
        stages = progress.Stages(len(found) + 2)
        stages.begin(1)
        self._measure("original", None)
        bits = {}
        for stage, rows in found.items():
            stages.begin(1)
            bits[stage] = self._measure(stage, rows).bits_per_byte
        # A model that hardly knows a language reads its pieces poorly. A named initialiser stands.
        best = min(bits, key=bits.__getitem__) if self.made.order.distils else list(found)[-1]
        stages.begin(1)
        self._write(best, found[best])

    def _measure(self, stage: str, rows: Rows | None) -> Measured:
        general = self._bits_per_byte(None, self._general) if rows is None and self._general else None
        found = Measured(stage, self._bits_per_byte(rows, self._texts), general)
        self.say(stages=(*self._outcome.stages, found))
        progress.publish(self.made)
        return found

    def _write(self, stage: str, rows: Rows) -> None:
        """Choose the rows of a stage that has been measured."""
        general = self._bits_per_byte(rows, self._general) if self._general else None
        stages = (
            replace(each, general=general) if each.stage == stage else each for each in self._outcome.stages
        )
        self.made = replace(self.made, rows=rows)
        self.say(stages=tuple(stages), written=stage, unmeasured="")

    def _bits_per_byte(self, rows: Rows | None, texts: Sequence[str]) -> float:
        """Of the original, or with these rows."""
        from tokenloupe.inference import scoring
        from tokenloupe.inference.network import running
        from tokenloupe.inference.new_rows import with_rows

        edit, message = self._plan.edit, "Measuring bits per byte"
        with running(self._plan.recipe.model) as network:
            if rows is None:
                bits = scoring.read(network, edit.base, edit.base.encode_ids(texts), message=message).bits
            else:
                ids, start = edit.tokenizer.encode_ids(texts), self._plan.opening_id
                with with_rows(network, list(edit.places), rows, edit.origins):
                    bits = scoring.read(network, None, ids, message=message, start=start).bits
        return float(bits.sum() / sum(len(text.encode()) for text in texts))

    def train(self) -> None:
        order, before = self.made.order, self._outcome.final
        has_rows = any(token.old_ids for token in self._plan.edit.tokens)
        if not (before and has_rows and (order.distils or order.refine)):
            return
        if not (trained := short_run(self._plan, order, self._start, self._donated)):
            self.say(unmeasured="The time budget left no room to train the rows.")
        elif self._measure("trained", trained[0]).bits_per_byte < before.bits_per_byte:
            self._write("trained", trained[0])
            self.made = replace(self.made, training=trained[1])


def _placed(plan: Plan, rows: Rows) -> tuple[Placed, ...]:
    """Those that the text uses most, and then the first."""
    edit, old = plan.edit, old_rows(plan.checkpoint, plan.edit.base)
    uses = Counter(chain.from_iterable(edit.tokenizer.encode_ids(even_sample(judged_on(plan)[0]))))
    tokens = nsmallest(_PLACED, (each for each in edit.tokens if each.old_ids), lambda each: -uses[each.id])
    own = rows.embedding[[edit.places[token.id] for token in tokens]]
    nearest = old.neighbours(own, _NEIGHBOURS, [token.old_ids for token in tokens]) if tokens else []
    return tuple(
        Placed(token.label, tuple(map(edit.base.label, near.ids.tolist())))
        for token, near in zip(tokens, nearest, strict=True)
    )
