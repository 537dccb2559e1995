"""The part of Doctor's report that shows training samples as the trainer sees them."""

from collections.abc import Iterator
from itertools import groupby

from tokenloupe.checks.findings import Diagnosis
from tokenloupe.checks.seen import SeenSample
from tokenloupe.core import wording
from tokenloupe.report.document import Block, Chip, Paragraph, TokenLine, TokenPicture

_MOST_CHIPS = 400


def trainer_blocks(found: Diagnosis) -> Iterator[Block]:
    if not found.seen:
        return
    yield Paragraph(f"{found.rules} {found.lengths}")
    for sample in found.seen:
        sides = {"chosen": sample, "rejected": sample.rejected} if sample.rejected else {"tokens": sample}
        sizes = "; ".join(
            f"{wording.count(each.length, 'token')}, {each.trained:,} with loss" for each in sides.values()
        )
        yield Paragraph(f"Sample {sample.place + 1:,} ({sample.origin}): {sizes}.", True)
        yield TokenPicture(tuple(TokenLine(name, _chips(each)) for name, each in sides.items()))


def _chips(sample: SeenSample) -> tuple[Chip, ...]:
    def state(place: int) -> tuple[str, bool]:
        kind = "cut" if place not in sample.kept else "loss" if sample.loss[place] else ""
        return "wrong label" if kind == "loss" and place in sample.targets else kind, bool(
            sample.labels[place]
        )

    chips = []
    for (kind, is_quoted), run in groupby(range(len(sample.ids)), state):
        labels = [sample.labels[place] for place in run]
        is_trained = kind in ("loss", "wrong label")
        chips += [
            Chip(label, "a" if is_trained else "", kind * (kind == "loss"), kind * (kind != "loss"))
            for label in (labels if is_quoted else [wording.count(len(labels), "token")])
        ]
    if len(chips) > _MOST_CHIPS:
        chips[_MOST_CHIPS // 2 : -_MOST_CHIPS // 2] = [Chip("…")]
    return tuple(chips)
