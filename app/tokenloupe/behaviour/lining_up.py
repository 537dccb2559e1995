"""Setting one sample out for both models, ready to be scored."""

from dataclasses import replace

import numpy as np

from tokenloupe.behaviour.models import Model, Pair
from tokenloupe.behaviour.results import Regions, Surprise, Track
from tokenloupe.behaviour.samples import answer_places, kept_loss
from tokenloupe.conversation.long_text import encode_long
from tokenloupe.conversation.samples import Sample, chat_sample
from tokenloupe.core import notes
from tokenloupe.core.alignment import align, bare_size, code_points
from tokenloupe.core.tokenizer import Encoding, Tokenizer

TOP = 5


def line_up(pair: Pair, sample: Sample) -> Surprise:
    """The other model reads the same IDs if they mean the same to it, and else the same text."""
    model, other = pair.model, pair.other
    track = _track(model, sample.ids, kept_loss(sample), *answer_places(sample, model.tokenizer))
    if other is None:
        return Surprise((track,), _token_regions(track, model, 1), None, pair.base)
    has_new_tokens = ((sample.ids >= other.tokenizer.size) & (sample.ids < model.tokenizer.size)).any()
    if pair.shares_vocabulary and not has_new_tokens:
        twin = _track(other, sample.ids, track.loss, track.answer_starts, track.answer_ends)
        kl = np.full(len(sample.ids) + 1, np.nan)
        return Surprise((track, twin), _token_regions(track, model, 2), kl, pair.base)
    text, ours = _encoding(model.tokenizer, sample)
    theirs, own_sample = _read_by(other, sample, text, bool(ours.inserted.any()))
    sizes = (_bare_sizes(*each) for each in ((model.tokenizer, ours.ids), (other.tokenizer, theirs.ids)))
    found = align(text, ours, theirs, *sizes)
    codes = code_points(text)
    offsets = np.r_[0, np.cumsum(1 + (codes > 0x7F) + (codes > 0x7FF) + (codes > 0xFFFF))]
    regions = Regions((found.a_edges, found.b_edges), np.diff(offsets[found.text_edges]))
    if own_sample:
        second = _track(other, theirs.ids, own_sample.loss, *answer_places(own_sample, other.tokenizer))
    else:
        loss = np.repeat(regions.sums(0, track.loss) > 0, np.diff(found.b_edges))
        starts, ends = (
            found.b_edges[np.searchsorted(found.a_edges, places, "right") - 1]
            for places in (track.answer_starts, track.answer_ends)
        )
        second = _track(other, theirs.ids, loss, starts, ends)
    return Surprise((track, second), regions, None, pair.base)


def _track(model: Model, ids: np.ndarray, loss: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Track:
    places = len(ids) + 1
    track = Track(
        source=model.source,
        name=model.name,
        rows=model.rows,
        stops=model.stops,
        ids=ids,
        loss=loss,
        answer_starts=starts,
        answer_ends=ends,
        bits=np.full(places, np.nan),
        stop=np.full(places, np.nan),
        top_ids=np.zeros((places, TOP), np.int32),
        top_chances=np.full((places, TOP), np.nan, np.float32),
        not_finite=np.zeros(places, dtype=bool),
        spellings={},
    )
    spell(track, model.tokenizer, np.r_[ids, np.array(model.stops, np.int64)])
    return track


def spell(track: Track, tokenizer: Tokenizer, ids: np.ndarray) -> None:
    for token_id in set(ids.ravel().tolist()).difference(track.spellings):
        text = tokenizer.text(token_id)
        track.spellings[token_id] = text, f"<ID {token_id}>" if text is None else tokenizer.label(token_id)


def _token_regions(track: Track, model: Model, sides: int) -> Regions:
    distinct, entries = np.unique(track.ids, return_inverse=True)
    sizes = np.array([len(model.tokenizer.token_bytes(each) or b"") for each in distinct.tolist()])
    return Regions((np.arange(len(track.ids) + 1),) * sides, sizes[entries])


def _bare_sizes(tokenizer: Tokenizer, ids: np.ndarray) -> np.ndarray:
    distinct, entries = np.unique(ids, return_inverse=True)
    return np.array([bare_size(tokenizer.token_bytes(each) or b"") for each in distinct.tolist()])[entries]


def _encoding(tokenizer: Tokenizer, sample: Sample) -> tuple[str, Encoding]:
    """The sample's tokens with their places in a text. Stored IDs need not be what any text encodes to."""
    for special_tokens in (False, True):
        encoding = encode_long(tokenizer, sample.text, special_tokens)
        if np.array_equal(encoding.ids, sample.ids):
            return sample.text, encoding
    texts = [tokenizer.text(each) or "\ufffd" for each in sample.ids.tolist()]
    edges = np.cumsum([0, *map(len, texts)])
    return "".join(texts), Encoding(sample.ids, edges[:-1], edges[1:], np.zeros(len(texts), dtype=bool))


def _read_by(other: Model, sample: Sample, text: str, special_tokens: bool) -> tuple[Encoding, Sample | None]:
    """The other's tokens at their places in `text`, and its sample if it used its own template."""
    tokenizer = other.tokenizer
    if sample.chat and sample.pieces and tokenizer.chat_template and text == sample.text:
        own = chat_sample(tokenizer, sample.chat)
        if own.text != text and own.pieces:
            notes.note(f"{other.name}: It reads the conversation through its own chat template.")
            return _moved(_encoding(tokenizer, own)[1], own, sample), own
    return encode_long(tokenizer, text, special_tokens), None


def _moved(encoding: Encoding, own: Sample, onto: Sample) -> Encoding:
    """From one rendering to another. Messages keep their places; each stretch of template is one region."""
    edges = [(0, 0)]
    pairs = zip(own.pieces or (), onto.pieces or (), strict=False)
    for ours, theirs in sorted((a.span, b.span) for a, b in pairs if a.span and b.span):
        is_in_order = ours[0] >= edges[-1][0] and theirs[0] >= edges[-1][1]
        if is_in_order and own.text[slice(*ours)] == onto.text[slice(*theirs)]:
            edges += zip(ours, theirs, strict=True)
    here, there = np.array([*edges, (len(own.text), len(onto.text))]).T
    first = np.searchsorted(here, encoding.starts, "right").clip(1, len(here) - 1) - 1
    last = np.searchsorted(here, encoding.ends).clip(1, len(here) - 1) - 1
    starts = there[first] + (encoding.starts - here[first]) * (first % 2)  # odd stretches are messages
    ends = np.where(last % 2, there[last] + encoding.ends - here[last], there[last + 1])
    # A token that takes the template's space into a message's first word belongs to that word.
    starts = np.where((first % 2 == 0) & (last == first + 1), there[last], starts)
    return replace(encoding, starts=starts, ends=ends)
