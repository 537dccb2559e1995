"""One text through A and B, lined up, with the rows that it hits."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tokenloupe.compare.dropped import encode_with_dropped
from tokenloupe.compare.lanes import Lane, TextOptions, build_lane
from tokenloupe.compare.markers import align_markers
from tokenloupe.compare.rows import Assessment, RowNames
from tokenloupe.compare.templating import Conversation
from tokenloupe.compare.verdict import Verdict, judge
from tokenloupe.core import notes, progress, wording
from tokenloupe.core.alignment import Alignment, align, shared_start
from tokenloupe.core.errors import InputError
from tokenloupe.core.limits import MAX_COMPARE_BYTES
from tokenloupe.core.tokenizer import Encoding, Tokenizer, check_encodable
from tokenloupe.sources import Setup, Side, TokenizerSource

if TYPE_CHECKING:
    from tokenloupe.compare.decoding import Reading

_PARALLEL_FROM = 20_000  # characters
_LOADER_PROBE = 200_000


@dataclass(frozen=True)
class Remark:
    """What there is to say of one pasted ID."""

    meaning: str
    caption: str = ""  # in place of the ID
    is_hollow: bool = False  # it has no loss, or is padding
    is_lost: bool = False
    is_odd: bool = False  # not what encoding the text would give


@dataclass(frozen=True)
class Decoded:
    readings: dict[Side, "Reading"]
    remarks: dict[Side, dict[int, Remark]]  # by place in the lane
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Comparison:
    lanes: dict[Side, Lane]  # without one whose template fails, unless all do
    alignment: Alignment  # a lone tokenizer is lined up with itself
    assessment: Assessment | None
    verdict: Verdict
    conversation: Conversation | None = None
    decoded: Decoded | None = None  # of pasted IDs

    @property
    def notes(self) -> tuple[str, ...]:
        return self.conversation.notes if self.conversation else self.decoded.notes if self.decoded else ()


def check_text(text: str) -> None:
    if len(text) > MAX_COMPARE_BYTES or len(text.encode(errors="replace")) > MAX_COMPARE_BYTES:
        cause = f"It is larger than the limit of {wording.size(MAX_COMPARE_BYTES)}."
        raise InputError("The text", cause, "Use a part of it, or measure it as a corpus.")
    check_encodable(text)


def open_tokenizers(setup: Setup) -> tuple[dict[Side, Tokenizer], RowNames | None]:
    names = RowNames(setup) if setup.model else None
    tokenizers = {
        side: names.tokenizers[side] if names else source.open() for side, source in setup.tokenizers.items()
    }
    return tokenizers, names


def compare_text(setup: Setup, text: str, options: TextOptions) -> Comparison:
    """Encode the text with each tokenizer of `setup`, which needs at least one, and align the results."""
    check_text(text)
    tokenizers, names = open_tokenizers(setup)
    encodings, conversation = encode_text(tokenizers, text, options)
    uses = conversation.uses if conversation else {}
    working = [side for side in encodings if side not in uses or not uses[side].problem]
    lanes = {
        side: build_lane(side, tokenizers[side], encodings[side], names) for side in working or encodings
    }
    a, b = (list(lanes.values())[place] for place in (0, -1))
    aligned_on = conversation.text if conversation else text
    alignment = align(aligned_on, a.encoding, b.encoding, a.sizes[a.entries], b.sizes[b.entries])
    if conversation:
        alignment = align_markers(alignment, a, b)
    assessment = names.assessment if names else None
    verdict = judge(lanes, alignment, assessment, uses, setup.names)
    return Comparison(lanes, alignment, assessment, verdict, conversation)


def encode_text(
    tokenizers: dict[Side, Tokenizer], text: str, options: TextOptions
) -> tuple[dict[Side, Encoding], Conversation | None]:
    """The offsets of a conversation count in its own `text`."""
    if options.chat_template:
        return _encode_chat(tokenizers, text, options)

    def encode(side: Side) -> Encoding:
        encoding = encode_with_dropped(tokenizers[side], text, options.special_tokens)
        progress.check_cancelled()
        return encoding

    if len(text) <= _PARALLEL_FROM:
        return {side: encode(side) for side in tokenizers}, None
    with ThreadPoolExecutor(2) as pool:
        started = {side: pool.submit(copy_context().run, encode, side) for side in tokenizers}
    return {side: each.result() for side, each in started.items()}, None


def _encode_chat(
    tokenizers: dict[Side, Tokenizer], text: str, options: TextOptions
) -> tuple[dict[Side, Encoding], Conversation]:
    from tokenloupe.compare.conversation import encode_conversation, note_use  # these import Jinja
    from tokenloupe.compare.transcript import read_transcript

    encodings, uses = {}, {}
    with notes.collect() as noted:
        transcript = read_transcript(text)
        for side, tokenizer in tokenizers.items():
            progress.check_cancelled()
            edited = options.templates.get(side)
            encodings[side], uses[side] = encode_conversation(
                tokenizer, transcript, options.special_tokens, edited
            )
            note_use(side.upper(), uses[side])
    return encodings, Conversation(transcript.chat, transcript.text, transcript.origins, uses, tuple(noted))


def loaders_disagree(side: Side, source: str, text: str, options: TextOptions) -> str | None:
    """A sentence on where the files and transformers part on this text; None if they do not."""
    text = text[:_LOADER_PROBE]
    plain, auto = (
        encode_text({side: TokenizerSource(source, loader).open()}, text, options)[0][side]
        for loader in ("files", "transformers")
    )
    ours, theirs = plain.ids.tolist(), auto.ids.tolist()
    if ours == theirs:
        return None
    first = shared_start(ours, theirs)
    at = int(plain.starts[first]) if first < len(ours) else len(text)
    where = f"token {first + 1:,}" if options.chat_template else f"character {at:,}"
    shown = [" ".join(map(str, ids[first : first + 3])) or "nothing" for ids in (ours, theirs)]
    return f"from {where} the files give {shown[0]} and transformers gives {shown[1]}"


def prepare_transformers_version(source: str) -> None:
    TokenizerSource(source, "transformers").open()
