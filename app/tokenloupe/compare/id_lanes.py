"""Pasted IDs in the two lanes: a column for each, with offsets into the pasted text."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from tokenloupe.compare.columns import Columns, lay_out
from tokenloupe.compare.comparison import Comparison, Decoded, Remark, check_text, open_tokenizers
from tokenloupe.compare.decoding import Reading, describe_lists, read_ids
from tokenloupe.compare.id_verdict import judge_ids
from tokenloupe.compare.lanes import build_lane
from tokenloupe.compare.pasted_ids import IdList, Item, parse_ids
from tokenloupe.core import notes
from tokenloupe.core.alignment import DROPPED, SAME, SPLIT, Alignment
from tokenloupe.core.chat import IGNORED_LABEL
from tokenloupe.core.limits import MAX_VOCABULARY
from tokenloupe.core.tokenizer import Encoding
from tokenloupe.core.wording import count
from tokenloupe.sources import Setup


class _Cell(NamedTuple):
    item: Item
    remark: Remark | None
    ends_list: bool = False


def lay_out_ids(setup: Setup, text: str) -> Columns:
    comparison, cells = _compare(setup, text)
    # Lines break where a list ends, not where the print was wrapped.
    letters = list(text.replace("\n", " ") + " ")
    for cell in cells:
        if cell.ends_list:
            letters[cell.item.end] = "\n"
    return lay_out(comparison, "".join(letters)[: len(text)], complete=True)


def compare_ids(setup: Setup, text: str) -> Comparison:
    return _compare(setup, text)[0]


def _compare(setup: Setup, text: str) -> tuple[Comparison, list[_Cell]]:
    check_text(text)
    with notes.collect() as noted:
        lists = parse_ids(text)
    tokenizers, names = open_tokenizers(setup)
    readings = {side: read_ids(tokenizer, lists) for side, tokenizer in tokenizers.items()}
    named = {setup.names[side]: reading for side, reading in readings.items()}
    if names and (own := names.tokenizers.get("own")):
        reading = read_ids(own, lists)
        if all(reading.text != each.text for each in readings.values()):
            named["the model's own tokenizer"] = reading

    cells = [cell for each in lists for cell in _cells(each)]
    values = [cell.item.value for cell in cells]
    ids = np.array([at if at is not None and 0 <= at < MAX_VOCABULARY else DROPPED for at in values])
    starts, ends = np.array([(cell.item.start, cell.item.end) for cell in cells]).T
    encoding = Encoding(ids, starts, ends, np.zeros(len(ids), dtype=bool))
    lanes = {side: build_lane(side, tokenizer, encoding, names) for side, tokenizer in tokenizers.items()}
    first, last = (list(tokenizers.values())[place] for place in (0, -1))
    differing = [at for at in set(ids.tolist()) if first.token_bytes(at) != last.token_bytes(at)]
    edges = np.arange(len(ids) + 1)
    kinds = np.where(np.isin(ids, differing), SPLIT, SAME).astype(np.int8)
    alignment = Alignment(np.concatenate([[0], starts[1:], [len(text)]]), edges, edges, kinds)

    verdict = judge_ids(named, lists)
    if names and (rowless := {at for at in values if at is not None and at >= names.rows}):
        sentence = (
            f"The model has no row for {count(len(rowless), 'ID')}, and would crash with an index error."
        )
        verdict = replace(verdict, sentence=f"{verdict.sentence} {sentence}", tone="warning")
    remarks = {side: _remarks(cells, starts, reading) for side, reading in readings.items()}
    decoded = Decoded(readings, remarks, (*noted, *describe_lists(lists)))
    return Comparison(lanes, alignment, names.assessment if names else None, verdict, decoded=decoded), cells


def _cells(ids: IdList) -> list[_Cell]:
    cells = [cell for cell in _remarked(ids) if cell.item.start < cell.item.end]
    return [*cells[:-1], cells[-1]._replace(ends_list=True)]


def _remarked(ids: IdList) -> Iterator[_Cell]:
    for is_ignored, run in groupby(enumerate(ids.items), lambda pair: pair[1].value == IGNORED_LABEL):
        if is_ignored:
            items = [item for _, item in run]
            meaning = f"-100 in place of {count(len(items), 'token')} without loss."
            yield _Cell(items[0], Remark(meaning, f"×{len(items):,}", is_hollow=True))
            continue
        for place, item in run:
            label = ids.labels[place].value if ids.labels else item.value
            if item.value is None:
                yield _Cell(item, Remark("The print leaves out IDs here.", "missing", is_lost=True))
            elif ids.mask and ids.mask[place].value == 0:
                loss = " It has loss all the same." if ids.labels and label != IGNORED_LABEL else ""
                yield _Cell(item, Remark(f"The attention mask hides it.{loss}", is_hollow=True))
            elif label == IGNORED_LABEL:
                yield _Cell(item, Remark("Its label is -100: it has no loss.", is_hollow=True))
            else:
                yield _Cell(item, None if label == item.value else Remark(f"Its label is {label}."))


def _remarks(cells: list[_Cell], starts: np.ndarray, reading: Reading) -> dict[int, Remark]:
    remarks = {place: cell.remark for place, cell in enumerate(cells) if cell.remark}
    missing = set(reading.without_token)
    for place, cell in enumerate(cells):
        if cell.item.value in missing:
            meaning = f"No token has ID {cell.item.value}; the IDs run from 0 to {reading.size - 1}."
            remarks[place] = Remark(meaning, str(cell.item.value), is_lost=True)
    for mismatch in reading.mismatches:
        for place in range(*starts.searchsorted([mismatch.start, mismatch.end]).tolist()):
            earlier = remarks.get(place, Remark(""))
            remarks[place] = replace(earlier, meaning=f"{mismatch} {earlier.meaning}".strip(), is_odd=True)
    return remarks
