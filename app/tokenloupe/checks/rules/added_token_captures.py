import re
from collections.abc import Iterable, Iterator

import regex

from tokenloupe.checks.case import Case
from tokenloupe.checks.check import Check, Problem, Symptom
from tokenloupe.checks.evidence import Split, line, quoting, table, token
from tokenloupe.checks.vocabularies import pieces
from tokenloupe.core.scripts import UNSPACED
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.core.wording import listed

_JOINED = regex.compile(rf"[{UNSPACED}\p{{Hangul}}]")  # Korean has spaces, but particles join their words
_ENDINGS = ("s", "es", "d", "ed", "ing", "ly")  # the word itself, inflected
_MOST_WORDS = 5


def find(case: Case) -> Problem | None:
    tokenizer = case.tokenizer
    suspects = {
        token_id: added.content
        for token_id, added in sorted(tokenizer.added.items())
        if not added.single_word
        and added.content.replace(" ", "").isalnum()
        and not _JOINED.search(added.content)
    }
    if not suspects:
        return None
    in_data = dict.fromkeys(
        word[0] for row in case.sources.rows for word in re.finditer(r"[^\W_]+", row.text)
    )
    words = _known_words(tokenizer, in_data)
    captured = {
        item: found
        for item, text in suspects.items()
        if (found := list(_victims(tokenizer, item, text, words)))
    }
    if not captured:
        return None
    first, victims = next(iter(captured.items()))
    encoded = zip(victims, tokenizer.encode_ids([f" {word}" for word in victims]), strict=True)
    lines = tuple(line(word, tokenizer, ids, [ids.index(first)]) for word, ids in encoded)
    others = f" {len(captured) - 1:,} more added tokens do the same." if len(captured) > 2 else ""
    base = case.sources.base_tokenizer or tokenizer
    fault = f"The added token {tokenizer.label(first)} is also matched inside other words"
    split = Split("Words that it splits", " ".join(["", *victims]), lines, base.name, tokenizer.name)
    rows = ((token(tokenizer, item), item, ", ".join(found)) for item, found in captured.items())
    return Problem(
        "warning",
        f"{fault}, and splits {listed(victims)}.{others}",
        captured,
        (
            quoting(split, f"{fault}, and splits words of the data.{others}", when=in_data.keys() & victims),
            quoting(
                table("Added tokens", ["Token", "ID", "Splits"], rows),
                when=any(in_data.keys() & found for found in captured.values()),
            ),
        ),
        rows=[
            place for place, row in enumerate(case.sources.rows) if any(word in row.text for word in victims)
        ],
    )


def _known_words(tokenizer: Tokenizer, in_data: Iterable[str]) -> str:
    """The words of the data and of the vocabulary, each on a line after a space."""
    words = dict.fromkeys(in_data)
    spelling = tokenizer.spelling
    mark = "Ġ" if spelling.byte_level else spelling.space_mark
    for token_id, piece in enumerate(pieces(tokenizer)):
        if piece and piece.startswith(mark) and token_id not in tokenizer.added:
            word = piece[len(mark) :]
            if not word.isascii():
                word = (tokenizer.text(token_id) or "").strip()
            if word.isalpha():
                words[word] = None
    return "".join(f" {word}\n" for word in words)


def _victims(tokenizer: Tokenizer, token_id: int, content: str, words: str) -> Iterator[str]:
    lowered = content.lower()
    needle = (
        lowered
        if tokenizer.added[token_id].normalized and lowered in tokenizer.normalise(content)
        else content
    )
    start = tried = found = 0
    while (at := words.find(needle, start)) >= 0 and found < _MOST_WORDS and tried < 50:
        start = words.index("\n", at)
        word = words[words.rfind("\n", 0, at) + 2 : start]
        tried += 1
        if (
            word.removeprefix(needle.strip()) not in ("", *_ENDINGS)
            and token_id in tokenizer.encode_ids([f" {word}"])[0]
        ):
            found += 1
            yield word


CHECK = Check(
    code="added-token-captures",
    title="An added token splits other words",
    means="Added tokens are matched anywhere, before the text is split into words, so “renal” cuts "
    "“adrenaline” in three. The words of the vocabulary and of the data are tried.",
    matters="Words that the model knew become pieces that it has never seen together.",
    fix="Add the word with single_word=True, or let the Expand page add it as real merges.",
    spares="Bracketed markers, scripts written without spaces, and a word's own plural or tenses.",
    find=find,
    symptoms=(Symptom.GARBAGE,),
)
