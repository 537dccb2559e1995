import unicodedata
from collections import Counter
from copy import deepcopy
from dataclasses import replace
from itertools import chain
from typing import Any

from tokenloupe.checks.case import NEEDS_DATA, Case, Needs
from tokenloupe.checks.check import Check, Problem, Symptom
from tokenloupe.checks.draft import Draft
from tokenloupe.checks.evidence import example, line, quoting, table
from tokenloupe.checks.probes import PLAIN
from tokenloupe.checks.sentences import share, verb
from tokenloupe.core.chat import content_text
from tokenloupe.core.display import show_token
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.core.wording import listed, percent
from tokenloupe.formats.data import Row

_CONTEXT = 1000  # characters around the first loss


def find(case: Case) -> Problem | None:
    tokenizer = case.tokenizer
    lowers = "A" not in tokenizer.normalise("A")
    texts = [row.text for row in case.sources.rows]
    wrong_case = _wrong_case(tokenizer, lowers)
    if wrong_case and (not any(texts) or any(text != text.lower() for text in texts)):
        return wrong_case
    if not any(texts):
        raise Needs(NEEDS_DATA if not texts else "It needs text; the data holds only IDs.")
    counts = Counter(chain.from_iterable(texts))
    lost = {char: fate for char, _ in counts.most_common() if (fate := _fate(case, char, lowers))}
    places = [place for place, text in enumerate(texts) if not lost.keys().isdisjoint(text)]
    if not places and wrong_case:
        message = f"{wrong_case.message} It does not touch your data, which has no capitals."
        return replace(wrong_case, severity="info", message=message)
    if not places:
        return None
    text = texts[places[0]]
    first = next(at for at, char in enumerate(text) if char in lost)
    text = text[max(0, first - _CONTEXT) : first + _CONTEXT]
    ids = tokenizer.encode_ids([text])[0]
    unknown = [place for place, item in enumerate(ids) if item == tokenizer.unknown_id]
    shown = line(f"sample {case.number(places[0])}", tokenizer, ids, unknown, next(iter(unknown), 0))
    rows = (
        (show_token(char), unicodedata.name(char, "").capitalize(), counts[char], fate)
        for char, fate in lost.items()
    )
    fault = (
        f"{share(places, len(texts))} {verb(places, 'holds')} characters that do not survive "
        "tokenizing and decoding"
    )
    fates = listed([f"{number:,} {fate}" for fate, number in Counter(lost.values()).most_common()])
    return Problem(
        "warning",
        f"{fault}: {listed([show_token(char) for char in lost], most=5)}.",
        [tokenizer.unknown_id] if unknown and tokenizer.unknown_id is not None else (),
        (
            quoting(
                table("Lost characters", ["Character", "Name", "Times", "It is"], rows),
                f"{fault}. Of the distinct ones: {fates}.",
            ),
            quoting(example("A sample", tokenizer, text, shown)),
        ),
        rows=places,
    )


def _plain(text: str, lowers: bool) -> str:
    """Without the differences that normalisers make on purpose."""
    text = unicodedata.normalize("NFKC", text)
    if lowers:
        text = "".join(
            char for char in unicodedata.normalize("NFD", text.lower()) if unicodedata.category(char) != "Mn"
        )
    return "".join(text.split())


def _fate(case: Case, char: str, lowers: bool) -> str | None:
    tokenizer = case.tokenizer
    text = f"a {char} a" if unicodedata.category(char)[0] != "M" else f"a{char} a"
    ids = tokenizer.encode_ids([text])[0]
    decoded = tokenizer.decode(ids)
    if char.isspace():
        # Line ends matter only where the model has to write them.
        in_answers = (
            char == "\n" and case.generates and any(char in _answer(row).strip() for row in case.sources.rows)
        )
        return "turned into a space" if in_answers and char not in decoded else None
    if tokenizer.unknown_id in ids:
        return f"replaced by {tokenizer.label(tokenizer.unknown_id or 0)}"
    if _plain(decoded, lowers) == _plain(text, lowers) or char in (tokenizer.spelling.space_mark, "\ufeff"):
        return None
    return "dropped" if _plain(decoded, lowers) == "aa" else "changed"


def _answer(row: Row) -> str:
    return content_text(row.chat.messages[-1]) if row.chat else row.completion or row.text


def _wrong_case(tokenizer: Tokenizer, lowers: bool) -> Problem | None:
    is_asked = tokenizer.config.get("do_lower_case") is True and tokenizer.algorithm == "WordPiece"
    ids = tokenizer.encode_ids([PLAIN[3]])[0]
    if not (lowers or is_asked or tokenizer.unknown_id in ids):
        return None
    sampled = (
        item
        for item in range(0, tokenizer.size, max(1, tokenizer.size // 1000))
        if item not in tokenizer.added
    )
    words = [text for item in sampled if (text := (tokenizer.text(item) or "").strip()).isalpha()]
    cased = sum(word != word.lower() for word in words) / max(1, len(words))
    evidence = (example("A text with capitals", tokenizer, PLAIN[3], line("as tokenized", tokenizer, ids)),)
    if (lowers or is_asked) and cased > 0.05:

        def repair(draft: Draft) -> None:
            draft.note("the normaliser", "lower-cases", "keeps case")
            draft.edit_tokenizer(
                {"normalizer": _keeping_case(deepcopy(tokenizer.spec.get("normalizer")))},
                {"do_lower_case": False},
            )

        who = "The tokenizer lower-cases" if lowers else "do_lower_case makes transformers lower-case"
        message = (
            f"{who} all text, but {percent(cased)} of the vocabulary's words have capitals, and can no "
            "longer be reached."
        )
        return Problem("error", message, evidence=evidence, fix="Set do_lower_case to false.", repair=repair)
    if not lowers and not cased and tokenizer.unknown_id not in tokenizer.encode_ids([PLAIN[3].lower()])[0]:
        message = (
            "The vocabulary has no capitals and the tokenizer does not lower-case, so "
            "capitalised words are unknown."
        )
        return Problem("error", message, evidence=evidence, fix="Set do_lower_case to true.")
    return None


def _keeping_case(step: dict[str, Any] | None) -> dict[str, Any] | None:
    if step is None or step["type"] == "Lowercase":
        return None
    if "normalizers" in step:
        step["normalizers"] = list(filter(None, map(_keeping_case, step["normalizers"])))
    return step | {"lowercase": False} if "lowercase" in step else step


CHECK = Check(
    code="lossy-text",
    title="The tokenizer loses part of the text",
    means="Characters of the data become the unknown token or vanish, as braces do in T5; or the tokenizer's "
    "lower-casing does not match its vocabulary.",
    matters="The model cannot read, and can never write, what the tokenizer loses.",
    fix="Add the missing characters as tokens and train them, or choose a byte-level model.",
    spares="Case and accents in uncased models, Unicode normalisation, and the spacing between words. "
    "A wrong case setting is only information when the data has no capitals.",
    find=find,
    symptoms=(Symptom.GARBAGE,),
    follows=("no-vocabulary", "wrong-tokenizer", "pipeline-changed"),
    repairs="Switches off lower-casing over a cased vocabulary.",
)
