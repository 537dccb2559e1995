"""The rows that a trainer would read from a file."""

from collections.abc import Iterator
from dataclasses import replace

from tokenloupe.conversation.settings import TrainerSettings
from tokenloupe.core import notes, progress, wording
from tokenloupe.core.errors import InputError
from tokenloupe.formats.data import DataReader, DataSource, Row, preview_data
from tokenloupe.formats.data.fields import LAYOUTS

_TRL_FIRST = (("prompt", "completion"), ("messages",), ("conversations",))


class _TrainingReader(DataReader):
    # Where a row has several layouts, TRL takes `text` last.
    layouts = (
        *(layout for layout in LAYOUTS if layout.shape == "preference"),
        *(layout for names in _TRL_FIRST for layout in LAYOUTS if layout.names == names),
        *LAYOUTS,
    )


def with_run_field(data: DataSource, settings: TrainerSettings) -> DataSource:
    """With the field that the run read, if the data has it and the user chose none."""
    field = settings.text_field
    if data.field or settings.is_preference or field in (None, "text"):
        return data
    return replace(data, field=field) if field in preview_data(data).fields else data


def placed_rows(data: DataSource, keep_empty: bool = False) -> Iterator[tuple[int, Row]]:
    """The rows that a trainer could learn from, each with its place among them."""
    reader, place, empty = _TrainingReader(data), 0, 0
    for row in reader.rows():
        if place % 1000 == 0:
            progress.report("Reading the training data", reader.bytes_read, reader.total_bytes)
        if row.text or row.ids or row.chat or keep_empty:
            yield place, row
            place += 1
        else:
            empty += 1
    if not place:
        raise InputError(data.path, "It holds no samples.", "Choose a file with training data.")
    if empty:
        notes.note(f"{reader.files.root.name}: Left out for having no text: {wording.count(empty, 'row')}.")
