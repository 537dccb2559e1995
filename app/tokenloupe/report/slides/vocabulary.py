"""The deck on two vocabularies: their habits, and what they share."""

from collections.abc import Mapping

from tokenloupe.core.wording import count, percent
from tokenloupe.report.slides.comparison import side_names
from tokenloupe.report.slides.slide import Bar, Bars, Cell, Grid, Slide
from tokenloupe.sources import Setup, Side
from tokenloupe.vocabulary.family import FamilyCard
from tokenloupe.vocabulary.overlap import Overlap

_HABITS_SHOWN = 4


def families_slide(cards: Mapping[Side, FamilyCard], setup: Setup) -> Slide:
    names = side_names(setup)
    habits = list(zip(*(card.habits for card in cards.values()), strict=True))
    differing = [same for same in habits if len({habit.finding for habit in same}) > 1]
    rows = [
        ("Family", [f"{card.family}, {count(card.size, 'token')}" for card in cards.values()]),
        ("Writing systems", [f"{len(card.covered_scripts):,}" for card in cards.values()]),
        *(
            (same[0].topic, [habit.finding for habit in same])
            for same in (differing or habits)[:_HABITS_SHOWN]
        ),
    ]
    if len(cards) == 1:
        ((side, card),) = cards.items()
        sentence = f"{names[side]} is {card.family} with {count(card.size, 'token')}."
    elif differing:
        sentence = f"{names['a']} and {names['b']} differ in {len(differing)} of {len(habits)} habits."
    else:
        sentence = f"{names['a']} and {names['b']} have the same habits."
    grid = Grid(
        ("", *(names[side] for side in cards)),
        tuple((Cell(topic), *map(Cell, findings)) for topic, findings in rows),
    )
    return Slide("families", sentence, grid, subject="Found by encoding probes with each tokenizer")


def overlap_slide(overlap: Overlap, setup: Setup) -> Slide:
    names = side_names(setup)
    counts = (
        Bar(f"Only in {names['a']}", overlap.only_a, f"{overlap.only_a:,}", "a"),
        Bar(f"Only in {names['b']}", overlap.only_b, f"{overlap.only_b:,}", "b"),
        Bar("In both, with different IDs", overlap.moved, f"{overlap.moved:,}"),
        Bar("In both, with the same ID", overlap.same_id, f"{overlap.same_id:,}"),
    )
    if overlap.moved:
        share = "all" if not overlap.same_id else percent(overlap.moved / overlap.shared)
        sentence = (
            f"Neither can stand in for the other: {share} of the tokens that they share have different IDs."
        )
    elif overlap.shared:
        sentence = "Every token that the two share has the same ID in both."
    else:
        sentence = "The two have no token in common."
    subject = f"A: {names['a']} · B: {names['b']}"
    return Slide(
        "vocabulary", sentence, Bars(counts, "Tokens"), (), "warning" if overlap.moved else "", "", subject
    )
