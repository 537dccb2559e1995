"""Texts that tell two pipelines apart. Written for this project by a model."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from tokenloupe.checks.case import Case
from tokenloupe.checks.evidence import DataText
from tokenloupe.checks.selection import spread
from tokenloupe.core import wording
from tokenloupe.core.special_ids import wrapping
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
_DISPROOF_TEXTS = 2000
_LONGEST_TEXT = 2000
# In transformers 4 these rebuild their post-processor from add_bos_token and add_eos_token.
_OBEY_FLAGS = re.compile(r"(Llama|CodeLlama|Gemma|Cohere|GPTNeoX)Tokenizer(Fast)?")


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
    return [*PLAIN, *TIDY, *UNTIDY, *around, *_data_texts(case, _DATA_TEXTS)]


def _data_texts(case: Case, most: int) -> list[str]:
    return [DataText(row.text[:_LONGEST_TEXT]) for row in spread(case.sources.rows, most) if row.text]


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


def disproof(
    case: Case, found: Sequence[Disagreement], differs: Callable[[list[str]], Sequence[Disagreement]]
) -> str:
    """A sentence, if the user's data shows that what `found` touches does not occur in it.

    `differs` tries more texts. The data's texts lack the template's markers, so it cannot speak for those.
    """
    has_chats = any(row.chat for row in case.sources.rows)
    if any(item.text in PLAIN or (has_chats and item.text not in (*TIDY, *UNTIDY)) for item in found):
        return ""
    texts = _data_texts(case, _DISPROOF_TEXTS)
    if not texts or differs(texts):
        return ""
    return f" It does not touch your data ({wording.count(len(texts), 'row')} tried)."


def only_regroups_spaces(tokenizer: Tokenizer, item: Disagreement) -> bool:
    """Whether the two encodings differ only in tokens that are all whitespace."""

    def visible(ids: list[int]) -> list[int]:
        return [each for each in ids if not (tokenizer.token_bytes(each) or b"?").isspace()]

    return visible(item.ids) == visible(item.other_ids)


def flags_against_file(tokenizer: Tokenizer) -> dict[str, bool]:
    """add_bos_token and add_eos_token, where transformers 4 obeys them and the post-processor does otherwise.

    transformers 5 ignores both when there is a tokenizer.json.
    """
    if tokenizer.file_format != "tokenizer.json" or not _OBEY_FLAGS.fullmatch(
        str(tokenizer.config.get("tokenizer_class"))
    ):
        return {}
    flags = {}
    for role, added in zip(("bos", "eos"), wrapping(tokenizer), strict=True):
        flag, token_id = tokenizer.config.get(f"add_{role}_token"), tokenizer.role_id(role)
        if isinstance(flag, bool) and token_id is not None and flag != (token_id in added):
            flags[role] = flag
    return flags
