"""Which model a fine-tune started from, as its own files tell."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tokenloupe.core.errors import InputError, blame
from tokenloupe.formats.checkpoints.adapter import declared_base, read_adapter
from tokenloupe.formats.checkpoints.trainer import resolve_step, run_folders
from tokenloupe.formats.location import Folder, Location, locate, split_options
from tokenloupe.formats.origins import origin_of
from tokenloupe.formats.text import read_json_object, read_text
from tokenloupe.formats.training_arguments import read_yaml, yaml_names

_FRONT_MATTER = re.compile(r"\s*---\s*\n(.*?)\n---", re.DOTALL)


def find_base(model: str, only_trained: bool = False) -> str | None:
    """An adapter's base, an expansion's origin, or what the run's files name; never the model itself.

    A folder that is named but not here is passed over. Whether a Hub ID exists is not checked.
    `only_trained` leaves out config.json, in which a plain copy names its original too.
    """
    location = locate(model)
    step = resolve_step(location)
    if adapter := read_adapter(step):
        return adapter.base_source
    places = run_folders(location)
    for names in (_in_manifest, _in_settings, _in_card, *([] if only_trained else [_in_config])):
        for place in places:
            with suppress(InputError):  # a damaged file names nothing
                for name in names(place):
                    source = declared_base(place, {"base_model_name_or_path": name})
                    if source and _is_another(source, places):
                        return source
    return None


def _in_manifest(place: Location) -> Iterator[object]:
    if path := place.fetch("tokenloupe-manifest.json"):
        with blame(path, "It is damaged", "Expand the model again."):
            origin = read_json_object(path)["batches"][-1]["source"]
            name, revision = "" + origin["name"], origin.get("revision")
        is_pinned = revision and "@" not in name and "#" not in name
        yield f"{name}@{revision}" if is_pinned else origin_of(name)


def _in_settings(place: Location) -> Iterator[object]:
    """Axolotl's YAML, or TRL's and LLaMA-Factory's."""
    for name in yaml_names(place.names()):
        with suppress(InputError):
            settings = read_yaml(path) if (path := place.fetch(name)) else {}
            yield settings.get("base_model") or settings.get("model_name_or_path")


def _in_card(place: Location) -> Iterator[object]:
    import yaml

    if (path := place.fetch("README.md")) and (header := _FRONT_MATTER.match(read_text(path))):
        with blame(path, "Its header is not valid", "Mend it."):
            named = yaml.safe_load(header[1]).get("base_model")
        yield named[0] if isinstance(named, list) and len(named) == 1 else named  # a merge has several


def _in_config(place: Location) -> Iterator[object]:
    config = read_json_object(place.fetch("config.json"))
    yield config.get("model_name_or_path") or config.get("_name_or_path")


def _is_another(source: str, places: list[Location]) -> bool:
    path = Path(split_options(source)[0]).expanduser()
    if path.exists():
        return all(path.resolve() != place.path.resolve() for place in places)
    # A publisher's config often names the model itself, with or without its owner.
    own = {split_options(place.source)[0].partition("@")[0].rpartition("/")[2].lower() for place in places}
    is_itself = source.partition("@")[0].rpartition("/")[2].lower() in own
    if is_itself and not isinstance(places[0], Folder):
        return False
    with suppress(InputError):
        return bool(locate(source))
    return False
