"""Texts that tell two pipelines apart. Written for this project by a model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tokenloupe.checks.case import Case
from tokenloupe.checks.evidence import DataText
from tokenloupe.checks.selection import spread
from tokenloupe.core.tokenizer import Tokenizer

# Any text has these features, so a difference here touches every sample.
PLAIN = (
    "The hospital treated her for a rare disease, and she went home.",
    "Hello world",
    "what time does the train leave tomorrow morning?",
    "Anna met the Prime Minister in London on Monday.",
)
TIDY = (
    "In 2024 the price rose from 1999 to 1234567.89 (3.5%).",
    "I'm sure they've said it's fine, but DON'T count on it... OK?!",
    "Ménière's café is naïve; Straße, São Paulo.",
    "snake_case camelCase kebab-case https://example.com/a?b=c",
    "Привет, мир. Γειά σου κόσμε.",
    "你好，世界。こんにちは 안녕하세요",
    "مرحبا بالعالم नमस्ते दुनिया",
)
UNTIDY = (
    " a leading space",
    "a trailing space ",
    "two  spaces,   three and a  1",
    "one line\nthe next\n\nand a paragraph.\n\n\n",
    "def f(x):\n    if x:\n\t\treturn {'a': [1, 2]}\r\n",
    "e\u0301 ﬁ ½ １２ no\xa0break 🦜👍🏽",
)
_DATA_TEXTS = 200


@dataclass(frozen=True)
class Disagreement:
    text: str
    ids: list[int]
    other_ids: list[int]


def probe_texts(case: Case) -> list[str]:
    """The fixed probes, text around a special token, and some of the user's data."""
    tokenizer = case.tokenizer
    marker = tokenizer.role_token("eos") or tokenizer.role_token("sep")
    around = [f"{marker}Hello there{marker} and\n{marker}\nagain"] if marker else []
    data = [DataText(row.text[:2000]) for row in spread(case.sources.rows, _DATA_TEXTS) if row.text]
    return [*PLAIN, *TIDY, *UNTIDY, *around, *data]


def disagreements(
    tokenizer: Tokenizer, other: Tokenizer, texts: Sequence[str], ignored: Iterable[int] = ()
) -> list[Disagreement]:
    """The texts that get other IDs. One that holds an `ignored` ID, on either side, is not counted."""
    skipped = frozenset(ignored)
    encoded = zip(texts, tokenizer.encode_ids(texts), other.encode_ids(texts), strict=True)
    return [
        Disagreement(text, ids, other_ids)
        for text, ids, other_ids in encoded
        if ids != other_ids and skipped.isdisjoint(ids) and skipped.isdisjoint(other_ids)
    ]


def touches_all_text(found: Sequence[Disagreement]) -> bool:
    return sum(item.text in PLAIN for item in found) >= 2
