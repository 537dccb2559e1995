import json

import pytest
import torch
import transformers

from tokenloupe.core.roles import find_roles, has_language_head, model_kind, text_config

ARCHITECTURES = {
    "decoder": """
        GPT2LMHeadModel GPTNeoXForCausalLM GPTJForCausalLM LlamaForCausalLM PhiForCausalLM OPTForCausalLM
        BloomForCausalLM FalconForCausalLM MambaForCausalLM RwkvForCausalLM MixtralForCausalLM
        LlamaForSequenceClassification LlavaForConditionalGeneration Gemma3ForConditionalGeneration
        Qwen2VLForConditionalGeneration Idefics3ForConditionalGeneration Blip2ForConditionalGeneration
        Qwen2AudioForConditionalGeneration GraniteSpeechForConditionalGeneration PegasusForCausalLM
    """,
    "encoder": """
        BertForMaskedLM BertModel BertForSequenceClassification RobertaPreLayerNormForMaskedLM
        DistilBertForMaskedLM DebertaV2ForMaskedLM ElectraForMaskedLM ModernBertForMaskedLM XLMWithLMHeadModel
        FunnelForMaskedLM T5EncoderModel AlbertForMaskedLM
    """,
    "encoder-decoder": """
        T5ForConditionalGeneration BartForConditionalGeneration BartForSequenceClassification
        M2M100ForConditionalGeneration WhisperForConditionalGeneration T5GemmaForConditionalGeneration
    """,
}


def shallow(config):
    for name, value in vars(config).items():
        if isinstance(value, transformers.PretrainedConfig):
            shallow(value)
        elif name in ("num_hidden_layers", "n_layer", "depth") and not getattr(config, "layer_types", None):
            setattr(config, name, 2)
    return config


@pytest.mark.parametrize(
    ("name", "kind"), [(name, kind) for kind, names in ARCHITECTURES.items() for name in names.split()]
)
def test_roles_are_those_that_transformers_uses(name, kind):
    architecture = getattr(transformers, name)
    with torch.device("meta"):
        model = architecture(shallow(architecture.config_class()))
    config = json.loads(model.config.to_json_string()) | {"architectures": [name]}
    state = model.state_dict(keep_vars=True)
    # As save_pretrained leaves it: one name for each tied tensor.
    shapes = {
        key: tuple(value.shape) for key, value in state.items() if key not in model.all_tied_weights_keys
    }
    roles, head = find_roles(shapes, text_config(config)), model.get_output_embeddings()
    assert state[roles.embeddings[0]] is model.get_input_embeddings().weight
    assert model_kind(config, shapes) == kind
    assert has_language_head(config) == (head is not None)
    if head is None:
        assert roles.head is None
    else:
        assert state[roles.head or roles.embeddings[0]] is head.weight
        assert getattr(head, "bias", None) is None or state[roles.biases[0]] is head.bias


@pytest.mark.parametrize(
    ("embedding", "head"),
    [
        ("transformer.embedding.word_embeddings.weight", "transformer.output_layer.weight"),
        ("tok_embeddings.weight", "output.weight"),
        ("model.transformer.wte.weight", "model.transformer.ff_out.weight"),
        ("_orig_mod.model.embed_tokens.weight", "_orig_mod.lm_head.weight"),
        ("language_model.model.embed_tokens.weight", "language_model.lm_head.weight"),
        ("emb.weight", "head.weight"),
    ],
)
def test_names_from_outside_transformers_need_no_config(embedding, head):
    shapes = {
        head: (1000, 64),
        "vision.embeddings.position_embedding.weight": (1000, 64),
        embedding: (1000, 64),
    }
    roles = find_roles(shapes, {})
    assert (roles.embeddings, roles.head) == ((embedding,), head)
