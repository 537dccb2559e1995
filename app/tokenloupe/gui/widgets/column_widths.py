"""Sharing a table's width among its columns."""

from collections.abc import Sequence


def share_width(room: int, wanted: Sequence[int], needed: Sequence[int]) -> list[int]:
    """No column gets less than it needs. Those that want 0 share what is left, evenly where they can.

    When room is short, the others give up what they wanted beyond their need, in proportion.
    """
    widths = [max(pair) for pair in zip(wanted, needed, strict=True)]
    if (excess := sum(widths) - room) > 0:
        spare = sum(widths) - sum(needed)
        kept = max(0, spare - excess)
        return [
            need + (width - need) * kept // (spare or 1) for width, need in zip(widths, needed, strict=True)
        ]
    sharing = sorted((at for at, width in enumerate(wanted) if not width), key=lambda at: -needed[at])
    left = room - sum(width for width, wish in zip(widths, wanted, strict=True) if wish)
    for done, at in enumerate(sharing):
        widths[at] = max(needed[at], left // (len(sharing) - done))
        left -= widths[at]
    return widths
