"""A synthetic checkpoint with Llama 3 8B's vocabulary, width, dtype and sharding, and one of its 32 layers.

The tokenizer is Llama 3's own, from the llama-models package. Variants of a word share a direction, so that
the weights look trained. It takes 2.5 GB in build/, and is made once.
"""

import json
from importlib.util import find_spec
from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.formats.writer import tokenizer_files

FOLDER = Path(__file__).parents[1] / "build" / "llama-sized"
ROWS, WIDTH, INNER = 128_256, 4096, 14_336
_LAYER = {
    **{f"self_attn.{name}_proj": (WIDTH, WIDTH) for name in "qo"},
    **{f"self_attn.{name}_proj": (1024, WIDTH) for name in "kv"},
    **{f"mlp.{name}_proj": (INNER, WIDTH) for name in ("gate", "up")},
    "mlp.down_proj": (WIDTH, INNER),
    "input_layernorm": (WIDTH,),
    "post_attention_layernorm": (WIDTH,),
}


def _vocabulary_rows(stems: np.ndarray, seed: int) -> np.ndarray:
    random = np.random.default_rng(seed)
    meanings = random.standard_normal((4096, WIDTH), dtype=np.float32)
    rows = np.empty((ROWS, WIDTH), dtype=ml_dtypes.bfloat16)
    for first in range(0, ROWS, 4096):
        part = stems[first : first + 4096]
        shared = meanings[part % 4096] + meanings[part * 7 % 4093]
        rows[first : first + 4096] = 0.01 * (
            shared + 4 * (random.random(shared.shape, dtype=np.float32) - 0.5)
        )
    return rows


def big_checkpoint() -> str:
    if (FOLDER / "config.json").exists():
        return str(FOLDER)
    FOLDER.mkdir(parents=True, exist_ok=True)
    package = Path(find_spec("llama_models").submodule_search_locations[0])
    tokenizer = load_tokenizer(f"{package / 'llama3' / 'tokenizer.model'}#family=llama3")
    for name, text in tokenizer_files(tokenizer).items():
        if text is not None:
            (FOLDER / name).write_bytes(text)
    known: dict[bytes, int] = {}
    stems = np.array(
        [known.setdefault(raw.strip().lower().rstrip(b"s"), len(known)) for raw in tokenizer.all_bytes]
    )
    shards = (
        lambda: {"model.embed_tokens.weight": _vocabulary_rows(stems, 0)},
        lambda: {
            f"model.layers.0.{name}.weight": np.full(shape, 0.01, "bfloat16")
            for name, shape in _LAYER.items()
        },
        lambda: {
            "lm_head.weight": _vocabulary_rows(stems, 1),
            "model.norm.weight": np.ones(WIDTH, "bfloat16"),
        },
    )
    weight_map = {}
    for number, make in enumerate(shards, 1):
        name, tensors = f"model-{number:05}-of-{len(shards):05}.safetensors", make()
        save_file(tensors, FOLDER / name, metadata={"format": "pt"})
        weight_map |= dict.fromkeys(tensors, name)
    (FOLDER / "model.safetensors.index.json").write_text(
        json.dumps({"metadata": {}, "weight_map": weight_map})
    )
    config = {
        "architectures": ["LlamaForCausalLM"], "model_type": "llama", "dtype": "bfloat16",
        "vocab_size": ROWS, "hidden_size": WIDTH, "intermediate_size": INNER, "num_hidden_layers": 1,
        "num_attention_heads": 32, "num_key_value_heads": 8, "tie_word_embeddings": False,
        "bos_token_id": 128_000, "eos_token_id": 128_001,
    }  # fmt: skip
    (FOLDER / "config.json").write_text(json.dumps(config))
    return str(FOLDER)
