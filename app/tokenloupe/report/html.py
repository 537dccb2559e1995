"""A document as one HTML file that needs no other file, no network and no script."""

from importlib.resources import files

from tokenloupe.report.document import Document
from tokenloupe.report.values import values_of


def to_html(document: Document) -> str:
    import jinja2

    template = (files("tokenloupe_resources") / "report" / "report.html").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    return environment.from_string(template).render(values_of(document))
