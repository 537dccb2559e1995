"""The deck of an added language, a pruning or a transplant: what it does to a text, and what it costs."""

from tokenloupe.core import wording
from tokenloupe.core.wording import percent
from tokenloupe.expansion.reshaping.results import Outcome
from tokenloupe.expansion.reshaping.survey import Survey
from tokenloupe.report.document import Figure, Tone
from tokenloupe.report.slides.expansion import example_lanes
from tokenloupe.report.slides.slide import Bar, Bars, Slide, flowing, lead


def survey_slide(found: Survey, quote_data: bool) -> Slide:
    growth, example = found.growth, found.example if quote_data else found.own_example
    figures = [
        Figure(f"{growth.tokens_after:,}", f"tokens, where it had {growth.tokens_before:,}"),
        Figure(wording.size(growth.bytes_added, signed=True), "of memory"),
    ]
    if found.saved is not None:
        figures.insert(
            0, Figure(percent(abs(found.saved)), f"{'fewer' if found.saved > 0 else 'more'} tokens")
        )
    picture = example_lanes(example) if example else None
    sentence, detail = lead(found.verdict.sentence)
    tone: Tone = "" if found.verdict.tone == "good" else found.verdict.tone
    return Slide("saving", flowing(sentence), picture, tuple(figures), tone, flowing(detail))


def outcome_slide(outcome: Outcome) -> Slide:
    verdict, worse = outcome.verdict, outcome.worse
    if worse is None:
        sentence, detail = lead(verdict.sentence)
        return Slide("meaning", flowing(sentence), tone=verdict.tone, detail=flowing(detail))
    bars = (
        Bar(title, value, caption, "b" if is_written else "")
        for title, value, caption, is_written in outcome.bars()
    )
    change = f"{percent(abs(worse))} {'worse' if worse > 0 else 'better'} than"
    sentence = f"It predicts {outcome.text} {change} the original."
    detail = " ".join(text.removeprefix(sentence) for _, text in outcome.faults)
    picture = Bars(tuple(bars), "Bits per byte; shorter is better")
    return Slide("meaning", sentence, picture, (), verdict.tone, flowing(detail))
