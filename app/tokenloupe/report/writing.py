"""Saving a document in the format that its name asks for."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from tokenloupe.core import progress
from tokenloupe.core.errors import InputError
from tokenloupe.formats.atomic import atomic_file
from tokenloupe.formats.overwriting import note_output
from tokenloupe.report.document import Document
from tokenloupe.report.html import to_html
from tokenloupe.report.pdf import to_pdf


def check_report_path(path: Path) -> None:
    """Before the work that the report is of."""
    if path.suffix.lower() not in (".html", ".htm", ".pdf") or path.is_dir():
        raise InputError(path, "A report is an HTML or a PDF file.", "End its name with .html or .pdf.")


def write_document(document: Document, path: Path) -> Path:
    check_report_path(path := path.expanduser())
    progress.report("Writing the report")
    content = to_pdf(document) if path.suffix.lower() == ".pdf" else to_html(document).encode()
    progress.check_cancelled()
    with atomic_file(path) as draft:
        draft.write_bytes(content)
    note_output(path)
    return path


def save_report(path: Path, build: Callable[..., Document], *arguments: Any, **options: Any) -> Path:
    """As a job: the document is built in the worker too."""
    return write_document(build(*arguments, **options), path)
