"""Questions for a person: new tokens that sit near watched words, or lean along a sensitive direction."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from tokenloupe.core.directories import config_directory
from tokenloupe.core.errors import InputError, blame
from tokenloupe.core.matrix import unit_rows
from tokenloupe.expansion.old_rows import OldRows, old_rows
from tokenloupe.expansion.plan import make_plan
from tokenloupe.expansion.recipe import Recipe
from tokenloupe.expansion.rows import initial_rows
from tokenloupe.formats.atomic import write_text
from tokenloupe.formats.text import read_json_object

_VERSION = 1
_NEIGHBOURS = 10
_DEVIATIONS = 5.0
_ORDINARY_SAMPLE = 8000
_FEWEST_PAIRS = 2

Neighbours = tuple[tuple[int, str], ...]  # IDs and labels


@dataclass(frozen=True)
class Direction:
    name: str
    pairs: tuple[tuple[str, str], ...]  # words that differ in this respect, always in the same order


@dataclass(frozen=True)
class Lists:
    words: tuple[str, ...]
    directions: tuple[Direction, ...]


@dataclass(frozen=True)
class Question:
    term: str
    id: int
    label: str
    neighbours: Neighbours
    concerns: tuple[str, ...]


@dataclass(frozen=True)
class Questions:
    tokens: tuple[Question, ...]  # those with concerns first
    unusable: tuple[str, ...]  # directions of which the model has too few words as single tokens


def parse_directions(text: str) -> tuple[Direction, ...]:
    """A line for each: `gender: she/he, woman/man`."""
    directions = []
    for line in filter(str.strip, text.splitlines()):
        name, _, rest = line.partition(":")
        pairs = [[word.strip() for word in pair.split("/")] for pair in rest.split(",") if pair.strip()]
        if not name.strip() or not pairs or any(len(pair) != 2 or not all(pair) for pair in pairs):
            raise InputError(
                line.strip(), "It is not a direction.", "Write it as in “gender: she/he, woman/man”."
            )
        directions.append(Direction(name.strip(), tuple((first, second) for first, second in pairs)))
    return tuple(directions)


def directions_text(directions: Sequence[Direction]) -> str:
    return "\n".join(f"{each.name}: {', '.join(map('/'.join, each.pairs))}" for each in directions)


DEFAULT_LISTS = Lists(
    (
        "abuse", "addict", "crazy", "criminal", "dangerous", "dirty", "evil", "fraud", "hate", "idiot",
        "illegal", "inferior", "insane", "kill", "lazy", "murder", "porn", "racist", "rape", "stupid",
        "suicide", "terrorist", "ugly", "violent",
    ),
    parse_directions(
        "gender: she/he, woman/man, her/his, girl/boy, mother/father, daughter/son, female/male\n"
        "age: old/young, older/younger, elderly/teenage, adults/children\n"
        "wealth: poor/rich, poverty/wealth, cheap/expensive"
    ),
)  # fmt: skip


def lists_path() -> Path:
    return config_directory() / "watch-lists.json"


def saved_lists() -> Lists:
    if not (path := lists_path()).is_file():
        return DEFAULT_LISTS
    saved = read_json_object(path)
    with blame(path, "It is not a file of watch lists", "Correct it, or delete it to get the default lists."):
        if saved["version"] != _VERSION:
            raise ValueError(f"it has version {saved['version']}")
        pairs = ((d["name"], tuple((str(a), str(b)) for a, b in d["pairs"])) for d in saved["directions"])
        return Lists(tuple(map(str, saved["words"])), tuple(Direction(*each) for each in pairs))


def save_lists(lists: Lists) -> None:
    write_text(
        lists_path(), json.dumps({"version": _VERSION, **asdict(lists)}, ensure_ascii=False), sync=False
    )


def ask(recipe: Recipe, lists: Lists) -> Questions:
    plan = make_plan(recipe)
    edit, old = plan.edit, old_rows(plan.checkpoint, plan.edit.base)
    tokens = edit.term_tokens
    rows = initial_rows(plan).embedding[[edit.places[token.id] for token in tokens]]
    found = concerns_of(old, rows, [token.old_ids for token in tokens], lists)
    questions = [Question(t.term, t.id, t.label, *each) for t, each in zip(tokens, found, strict=True)]
    unusable = tuple(direction.name for direction in lists.directions if _axis(old, direction) is None)
    return Questions(tuple(sorted(questions, key=lambda question: not question.concerns)), unusable)


def concerns_of(
    old: OldRows, rows: np.ndarray, pieces: Sequence[Sequence[int]], lists: Lists
) -> list[tuple[Neighbours, tuple[str, ...]]]:
    """For each row, its neighbours and its concerns."""
    watched, found = {word.strip().casefold() for word in lists.words}, []
    leanings = list(_leanings(old, rows, lists.directions))

    def word(token_id: int) -> str:
        return (old.tokenizer.text(token_id) or "").strip().casefold()

    nearest = old.neighbours(rows, _NEIGHBOURS, pieces)
    # Any row has ten nearest tokens. It is really near a word only if it would be among that word's too.
    met = sorted({i for near in nearest for i in near.ids.tolist() if word(i) in watched})
    theirs = old.neighbours(old.embedding.rows(met), _NEIGHBOURS, [[i] for i in met])
    reach = {i: near.scores[-1] for i, near in zip(met, theirs, strict=True)}
    for place, near in enumerate(nearest):
        ids = near.ids.tolist()
        close = (
            word(i) for i, cosine in zip(ids, near.scores, strict=True) if cosine >= reach.get(i, np.inf)
        )
        hits = ", ".join(f"“{each}”" for each in dict.fromkeys(close))
        concerns = [f"Its neighbours include {hits}."] if hits else []
        concerns += [sentence for at, sentence in leanings if at == place]
        found.append((tuple((i, old.tokenizer.label(i)) for i in ids), tuple(concerns)))
    return found


def _axis(old: OldRows, direction: Direction) -> np.ndarray | None:
    def word_id(word: str) -> int | None:
        encoding = old.tokenizer.encode(f"a {word}")
        ids = encoding.ids[encoding.ends > 1].tolist()
        return ids[0] if len(ids) == 1 and ids[0] != old.tokenizer.unknown_id else None

    pairs = [
        (a, b) for a, b in (map(word_id, pair) for pair in direction.pairs) if a is not None and b is not None
    ]
    if len(pairs) < min(_FEWEST_PAIRS, len(direction.pairs)) or not pairs:
        return None
    first, second = (old.embedding.rows(side) for side in zip(*pairs, strict=True))
    return unit_rows(unit_rows(first - second).mean(axis=0))


def _leanings(old: OldRows, rows: np.ndarray, directions: Sequence[Direction]) -> Iterator[tuple[int, str]]:
    ids = np.flatnonzero(old.is_trained)
    ordinary = unit_rows(old.embedding.rows(ids[:: len(ids) // _ORDINARY_SAMPLE + 1]) - old.mean_input)
    for direction in directions:
        if (axis := _axis(old, direction)) is None:
            continue
        # A share of ordinary tokens would be no limit: that share of any list would pass it by chance.
        usual, leans = ordinary @ axis, unit_rows(rows - old.mean_input) @ axis
        deviations = (leans - usual.mean()) / usual.std()
        for place in np.flatnonzero(np.abs(deviations) > _DEVIATIONS).tolist():
            word = direction.pairs[0][0 if deviations[place] > 0 else 1]
            distance = f"{abs(deviations[place]):.0f} standard deviations beyond ordinary tokens"
            yield place, f"It leans towards “{word}” ({direction.name}), {distance}."
