"""Parallel text: a folder with a file for each language, named as FLORES names them."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tokenloupe.core import wording
from tokenloupe.core.errors import InputError
from tokenloupe.corpus.language_names import language_name
from tokenloupe.formats.data import DataSource, read_documents

_FILE = re.compile(
    r"(?:(?:dev|devtest)\.)?(?P<code>[a-z]{2,3}(?:_[A-Za-z]{4,5}(?:_[a-z]{4}\d{4})?)?)"
    r"(?:\.(?:dev|devtest|txt|jsonl|parquet)(?:\.gz)?)?"
)
_ENGLISH = ("eng_Latn", "eng", "en")
_FIX = "Choose a FLORES folder, or one with a file for each language, such as eng_Latn.txt and tur_Latn.txt."


@dataclass(frozen=True)
class Language:
    code: str
    files: tuple[Path, ...]

    def read(self) -> tuple[str, int]:
        """The sentences as one text, and their number.

        FLORES's own files are joined as Petrov et al. (2023) join them, with a space for every line end,
        so that counts can be set beside theirs.
        """
        texts, count = [], 0
        for path in self.files:
            sentences = list(read_documents(DataSource(str(path), documents="line")))
            is_flores = bool({"dev", "devtest"} & set(path.name.split(".")))
            texts.append(" ".join([*sentences, ""] if is_flores else sentences))
            count += len(sentences)
        return " ".join(texts), count


def find_languages(folder: str) -> list[Language]:
    """English first, then the others that have as many files."""
    root = Path(os.path.expanduser(folder))  # noqa: PTH111 - unlike Path.expanduser, it never raises
    if not root.is_dir():
        raise InputError(folder, "It is not a folder of parallel text.", _FIX)
    found: defaultdict[str, list[Path]] = defaultdict(list)
    for path in sorted([*root.glob("*"), *root.glob("dev*/*"), *root.glob("*/dev*/*")]):
        if (match := _FILE.fullmatch(path.name)) and path.is_file() and path not in found[match["code"]]:
            found[match["code"]].append(path)
    english = next((code for code in _ENGLISH if code in found), None)
    if english is None or len(found) < 2:
        cause = (
            "It has no other language than English." if english else "It has no English file to compare with."
        )
        raise InputError(folder, cause, _FIX)
    return [Language(code, tuple(found[code])) for code in dict.fromkeys([english, *found])]


def choose_languages(available: Sequence[Language], only: Sequence[str], folder: str) -> list[Language]:
    """By code ("hin_Deva", "hin" or "hi") or by English name; all of them if `only` is empty."""

    def answers_to(language: Language, wanted: str) -> bool:
        if "_" in wanted or any(each.code == wanted for each in available):
            return language.code.casefold() == wanted.casefold()
        name = language_name(language.code).casefold()
        spellings = (language.code.partition("_")[0], name, name.partition(" (")[0])
        return language_name(wanted).casefold() in spellings

    for wanted in only:
        if not any(answers_to(language, wanted) for language in available):
            codes = wording.listed([language.code for language in available], most=25)
            raise InputError(folder, f"It has no language “{wanted}”.", f"Choose among {codes}.")
    return [each for each in available if not only or any(answers_to(each, wanted) for wanted in only)]


def check_parallel(language: Language, sentences: int, english_sentences: int) -> None:
    if sentences != english_sentences:
        cause = f"It has {wording.count(sentences, 'sentence')} where English has {english_sentences:,}."
        raise InputError(
            language.files[-1], cause, "Parallel text needs the same sentences in every language."
        )
