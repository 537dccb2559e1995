"""The files in which a model keeps its chat template. transformers prefers some, and other loaders others."""

import json
from collections.abc import Mapping
from typing import Any

from tokenloupe.formats.location import Location
from tokenloupe.formats.text import read_json_object, read_text
from tokenloupe.formats.writer.tokenizer import json_text

_JINJA, _CONFIG = "chat_template.jinja", "tokenizer_config.json"
_JSON_FILES = (_CONFIG, "chat_template.json", "processor_config.json")


def stored_templates(location: Location) -> dict[str, str]:
    """The default template of each file that has one, by the file's name."""
    present = location.names()
    found = {}
    if _JINJA in present and (path := location.fetch(_JINJA)):
        found[_JINJA] = read_text(path).replace("\r\n", "\n")
    for name in _JSON_FILES:
        if name in present and (template := default_template(read_json_object(location.fetch(name)))):
            found[name] = template
    return found


def default_template(config: Mapping[str, Any]) -> str | None:
    template = _by_name(config.get("chat_template")).get("default")
    return template if isinstance(template, str) else None


def template_files(
    template: str, location: Location | None, changed: Mapping[str, str | bytes | None]
) -> dict[str, str]:
    """The files that make `template` the default for every loader. Named ones, such as `tool_use`, stay.

    `changed` are the files of the copy that already differ from those at `location`.
    """

    def settings(name: str) -> dict[str, Any]:
        if name in changed:
            return json.loads(changed[name] or "{}")
        return read_json_object(location.fetch(name)) if location else {}

    files = {_JINJA: template}
    has_jinja = changed[_JINJA] if _JINJA in changed else location and location.fetch(_JINJA)
    for name in _JSON_FILES:
        config = settings(name)
        if not (stored := config.get("chat_template")):
            continue
        named = _by_name(stored) | {"default": template}
        listed = [{"name": key, "template": text} for key, text in named.items()]
        in_its_form = listed if isinstance(stored, list) else named if isinstance(stored, dict) else template
        files[name] = json_text(config | {"chat_template": in_its_form})
        if name == _CONFIG and len(named) > 1 and not has_jinja:
            del files[_JINJA]  # it would hide the other named templates
    return files


def _by_name(stored: object) -> dict[Any, Any]:
    if isinstance(stored, list):
        return {item.get("name"): item.get("template") for item in stored if isinstance(item, dict)}
    return stored if isinstance(stored, dict) else {"default": stored}
