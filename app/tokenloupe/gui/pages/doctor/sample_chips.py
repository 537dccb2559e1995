"""A training sample's tokens as chips: their roles, their loss and the cut."""

from dataclasses import replace

from tokenloupe.checks.evidence import Token
from tokenloupe.checks.seen import SeenSample
from tokenloupe.core.display import isolate, shorten
from tokenloupe.gui.widgets.chip import Chip

_ROLES = {
    "text": "Text from the data",
    "template": "Text that the template wrote",
    "marker": "A marker",
    "bos": "BOS, the start of a text",
    "eos": "A stop token",
    "pad": "Padding",
}


def sample_chips(sample: SeenSample) -> list[Chip]:
    chips = [_chip(sample, place) for place in range(len(sample.ids))]
    if (rejected := sample.rejected) and any(rejected.loss):
        first, *rest = (
            _chip(rejected, place) for place in range(rejected.loss.index(True), len(rejected.ids))
        )
        chips += [replace(first, heading="The rejected answer, after the same prompt"), *rest]
    return chips


def _chip(sample: SeenSample, place: int) -> Chip:
    role, is_cut, target = sample.roles[place], place not in sample.kept, sample.targets.get(place)
    heading = ""
    if not sample.kept:
        heading = f"Longer than {sample.max_length:,} tokens: the trainer leaves it out" * (not place)
    elif place == sample.kept.stop:
        heading = f"Cut at {sample.max_length:,} tokens: the trainer never sees the rest"
    elif place and place == sample.kept.start:
        heading = f"The trainer keeps only these last {sample.max_length:,} tokens"
    caption = (
        f"{role.upper()} {sample.ids[place]}" if role in ("bos", "eos", "pad") else str(sample.ids[place])
    )
    has_loss = sample.loss[place] and not is_cut
    token = Token(sample.ids[place], sample.labels[place])
    is_control = role not in ("text", "template")
    following = sample.labels[place + 1] if place + 1 < len(sample.labels) else ""
    return Chip(
        token.label,
        token.id,
        caption=caption if target is None else f"label {isolate(shorten(target, 20))}",
        lost=target is not None,
        fill="a_fill" if has_loss else "card" if role == "template" or is_cut else "same",
        edge="b_edge" if is_control else "border" if role == "template" or is_cut else "",
        underline="a_edge" if has_loss else "",
        struck=is_cut,
        tooltip=f"{_ROLES[role]}; {'cut off' if is_cut else 'carries loss' if has_loss else 'no loss'}.",
        heading=heading,
        ends_line=token.label.endswith("↵")
        and following != "↵"
        and place > 0
        and _follows_long_line(sample, place),
    )


def _follows_long_line(sample: SeenSample, place: int) -> bool:
    """A turn's header, such as `<|im_start|>user↵`, shares a line with its text."""
    return (
        "marker" not in sample.roles[max(0, place - 3) : place - 1]
        and "bos" not in sample.roles[max(0, place - 3) : place]
    )
