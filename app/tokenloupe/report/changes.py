"""What training changed, as sections of Doctor's report."""

import math

import numpy as np

from tokenloupe.checks.changes import Movement, TrainingChanges
from tokenloupe.checks.layers import Shift, amounts, as_text
from tokenloupe.core.wording import listed
from tokenloupe.formats.checkpoints.losses import LossCurve
from tokenloupe.report.document import (
    Bar,
    BarChart,
    Bullets,
    Column,
    Curve,
    LineChart,
    Paragraph,
    Section,
    Table,
    section,
)

_LISTED = 10
_MOST_LAYERS = 130
_MOST_POINTS = 400
_MOST_CURVES = 3  # the legend has room for so many


def changes_sections(changes: TrainingChanges) -> list[Section]:
    """Empty when there is nothing to compare with and no loss was logged. It quotes no data."""
    if not (changes.before or changes.adapter or changes.losses):
        return []
    curves = tuple(_curve(curve, place) for place, curve in enumerate(changes.losses[:_MOST_CURVES]))
    return [
        section(
            "What training changed",
            Paragraph(changes.verdict),
            Paragraph(f"Compared with {changes.before}.", muted=True) if changes.before else None,
            Paragraph(changes.adapter.description) if changes.adapter else None,
            _layers(changes.layers),
            _weights(changes.weights),
            *(block for movement in changes.movements for block in _rows(movement)),
            Bullets(changes.notes),
        ),
        section("The loss in training", Paragraph(changes.loss_verdict), LineChart("Loss", "Step", curves)),
    ]


def _layers(layers: tuple[Shift, ...]) -> BarChart | None:
    if not any(layer.distance for layer in layers):
        return None
    shown = layers[:_MOST_LAYERS]
    values, is_relative = amounts(shown)
    title = "Change in each layer" + (", as a share of its changed weights" if is_relative else "")
    title += f" (the first {_MOST_LAYERS})" if len(shown) < len(layers) else ""
    bars = (
        Bar(layer.name, value, as_text(value, is_relative))
        for layer, value in zip(shown, values, strict=True)
    )
    return BarChart(title, tuple(bars))


def _weights(weights: tuple[Shift, ...]) -> Table:
    changed = [weight for weight in weights if weight.distance]
    values, is_relative = amounts(changed)
    order = np.argsort(-np.nan_to_num(values, nan=np.inf), kind="stable")[:_LISTED]
    return Table(
        (Column("Weights that changed most", "token", 4), Column("Change", "number")),
        tuple((changed[place].name, as_text(values[place], is_relative)) for place in order),
    )


def _rows(movement: Movement) -> tuple[Table, Paragraph]:
    moved = Table(
        (
            Column(f"Rows of the {movement.matrix} that moved most", "token", 4),
            Column("Row lengths", "number"),
        ),
        tuple((item.token.label, f"{item.distance:.3f}") for item in movement.most_moved[:_LISTED]),
    )
    still = listed([token.label for token in movement.never_moved], most=_LISTED)
    return moved, Paragraph(still and f"New tokens that never moved in the {movement.matrix}: {still}.")


def _curve(curve: LossCurve, series: int) -> Curve:
    """A long log is drawn as the means of stretches of it."""
    points = np.array(
        [point for point in zip(curve.steps, curve.losses, strict=True) if math.isfinite(point[1])]
    )
    stretches = np.array_split(points, min(len(points), _MOST_POINTS)) if len(points) else []
    means = (stretch.mean(axis=0) for stretch in stretches)
    return Curve(curve.name.capitalize(), tuple((float(step), float(loss)) for step, loss in means), series)
