"""Parts of the sentences that findings are written in."""

import re
from collections.abc import Sequence, Sized

from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.core.wording import listed

_KNOWN_ROLE = re.compile(
    r"user|assistant|system|developer|tool|function(_call)?|ipython|observation|human|(chat)?gpt|bot|model|ai",
    re.IGNORECASE,
)


def named(tokenizer: Tokenizer, ids: Sequence[int], most: int = 3) -> str:
    """Tokens for a sentence: "a, b, c and 12 more"."""
    return listed([tokenizer.label(token_id) for token_id in ids[: most + 1]], len(ids), most)


def role_name(role: str) -> str:
    """Only a well-known role is quoted: another may be a speaker's name, and reports are shared."""
    return f"“{role}”" if _KNOWN_ROLE.fullmatch(role) else "one of the data's own"


def share(found: Sequence[int], total: int) -> str:
    """The start of a sentence, such as "3 of 40 samples" or "All 40 samples"."""
    if total == 1:
        return "The one sample"
    return f"All {total:,} samples" if len(found) == total else f"{len(found):,} of {total:,} samples"


def verb(subjects: Sized, singular: str, plural: str = "") -> str:
    """The form that agrees with the subjects: `verb(ids, "ends")`, `verb(ids, "is", "are")`."""
    return singular if len(subjects) == 1 else plural or singular.removesuffix("s")
