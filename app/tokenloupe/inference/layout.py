"""What transformers builds from a config: the judge of shapes and tying. No weight is read or allocated."""

import json
import logging
import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
import transformers
from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import WeightConverter, WeightRenaming, rename_source_key

from tokenloupe.core import progress
from tokenloupe.core.roles import model_kind
from tokenloupe.inference.network import task_class

Shape = tuple[int, ...]
ABSURD_DEPTH = re.compile(r'(layers?|depth|blocks|experts)": \d{5}')
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Layout:
    """Tensors go by their stored names, unless they are not stored."""

    architecture: str
    settings: Mapping[str, Any]  # the config, with every default filled in
    shapes: Mapping[str, Shape]  # of those stored tensors that the network loads as they are
    loaded: frozenset[str]  # in the network's own names, as the next
    missing: frozenset[str]  # neither stored nor tied to a stored one, so random on every load
    head: str | None
    head_source: str | None  # what the head is tied to
    has_short_tables: bool  # by design, a table with a row per token may lack rows for the last IDs


def layout_of(config: Mapping[str, Any], stored: Iterable[str]) -> Layout | None:
    """None if transformers cannot build it by itself, or if the `stored` tensors are another network's."""
    return _layout(json.dumps(config), tuple(sorted(stored)))


@lru_cache(maxsize=8)
def _layout(config: str, stored: tuple[str, ...]) -> Layout | None:
    if ABSURD_DEPTH.search(config):
        return None
    progress.report("Asking transformers for the shapes")
    try:
        with warnings.catch_warnings(action="ignore"):
            network = build_empty(json.loads(config, object_hook=without_code), stored)
    except Exception:  # a config can fail in any way; then there is no judge
        _log.debug("transformers cannot build it", exc_info=True)
        return None
    return _described(network, stored)


def without_code(part: dict[str, Any]) -> dict[str, Any]:
    """Such a setting can name a kernel on the Hub, which transformers would download and run."""
    return {key: value for key, value in part.items() if "_implementation" not in key}


def build_empty(settings: dict[str, Any], stored: tuple[str, ...]) -> Any:
    config = transformers.CONFIG_MAPPING[settings["model_type"]].from_dict(dict(settings))
    named = (getattr(transformers, name, None) for name in config.architectures or ())
    architecture = next(filter(None, named), None) or task_class(model_kind(settings, stored), True, config)
    if architecture.config_class is type(config.get_text_config()):
        config = config.get_text_config()
    with torch.device("meta"):
        return architecture._from_config(config, attn_implementation="eager")


def _described(network: Any, stored: tuple[str, ...]) -> Layout | None:
    built, conversions = network.state_dict(), get_model_conversion_mapping(network)
    renamings = [each for each in conversions if isinstance(each, WeightRenaming)]
    converters = [each for each in conversions if isinstance(each, WeightConverter)]
    names, shapes = {}, {}
    for name in stored:
        own, conversion = rename_source_key(name, renamings, converters, network.base_model_prefix, built)
        if (own := own if own in built else name) in built:
            names[own] = name
            if conversion is None:
                shapes[name] = tuple(built[own].shape)
    if not shapes:
        return None
    tied = network.get_expanded_tied_weights_keys(all_submodels=True)
    present = {tied.get(own, own) for own in names}
    layer = network.get_output_embeddings()
    head = next((f"{name}.weight" for name, module in network.named_modules() if module is layer), None)
    usual = vars(type(network.config.get_text_config()))
    sizes = {size for key, size in usual.items() if key.startswith("vocab_size") and isinstance(size, int)}
    return Layout(
        type(network).__name__,
        network.config.to_dict(),
        shapes,
        frozenset(names),
        frozenset(own for own in built if tied.get(own, own) not in present),
        names.get(head, head),
        names.get(tied.get(head), tied.get(head)),
        len(sizes) > 1,
    )
