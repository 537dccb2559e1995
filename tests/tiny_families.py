"""Tiny networks of popular architectures, saved by transformers, with the built-in example's tokenizer."""

import json
import shutil

from tokenloupe.formats.writer import model_folder

TOKENIZER = model_folder("example:model")
SIZE = json.loads((TOKENIZER / "config.json").read_text())["vocab_size"]
_IDS = {"bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}
_LAYERS = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
TEXT = {"vocab_size": SIZE, "num_key_value_heads": 2, "head_dim": 16, **_LAYERS, **_IDS}
_ENCODER = {"vocab_size": SIZE, "pad_token_id": 0, **_LAYERS}
_PICTURES = {"image_size": 16, "patch_size": 8, **_LAYERS}
_PER_LAYER = {"vocab_size_per_layer_input": SIZE, "hidden_size_per_layer_input": 8, "num_kv_shared_layers": 0}
_EXPERTS = {"num_experts": 2, "num_experts_per_tok": 1, "moe_intermediate_size": 8}
_MROPE = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 3, 3]}}
_QWEN_PICTURES = {
    "depth": 1,
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_heads": 2,
    "out_hidden_size": 32,
}
_QWEN_IDS = dict.fromkeys(
    ("image_token_id", "video_token_id", "vision_start_token_id", "vision_end_token_id"), 1
)
_PAIR = {"vocab_size": SIZE, "d_model": 16, "decoder_start_token_id": 0, **_IDS}
_PAIR_LAYERS = {
    f"{side}_{key}": value
    for side in ("encoder", "decoder")
    for key, value in (("layers", 1), ("attention_heads", 2), ("ffn_dim", 16))
}


def _seeing(text, pictures, **outer):
    return {"text_config": text, "vision_config": pictures, "image_token_index": 1, **outer}


FAMILIES = {
    "LlamaForCausalLM": TEXT,
    "MistralForCausalLM": TEXT,
    "MixtralForCausalLM": TEXT | {"num_local_experts": 2},
    "Qwen3ForCausalLM": TEXT | {"tie_word_embeddings": True},
    "Qwen3MoeForCausalLM": TEXT | _EXPERTS,
    "Phi3ForCausalLM": TEXT,
    "PhiForCausalLM": TEXT,
    "CohereForCausalLM": TEXT,
    "GPTNeoXForCausalLM": {"vocab_size": SIZE + 3, **_LAYERS, **_IDS},
    "OPTForCausalLM": {"vocab_size": SIZE, "ffn_dim": 32, "word_embed_proj_dim": 16, **_LAYERS, **_IDS},
    "MambaForCausalLM": {"vocab_size": SIZE, "hidden_size": 16, "num_hidden_layers": 2, **_IDS},
    "Gemma3ForCausalLM": TEXT,
    "Gemma3nForCausalLM": TEXT | _PER_LAYER | {"vocab_size_per_layer_input": SIZE - 16, "laurel_rank": 4},
    "Gemma4ForCausalLM": TEXT | _PER_LAYER | {"global_head_dim": 16},
    "BertForMaskedLM": _ENCODER,
    "ModernBertForMaskedLM": _ENCODER | _IDS | {"cls_token_id": 0, "sep_token_id": 0},
    "MobileBertForMaskedLM": _ENCODER | {"embedding_size": 16, "intra_bottleneck_size": 16},
    "T5ForConditionalGeneration": _PAIR | {"d_kv": 8, "d_ff": 16, "num_layers": 2, "num_heads": 2},
    "BartForConditionalGeneration": _PAIR | _PAIR_LAYERS | {"forced_eos_token_id": 0},
    "T5GemmaForConditionalGeneration": {"encoder": TEXT, "decoder": TEXT, "vocab_size": SIZE, **_IDS},
    "LlavaForConditionalGeneration": _seeing(TEXT, _PICTURES),
    "Gemma3ForConditionalGeneration": _seeing(
        TEXT, _PICTURES, mm_tokens_per_image=4, boi_token_index=1, eoi_token_index=1
    ),
    "Mistral3ForConditionalGeneration": _seeing(
        TEXT | {"model_type": "mistral", "tie_word_embeddings": False}, _PICTURES, tie_word_embeddings=True
    ),
    "MllamaForConditionalGeneration": _seeing(
        TEXT | {"cross_attention_layers": [1]},
        _PICTURES | {"num_global_layers": 1, "vision_output_dim": 64, "intermediate_layers_indices": [0]},
    ),
    "Qwen3VLMoeForConditionalGeneration": {
        "text_config": TEXT | _EXPERTS | _MROPE | {"tie_word_embeddings": True},
        "vision_config": _QWEN_PICTURES | {"deepstack_visual_indexes": [0]},
        "tie_word_embeddings": False,
        **_QWEN_IDS,
    },
    "Gemma4ForConditionalGeneration": {"text_config": TEXT | _PER_LAYER | {"global_head_dim": 16}}
    | {f"{kind}_token_id": 1 for kind in ("image", "video", "audio", "boi", "eoi", "boa")}
    | {"eoa_token_index": 1},
}
WHISPER = _PAIR | _PAIR_LAYERS | {"begin_suppress_tokens": None}


def architecture(name):
    import transformers

    return getattr(transformers, name)


def save_tiny(name, folder, settings=None):
    import torch

    torch.manual_seed(0)
    kind = architecture(name)
    config = kind.config_class(**json.loads(json.dumps(settings or FAMILIES[name])))
    kind(config).save_pretrained(folder)
    for file in TOKENIZER.glob("tokenizer*"):
        shutil.copyfile(file, folder / file.name)
    return folder


def logits_after(name, folder, ids):
    """As plain transformers loads and runs it. Nothing may be missing or of another size."""
    import torch

    network, loading = architecture(name).from_pretrained(folder, output_loading_info=True)
    assert not loading["missing_keys"]
    inputs = {"input_ids": torch.tensor([ids])}
    if network.config.is_encoder_decoder:
        inputs["decoder_input_ids"] = inputs["input_ids"]
    with torch.no_grad():
        return network(**inputs).logits[0]


def add_tokens(folder, *tokens, special=False):
    """As a careless script does: to the tokenizer alone. Gives their IDs."""
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(list(tokens), special_tokens=special)
    tokenizer.save_pretrained(folder)
    return tokenizer.convert_tokens_to_ids(list(tokens))
