"""Finding lists of token IDs in what a log or a console printed."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from tokenloupe.core import progress
from tokenloupe.core.chat import IGNORED_LABEL
from tokenloupe.core.errors import InputError
from tokenloupe.core.notes import note
from tokenloupe.core.wording import count, listed

# What stands in or beside a list and is no part of it. It is blanked out, so that offsets hold.
_NOISE = re.compile(
    r"""\x1b\[[\d;]*m
    | \[rank\d+\]:? | \(\w+\ pid=\d+\)
    | (?<![\w:.-]) (?: \d{2,4}[-/]\d\d (?:[-/]\d{2,4})? [T\ ]\s? )? \d\d?:\d\d:\d\d (?:[.,]\d+)?
    | \b(?:shape|size)["']? \s*[=:]\s* [(\[][\d,\s]*[)\]] | \bSize\(\[[\d,\s]*\]\)
    | \b(?:device|dtype|requires_grad|grad_fn|place|stop_gradient)= (?:'[^']*'|<[^>]*>|[\w.:]+(?:\([^)]*\))?)
    | \b(?:cuda|mps|xla|[cgnx]pu):\d+
    | <tf\.Tensor: | \bnumpy=
    | \b(?:\w+\.)? (?:\w*[Tt]ensor|[Aa]rray|u?int\d+|list) \( (?:'\w',)?
    | (?<=\d)\ ->\ '.*'$
    | (?<=\.\.\.)\ \+?\d+\ more(?:\ items)?""",
    re.VERBOSE | re.MULTILINE,
)
# Digits that touch the dots may be what is left of a longer number.
_ITEM = re.compile(
    r"(?P<gap>(?:(?<![\w.])-?\d+)?(?:\.{3,}|…)\d*)"
    r"|(?<![\w./-])(?<!\d:)(?P<id>-?\d{1,18})(?:\.0*(?!\.))?(?![\w./%-]|:\d)",
    re.ASCII,
)
_BETWEEN_ITEMS = re.compile(r"""(?:[\s,)]|\\n)*""")
_BETWEEN_ROWS = re.compile(r"(?:[\s,.…()\[\]]|\\n)*")
_NAME = re.compile(r"""([A-Za-z_][\w ]{0,40}?)(\\?["']?) ?[:=][\s,(\[]*\Z""")
_IDS = re.compile(r"(?:ids|tokens|input_id|context)$")
_LABELS = re.compile(r"labels?(?:[_ ]ids)?$")
_NEVER_IDS = re.compile(
    r"masks?\b|type_ids|position|offset|length|shape|sizes?\b|_lens?\b|word_ids|grid|probs?\b"
)
_SETTING = re.compile(r"stop|eos|bad_words|suppress|allowed|forced|device|gpu")
_NAME_REACH = 200
_SURELY_IDS = re.compile(r"\[[\s\[]*(?:-?\d+(?:,\s*|\s+)){2}-?\d+|\A\s*(?:-?\d+[\s,]+){5}[-\d\s,]+\Z")
_OPENS_WITH_LIST = re.compile(r"\s*(?:[\w.]*\()?[\s\[]*-?\d+[\s,]+-?\d")
_NAMES_IDS = re.compile(r"""(?:ids|labels)\\?["']?\s*[:=]\s*[\w.]*[\s(\[]+-?\d""")
_MESSAGES = re.compile(
    r"""\s*[\[{].*?["'](role|from)["']\s*:\s*["'](system|developer|user|human)["']""", re.DOTALL
)
# Prints that put each ID beside its token's text, each with what parts two of its lists.
_LOG_LINE = re.compile(r"\n.*\[(?:INFO|DEBUG)\]|\n{3}\s*[<\w]")
_BESIDE_TEXT = (
    # Axolotl: The(-100, 464). Older versions have the attention mask between the two.
    (re.compile(r"\((?P<label>-100|\d{1,18}), (?:[01], )?(?P<id>\d{1,18})\)"), _LOG_LINE),
    # llama-server: {"id": 464, "piece": "The"}
    (re.compile(r"""["']id["']: ?(?P<id>\d{1,18}),\s*["']piece["']"""), re.compile(r"\}\s*\][^\"']*\n")),
    # llama.cpp: [ 'The':464, ' hospital':4436 ]
    (re.compile(r"':(?P<id>\d{1,18})(?=, '| ?\]|[,. …]*\Z|, (?:\.\.\.|…))"), re.compile(r"\A ?\]")),
)
_IN_PARENTHESES = re.compile(r"(?<=\S)\((?P<id>\d{1,18})\)(?=\s|\x1b|\Z)")  # Axolotl, for preference pairs


class Item(NamedTuple):
    value: int | None  # None where the print was abridged
    start: int
    end: int


@dataclass(frozen=True)
class IdList:
    name: str  # such as "input_ids"; empty if it had none
    items: tuple[Item, ...]
    labels: tuple[Item, ...] | None = None  # these two line up with the items
    mask: tuple[Item, ...] | None = None

    @property
    def attended(self) -> list[int | None]:
        """The IDs, with None for all that is padding, -100 or left out."""
        hidden = {place for place, item in enumerate(self.mask or ()) if item.value == 0}
        values = (item.value for item in self.items)
        return [
            None if value == IGNORED_LABEL or place in hidden else value for place, value in enumerate(values)
        ]

    def has_loss(self, place: int) -> bool | None:
        return self.labels[place].value != IGNORED_LABEL if self.labels else None

    @property
    def token_count(self) -> int:
        return sum(item.value not in (None, IGNORED_LABEL) for item in self.items)


class _Run(NamedTuple):
    """Numbers with nothing but commas and blanks between them."""

    items: tuple[Item, ...]
    name: str
    is_key: bool  # its name is in quotes, as in a dict
    rank: int  # 3: named as IDs; 2: in brackets; 1: bare; 0: a setting, or a number in a sentence
    opens_line: bool


def looks_like_ids(text: str) -> bool:
    """A quick test of a pasted text. Code and prose that merely hold a list do not pass."""
    start = text[:4000]
    if any(len(each.items) > 2 for each in _beside_text(start)) and not looks_like_messages(start):
        return True
    return bool(_SURELY_IDS.search(start) and (_OPENS_WITH_LIST.match(start) or _NAMES_IDS.search(start)))


def looks_like_messages(text: str) -> bool:
    return bool(_MESSAGES.match(text[:20_000]))


def parse_ids(text: str) -> list[IdList]:
    """Each list, or row of a batch, with its labels and attention mask. What is left out is noted."""
    if not _NAMES_IDS.search(text) and (lists := _beside_text(text)):
        return lists
    plain = _NOISE.sub(lambda noise: re.sub(r".", " ", noise[0]), text)
    runs = _runs(plain)
    masks = [run for run in runs if run.name.endswith("attention_mask")]
    candidates = [run for run in runs if not _NEVER_IDS.search(run.name)]
    best = max((run.rank for run in candidates), default=0)
    if best < 3 and looks_like_messages(text):
        fix = "Switch Paste IDs off and Chat template on, or use `tokenloupe compare --messages`."
        raise InputError("The text", "It holds messages, not token IDs.", fix)
    if best:
        # Beside a list that is named as IDs, one that merely stands in the line is the prompt's text.
        chosen = [
            run
            for run in candidates
            if run.rank == best or (run.rank == 2 and run.opens_line and not run.is_key)
        ]
    else:
        chosen = [run for run in candidates if _SETTING.search(run.name) and "id" in run.name]
    if not chosen and len(found := list(_IN_PARENTHESES.finditer(text))) > 2:
        return _lists_of(found, _LOG_LINE)
    if not chosen:
        fix = "Paste numbers such as [464, 4436], a printed tensor, or a log line that has them."
        raise InputError("The text", "It holds no list of token IDs.", fix)
    used = {run.items[0].start for run in (*chosen, *masks)}
    if left := [
        run.name or "a list without a name" for run in runs if run.rank > 1 and run.items[0].start not in used
    ]:
        note(f"Not read as IDs: {listed(list(dict.fromkeys(left)))}.")
    if best == 1 and any(_spans_lines(run, plain) for run in chosen):
        note("Lines without brackets are read as one list; a blank line starts another.")
    if re.search(r"\]\)?,?\s*(?:\.\.\.|…),?\s*\[", plain):
        note("The print leaves out rows of the batch.")
    return _paired(chosen, masks)


def _beside_text(text: str) -> list[IdList]:
    for pattern, parting in _BESIDE_TEXT:
        found = list(pattern.finditer(text))
        if "label" in pattern.groupindex:  # other pairs of numbers, such as offsets and shapes, are no labels
            fitting = sum(each["label"] in (str(IGNORED_LABEL), each["id"]) for each in found)
            found = found if fitting > max(1, len(found) * 0.8) else []
        if found:
            return _lists_of(found, parting)
    return []


def _lists_of(found: list[re.Match[str]], parting: re.Pattern[str]) -> list[IdList]:
    groups = [found[:1]]
    for previous, each in pairwise(found):
        if parting.search(each.string[previous.end() : each.start()]):
            groups.append([])
        groups[-1].append(each)

    def items(group: list[re.Match[str]], name: str) -> tuple[Item, ...]:
        return tuple(Item(int(each[name]), *each.span(name)) for each in group if name in each.re.groupindex)

    return [IdList("", items(group, "id"), items(group, "label") or None) for group in groups]


def _runs(plain: str) -> list[_Run]:
    groups: list[list[Item]] = []
    for found in _ITEM.finditer(plain):
        item = Item(None if found["gap"] else int(found["id"]), *found.span())
        between = plain[groups[-1][-1].end : item.start] if groups else "["
        if _BETWEEN_ITEMS.fullmatch(between) and not re.search(r"\n\r?\n", between):
            groups[-1].append(item)
        else:
            groups.append([item])
    runs: list[_Run] = []
    for items in groups:
        progress.check_cancelled()
        if any(item.value is not None for item in items):
            runs.append(_classify(items, plain, runs[-1] if runs else None))
    return runs


def _classify(items: list[Item], plain: str, previous: _Run | None) -> _Run:
    start, end = items[0].start, items[-1].end
    before, after = plain[max(0, start - _NAME_REACH) : start], plain[end : end + _NAME_REACH]
    opening, closing = before.rstrip("\t\r\n ,")[-1:], after.lstrip("\t\r\n ,)")[:1]
    between = plain[previous.items[-1].end : start] if previous else ""
    if opening == "[" and closing != "]" and len(items) > 1 and items[-1].value is not None:
        items = [*items, Item(None, end, end)]  # the paste ends before the list does
    follows_row = opening == "[" and _BETWEEN_ROWS.fullmatch(between)
    if previous and previous.rank > 1 and follows_row:
        return previous._replace(items=tuple(items))  # the next row of a batch

    named = _NAME.search(before)
    name = named[1].strip().lower() if named else ""
    line_start = before[: named.start()] if named else before
    opens_line = not re.search(r"\w", line_start.rpartition("\n")[2])
    is_list = opening in ("[", "(") and (len(items) > 1 or bool(re.search(r"\[\s*\[\s*\Z", before)))
    is_alone = opens_line and not re.search(r"\w", after.partition("\n")[0])
    if _SETTING.search(name):
        rank = 0
    elif (_IDS.search(name) or _LABELS.search(name)) and (opening == "[" or len(items) > 1):
        rank = 3
    else:
        rank = 2 if is_list and opening == "[" else 1 if is_list or is_alone or len(items) > 2 else 0
    return _Run(tuple(items), name, bool(named and named[2]), rank, opens_line)


def _spans_lines(run: _Run, plain: str) -> bool:
    lines = plain[run.items[0].start : run.items[-1].end].count("\n") + 1
    return 1 < lines < len(run.items)


def _paired(runs: list[_Run], masks: list[_Run]) -> list[IdList]:
    """Labels and a mask go to the first list of their length and prefix that has none yet."""
    lists = [IdList(run.name, run.items) for run in runs if not _LABELS.search(run.name)]
    alone = []
    for field, extras in (("labels", [run for run in runs if _LABELS.search(run.name)]), ("mask", masks)):
        for extra in extras:
            prefix = re.sub(r"(labels?([_ ]ids)?|attention_mask)$", "", extra.name)
            for place, owner in enumerate(lists):
                is_free = getattr(owner, field) is None and owner.name.startswith(prefix)
                if is_free and len(owner.items) == len(extra.items):
                    lists[place] = replace(owner, **{field: extra.items})  # type: ignore[arg-type]
                    break
            else:
                alone += [IdList(extra.name, extra.items)] if field == "labels" else []
    # A classifier has a label for each row, and those are no tokens.
    classes = [each for each in alone if len(each.items) == len(lists) and not _has_ignored(each)]
    if classes:
        note(f"The {count(len(lists), 'label')}, one for each row, are not read as IDs.")
    return sorted(
        [*lists, *(each for each in alone if each not in classes)], key=lambda each: each.items[0].start
    )


def _has_ignored(ids: IdList) -> bool:
    return any(item.value == IGNORED_LABEL for item in ids.items)
