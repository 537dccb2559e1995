"""A document as the JSON values that both templates read, with invisible characters made visible."""

from dataclasses import fields, is_dataclass
from typing import Any

from tokenloupe import __version__
from tokenloupe.core.display import show_text
from tokenloupe.report.charts import FONTS, chart_svg
from tokenloupe.report.document import MARKS, BarChart, Document, LineChart


def values_of(document: Document) -> dict[str, Any]:
    values = _value(document)
    values["sections"] = [section for section in values["sections"] if section["blocks"]]
    return values | {"marks": MARKS, "fonts": FONTS, "footer": f"Made with tokenloupe {__version__}"}


def _value(value: Any) -> Any:
    if isinstance(value, BarChart | LineChart):
        return {"type": "Chart", "title": _value(value.title), "svg": chart_svg(value)}
    if is_dataclass(value):
        return {"type": type(value).__name__} | {
            f.name: _value(getattr(value, f.name)) for f in fields(value)
        }
    if isinstance(value, tuple):
        return [_value(item) for item in value]
    return show_text(value) if isinstance(value, str) else value
