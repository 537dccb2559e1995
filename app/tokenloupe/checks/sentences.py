"""Parts of the sentences that findings are written in."""

from collections.abc import Sequence, Sized

from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.core.wording import listed


def named(tokenizer: Tokenizer, ids: Sequence[int], most: int = 3) -> str:
    """Tokens for a sentence: "a, b, c and 12 more"."""
    return listed([tokenizer.label(token_id) for token_id in ids[: most + 1]], len(ids), most)


def share(found: Sequence[int], total: int) -> str:
    """The start of a sentence, such as "3 of 40 samples" or "All 40 samples"."""
    if total == 1:
        return "The one sample"
    return f"All {total:,} samples" if len(found) == total else f"{len(found):,} of {total:,} samples"


def verb(subjects: Sized, singular: str, plural: str = "") -> str:
    """The form that agrees with the subjects: `verb(ids, "ends")`, `verb(ids, "is", "are")`."""
    return singular if len(subjects) == 1 else plural or singular.removesuffix("s")
