"""One plain sentence on what a model made of a text. It never quotes the text, so reports can keep it."""

import math
from collections.abc import Iterator

import numpy as np

from tokenloupe.behaviour.results import Surprise, Track, Verdict
from tokenloupe.core import wording

# After a one-sentence answer, the wordy SmolLM2-135M-Instruct mostly stops with 1% or more, but now and then
# with 0.06%. Its base, which never learnt to, gives under 0.01%.
NO_SHARE, _SMALL_SHARE = 0.0001, 0.001
FAR_LIKELIER = 10  # times
SAME_KL = 1e-6  # nats; float32's own noise is far below
_AT_ONCE = 0.5
_GUESSING = 0.9  # of the bits that picking a token at random costs
_FEWEST_TO_JUDGE = 5  # tokens
_TERSE = 4  # tokens in an answer
_MUCH_WORSE = 1.75
_ABOUT_THE_SAME = 0.02


def judge(result: Surprise) -> Verdict:
    return next(_faults(result), None) or _comparison(result)


def chance(probability: float) -> str:
    """Small chances matter here, so they keep a digit more than `wording.percent` gives."""
    if probability < 0.001:
        return f"{probability:.2%}" if probability >= 0.0001 else "under 0.01%"
    return wording.percent(probability)


def stop_names(track: Track) -> str:
    return " or ".join(track.spellings[stop][1] for stop in track.stops[:3])


def _faults(result: Surprise) -> Iterator[Verdict]:
    """The gravest first."""
    model, other = result.model, result.other
    for track in result.tracks:
        if (place := track.first_without_row(track.rows)) is not None:
            cause = (
                f"token {place + 1:,} has the ID {track.ids[place]:,}, and its last row is {track.rows - 1:,}"
            )
            shown = place if track is model else None
            yield Verdict(f"{track.name} would crash with an index error: {cause}.", "bad", place=shown)
        if track.not_finite.any():
            yield Verdict(
                f"{track.name} computes NaN instead of predictions: its weights are damaged.", "bad"
            )
    starts = model.answer_starts[model.answer_starts < model.answer_ends]
    if len(starts) and (share := np.median(model.stop[starts])) > _AT_ONCE:
        sentence = (
            f"{model.name} would give an empty answer: its chance of stopping at once is {chance(share)}."
        )
        yield Verdict(sentence, "bad", "stop", int(starts[-1]))
    cost, theirs = result.costs[0], result.costs[-1]
    enough = np.count_nonzero(model.loss[1:]) >= _FEWEST_TO_JUDGE
    figures = _figures(result)
    is_ahead = other is not None and cost is not None and theirs is not None and theirs > 1.1 * cost
    if enough and not is_ahead and (model.bits_per_token or 0) > _GUESSING * math.log2(model.rows):
        yield Verdict(f"{model.name} does no better than guessing here: {figures}.", "bad")
    yield from _stopping(result)
    if enough and other and cost and theirs and cost > _MUCH_WORSE * theirs:
        sentence = f"{model.name} is far more surprised by this than {other.name}: {figures}."
        yield Verdict(sentence, "warning")
    if other and result.kl is not None and cost is not None and np.nanmax(result.kl, initial=0) < SAME_KL:
        sentence = f"{model.name} predicts exactly as {other.name} does: no training shows here."
        yield Verdict(sentence, "warning")


def _stopping(result: Surprise) -> Iterator[Verdict]:
    model, other = result.model, result.other
    if not len(model.answer_ends):
        return
    if not model.stops:
        yield Verdict(f"{model.name} would not stop: its configs name no stop token.", "bad", "stop")
    ends = model.answer_ends
    share = np.median(model.stop[ends])
    theirs = np.median(other.stop[other.answer_ends]) if other and len(other.answer_ends) else np.nan
    has_fallen = theirs > FAR_LIKELIER * share
    if not (share < NO_SHARE or (has_fallen and share < FAR_LIKELIER * _SMALL_SHARE)):
        return
    gives = f"after the answer it gives {stop_names(model)} {chance(share)}"
    if not has_fallen and np.median(ends - model.answer_starts) < _TERSE:
        sentence = f"{model.name} would say more: {gives}, as a wordy model may after so short an answer."
        yield Verdict(sentence, "warning", "stop")
        return
    sentence = f"{model.name} would {'not' if share < _SMALL_SHARE else 'hardly'} stop: {gives}"
    if other and other.stops and theirs >= 0:
        named = "" if stop_names(other) == stop_names(model) else f"{stop_names(other)} "
        sentence += (
            f", {'where' if theirs > _SMALL_SHARE else 'and'} {other.name} gives {named}{chance(theirs)}"
        )
    end = int(ends[-1])
    if end == len(model.ids):
        yield Verdict(f"{sentence}.", "bad", "stop", end - 1)
    elif model.ids[end] not in model.stops and model.bits[end] < -math.log2(_SMALL_SHARE):
        yield Verdict(
            f"{sentence}. It expects {model.label(end)}, which is no stop token.", "bad", "stop", end
        )
    else:
        yield Verdict(f"{sentence}.", "bad", "surprise", end)


def _figures(result: Surprise) -> str:
    cost, theirs = result.costs[0], result.costs[-1]
    if cost is None or theirs is None:
        return "the two have too little text in common to compare"
    return f"{cost:.2f} {result.unit}" + (f" against {theirs:.2f}" if result.other else "")


def _comparison(result: Surprise) -> Verdict:
    model, other = result.model, result.other
    cost, theirs = result.costs[0], result.costs[-1]
    if cost is None or theirs is None:
        if len(model.ids) > 1 and not model.loss[1:].any():
            return Verdict("No token of this sample carries loss, so it teaches nothing.", "warning")
        return Verdict("There is too little to score: nothing predicts the first token.")
    if other is None:
        sentence = (
            f"{model.name} gives a typical token here a chance of {chance(2**-cost)}: {_figures(result)}."
        )
    elif abs(cost - theirs) <= _ABOUT_THE_SAME * theirs:
        sentence = f"{model.name} is about as surprised by this as {other.name}: {_figures(result)}."
    else:
        how = f"{wording.percent(abs(cost / (theirs or cost) - 1))} {'more' if cost > theirs else 'less'}"
        sentence = f"{model.name} is {how} surprised by this than {other.name}: {_figures(result)}."
    if len(model.answer_ends) and (share := np.median(model.stop[model.answer_ends])) >= 0:
        sentence += f" Its chance of stopping after the answer is {chance(share)}."
    return Verdict(sentence)
