"""Whether a tokenizer can spell a text at all."""

from collections import Counter
from collections.abc import Sequence

from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.core.wording import percent
from tokenloupe.expansion.corpus import even_sample

_MOST_UNKNOWN = 0.02  # of the characters


def check_spells(tokenizer: Tokenizer, documents: Sequence[str], what: str, fix: str) -> None:
    """Raise if more than a few stray characters become the unknown token."""
    sample, unknown = even_sample(documents), Counter[str]()
    for text, ids in zip(sample, tokenizer.encode_ids(sample), strict=True):
        if tokenizer.unknown_id in ids:
            found = tokenizer.encode(text)
            is_unknown = found.ids == tokenizer.unknown_id
            spans = zip(found.starts[is_unknown].tolist(), found.ends[is_unknown].tolist(), strict=True)
            name = tokenizer.piece(tokenizer.unknown_id or 0)
            unknown.update(
                "".join(text[start:end] for start, end in spans if text[start:end].strip() != name)
            )
    if (share := unknown.total() / max(1, sum(map(len, sample)))) > _MOST_UNKNOWN:
        examples = ", ".join(
            [char for char, _ in unknown.most_common(9) if char.isprintable() and char.strip()][:3]
        )
        cause = f"It cannot spell {what}: {percent(share)} of the characters are unknown, such as {examples}."
        raise InputError(tokenizer.name, cause, fix)
