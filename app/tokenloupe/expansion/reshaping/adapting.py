"""From a reshaped vocabulary to its rows: start them, train them briefly, and measure each stage."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, chain, takewhile
from typing import Any

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.errors import InputError
from tokenloupe.core.special_ids import opening_id
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.core.wording import duration
from tokenloupe.corpus.samples import GENERAL
from tokenloupe.expansion.contents import growth
from tokenloupe.expansion.corpus import everyday_english, read_corpus
from tokenloupe.expansion.old_rows import old_rows
from tokenloupe.expansion.passages import cut
from tokenloupe.expansion.plan import Plan
from tokenloupe.expansion.prepared import Prepared
from tokenloupe.expansion.reading.cost import seconds_per_token
from tokenloupe.expansion.reshaping import starts
from tokenloupe.expansion.reshaping.results import Measured, Outcome, Placed
from tokenloupe.expansion.reshaping.survey import judged_on
from tokenloupe.expansion.rows import GIVEN, Rows
from tokenloupe.expansion.training import Settings, Training, check_memory
from tokenloupe.formats.data import read_documents

_MEASURED_BYTES, _MEASURED_GENERAL = 8000, 3000
_MEASURING_SECONDS = 90  # for one stage; a large model is measured on less text
_PASSAGE_TOKENS = 96
_TRAINED_TOKENS = {"language": 40_000, "transplant": 16_000}
_FEWEST_TOKENS = 200
_PASSES_A_TOKEN = 3.5  # forward, back, and levelling the rows; writing the token takes 2 more
_WRITTEN_AT_ONCE = 96
_EVERYDAY_SHARE = 0.06  # of a language's passages, so that its tokens stay out of other text
_PLACED = 300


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
        is_covered = way == "prune" and (saved or 0) > -0.005
        why = (
            ""
            if is_covered
            else "Its quality is not measured here, as it does not continue text: evaluate it."
        )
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
        self._texts = _sample(judged_on(plan)[0], _MEASURED_BYTES, plan.recipe.seed)
        self._general = _sample(everyday_english(), _MEASURED_GENERAL, 0) if plan.recipe.data else []

    @property
    def can_measure(self) -> bool:
        plan = self._plan
        return bool(
            self._texts
            and plan.checkpoint.kind == "decoder"
            and plan.recipe.runs_network
            and not self._start.unread
        )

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
        found = {"original": None, "pruned": self._start}
        if plan.recipe.way != "prune":
            found = {"original": None, "blend": starts.start_rows(plan, "mean")}
            found |= {"blend" if method == "mean" else method: self._start}
            found |= {"donor": self.made.rows} if self._donated else {}
        stages, last = progress.Stages(len(found)), list(found)[-1]
        for stage, rows in found.items():
            stages.begin(1)
            self._measure(stage, rows, with_general=stage in ("original", last))
        self.say(written=last, unmeasured="")

    def _measure(self, stage: str, rows: Rows | None, with_general: bool) -> Measured:
        general = self._bits_per_byte(rows, self._general) if with_general and self._general else None
        found = Measured(stage, self._bits_per_byte(rows, self._texts), general)
        self.say(stages=(*self._outcome.stages, found))
        progress.publish(self.made)
        return found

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
                start = _opening(self._plan)
                with with_rows(network, list(edit.places), rows, edit.origins):
                    bits = scoring.read(
                        network, None, edit.tokenizer.encode_ids(texts), message=message, start=start
                    ).bits
        return float(bits.sum() / sum(len(text.encode()) for text in texts))

    def train(self) -> None:
        plan, order, before = self._plan, self.made.order, self._outcome.final
        if not (
            any(token.old_ids for token in plan.edit.tokens) and (order.distils or order.refine) and before
        ):
            return
        settings = order.refine or Settings(epochs=1)
        per_token = seconds_per_token(plan.checkpoint) * (_PASSES_A_TOKEN + 2 * (plan.recipe.data is None))
        tokens = int(min(_TRAINED_TOKENS[plan.recipe.way] * settings.epochs, 60 * order.minutes / per_token))
        if tokens < _FEWEST_TOKENS:
            self.say(unmeasured="The time budget left no room to train the rows.")
            return
        progress.announce(
            f"Training the new rows on {tokens:,} tokens, in about {duration(tokens * per_token)}."
        )
        rows, training = _trained(plan, self._start, self._donated, tokens, settings)
        if self._measure("trained", rows, with_general=True).bits_per_byte < before.bits_per_byte:
            self.made = replace(self.made, rows=rows, training=training)
            self.say(written="trained")


def _sample(documents: Sequence[str], size: int, seed: int) -> list[str]:
    """Passages from all over the documents, of about `size` bytes together."""
    parts = [part for text in documents[:5000] for part in cut(text[:4000], 600) if part.strip()]
    parts = [parts[at] for at in np.random.default_rng(seed).permutation(len(parts))]
    before = accumulate((len(part.encode()) for part in parts), initial=0)
    return [part for part, _ in zip(parts, takewhile(lambda total: total < size, before), strict=False)]


def _opening(plan: Plan) -> int:
    """The new ID of the token that the original reads before a document."""
    edit, old = plan.edit, opening_id(plan.edit.base, plan.checkpoint.config)
    heirs = np.flatnonzero(edit.old_ids == old)
    return int(heirs[0]) if len(heirs) else opening_id(edit.tokenizer, {})


def _trained(
    plan: Plan, start: Rows, donated: starts.Donated, tokens: int, settings: Settings
) -> tuple[Rows, Training]:
    """On about so many tokens: of the corpus, or else of what the original writes."""
    from tokenloupe.inference.mapped import widened_once
    from tokenloupe.inference.network import running
    from tokenloupe.inference.training.blends import BlendedRows, train_blends
    from tokenloupe.inference.training.steps import schedule

    edit, seed, started = plan.edit, plan.recipe.seed, time.monotonic()
    corpus = read_corpus(plan.recipe.data) if plan.recipe.data else None
    tables = (table for table in (start.embedding, start.head) if table is not None)
    check_memory(plan.checkpoint, 2 * starts.GUESSES * sum(table.nbytes for table in tables))
    stages = progress.Stages(3 if corpus else 4)
    with running(plan.recipe.model) as network, widened_once(network):
        if corpus is None:
            stages.begin(1)
        texts = corpus.training if corpus else _own_texts(network, edit.base, tokens, seed)
        stages.begin(3)
        # While it trains, the network keeps its old IDs, and the new tokens follow them.
        working = edit.old_ids.copy()
        working[list(edit.places)] = edit.base.size + np.arange(len(edit.tokens))
        sequences = [working[[_opening(plan), *ids]].tolist() for ids in _passages(plan, texts, tokens)]
        steps = schedule(list(map(len, sequences)), 3, seed)
        costs = accumulate(sum(len(sequences[index]) for index in step) for step in steps)
        steps = [
            step
            for step, _ in zip(steps, takewhile(lambda total: total <= max(tokens, 400), costs), strict=False)
        ]
        dropped = np.setdiff1d(np.arange(edit.base.size), edit.old_ids).tolist()
        rows = BlendedRows(
            network, edit.base.size, start, starts.blends_of(plan, start, donated, texts), dropped, sequences
        )
        losses = tuple(round(loss, 4) for loss in train_blends(rows, sequences, steps, settings.rate, seed))
        values: dict[str, Any] = {key: rows.result(key) for key in ("embedding", "head", "bias")}
        seconds, is_split = round(time.monotonic() - started, 1), not corpus or bool(corpus.held_out)
        training = Training(
            "rows", settings, len(sequences), network.device.type, seconds, losses, (), (), is_split
        )
    return replace(start, methods=(GIVEN,) * len(start.methods), **values), training


def _passages(plan: Plan, texts: Sequence[str], tokens: int) -> list[list[int]]:
    tokenizer = plan.edit.tokenizer
    encoded = tokenizer.encode_ids(_sample(texts, 12 * tokens, plan.recipe.seed))
    parts = [ids[at : at + _PASSAGE_TOKENS] for ids in encoded for at in range(0, len(ids), _PASSAGE_TOKENS)]
    if plan.recipe.language:
        everyday = tokenizer.encode_ids(list(read_documents(GENERAL.data)))
        parts += everyday[: round(_EVERYDAY_SHARE * len(parts))]
    return parts


def _own_texts(network: Any, tokenizer: Tokenizer, tokens: int, seed: int) -> list[str]:
    """What the original writes unprompted. To learn to predict it is to distil the original."""
    from tokenloupe.inference.sampling import sample_ids, stop_ids
    from tokenloupe.inference.scoring import start_id

    count, stops, texts = -(-tokens // _PASSAGE_TOKENS), stop_ids(network, tokenizer), list[str]()
    for first in range(0, count, _WRITTEN_AT_ONCE):
        progress.report("Letting the original write", first, count)
        prompts = [[start_id(network, tokenizer)]] * min(_WRITTEN_AT_ONCE, count - first)
        written = sample_ids(network, prompts, _PASSAGE_TOKENS, tokenizer.size, seed + first, 1.0, stops)
        texts += [tokenizer.decode(ids) for ids in written]
    if not any(map(str.strip, texts)):
        raise InputError(
            tokenizer.name, "It writes nothing unprompted.", "Give a corpus to train on (--data)."
        )
    return texts


def _placed(plan: Plan, rows: Rows) -> tuple[Placed, ...]:
    """Those that the text uses most, and then the first."""
    edit, old = plan.edit, old_rows(plan.checkpoint, plan.edit.base)
    uses = Counter(chain.from_iterable(edit.tokenizer.encode_ids(judged_on(plan)[0][:500])))
    tokens = sorted((token for token in edit.tokens if token.old_ids), key=lambda token: -uses[token.id])[
        :_PLACED
    ]
    own = rows.embedding[[edit.places[token.id] for token in tokens]]
    nearest = old.neighbours(own, 5, [token.old_ids for token in tokens]) if tokens else []
    return tuple(
        Placed(
            t.id,
            t.label,
            tuple(map(edit.base.label, t.old_ids)),
            tuple(map(edit.base.label, near.ids.tolist())),
        )
        for t, near in zip(tokens, nearest, strict=True)
    )
