"""Parquet, the Arrow files that `datasets` saves, and workbooks."""

import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from tokenloupe.core import progress
from tokenloupe.core.errors import blame
from tokenloupe.formats.data.rows import Record

_BATCH = 256
_GET_AGAIN = "If it was cut short, get it again."


def arrow_records(path: Path, file: BinaryIO, kind: str, needed: Collection[str]) -> Iterator[Record]:
    done = 0
    with blame(path, f"It is not a valid {kind} file", _GET_AGAIN):
        for whole in _batches(file, kind):
            tops = {*needed, *(name.partition(".")[0] for name in needed)}
            batch = whole.select([name for name in whole.schema.names if name in tops or not tops])
            for start in range(0, len(batch), _BATCH):
                progress.check_cancelled()
                records = batch.slice(start, _BATCH).to_pylist()
                for field in batch.schema:
                    for record in records if "arrow.json" in str(field.type) else ():
                        record[field.name] = _with_json_parsed(record[field.name], field.type)
                yield from enumerate(records, done + start + 1)
            done += len(batch)


def _with_json_parsed(value: Any, kind: Any) -> Any:
    """`datasets` stores objects whose keys vary, such as messages with tool calls, as JSON text."""
    if isinstance(value, str) and getattr(kind, "extension_name", "") == "arrow.json":
        return json.loads(value)
    if isinstance(value, list):
        return [_with_json_parsed(item, getattr(kind, "value_type", None)) for item in value]
    if isinstance(value, dict):
        return {key: _with_json_parsed(item, kind.field(key).type) for key, item in value.items()}
    return value


def _batches(file: BinaryIO, kind: str) -> Iterator[Any]:
    import pyarrow.ipc
    import pyarrow.parquet

    if kind == "Parquet":
        parquet = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        return parquet.iter_batches(_BATCH, use_threads=False)
    is_stream = file.read(6) != b"ARROW1"
    file.seek(0)
    if is_stream:
        return pyarrow.ipc.open_stream(file)
    reader = pyarrow.ipc.open_file(file)
    return map(reader.get_batch, range(reader.num_record_batches))


def read_sheets(path: Path, file: BinaryIO) -> dict[str, list[list[str]]]:
    """The rows of each sheet that is not empty, as text."""
    from python_calamine import CalamineWorkbook

    with blame(path, "It is not a valid workbook", f"{_GET_AGAIN} If it has a password, remove that."):
        book = CalamineWorkbook.from_filelike(file)
        sheets = {name: book.get_sheet_by_name(name).to_python(False) for name in book.sheet_names}
    return {name: [list(map(_as_shown, row)) for row in rows] for name, rows in sheets.items() if rows}


def _as_shown(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
