"""Reading and writing lists of terms. Pieces need more than a line each, so they have a JSON format."""

import csv
import io
import json
from collections.abc import Sequence
from pathlib import Path

from tokenloupe.core.errors import InputError, blame
from tokenloupe.expansion.recipe import Term
from tokenloupe.formats.atomic import write_text
from tokenloupe.formats.data import read_terms
from tokenloupe.formats.text import read_json_object, read_text, sniff_encoding
from tokenloupe.formats.writer import json_text

_VERSION_KEY, _VERSION = "tokenloupe_terms", 1


def read_terms_file(path: Path) -> tuple[Term, ...]:
    start = b""
    if path.is_file():
        with blame(path, "It cannot be read", "Check its permissions."), path.open("rb") as file:
            start = file.read(400)
    if f'"{_VERSION_KEY}"' in start.decode(sniff_encoding(start), errors="ignore"):
        stored = read_json_object(path)
        if stored.get(_VERSION_KEY) != _VERSION:
            raise InputError(
                path, "A newer tokenloupe wrote it.", "Update tokenloupe, or mine the terms again."
            )
        with blame(path, "Its terms are not as tokenloupe writes them", "Mine the terms again."):
            return tuple(map(Term.from_json, stored["terms"]))
    texts = read_terms(path)
    if path.suffix.lower() == ".txt":
        # The reader drops blank lines; one between terms is reported like any other blank term.
        lines = [line.strip() for line in read_text(path).strip().splitlines()]
        texts = lines if [line for line in lines if line] == texts else texts
    return tuple(map(Term, texts))


def write_terms_file(path: Path, terms: Sequence[Term]) -> None:
    texts, suffix = [term.text for term in terms], path.suffix.lower()
    if any(term.kind != "word" for term in terms):
        text = json_text({_VERSION_KEY: _VERSION, "terms": [{"text": t.text, "kind": t.kind} for t in terms]})
    elif suffix == ".json":
        text = json_text(texts)
    elif suffix == ".jsonl":
        text = "".join(json.dumps({"term": term}, ensure_ascii=False) + "\n" for term in texts)
    elif suffix in (".csv", ".tsv"):
        writer = csv.writer(table := io.StringIO(), delimiter="," if suffix == ".csv" else "\t")
        writer.writerows([term] for term in ("term", *texts))
        text = table.getvalue()
    else:
        text = "".join(term + "\n" for term in texts)
    write_text(path, text)
