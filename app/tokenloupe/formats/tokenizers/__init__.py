"""One reader per tokenizer format. Each builds the same `Tokenizer`."""

from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.location import Location
from tokenloupe.formats.text import read_json_object, read_text


class NoVocabulary(InputError):
    """The source has no vocabulary file at all, as opposed to a broken one."""


def read_tokenizer(location: Location) -> Tokenizer:
    chosen = location.chosen if location.chosen and location.chosen.endswith(".json") else None
    path = location.fetch(chosen or "tokenizer.json")
    if path is None:
        raise NoVocabulary(location.source, "It has no tokenizer.json.", "Choose the base model's tokenizer.")
    config_path, template_path = (
        location.fetch("tokenizer_config.json"),
        location.fetch("chat_template.jinja"),
    )
    config = read_json_object(config_path)
    if template_path:
        config["chat_template"] = read_text(template_path)
    files = [file for file in (path, config_path, template_path) if file]
    return Tokenizer(location.source, read_text(path), config=config, files=files)
