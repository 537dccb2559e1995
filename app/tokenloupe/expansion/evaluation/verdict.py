"""From an evaluation's numbers to a verdict and its risks, in words for someone who is not an engineer."""

import math
from collections.abc import Iterator
from dataclasses import replace

from tokenloupe.core.errors import InputError
from tokenloupe.core.wording import count, percent
from tokenloupe.expansion.evaluation.results import CostChange, Evaluation
from tokenloupe.expansion.meaning.verdict import (
    LEAK_DANGER,
    LEAK_WARNING,
    Tone,
    findings,
    grade,
    named,
    sentence_of,
)
from tokenloupe.expansion.reshaping.results import REMEDIES, gain_sentence, losses, verdict_on

QUALITY_WARNING, QUALITY_DANGER = 0.01, 0.05
DRIFT_WARNING = 1.0
MOVED_DANGER = 0.5  # the share of top results kept even in a new index
_LEAST_SAVING = 0.01
_FEWEST_TOKENS_SAVED = 20
_CHURN_WARNING = 0.01
_TRAIN_MORE = "Train on more passages or for more epochs, or add fewer terms."
_TRAIN = "Train the new rows, or choose another initialiser."
_MEND = "Expand again from the reading, with more time to distil, or leave such terms out."
_MORE_TIME = "Raise the time budget; a part of a character can be tried only where the text uses it."
_REMEDIES = {"untried": _MORE_TIME, "described": "Read the answers, to see whether they are what you meant."}

Risk = tuple[Tone, str, str]  # how grave, a clause for the verdict, and the full sentence


def judged(evaluation: Evaluation) -> Evaluation:
    if evaluation.way != "terms":
        return _judged_as_a_whole(evaluation)
    listed = sorted(_risks(evaluation), key=lambda risk: risk[0] != "bad")
    risks = [risk for risk in listed if risk[0] != "good"]  # the others are only worth knowing
    saving = f"{percent(evaluation.saved)} fewer tokens"
    if evaluation.saved <= 0:
        saving = "no fewer tokens"
    if not risks:
        kept = "every term keeps its meaning, " * bool(evaluation.meanings)
        verdict = f"This expansion pays: your text needs {saving}, {kept}and no harm was found."
    elif risks[0][0] == "bad":
        verdict = f"Do not use this expansion: {'; '.join(r[1] for r in risks[:2] if r[0] == 'bad')}."
    elif evaluation.saved < _LEAST_SAVING:
        drift = "".join(f" {sentence_of(clause)}" for _, _, clause in findings(evaluation.meanings))
        kept = " Every term keeps its meaning." * (bool(evaluation.meanings) and not drift)
        verdict = f"This expansion does not pay on this text: it needs {saving}.{drift}{kept}"
        if evaluation.base.tokens == evaluation.expanded.tokens:
            verdict = (
                f"{drift}{kept} The new tokens do not occur in this text: give one that has them.".strip()
            )
    else:
        verdict = f"Your text needs {saving}, but {risks[0][1]}."
    tone = risks[0][0] if risks else "good"
    return replace(evaluation, verdict=verdict, tone=tone, risks=tuple(risk[2] for risk in listed))


def _judged_as_a_whole(found: Evaluation) -> Evaluation:
    worse = found.quality.share if found.quality else None
    is_decoder = found.base.bits_per_byte is not None
    faults = list(losses(found.way, found.saved, worse, found.harm.bits_change, "your text", is_decoder))
    faults += [("warning", caution) for caution in found.cautions]
    # Where pruning left the tokens as they were, there is nothing to doubt.
    if found.way != "prune" or found.saved:
        faults += [(tone, sentence) for tone, _, sentence in _doubts(found, REMEDIES[found.way] * is_decoder)]
    verdict = verdict_on(gain_sentence(found.way, found.saved, found.growth, "your text"), worse, faults)
    return replace(
        found, verdict=verdict.sentence, tone=verdict.tone, risks=tuple(text for _, text in faults)
    )


def check_price(price: float | None, volume: float) -> None:
    if not (0 <= (price or 0) < math.inf and 0 < volume < math.inf):
        raise InputError("The price and volume", f"They are {price} and {volume}.", "Give numbers above 0.")


def priced(evaluation: Evaluation, price: float | None, volume: float) -> Evaluation:
    """`price` is for a million tokens, and `volume` the tokens of a month today."""
    before = (price or 0) * volume / 1e6
    cost = CostChange(price, volume, before, before * (1 - evaluation.saved)) if price else None
    return replace(evaluation, cost=cost)


def _worse(share: float) -> str:
    return f"{percent(share)} worse" if math.isfinite(share) else "not at all"


def _risks(found: Evaluation) -> Iterator[Risk]:
    quality, harm, remedy = found.quality, found.harm, _TRAIN_MORE if found.trainings else _TRAIN
    for status, gravity, clause in findings(found.meanings):
        yield gravity, clause, f"{sentence_of(clause)} {_REMEDIES.get(status, _MEND)}"
    if found.random_terms:
        clause = f"the random rows of {named(found.random_terms)} were never trained"
        yield "bad", clause, f"{sentence_of(clause)} {_TRAIN}"
    if quality and (tone := grade(quality.share, QUALITY_WARNING, QUALITY_DANGER)):
        clause = f"the model predicts your text {_worse(quality.share)}"
        sentence = f"{clause.capitalize()} than the original does."
        if tone == "warning" and quality.interval and quality.interval[0] < 0:
            change = percent(quality.share, signed=True)
            clause = f"there is too little text to rule out worse predictions ({change})"
            sentence += " That is within the noise: evaluate on more documents."
        yield tone, clause, f"{sentence} {remedy}"
    yield from _doubts(found, remedy)
    if harm.bits_change is not None and (tone := grade(harm.bits_change, QUALITY_WARNING, QUALITY_DANGER)):
        clause = f"the model predicts everyday text {_worse(harm.bits_change)}"
        yield tone, clause, f"{clause.capitalize()} than the original does."
    if found.drift is not None and found.drift > DRIFT_WARNING:
        clause = "the model does not yet read the new tokens as it read the words"
        yield (
            "warning",
            clause,
            f"{clause.capitalize()}: its next prediction drifts by {found.drift:.2f}. {remedy}",
        )
    if harm.words_changed > _CHURN_WARNING * harm.words:
        clause = f"{percent(harm.words_changed / harm.words)} of everyday words are split differently"
        yield "warning", clause, f"{clause}. Leave out the short terms that cause it."
    if found.saved < _LEAST_SAVING:
        yield "warning", "it saves almost nothing", "The new tokens hardly occur in this text."
    elif (fewer := found.base.tokens - found.expanded.tokens) < _FEWEST_TOKENS_SAVED:
        clause = "the new tokens occur too rarely here to judge them"
        yield (
            "warning",
            clause,
            f"They save {count(fewer, 'token')} in all. Evaluate on more text that has the terms.",
        )
    undecided = [
        t for t in found.tokens if t.concerns and (not t.decision or t.decision.verdict != "approved")
    ]
    if quality and (control := found.control_quality) and control.share <= quality.share < 0:
        alone = f"the same training without them predicts your text {percent(-control.share)} better"
        yield "good", "", f"The better prediction is due to the training, not to the new tokens: {alone}."
    drifting = [token.label for token in found.tokens if (token.drift or 0) > DRIFT_WARNING]
    if drifting and (found.drift or 0) <= DRIFT_WARNING:
        yield (
            "good",
            "",
            f"Drift is low on average, but not for {count(len(drifting), 'token')}, led by {drifting[0]}.",
        )
    if undecided:
        tokens = count(len(undecided), "new token")
        yield "good", "", f"{tokens} raised a question for a person to judge; see the neighbours."


def _doubts(found: Evaluation, remedy: str) -> Iterator[Risk]:
    """Those that hold however the vocabulary was changed."""
    quality, harm = found.quality, found.harm
    if (
        quality
        and quality.share <= QUALITY_WARNING
        and (quality.interval is None or quality.interval[1] > QUALITY_DANGER)
    ):
        clause = "there is too little text to be sure of its quality"
        yield "warning", clause, f"{clause.capitalize()}. Evaluate on more documents."
    if harm.leak is not None and (tone := grade(harm.leak, LEAK_WARNING, LEAK_DANGER)):
        clause = "the new tokens push into unrelated text"
        yield (
            tone,
            clause,
            f"{clause.capitalize()}: they take {percent(harm.leak)} of the probability. {remedy}",
        )
    if (search := found.retrieval) and search.kept_reindexed < MOVED_DANGER:
        clause = (
            f"only {percent(search.kept_reindexed)} of the top search results survive, even in a new index"
        )
        yield "bad", clause, f"{clause.capitalize()}. {remedy}"
    elif search and search.advice == "re-index":
        kept = f"With the old index, {percent(search.kept)} of the top {search.top} results survive"
        yield (
            "warning",
            "you must re-index",
            f"{kept}, and vectors move by {search.moved:.3f}: re-index your documents.",
        )
    if found.quality is None and found.retrieval is None:
        yield "warning", "its quality could not be measured", "This model's quality could not be measured."
    if any(not training.is_split for training in found.trainings):
        clause = "the model may have been trained on this very text"
        yield (
            "warning",
            clause,
            "Its corpus was too small to keep lines out. Make sure that this text is new.",
        )
