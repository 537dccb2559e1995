"""Small checkpoints, written by the libraries whose files they stand for."""

import json

import numpy as np
from safetensors.numpy import save_file

ROWS, WIDTH = 96, 16
EMBEDDING, HEAD = "model.embed_tokens.weight", "lm_head.weight"


def tiny_llama(tied=False, seed=0):
    import torch
    import transformers

    torch.manual_seed(seed)
    config = transformers.LlamaConfig(
        vocab_size=ROWS,
        hidden_size=WIDTH,
        intermediate_size=24,
        num_hidden_layers=1,
        num_attention_heads=2,
        tie_word_embeddings=tied,
        initializer_range=0.5,
    )
    return transformers.LlamaForCausalLM(config).eval()


def plain_tensors(rows=ROWS, width=WIDTH, layers=2, seed=0):
    random = np.random.default_rng(seed)
    names = [EMBEDDING, *(f"model.layers.{layer}.mlp.weight" for layer in range(layers)), HEAD]
    return {name: random.standard_normal((rows, width), np.float32) for name in names}


def write_model(folder, tensors, sharded=False, **config):
    """With `sharded`, each tensor gets a shard of its own."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = next(iter(tensors.values())).shape[0]
    defaults = {"model_type": "llama", "architectures": ["LlamaForCausalLM"], "vocab_size": rows}
    (folder / "config.json").write_text(json.dumps(defaults | {"tie_word_embeddings": False} | config))
    if not sharded:
        save_file(tensors, folder / "model.safetensors")
        return folder
    shards = {name: f"model-{at:05}-of-{len(tensors):05}.safetensors" for at, name in enumerate(tensors, 1)}
    for name, shard in shards.items():
        save_file({name: tensors[name]}, folder / shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    return folder


def write_tokenizer(folder):
    from tokenizers import Tokenizer, models, pre_tokenizers

    tokenizer = Tokenizer(models.WordLevel({f"w{number}": number for number in range(ROWS)}, "w0"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "PreTrainedTokenizerFast"}')
    return folder


def all_rows(matrix):
    return matrix.take(slice(None))
