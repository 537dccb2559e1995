"""One text through A and B, lined up, with the rows that it hits."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass

from tokenloupe.compare.lanes import Lane, TextOptions, build_lane, encode_text
from tokenloupe.compare.rows import Assessment, RowNames
from tokenloupe.compare.verdict import Verdict, judge
from tokenloupe.core import progress, wording
from tokenloupe.core.alignment import Alignment, align
from tokenloupe.core.errors import InputError
from tokenloupe.core.limits import MAX_COMPARE_BYTES
from tokenloupe.core.tokenizer import check_encodable
from tokenloupe.sources import Setup, Side, TokenizerSource

_PARALLEL_FROM = 20_000  # characters
_LOADER_PROBE = 200_000


@dataclass(frozen=True)
class Comparison:
    lanes: dict[Side, Lane]
    alignment: Alignment  # a lone tokenizer is lined up with itself
    assessment: Assessment | None
    verdict: Verdict


def check_text(text: str) -> None:
    if len(text) > MAX_COMPARE_BYTES or len(text.encode(errors="replace")) > MAX_COMPARE_BYTES:
        cause = f"It is larger than the limit of {wording.size(MAX_COMPARE_BYTES)}."
        raise InputError("The text", cause, "Use a part of it, or measure it as a corpus.")
    check_encodable(text)


def compare_text(setup: Setup, text: str, options: TextOptions) -> Comparison:
    """Encode the text with each tokenizer of `setup`, which needs at least one, and align the results."""
    check_text(text)
    names = RowNames(setup) if setup.model else None
    tokenizers = {
        side: names.tokenizers[side] if names else source.open() for side, source in setup.tokenizers.items()
    }

    def lane(side: Side) -> Lane:
        encoding = encode_text(tokenizers[side], text, options)
        progress.check_cancelled()
        return build_lane(side, tokenizers[side], encoding, names)

    if len(text) <= _PARALLEL_FROM:
        lanes = {side: lane(side) for side in tokenizers}
    else:
        with ThreadPoolExecutor(2) as pool:
            started = {side: pool.submit(copy_context().run, lane, side) for side in tokenizers}
        lanes = {side: each.result() for side, each in started.items()}
    a, b = lanes.get("a", lanes.get("b")), lanes.get("b", lanes.get("a"))
    assert a is not None and b is not None
    alignment = align(text, a.encoding, b.encoding, a.sizes[a.entries], b.sizes[b.entries])
    assessment = names.assessment if names else None
    return Comparison(lanes, alignment, assessment, judge(lanes, alignment, assessment))


def loaders_disagree(source: str, text: str, options: TextOptions) -> str | None:
    """A sentence on where the files and transformers part on this text; None if they do not."""
    text = text[:_LOADER_PROBE]
    plain, auto = (
        encode_text(TokenizerSource(source, loader).open(), text, options)
        for loader in ("files", "transformers")
    )
    ours, theirs = plain.ids.tolist(), auto.ids.tolist()
    if ours == theirs:
        return None
    pairs = enumerate(zip(ours, theirs, strict=False))
    first = next((index for index, (one, other) in pairs if one != other), min(len(ours), len(theirs)))
    at = int(plain.starts[first]) if first < len(ours) else len(text)
    shown = [" ".join(map(str, ids[first : first + 3])) or "nothing" for ids in (ours, theirs)]
    return f"from character {at:,} the files give {shown[0]} and transformers gives {shown[1]}"


def prepare_transformers_version(source: str) -> None:
    TokenizerSource(source, "transformers").open()
