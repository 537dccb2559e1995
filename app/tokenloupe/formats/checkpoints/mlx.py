"""Adapters that mlx-lm trained, restated in PEFT's names and shapes so that one reader serves both."""

import re
from collections.abc import Mapping
from typing import Any

from tokenloupe.core.checkpoint import Tensor
from tokenloupe.core.roles import is_embedding_name
from tokenloupe.formats.checkpoints.changes import PEFT_PREFIX
from tokenloupe.formats.checkpoints.stored import transposed

MLX_WEIGHTS = re.compile(r"(\d+_)?adapters\.safetensors")  # the final one, or that of a step


def restated_as_peft(
    config: Mapping[str, Any], tensors: Mapping[str, Tensor]
) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The config and the tensors that PEFT would have saved for the same change of the weights."""
    restated = {}
    whole_modules = set()
    for name, tensor in tensors.items():
        module, _, part = name.rpartition(".")
        if part in ("lora_a", "lora_b") and len(tensor.shape) == 2:
            # MLX adds a @ b to an embedding, and its transpose to a linear layer. PEFT adds B @ A.
            if is_embedding_name(module):
                part = "lora_B.weight" if part == "lora_a" else "lora_A.weight"
            else:
                part = "lora_A.weight" if part == "lora_a" else "lora_B.weight"
                tensor = transposed(tensor)
        elif part == "m":
            part = "lora_magnitude_vector"
        elif part == "weight":
            whole_modules.add(module)
        restated[f"{PEFT_PREFIX}{module}.{part}"] = tensor
    settings = {
        "peft_type": "MLX",
        "modules_to_save": sorted(whole_modules),
        "ensure_weight_tying": True,  # a tied head is the embedding's own module there
    }
    if config.get("fine_tune_type") == "full":
        return {**config, **settings}, restated
    lora = config.get("lora_parameters")
    if not isinstance(lora, dict) or not all(
        type(lora.get(key)) in (int, float) for key in ("rank", "scale")
    ):
        raise ValueError("an MLX adapter needs lora_parameters with its rank and scale")
    factors = {"r": lora["rank"], "lora_alpha": lora["scale"] * lora["rank"]}
    return {**config, **settings, **factors, "use_dora": config.get("fine_tune_type") == "dora"}, restated
