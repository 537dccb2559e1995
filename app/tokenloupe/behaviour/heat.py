"""How strongly each token is coloured, from 0 to 1."""

import numpy as np

from tokenloupe.behaviour.results import Measure, Surprise

_FULL_BITS = 16
_FULL_RATE = 4  # bits per byte
_FULL_KL = 4  # nats
_STOP_DECADES = 4  # a chance of 0.01% has no colour


def heat_of(result: Surprise, side: int, measure: Measure) -> np.ndarray:
    """For each token of one model; NaN where there is no value."""
    track = result.tracks[side]
    counts = np.diff(result.regions.edges[side])
    if measure == "stop":
        heat = 1 + np.log10(np.maximum(track.stop[:-1], 1e-30)) / _STOP_DECADES
    elif measure == "change":
        heat = np.repeat(np.sqrt(result.changes / (_FULL_RATE if result.by_bytes else _FULL_KL)), counts)
    elif result.by_bytes:
        heat = np.repeat(result.region_rates(side) / _FULL_RATE, counts)
    else:
        heat = track.bits[:-1] / _FULL_BITS
    return heat.clip(0, 1)
