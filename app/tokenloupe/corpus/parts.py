"""A corpus's totals by file, folder, language or column."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.corpus.batch import Batch
from tokenloupe.corpus.causes import SAMPLED_CHARS, causes_in
from tokenloupe.corpus.chats import Conversation
from tokenloupe.corpus.detection import CODE, UNSURE, detect_language
from tokenloupe.corpus.language_names import language_name
from tokenloupe.corpus.results import Breakdown, Part
from tokenloupe.corpus.tally import Counts
from tokenloupe.corpus.verdict import with_winners
from tokenloupe.formats.data import DataReader, files
from tokenloupe.formats.data.fields import Fields, listed, lookup, named_fields, plain_name

NOTHING, FILE, FOLDER, LANGUAGE = "none", "file", "folder", "language"
LANGUAGE_COLUMNS = ("language", "lang")
_USUAL_COLUMNS = (*LANGUAGE_COLUMNS, "domain", "category", "source", "subset")
_PROSE_SUFFIXES = (".md", ".markdown", ".mdx", ".rst", ".adoc", ".tex", ".qmd", ".rmd", ".html", ".htm")
_NO_VALUE = "(no value)"
_SHOWN = 40
_TRACKED = 5000  # a column of IDs must not fill the memory
_LONGEST_NAME = 80
_MANY_FILES = 12
_SAMPLED_LANGUAGES = 500
_STRAY_SHARE = 0.005  # a detected language with less of the text is more likely a misreading


class PartCounter:
    """Pass the reader's documents through `follow`, and give `add` each batch in turn.

    `by` is `FILE`, `FOLDER`, `LANGUAGE`, `NOTHING` or a column. None chooses by the data.
    """

    def __init__(self, reader: DataReader, by: str | None) -> None:
        self._reader = reader
        self._by = by or self._by_files()
        self._is_chosen = by is not None
        self._are_files_alike = len(set(map(files.declared_kind, reader.files.paths))) == 1
        self._path: Path | None = None
        self._column: str | None = None  # as the file that is being read spells it
        self._file_label = ""
        self._found_column = False
        self._detected = False
        self._waiting: deque[int] = deque()
        self._places: dict[str | None, int] = {None: 0}  # None takes what is past `_TRACKED`
        self._starts: dict[str, str] = {}  # of each language
        self._totals: np.ndarray | None = None  # by part: documents, characters, and four for each tokenizer

    def follow(self, documents: Iterable[str]) -> Iterator[str]:
        for document in documents:
            if self._reader.path is not self._path:
                self._enter_file()
            if self._by != NOTHING:
                label = self._label(document)
                is_tracked = label in self._places or len(self._places) <= _TRACKED
                self._waiting.append(self._places.setdefault(label, len(self._places)) if is_tracked else 0)
                if self._is_by_language:
                    self._keep_start(label, document)
            yield document

    def add(self, batch: Batch, counts: Sequence[Counts]) -> None:
        if self._by == NOTHING:
            return
        places = np.array([self._waiting.popleft() for _ in batch.documents])
        columns = [np.ones(len(places)), batch.lengths]
        for index, each in enumerate(counts):
            dropping = [isinstance(text, Conversation) and text.is_partial[index] for text in batch.documents]
            columns += [each.tokens, each.lost, each.characters, np.array(dropping)]
        sums = np.stack([np.bincount(places, column, _TRACKED + 1) for column in columns], axis=1)
        self._totals = sums.astype(np.int64) + (0 if self._totals is None else self._totals)

    def breakdown(self, names: Sequence[str], tokenizers: Sequence[Tokenizer]) -> Breakdown | None:
        """The largest parts first. None if there is only one, and nobody asked."""
        if self._by not in (NOTHING, FILE, FOLDER, LANGUAGE) and not self._found_column:
            raise self._no_such_column()
        if (totals := self._totals) is None:
            return None
        labels = sorted(filter(None, self._places), key=lambda label: -totals[self._places[label], 1])
        if len(labels) < 2 and not self._is_chosen:
            return None
        least = _STRAY_SHARE * totals[:, 1].sum() if self._detected else 0
        shown = [label for label in labels[:_SHOWN] if totals[self._places[label], 1] >= least]
        parts = [_part(label, totals[self._places[label]], label in (UNSURE, _NO_VALUE)) for label in shown]
        if self._is_by_language:
            parts = _with_language_names(self._with_causes(parts, tokenizers))
        rest = totals.sum(axis=0) - totals[[self._places[label] for label in shown]].sum(axis=0)
        if rest[0]:
            parts.append(_part("All others", rest, is_rest=True))
        assert self._by is not None
        is_quoted = self._found_column and not self._is_by_language
        return with_winners(Breakdown(self._by, is_quoted, self._detected, tuple(parts)), names)

    @property
    def _is_by_language(self) -> bool:
        return plain_name(self._by or "") in LANGUAGE_COLUMNS

    def _keep_start(self, label: str, document: str) -> None:
        start = self._starts.get(label, "")
        if len(start) < SAMPLED_CHARS and (start or len(self._starts) < _SAMPLED_LANGUAGES):
            self._starts[label] = f"{start} {document[:SAMPLED_CHARS]}".strip()[:SAMPLED_CHARS]

    def _with_causes(self, parts: list[Part], tokenizers: Sequence[Tokenizer]) -> list[Part]:
        starts = {part.name: self._starts[part.name] for part in parts if self._starts.get(part.name)}
        by_tokenizer = [causes_in(tokenizer, list(starts.values())) for tokenizer in tokenizers]
        causes = dict(zip(starts, zip(*by_tokenizer, strict=True), strict=True))
        return [replace(part, causes=causes.get(part.name, ())) for part in parts]

    def _by_files(self) -> str | None:
        paths = self._reader.files.paths
        if len(paths) > _MANY_FILES and len(set(map(self._folder_of, paths))) > 1:
            return FOLDER
        return FILE if len(paths) > 1 else None

    def _folder_of(self, path: Path) -> str:
        root = self._reader.files.root
        inside = path.relative_to(root).parts
        return f"{inside[0]}/" if len(inside) > 1 else "(top level)"

    def _enter_file(self) -> None:
        reader = self._reader
        self._path = reader.path
        has_columns = reader.kind not in ("text", files.CODE)
        columns = [name for name in reader.available if has_columns and name not in reader.fields.names]
        if self._by is None:
            self._by = _first_of(_USUAL_COLUMNS, columns) or NOTHING
        wanted: Sequence[str] = (self._by,)
        if self._by == LANGUAGE:  # a column's "tr" and a detected "Turkish" would be two parts
            wanted = LANGUAGE_COLUMNS if self._are_files_alike else ()
        self._column = _first_of(wanted, columns) if self._by not in (NOTHING, FILE, FOLDER) else None
        if self._column:
            self._found_column = True
            reader.needed.add(self._column)
        elif self._by not in (NOTHING, FILE, FOLDER, LANGUAGE) and len(reader.files.paths) == 1:
            raise self._no_such_column()
        inside = reader.path.relative_to(reader.files.root).as_posix()
        labels = {FILE: reader.path.name if inside == "." else inside, FOLDER: self._folder_of(reader.path)}
        is_code = reader.kind == files.CODE and files.declared_kind(reader.path) == files.CODE
        if is_code and reader.path.suffix.lower() not in _PROSE_SUFFIXES:
            labels[LANGUAGE] = CODE
        self._file_label = labels.get(self._by, "")

    def _label(self, document: str) -> str:
        if self._column:
            value = None
            with suppress(KeyError):
                value = lookup(self._reader.record, self._column)
            return ("" if value is None else str(value).strip()[:_LONGEST_NAME]) or _NO_VALUE
        if self._by == LANGUAGE and not self._file_label:
            self._detected = True
            return detect_language(document)
        return self._file_label or _NO_VALUE

    def _no_such_column(self) -> InputError:
        reader = self._reader
        columns = [name for name in reader.available if name not in reader.fields.names]
        fix = f"Choose one of {listed(dict.fromkeys([FILE, FOLDER, LANGUAGE, *columns]))}."
        return InputError(reader.data.path, f"It has no column “{self._by}” to break it down by.", fix)


def _with_language_names(parts: list[Part]) -> list[Part]:
    """Codes of one language, such as zh_CN and zh_TW, stay as they are."""
    names = [language_name(part.name) for part in parts]
    return [
        replace(part, language=name) if name != part.name and names.count(name) == 1 else part
        for part, name in zip(parts, names, strict=True)
    ]


def _first_of(wanted: Sequence[str], columns: Sequence[str]) -> str | None:
    found = named_fields(columns, [Fields("plain", (name,)) for name in wanted])
    return found.names[0] if found else None


def _part(name: str, totals: np.ndarray, is_rest: bool) -> Part:
    tokens, lost, characters, dropping = totals[2:].reshape(-1, 4).T
    return Part(
        name,
        int(totals[0]),
        int(totals[1]),
        tuple(tokens.tolist()),
        tuple((lost / np.maximum(characters, 1)).tolist()),
        tuple(dropping.tolist()),
        is_rest,
    )
