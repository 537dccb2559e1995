"""Parquet, and the Arrow files that `datasets` saves, a batch at a time."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tokenloupe.core import progress
from tokenloupe.core.errors import blame
from tokenloupe.formats.data.rows import Record

_PARQUET, _ARROW_FILE, _ARROW_STREAM = b"PAR1", b"ARROW1\0\0", b"\xff\xff\xff\xff"
_BATCH = 256


def is_columnar(path: Path) -> bool:
    if not path.is_file():
        return False  # a pipe can be read only once
    with blame(path, "It cannot be read", "Check its permissions."), path.open("rb") as file:
        start = file.read(8)
    is_stream = start.startswith(_ARROW_STREAM) and path.suffix.lower() == ".arrow"
    return (
        (start.startswith(_PARQUET) and not start.isalnum() and b" " not in start[:5])
        or is_stream
        or start == _ARROW_FILE
    )


class ColumnarFile:
    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._path = path
        self._file = stack.enter_context(path.open("rb"))
        start = self._file.peek(8)[:8]
        self.kind = "Parquet" if start.startswith(_PARQUET) else "Arrow"
        self._is_stream = start.startswith(_ARROW_STREAM)
        self._size, self._share = path.stat().st_size, 0.0
        self.columns: Sequence[str] | None = None  # once set, other columns are not converted

    def position(self) -> int:
        return round(self._share * self._size)

    def records(self) -> Iterator[Record]:
        done = 0
        with blame(self._path, f"It is not a valid {self.kind} file", "If it was cut short, get it again."):
            for batch in self._batches():
                for start in range(0, len(batch), _BATCH):
                    progress.check_cancelled()
                    part = batch.slice(start, _BATCH)
                    if self.columns is not None:
                        part = part.select([name for name in part.schema.names if name in self.columns])
                    yield from enumerate(part.to_pylist(), done + 1)
                    done += len(part)

    def _batches(self) -> Iterator[Any]:
        import pyarrow.ipc
        import pyarrow.parquet

        if self.kind == "Parquet":
            parquet = pyarrow.parquet.ParquetFile(self._file, buffer_size=1 << 20, pre_buffer=False)
            for batch in parquet.iter_batches(_BATCH, use_threads=False):
                self._share += len(batch) / max(1, parquet.metadata.num_rows)
                yield batch
        elif self._is_stream:
            for batch in pyarrow.ipc.open_stream(self._file):
                self._share = self._file.tell() / self._size
                yield batch
        else:
            reader = pyarrow.ipc.open_file(self._file)
            for index in range(reader.num_record_batches):
                self._share = (index + 1) / reader.num_record_batches
                yield reader.get_batch(index)
