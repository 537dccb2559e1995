"""Running the models over samples that are lined up, and filling in their tracks."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from tokenloupe.behaviour.inputs import Request, SampleAt
from tokenloupe.behaviour.lining_up import TOP, line_up, spell
from tokenloupe.behaviour.models import Model, Pair, announce_cost, networks_of, open_pair
from tokenloupe.behaviour.results import Surprise, Track
from tokenloupe.behaviour.samples import sample_of
from tokenloupe.behaviour.verdict import judge
from tokenloupe.core import notes, progress

if TYPE_CHECKING:
    from tokenloupe.inference.predictions import Block

FIRST_SCREEN = 128  # tokens, which a long text has scored on their own first
_LONG_TEXT = 5 * FIRST_SCREEN
_PUBLISH_SECONDS = 0.3


@notes.kept_in_result
def score(request: Request) -> Surprise:
    """Score every token. Early results are published as they come, the first screen before all else."""
    pair = open_pair(request.model, request.against)
    sample, rules = sample_of(pair, request)
    data = request.given.data.path if isinstance(request.given, SampleAt) else None
    result = replace(line_up(pair, sample), rules=rules, data=data)
    announce_cost(pair.models, len(sample.ids), 1 + len(sample.ids) // 1024, request.ask_first)
    progress.publish(result)
    if len(sample.ids) > _LONG_TEXT:
        for _ in fill(pair, [result], up_to=FIRST_SCREEN):
            pass
        progress.publish(result)
    started = published = time.monotonic()
    for _ in fill(pair, [result]):
        # Handing over a very long result takes time of its own, so it is done ever less often.
        if (now := time.monotonic()) - published > max(_PUBLISH_SECONDS, (now - started) / 20):
            progress.publish(result)
            published = now
    if result.by_bytes:
        notes.note("The two read other IDs, so their predictions have no KL; bits per byte are compared.")
    return replace(result, verdict=judge(result))


def fill(
    pair: Pair, results: Sequence[Surprise], only_loss: bool = False, up_to: int | None = None
) -> Iterator[None]:
    """Work out what the tracks lack, pausing after each block.

    `only_loss` leaves out the prompts, and `up_to` all that comes after so many tokens.
    """
    together = [result for result in results if result.kl is not None]
    apart = [result for result in results if result.kl is None]
    runs = [([0, 1], together), *(([side], apart) for side in range(len(pair.models)))]
    with networks_of(pair.models) as networks:
        from tokenloupe.inference.predictions import predict, window_of

        for sides, chosen in (run for run in runs if run[1]):
            models = [pair.models[side] for side in sides]
            tracks = [result.tracks[sides[0]] for result in chosen]
            window = min(window_of(networks[side]) for side in sides)
            wanted = [_wanted(track, models, only_loss, up_to) for track in tracks]
            if any(flags[window + 1 :].any() for flags in wanted):
                notes.note(
                    f"{models[0].name}: It reads {window:,} tokens at once, so a longer text is read in "
                    f"windows; later tokens have at least {window // 2:,} before them."
                )
            if len({model.rows for model in models}) > 1:
                notes.note("One model has more rows than the other, so KL is over the tokens that both have.")
            for block in predict(
                [networks[side] for side in sides],
                [model.stops for model in models],
                [track.ids for track in tracks],
                wanted,
                window,
                TOP,
                f"Running {' and '.join(model.name for model in models)}",
            ):
                _store(block, chosen, sides, models)
                yield


def _wanted(track: Track, models: Sequence[Model], only_loss: bool, up_to: int | None) -> np.ndarray:
    wanted = np.isnan(track.stop)
    if only_loss:
        counted = np.r_[track.loss, False]
        last = np.flatnonzero(counted).max(initial=0) + 1  # what the trainer cuts off is not read
        counted[track.answer_ends[track.answer_ends <= last]] = True
        wanted &= counted
    if up_to is not None:
        wanted[up_to:] = False
    if (place := track.first_without_row(min(model.rows for model in models))) is not None:
        wanted[place:] = False
        notes.note(
            f"{min(models, key=lambda model: model.rows).name}: It has no row for the ID "
            f"{track.ids[place]:,}, so only the tokens before that one are scored."
        )
    return wanted


def _store(block: "Block", results: Sequence[Surprise], sides: list[int], models: list[Model]) -> None:
    for number in np.unique(block.documents).tolist():
        result, own = results[number], block.documents == number
        places = block.places[own]
        if result.kl is not None and block.kl is not None:
            result.kl[places] = block.kl[own]
        for side, model, found in zip(sides, models, block.expectations, strict=True):
            track = result.tracks[side]
            track.bits[places] = found.bits[own]
            track.stop[places] = found.stop[own]
            track.top_ids[places] = found.top_ids[own]
            track.top_chances[places] = found.top_chances[own]
            track.not_finite[places] = np.isnan(found.top_chances[own, 0])
            spell(track, model.tokenizer, found.top_ids[own])
