"""Reading and writing lists of terms: a plain list where that says enough, and otherwise versioned JSON."""

import csv
import io
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from tokenloupe.core.errors import InputError, blame
from tokenloupe.core.scripts import is_unspaced
from tokenloupe.expansion.occurrences import is_capitalised
from tokenloupe.expansion.recipe import Language, Term
from tokenloupe.formats.atomic import write_text
from tokenloupe.formats.data.terms import read_terms
from tokenloupe.formats.identify import read_start
from tokenloupe.formats.overwriting import Input, check_not_input, note_output
from tokenloupe.formats.text import read_json_object, start_as_text
from tokenloupe.formats.writer import json_text

_VERSION_KEY, _VERSION = "tokenloupe_terms", 2


@dataclass(frozen=True)
class TermList:
    terms: tuple[Term, ...]
    language: Language | None = None  # whose pieces they are


def read_terms_file(source: os.PathLike[str]) -> TermList:
    """`source` is a `Path`, or a `DataSource` that also says how to read it."""
    path = Path(source)
    if path.is_file() and f'"{_VERSION_KEY}"' in start_as_text(read_start(path, 400)):
        return _read_full(path)
    texts = read_terms(source)
    beside = _variants_file(path)
    known = {term.text: term for term in _read_full(beside).terms} if beside.is_file() else {}
    return TermList(tuple(known.get(text, Term(text)) for text in texts))


def check_terms_path(path: Path, inputs: Sequence[Input]) -> None:
    check_not_input(path, inputs)
    check_not_input(_variants_file(path), inputs)


def write_terms_file(path: Path, terms: Sequence[Term], language: Language | None = None) -> None:
    are_words = all(term.kind == "word" for term in terms)
    write_text(
        path,
        _plain([term.text for term in terms], path.suffix.lower()) if are_words else _full(terms, language),
    )
    note_output(path)
    # `expand` need not be given the corpus, so the variants that only it calls for go beside the list.
    if unusual := [t for t in terms if t.variants and not (is_unspaced(t.text) or is_capitalised(t.text))]:
        write_text(_variants_file(path), _full(unusual))
        note_output(_variants_file(path))
    else:
        _variants_file(path).unlink(missing_ok=True)


def _variants_file(path: Path) -> Path:
    return Path(os.path.expanduser(f"{path}.variants.json"))  # noqa: PTH111 - it never raises


def _plain(texts: Sequence[str], suffix: str) -> str:
    if suffix == ".json":
        return json_text(texts)
    if suffix == ".jsonl":
        return "".join(json.dumps({"term": text}, ensure_ascii=False) + "\n" for text in texts)
    if suffix in (".csv", ".tsv"):
        writer = csv.writer(table := io.StringIO(), delimiter="," if suffix == ".csv" else "\t")
        writer.writerows([text] for text in ("term", *texts))
        return table.getvalue()
    return "".join(text + "\n" for text in texts)


def _full(terms: Sequence[Term], language: Language | None = None) -> str:
    return json_text({_VERSION_KEY: _VERSION, **asdict(TermList(tuple(terms), language))})


def _read_full(path: Path) -> TermList:
    stored = read_json_object(path)
    if isinstance(version := stored.get(_VERSION_KEY), int) and version > _VERSION:
        raise InputError(path, "A newer tokenloupe wrote it.", "Update tokenloupe, or mine the terms again.")
    with blame(path, "Its terms are not as tokenloupe writes them", "Mine the terms again."):
        language = Language.from_json(stored["language"]) if stored.get("language") else None
        return TermList(tuple(map(Term.from_json, stored["terms"])), language)
