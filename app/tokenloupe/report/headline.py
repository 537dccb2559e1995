"""The few numbers of an evaluation that matter, worded once for the report, the window and the terminal."""

from collections.abc import Iterator

from tokenloupe.core import wording
from tokenloupe.core.wording import percent
from tokenloupe.corpus.cost import money
from tokenloupe.expansion.evaluation.results import Evaluation, RelativeChange
from tokenloupe.expansion.evaluation.verdict import DRIFT_WARNING, QUALITY_DANGER, QUALITY_WARNING
from tokenloupe.expansion.meaning.verdict import LEAK_DANGER, LEAK_WARNING, grade
from tokenloupe.expansion.reshaping.results import WORSE_DANGER
from tokenloupe.report.document import Figure

QUALITY = (
    "Bits per byte is how surprised the model is by the same text, however it is split; lower is better."
)
MASKED = "Masked-token loss is how badly a model guesses hidden tokens, the same ones for both."
CONTROL = "The control had the same training and no new tokens. Whatever it gained is due to the training."
DRIFT = (
    "Drift is how far the model's next prediction moves when it reads a new token in place of the old pieces "
    "(KL divergence, in nats). At 0 nothing changed; above 1 it expects something else."
)
_LEAK = "The probability that the model gives to new tokens in everyday text, where they do not belong."
_TIME = "Both models read the same sample of your text on this machine, three times."
_SEARCH = "Each document is a query for the others: new queries search the vectors that the original made."


def change_text(change: RelativeChange) -> str:
    ends = [percent(end, signed=True) for end in change.interval or ()]
    interval = f" ({' to '.join(ends)})" if ends else ""
    return f"{percent(change.share, signed=True)}{interval}"


def context_change(found: Evaluation) -> str:
    return f"{percent(abs(found.context_gained))} {'more' if found.context_gained >= 0 else 'less'}"


def headline_figures(found: Evaluation) -> tuple[Figure, ...]:
    return (*_gains(found), *_harms(found))


def _gains(found: Evaluation) -> Iterator[Figure]:
    before, after = found.base, found.expanded
    counts = f"{before.tokens:,} → {after.tokens:,}; {context_change(found)} text per context"
    yield Figure(
        percent(abs(found.saved)),
        "fewer tokens" if found.saved >= 0 else "more tokens",
        counts,
        "",
        "Counted on the held-out text.",
    )
    memory, parameters = (
        wording.size(found.added_bytes, signed=True),
        f"{found.added_parameters:+,} parameters",
    )
    if cost := found.cost:
        basis = f"{money(cost.before)} → {money(cost.after)} at your price; {memory} of memory"
        yield Figure(
            money(abs(cost.before - cost.after)),
            "saved a month" if found.saved >= 0 else "more a month",
            basis,
            "",
            "If a month is like this text.",
        )
    else:
        yield Figure(memory, "of memory", parameters, "", "The rows, and any adapter.")
    if before.seconds and after.seconds and before.seconds_range and after.seconds_range:
        ranges = before.seconds_range, after.seconds_range
        is_noise = max(low for low, _ in ranges) <= min(high for _, high in ranges)
        times = f"{before.seconds * 1000:,.0f} → {after.seconds * 1000:,.0f} ms here"
        if is_noise:
            yield Figure("No clear", "change in reading time", f"{times}, within the noise", "", _TIME)
        else:
            yield Figure(
                percent(after.seconds / before.seconds - 1, signed=True),
                "time to read your text",
                times,
                "",
                _TIME,
            )


def _harms(found: Evaluation) -> Iterator[Figure]:
    if quality := found.quality:
        is_masked, control = found.base.bits_per_byte is None, found.control_quality
        note = f"{'masked-token loss' if is_masked else 'bits per byte'} {change_text(quality)}"
        note += f"; control {percent(control.share, signed=True)}" if control else ""
        tone = (
            grade(quality.share, QUALITY_WARNING, QUALITY_DANGER if found.way == "terms" else WORSE_DANGER)
            or "good"
        )
        caption = f"{'better' if quality.share <= 0 else 'worse'} at predicting your text"
        if quality.interval and quality.interval[0] < 0 < quality.interval[1]:
            caption += ", within the noise"
        meaning = f"{MASKED if is_masked else QUALITY} {CONTROL * bool(control)}".strip()
        yield Figure(percent(abs(quality.share)), caption, note, tone, meaning)
    if found.drift is not None:
        tone = "good" if found.drift <= DRIFT_WARNING else "warning"
        yield Figure(
            f"{found.drift:.2f}", "drift after a new token", "0 is no change; under 1 is close", tone, DRIFT
        )
    if (leak := found.harm.leak) is not None:
        tone = grade(leak, LEAK_WARNING, LEAK_DANGER) or "good"
        yield Figure(
            percent(leak), "leak into unrelated text", f"under {percent(LEAK_WARNING)} is fine", tone, _LEAK
        )
    if search := found.retrieval:
        is_fine = search.advice == "no need"
        advice = (
            "no need to re-index" if is_fine else f"re-index; {percent(search.kept_reindexed)} survive then"
        )
        yield Figure(
            percent(search.kept), "of top results survive", advice, "good" if is_fine else "warning", _SEARCH
        )
