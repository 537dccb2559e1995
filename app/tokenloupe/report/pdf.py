"""A document as PDF, set by Typst: it needs no display, and shapes any script for which there is a font."""

import json
from importlib.resources import files

from tokenloupe.core.errors import blame
from tokenloupe.report.document import Document
from tokenloupe.report.values import values_of


def to_pdf(document: Document) -> bytes:
    import typst

    template = (files("tokenloupe_resources") / "report" / "report.typ").read_bytes()
    with blame("The PDF", "It could not be set", "Save the report as HTML, and print that."):
        # As data, never as source: nothing in a token can become markup.
        return typst.compile(template, sys_inputs={"report": json.dumps(values_of(document))})
