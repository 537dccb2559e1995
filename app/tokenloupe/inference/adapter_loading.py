"""Whether PEFT finds a place for an adapter's tensors, tried on a network that has shapes but no weights."""

import json
import logging
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import peft
import torch
import transformers
from peft.mapping import PEFT_TYPE_TO_PREFIX_MAPPING

from tokenloupe.core import progress
from tokenloupe.inference.layout import ABSURD_DEPTH, build_empty, without_code

_AUTO_CLASSES = {
    "CAUSAL_LM": "MODEL_FOR_CAUSAL_LM_MAPPING",
    "SEQ_2_SEQ_LM": "MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING",
    "SEQ_CLS": "MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING",
    "TOKEN_CLS": "MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING",
    "QUESTION_ANS": "MODEL_FOR_QUESTION_ANSWERING_MAPPING",
}
# The first two make PEFT import a module by name; the others need weights, and place no tuner's tensor.
_LEFT_OUT = (
    "megatron_config",
    "megatron_core",
    "init_lora_weights",
    "modules_to_save",
    "trainable_token_indices",
)
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Loading:
    architecture: str
    is_published: bool  # whether that is the class which the base's config names
    placed: int
    ignored: tuple[str, ...]  # tensors that PEFT drops


def try_loading(
    base_config: Mapping[str, Any], config: Mapping[str, Any], shapes: Mapping[str, tuple[int, ...]]
) -> list[Loading]:
    """On the base's own class and on that of the adapter's task. Empty if neither can be built."""
    progress.report("Asking PEFT where the adapter's tensors go")
    found = []
    for architecture in _architectures(base_config, config):
        try:
            with warnings.catch_warnings(action="ignore"):
                placed, ignored = _load(_empty_network(base_config, architecture), config, shapes)
        except Exception:  # a config can fail in any way; then there is no judge
            _log.debug("PEFT cannot be tried on %s", architecture, exc_info=True)
        else:
            is_published = architecture in (base_config.get("architectures") or ())
            found.append(Loading(architecture, is_published, placed, ignored))
    return found


def _architectures(base_config: Mapping[str, Any], config: Mapping[str, Any]) -> list[str]:
    if (model_type := base_config.get("model_type")) not in transformers.CONFIG_MAPPING:
        return []
    mapping = getattr(transformers, _AUTO_CLASSES.get(str(config.get("task_type")), "MODEL_MAPPING"))
    for_task = mapping.get(transformers.CONFIG_MAPPING[model_type], None)
    names = [
        *(base_config.get("architectures") or ())[:1],
        (config.get("auto_mapping") or {}).get("base_model_class"),
        getattr(for_task, "__name__", None),
    ]
    return list(dict.fromkeys(name for name in names if isinstance(name, str)))


def _empty_network(base_config: Mapping[str, Any], architecture: str) -> Any:
    settings = json.dumps({**base_config, "architectures": [architecture]})
    if ABSURD_DEPTH.search(settings):
        raise ValueError("too many layers to build")
    return build_empty(json.loads(settings, object_hook=without_code), ())


def _load(
    network: Any, config: Mapping[str, Any], shapes: Mapping[str, tuple[int, ...]]
) -> tuple[int, tuple[str, ...]]:
    settings = {key: value for key, value in json.loads(json.dumps(config)).items() if key not in _LEFT_OUT}
    adapter = peft.PeftConfig.from_peft_type(**settings | {"task_type": None, "ensure_weight_tying": False})
    prefix = PEFT_TYPE_TO_PREFIX_MAPPING[adapter.peft_type]
    tensors = {name: torch.empty(shape, device="meta") for name, shape in shapes.items() if prefix in name}
    try:
        adapted = peft.get_peft_model(network, adapter, low_cpu_mem_usage=True)
    except ValueError as error:
        if "not found in the base model" not in str(error):
            raise
        return 0, tuple(tensors)
    result = peft.set_peft_model_state_dict(adapted, tensors, ignore_mismatched_sizes=True)
    ignored = tuple(name.replace(".default", "", 1) for name in result.unexpected_keys)
    return len(tensors) - len(ignored), ignored
