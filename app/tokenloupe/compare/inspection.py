"""One token up close: the row it hits and that row's nearest neighbours."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from tokenloupe.compare.rows import RowNames, RowVerdict
from tokenloupe.core.checkpoint import MatrixName
from tokenloupe.core.display import isolate, shorten, show_token
from tokenloupe.core.matrix import Matrix, row_norms
from tokenloupe.core.neighbours import Metric, Nearest, nearest_to_rows
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.sources import SIDES, Setup, Side, TokenizerSource

_ID_QUERY = re.compile(r"\s*#?(\d{1,12})\s*", re.ASCII)
PANEL_NEIGHBOURS = 16
_KEPT_SEARCHES = 2000

_nearest: WeakKeyDictionary[Matrix, dict[tuple[int, int, Metric], Nearest]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Selection:
    """A token of A or B (with its counterpart, if any), a row of the model, or a text to look up."""

    a: int | None = None
    b: int | None = None
    focus: Side = "a"
    row: int | None = None
    query: str | None = None
    token_of: tuple[TokenizerSource, int] | None = None  # a tokenizer that is in neither lane, and an ID


@dataclass(frozen=True)
class Neighbour:
    id: int
    text: str | None  # None when no tokenizer at hand names the row
    label: str
    score: float


@dataclass(frozen=True)
class RowView:
    side: Side | None  # None for a row that was reached without a tokenizer
    id: int
    label: str  # what the row holds; without a model, the token
    verdict: RowVerdict | None = None
    values: np.ndarray | None = None
    norm: float | None = None
    neighbours: tuple[Neighbour, ...] = ()


@dataclass(frozen=True)
class Inspection:
    title: str
    sentence: str
    views: tuple[RowView, ...] = ()
    note: str = ""
    found: Selection | None = None  # what a look-up turned out to mean


def recall_nearest(matrix: Matrix, rows: Sequence[int], k: int, metric: Metric) -> list[Nearest]:
    """Among all rows, padding included."""
    known = _nearest.setdefault(matrix, {})
    if len(known) > _KEPT_SEARCHES:
        known.clear()
    new = [row for row in rows if (row, k, metric) not in known]
    for row, near in zip(new, nearest_to_rows(matrix, new, k, metric), strict=True):
        known[row, k, metric] = near
    return [known[row, k, metric] for row in rows]


def view_rows(
    names: RowNames, matrix: Matrix, ids: Sequence[int], k: int, metric: Metric
) -> dict[int, RowView]:
    """IDs past the last row are left out."""
    rows = sorted({row for row in ids if 0 <= row < len(matrix)})
    nearest = dict(zip(rows, recall_nearest(matrix, rows, k, metric), strict=True))
    padded = [row for row in rows if (nearest[row].ids >= names.assessment.labelled_rows).any()]
    nearest.update(
        zip(padded, nearest_to_rows(matrix, padded, k, metric, names.real_rows(matrix)), strict=True)
    )
    views = {}
    for row, near in nearest.items():
        scored = zip(near.ids.tolist(), near.scores.tolist(), strict=True)
        found = tuple(
            Neighbour(other, names.text(other), names.label(other), score) for other, score in scored
        )
        values = matrix.row(row)
        views[row] = RowView(None, row, names.label(row), None, values, float(row_norms(values)), found)
    return views


def glance_at_rows(setup: Setup, ids: Sequence[int], k: int) -> dict[int, tuple[float | None, list[str]]]:
    """The norm and the nearest rows' names, for a table."""
    names = RowNames(setup)
    views = view_rows(names, names.checkpoint.embedding, ids, k, "cosine")
    return {row: (view.norm, [near.label for near in view.neighbours]) for row, view in views.items()}


def inspect(
    setup: Setup, selection: Selection, metric: Metric, matrix_name: MatrixName, k: int
) -> Inspection:
    if selection.token_of:
        source, token = selection.token_of
        return Inspection(source.open().label(token), f"{source.source} gives it ID {token}.")
    tokenizers = {side: source.open() for side, source in setup.tokenizers.items()}
    names = RowNames(setup) if setup.model else None
    if selection.query is not None:
        found = _resolve(selection.query, tokenizers, names)
        if isinstance(found, Inspection):
            return found
        return replace(inspect(setup, found, metric, matrix_name, k), found=found)
    if selection.row is not None and names is None:
        selection = Selection(selection.row, selection.row)
    picked: dict[Side | None, int] = {None: selection.row} if selection.row is not None else {}
    for side, token_id in zip(SIDES, (selection.a, selection.b), strict=True):
        if token_id is not None and side in tokenizers:
            picked[side] = token_id
    if not picked:
        return Inspection("Nothing to look in", "Choose a tokenizer or a model first.")
    focus = selection.focus if selection.focus in picked else next(iter(picked))
    if names is None:
        assert focus is not None
        plain = tuple(RowView(side, at, tokenizers[side].label(at)) for side, at in picked.items() if side)
        sentence = f"{focus.upper()} gives it ID {picked[focus]}. Choose a model to see the row that it hits."
        return Inspection(tokenizers[focus].label(picked[focus]), sentence, plain)

    matrix = names.checkpoint.head if matrix_name == "output" else names.checkpoint.embedding
    rows = view_rows(names, matrix, list(picked.values()), k, metric)
    views = []
    for owner, row in picked.items():
        view = rows.get(row, RowView(None, row, names.label(row)))
        verdict = names.verdict(owner, row) if owner else None
        views.append(RowView(owner, row, view.label, verdict, view.values, view.norm, view.neighbours))
    title = tokenizers[focus].label(picked[focus]) if focus else names.label(picked[focus])
    sentence = _explain(next(view for view in views if view.side == focus), names)
    return Inspection(title, sentence, tuple(views), names.assessment.labels_note)


def _explain(view: RowView, names: RowNames) -> str:
    gives = f"{view.side.upper()} gives it ID {view.id}. " if view.side else ""
    if view.id >= names.rows:
        return f"{gives}The model's last row is {names.rows - 1}, so this ID raises an index error."
    if view.id >= names.assessment.labelled_rows:
        return f"{gives}Row {view.id} is padding: no token was trained into it."
    if view.verdict is None:
        return f"Row {view.id} of the model."
    if view.verdict == "right":
        return f"{gives}Row {view.id} was trained for this token."
    if view.verdict == "unknown":
        return f"{gives}The weights cannot tell what row {view.id} was trained for."
    if names.text(view.id) is None:
        return f"{gives}It does not match the weights here, so the row belongs to some other token."
    return f"{gives}Row {view.id} was trained for {isolate(view.label)}, so that is what the model reads."


def _resolve(query: str, tokenizers: dict[Side, Tokenizer], names: RowNames | None) -> Selection | Inspection:
    """Digits are an ID; in quotes they are text. A word also finds its form after a space."""
    if match := _ID_QUERY.fullmatch(query):
        return Selection(row=int(match[1]))
    quoted = len(query) > 2 and query[0] == query[-1] and query[0] in "\"'"
    text = query[1:-1] if quoted else query

    def find(tokenizer: Tokenizer | None) -> int | None:
        found = (
            (tokenizer.find(form) for form in ([text] if quoted else [text, " " + text])) if tokenizer else ()
        )
        return next((token_id for token_id in found if token_id is not None), None)

    a, b = find(tokenizers.get("a")), find(tokenizers.get("b"))
    if a is not None or b is not None:
        return Selection(a, b)
    if (row := find(names.labeller if names else None)) is not None:
        return Selection(row=row)
    splits = [
        f"{side.upper()} splits it as {isolate(' '.join(map(each.label, each.encode_ids([text])[0][:12])))}."
        for side, each in tokenizers.items()
    ]
    return Inspection(shorten(show_token(text), 40), " ".join(["It is not one token.", *splits]))
