"""Why two tokenizers differ at a place: the text after each stage of both pipelines."""

import re
from dataclasses import dataclass
from itertools import groupby, pairwise
from weakref import WeakKeyDictionary

from tokenloupe.core.display import show_token
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.sources import Setup, Side

_WORD_REACH = 40  # characters on each side, for scripts without spaces
_CONTEXT = 200
_ranks: WeakKeyDictionary[Tokenizer, dict[tuple[str, str], int]] = WeakKeyDictionary()

_CAUSES = {
    "Added tokens": "one of them cuts out an added token before anything else runs",
    "Normaliser": "they rewrite the text differently before splitting it",
    "Pre-tokenizer": "they cut the text into different words, and no token can cross a cut",
    "Model": "they get the same words, but their vocabularies split them differently",
    "IDs": "the pieces are the same, but each vocabulary numbers them its own way",
    "Post-processor": "they put different special tokens around the text",
}


@dataclass(frozen=True)
class Stage:
    name: str
    method: str
    output: tuple[str, ...]
    essence: object  # the output without differences of spelling, to compare across families


@dataclass(frozen=True)
class Merge:
    rank: int
    left: str
    right: str
    result: tuple[str, ...]


@dataclass(frozen=True)
class Pipeline:
    stages: tuple[Stage, ...]
    merges: tuple[Merge, ...]
    note: str  # how the model chooses its pieces


@dataclass(frozen=True)
class Explanation:
    excerpt: str
    pipelines: dict[Side, Pipeline]
    parts_at: str | None
    sentence: str


def explain(setup: Setup, text: str, start: int, end: int, special_tokens: bool) -> Explanation:
    """Follows the words that hold `text[start:end]`; an empty span follows the special tokens alone."""
    end = min(end, start + _CONTEXT)
    if start < end:
        before = re.search(r" ?\S*\Z", text[max(0, start - _WORD_REACH) : start])
        after = re.match(r"\S*", text[end : end + _WORD_REACH])
        start -= len(before[0]) if before and not text[start].isspace() else 0
        end += len(after[0]) if after and not text[end - 1].isspace() else 0
    pipelines = {
        side: _follow(source.open(), text, start, end, special_tokens)
        for side, source in setup.tokenizers.items()
    }
    excerpt = show_token(text[start:end])
    if len(pipelines) < 2:
        return Explanation(
            excerpt, pipelines, None, "The text after each stage. Choose a second tokenizer to compare."
        )
    pairs = zip(pipelines["a"].stages, pipelines["b"].stages, strict=True)
    parts_at = next((a.name for a, b in pairs if a.essence != b.essence), None)
    both = " and ".join(setup.names.values())
    if parts_at is None:
        return Explanation(excerpt, pipelines, None, f"{both} agree here at every stage.")
    where = "IDs" if parts_at == "IDs" else parts_at.lower()
    return Explanation(
        excerpt, pipelines, parts_at, f"{both} first part at the {where}: {_CAUSES[parts_at]}."
    )


def _follow(tokenizer: Tokenizer, text: str, start: int, end: int, special_tokens: bool) -> Pipeline:
    origin = max(0, start - _CONTEXT)
    window, start, end = text[origin : end + _CONTEXT], start - origin, end - origin
    with tokenizer.guard():
        encoding = tokenizer.backend.encode(window, add_special_tokens=False)
    tokens = [
        (token_id, span, word)
        for token_id, span, word in zip(encoding.ids, encoding.offsets, encoding.word_ids, strict=True)
        if span[0] < end and span[1] > start
    ]
    ids = [token_id for token_id, _, _ in tokens]
    added = [
        (token_id, span)
        for token_id, span, _ in tokens
        if token_id in tokenizer.added and token_id != tokenizer.unknown_id
    ]
    cuts = [start, *(edge for _, span in added for edge in span), end]
    segments = [
        window[left:right] for left, right in zip(cuts[0::2], cuts[1::2], strict=True) if left < right
    ]
    if start and segments and any(step["type"] == "Prepend" for step in tokenizer.steps("normalizer")):
        segments[0] = segments[0].removeprefix(" ")  # the normaliser puts it back
    normalised = [tokenizer.normalise(segment) for segment in segments]
    splitter = tokenizer.backend.pre_tokenizer
    with tokenizer.guard():
        words = (
            [word for each in normalised for word, _ in splitter.pre_tokenize_str(each)]
            if splitter
            else normalised
        )
    word_bytes = [_spelt(tokenizer, word) for word in words]
    mark = tokenizer.spelling.space_mark or " "
    framed = tokenizer.encode(window[start:end] or "a", special_tokens)
    frame = [(int(at), bool(inserted)) for at, inserted in zip(framed.ids, framed.inserted, strict=True)]
    around = tuple(
        label for label, _ in groupby(f"{tokenizer.label(at)} {at}" if put else "…" for at, put in frame)
    )
    found = tuple(tokenizer.label(token_id) for token_id, _ in added)

    def method(stage: str) -> str:
        return " + ".join(dict.fromkeys(step["type"] for step in tokenizer.steps(stage))) or "none"

    stages = (
        Stage("Added tokens", f"{len(tokenizer.added):,} declared", found, found),
        Stage(
            "Normaliser",
            method("normalizer"),
            tuple(map(show_token, normalised)),
            [each.replace(mark, " ").replace(" ", "") for each in normalised],
        ),
        Stage(
            "Pre-tokenizer", method("pre_tokenizer"), tuple(map(show_token, word_bytes)), _bare(word_bytes)
        ),
        Stage(
            "Model",
            tokenizer.family,
            tuple(map(tokenizer.label, ids)),
            _bare([tokenizer.token_bytes(token_id) or b"" for token_id in ids]),
        ),
        Stage("IDs", f"{tokenizer.size:,} tokens", tuple(map(str, ids)), ids),
        Stage(
            "Post-processor", method("post_processor") if special_tokens else "switched off", around, around
        ),
    )
    learnt = [(token_id, word) for token_id, _, word in tokens if token_id not in tokenizer.added]
    grouped = [[token_id for token_id, _ in group] for _, group in groupby(learnt, key=lambda pair: pair[1])]
    merges = (
        [merge for word in grouped for merge in _merges(tokenizer, word)]
        if tokenizer.algorithm == "BPE"
        else []
    )
    return Pipeline(stages, tuple(merges), _note(tokenizer, ids, bool(merges)))


def _spelt(tokenizer: Tokenizer, word: str) -> bytes:
    return word.encode() if tokenizer.spelling.continuation else tokenizer.spelling.to_bytes(word)


def _bare(pieces: list[bytes]) -> list[bytes]:
    return [piece.strip(b" ") or piece for piece in pieces]


def _note(tokenizer: Tokenizer, ids: list[int], merged: bool) -> str:
    if tokenizer.algorithm == "BPE":
        return "BPE joins neighbouring pieces, lowest rank first." if merged else "BPE needed no merge here."
    if tokenizer.algorithm == "Unigram":
        vocabulary = tokenizer.spec["model"]["vocab"]
        scores = ", ".join(
            f"{tokenizer.label(at)} {vocabulary[at][1]:.1f}" for at in ids if at < len(vocabulary)
        )
        return f"Unigram takes the split whose log probabilities have the highest sum: {scores}."
    if tokenizer.algorithm == "WordPiece":
        return "WordPiece takes the longest piece that the vocabulary has, from the left, again and again."
    return "Each word is looked up whole."


def _merges(tokenizer: Tokenizer, ids: list[int]) -> list[Merge]:
    """Replays BPE on the word that ended as these tokens."""
    model, spelling = tokenizer.spec["model"], tokenizer.spelling
    if tokenizer not in _ranks:
        pairs = (merge.split(" ", 1) if isinstance(merge, str) else merge for merge in model["merges"])
        _ranks[tokenizer] = {(left, right): rank for rank, (left, right) in enumerate(pairs)}
    if len(ids) == 1 and model.get("ignore_merges"):
        return []
    symbols: list[str] = []
    for piece in (tokenizer.piece(token_id) or "" for token_id in ids):
        suffix = spelling.word_end if piece.endswith(spelling.word_end) else ""
        is_byte = spelling.byte_fallback and re.fullmatch(r"<0x..>", piece)
        letters = [piece] if is_byte else list(piece.removesuffix(suffix).removeprefix(spelling.continuation))
        symbols += [spelling.continuation * bool(symbols or at) + letter for at, letter in enumerate(letters)]
        symbols[-1] += suffix

    def label(symbol: str) -> str:
        return show_token(spelling.to_bytes(symbol))

    ranks, merges = _ranks[tokenizer], []
    while possible := [(ranks[pair], at) for at, pair in enumerate(pairwise(symbols)) if pair in ranks]:
        rank, at = min(possible)
        left, right = symbols[at : at + 2]
        symbols[at : at + 2] = [left + right.removeprefix(spelling.continuation)]
        merges.append(Merge(rank, label(left), label(right), tuple(map(label, symbols))))
    return merges
