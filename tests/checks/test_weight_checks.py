"""Checks on the tensors of checkpoints and adapters."""

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from doctor_workshop import (
    CHATML,
    chats,
    edit_json,
    found,
    grow,
    model,
    one_layer,
    quiet,
    tokenizer,
    train,
    with_lora,
)
from real import BERT, FLAN, PYTHIA, SMOL, SMOL_INSTRUCT

TERMS = ["atherosclerosis", "nephropathy"]


def edit_tensors(folder, change, name="model.safetensors"):
    tensors = {key: value.clone() for key, value in load_file(folder / name).items()}
    change(tensors)
    save_file(tensors, folder / name, {"format": "pt"})
    return folder


def test_head_size(shop):
    network = model(PYTHIA)
    old = network.get_input_embeddings().weight.data
    network.set_input_embeddings(torch.nn.Embedding.from_pretrained(torch.cat([old, old[:8]])))
    found("head-size", "error", shop.save(network, repo=PYTHIA))

    def cut_bias(tensors):
        tensors["cls.predictions.bias"] = tensors["cls.predictions.bias"][:-3].clone()

    assert (
        "bias"
        in found("head-size", "error", edit_tensors(shop.save(model(BERT), repo=BERT), cut_bias)).message
    )
    config = model(SMOL).config
    classifier = shop.save(transformers.AutoModelForSequenceClassification.from_config(config), repo=SMOL)
    for code in ("head-size", "tying-broken", "pad-is-eos"):
        quiet(code, classifier)


def test_config_size(shop):
    found("config-size", "error", edit_json(shop.stock(PYTHIA) / "config.json", vocab_size=50277))
    for shrink in (lambda rows: rows.flatten()[:1000].clone(), lambda rows: torch.empty(0)):
        key = "model.embed_tokens.weight"
        folder = edit_tensors(
            shop.save(model(SMOL), repo=SMOL), lambda t, f=shrink, k=key: t.update({k: f(t[k])})
        )
        assert "sharded" in found("config-size", "error", folder).message

    def pack(tensors):
        tensors[key] = torch.zeros(49152 * 288, 1, dtype=torch.uint8)
        tensors[f"{key}.absmax"] = torch.zeros(10)

    quiet("config-size", edit_tensors(folder, pack))


def test_matrix_shrunk(shop):
    network = model(PYTHIA)
    network.resize_token_embeddings(len(tokenizer(PYTHIA)))
    found("matrix-shrunk", "warning", shop.save(network, repo=PYTHIA), base=PYTHIA)
    network.resize_token_embeddings(tokenizer(PYTHIA).vocab_size)
    assert found("matrix-shrunk", "error", shop.save(network, repo=PYTHIA), base=PYTHIA).ids[0] == 50254
    quiet("matrix-shrunk", SMOL_INSTRUCT, base=SMOL)


def test_the_default_resize_leaves_untrained_rows(shop):
    network, words = model(SMOL), tokenizer(SMOL)
    words.add_special_tokens({"additional_special_tokens": ["<|user|>"], "pad_token": "<pad>"})
    words.add_tokens(["<|reserved_special_token_0|>"])
    network.resize_token_embeddings(len(words))
    folder = shop.save(network, words)
    for base in (None, SMOL):
        assert found("untrained-rows", "error", folder, base=base).ids == (
            words.convert_tokens_to_ids("<|user|>"),
        )


def test_noise_is_untrained_whatever_its_norm(shop):
    torch.manual_seed(0)
    network, words = one_layer(SMOL), tokenizer(SMOL)
    grow(
        network, words, ["nephropathy", "cholecystitis", "hyperlipidaemia", "osteomyelitis"], tokenizer(SMOL)
    )
    rows = network.get_input_embeddings().weight.data
    ids = list(range(len(words) - 4, len(words)))
    rows[ids[0]] = torch.randn(rows.shape[1]) * 0.02
    rows[ids[1]] = torch.randn(rows.shape[1]) * rows.float().std()
    rows[ids[2]] = rows.float().mean(0) + torch.randn(rows.shape[1]) * rows.float().std(0).mean()
    assert list(found("untrained-rows", "warning", shop.save(network, words)).ids) == ids[:3]


@pytest.mark.parametrize("repo", [SMOL, PYTHIA])
def test_new_rows_that_were_really_trained_are_healthy(shop, repo):
    network, words = model(repo).float(), tokenizer(repo)
    words.add_tokens(TERMS)
    network.resize_token_embeddings(max(len(words), network.config.vocab_size), mean_resizing=repo == SMOL)
    network = with_lora(
        network,
        trainable_token_indices={
            name: list(range(len(words) - 2, len(words)))
            for name in (
                ("embed_tokens",)
                if repo == SMOL
                else ("embed_in", "lm_head" if hasattr(network, "lm_head") else "embed_out")
            )
        },
    )
    train(network, words, ["She has atherosclerosis and nephropathy. His nephropathy is mild."], 8, 1e-2)
    folder = shop.save(network, words)
    for code in ("untrained-rows", "adapter-missing-rows", "tying-broken"):
        quiet(code, folder, base=repo)


def test_chat_tokens_of_a_base_model_are_untrained_only_when_in_use(shop):
    folder = shop.stock(SMOL, chat_template=CHATML, eos_token="<|im_end|>")
    edit_json(folder / "generation_config.json", eos_token_id=2)
    assert found("untrained-rows", "error", folder).ids == (1, 2)
    data = shop.data([{"text": "<|im_start|>user\nhello<|im_end|>"}, {"text": "hello"}])
    assert found("untrained-rows", "warning", SMOL, data=data).samples == (0,)
    quiet("untrained-rows", SMOL_INSTRUCT, data=shop.data(chats()))


def test_a_token_placed_in_a_padding_row_is_untrained_in_the_head_too(shop):
    network, words = model(PYTHIA), tokenizer(PYTHIA)
    words.add_tokens(["femur"])
    rows = network.get_input_embeddings().weight.data
    rows[50277] = rows[[4675, 2364]].mean(0)
    assert "head" in found("untrained-rows", "error", shop.save(network, words)).message


def test_non_finite_rows(shop):
    network = model(PYTHIA)
    network.get_output_embeddings().weight.data[77] *= 7e4 * 100  # overflows float16
    assert found("non-finite-rows", "error", shop.save(network, repo=PYTHIA)).ids == (77,)
    network = model(BERT)
    network.get_input_embeddings().weight.data[9, 0] = -torch.inf
    network.get_output_embeddings().bias.data[5] = torch.nan
    assert found("non-finite-rows", "error", shop.save(network, repo=BERT)).ids == (5, 9)
    adapter = with_lora(model(SMOL))
    weight = next(value for name, value in adapter.named_parameters() if "lora_B" in name)
    weight.data[0, 0] = -3e38
    quiet("non-finite-rows", shop.save(adapter))
    weight.data[0, 0] = torch.nan
    assert "lora_B" in found("non-finite-rows", "error", shop.save(adapter)).message


def test_an_adapter_that_saved_but_never_trained_new_rows(shop):
    network, words = model(SMOL), tokenizer(SMOL)
    grow(network, words, TERMS, tokenizer(SMOL))
    folder = shop.save(with_lora(network), words)
    assert "frozen" in found("adapter-missing-rows", "error", folder).message
    assert "49154" in found("adapter-size", "warning", folder).fix


def test_an_adapter_whose_tokens_lie_in_padding_rows(shop):
    words = tokenizer(PYTHIA)
    words.add_tokens(TERMS)
    folder = shop.save(with_lora(model(PYTHIA)), words)
    assert found("adapter-missing-rows", "error", folder).ids == (50277, 50278)
    quiet("adapter-size", folder)
    folder = shop.save(with_lora(model(PYTHIA), trainable_token_indices=[50277, 50278]), words)
    assert "no head row" in found("adapter-missing-rows", "warning", folder).message


def test_an_adapter_with_a_new_pad_token_or_no_tokenizer_is_healthy(shop):
    network, words = model(SMOL), tokenizer(SMOL)
    quiet("no-vocabulary", shop.save(with_lora(model(SMOL))))
    words.add_special_tokens({"pad_token": "[PAD]"})
    network.resize_token_embeddings(len(words), mean_resizing=False)
    folder = shop.save(with_lora(network), words)
    for code in ("adapter-missing-rows", "untrained-rows", "tying-broken", "config-size", "stale-special-id"):
        quiet(code, folder)


def test_tying_against_the_config(shop):
    network = model(SMOL)
    network.lm_head.weight = torch.nn.Parameter(network.lm_head.weight.detach().clone())
    quiet("tying-broken", shop.save(network, repo=SMOL))
    network.lm_head.weight.data[12345] += 0.1
    assert found("tying-broken", "error", shop.save(network, repo=SMOL)).ids == (12345,)
    found("tying-broken", "error", edit_json(shop.stock(SMOL) / "config.json", tie_word_embeddings=False))
    silent = edit_json(shop.stock(SMOL) / "config.json", lambda config: config.pop("tie_word_embeddings"))
    assert not transformers.AutoConfig.from_pretrained(silent).tie_word_embeddings
    found("tying-broken", "error", silent, cross_check=True)
    quiet("tying-broken", shop.save(one_layer(FLAN), repo=FLAN), base=FLAN)


def test_a_head_lost_by_tying_an_untied_model(shop):
    network = model(PYTHIA)
    network.config.tie_word_embeddings = True
    network.tie_weights()
    assert not found("tying-broken", "error", shop.save(network, repo=PYTHIA), base=PYTHIA).repair


@pytest.mark.parametrize(
    ("options", "is_broken"),
    [
        ({"modules_to_save": ["embed_tokens"]}, True),
        ({"target_modules": ["lm_head"]}, True),
        ({"modules_to_save": ["embed_tokens", "lm_head"]}, False),
        ({"modules_to_save": ["embed_tokens"], "ensure_weight_tying": True}, False),
    ],
)
def test_tying_in_adapters(shop, options, is_broken):
    folder = shop.save(with_lora(model(SMOL), **options))
    found("tying-broken", "warning", folder) if is_broken else quiet("tying-broken", folder)
