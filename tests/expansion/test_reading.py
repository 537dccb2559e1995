"""Starting rows from the model's own reading, against transformers and scikit-learn."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers

import real
import tokenloupe
from expansion_cases import FAMILIES, WIDTH, auto_class, fully_read, tiny_model
from tokenloupe.core import progress
from tokenloupe.core.errors import Cancelled
from tokenloupe.expansion.old_rows import old_rows
from tokenloupe.expansion.plan import make_plan, open_model
from tokenloupe.expansion.reading import cost, dictionary
from tokenloupe.expansion.recipe import Recipe, Term
from tokenloupe.expansion.rows import initial_rows
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.formats.writer import model_folder
from tokenloupe.inference.early_states import early_states, layers_of
from tokenloupe.inference.network import load_network, map_network

TOY = "example:model"


@pytest.mark.parametrize("family", FAMILIES)
def test_early_states_are_transformers_own_and_no_later_layer_runs(family):
    source, is_decoder = tiny_model(family), family not in ("wordpiece", "unigram")
    network, tokenizer, words = map_network(source), load_tokenizer(source), [[500], [600, 700], [800]]
    layers_of(network)[1].register_forward_hook(lambda *_: pytest.fail("the second layer ran"))
    ours = early_states(network, tokenizer, words, [1], is_decoder, "")[:, 0]
    plain = auto_class(family).from_pretrained(source, dtype=torch.float32)
    before, after = {
        "wordpiece": ([101], [102]),
        "unigram": ([], [1]),
        "sentencepiece": ([1, 13], []),
    }.get(family, (tokenizer.encode_ids(["\n"])[0], []))
    for word, state in zip(words, ours, strict=True):
        reader = plain.get_encoder() if family == "unigram" else plain
        hidden = reader(torch.tensor([[*before, *word, *after]]), output_hidden_states=True).hidden_states[1]
        own = hidden[0, len(before) : len(before) + len(word)].detach().numpy()
        assert state == pytest.approx(own[-1] if is_decoder else own.mean(axis=0), abs=1e-4)


def test_mapped_weights_give_float32_logits_and_gradients():
    source = tiny_model("sentencepiece")
    mapped, results = map_network(source), []
    for network in (mapped, load_network(source)):
        rows = torch.linspace(-1, 1, 3 * WIDTH).reshape(1, 3, WIDTH).requires_grad_()
        logits = network(inputs_embeds=rows).logits
        results.append((logits, torch.autograd.grad(logits.logsumexp(-1).sum(), rows)[0]))
    assert all(torch.allclose(ours, theirs, atol=1e-5) for ours, theirs in zip(*results, strict=True))
    assert {weight.dtype for weight in mapped.parameters() if weight.ndim > 1} == {torch.bfloat16}


@pytest.mark.parametrize("kind", ["gemma2", "qwen3_next", "mamba", "mixtral", "opt", "bloom"])
def test_other_architectures_are_read_and_asked(kind, tmp_path):
    sizes = {"hidden_size": 32, "num_hidden_layers": 4, "num_attention_heads": 2, "vocab_size": 6144}
    inner = {"intermediate_size": 32, "num_key_value_heads": 2, "head_dim": 16, "ffn_dim": 32}
    inner |= {
        "num_experts": 4,
        "num_experts_per_tok": 2,
        "moe_intermediate_size": 16,
        "word_embed_proj_dim": 32,
    }
    inner |= {
        "linear_num_key_heads": 1,
        "linear_num_value_heads": 1,
        "linear_key_head_dim": 8,
        "linear_value_head_dim": 8,
    }
    defaults = transformers.AutoConfig.for_model(kind).to_dict()
    config = transformers.AutoConfig.for_model(kind, **sizes, **{k: inner[k] for k in inner if k in defaults})
    transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(tmp_path)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(model_folder(TOY) / name, tmp_path / name)
    result = tokenloupe.expand(tmp_path, ["senatorial"], ask=True)
    assert result.tokens[0].method == "reading" and result.meanings[0].answer_drift is not None, (
        result.verdict
    )


def test_the_mapping_is_ridge_regression():
    from sklearn.linear_model import Ridge

    old = old_rows(*open_model(TOY))
    built = dictionary.dictionary_of(old)
    fitted = Ridge(0.1 * len(built.ids)).fit(built.states.astype(float), old.embedding.rows(built.ids))
    assert built.mapping[:-1, :-1] == pytest.approx(fitted.coef_.T, abs=1e-4)
    assert built.mapping[-1, :-1] == pytest.approx(fitted.intercept_, abs=1e-4)


def test_the_dictionary_is_built_once_for_a_set_of_weights(tmp_path):
    folder = shutil.copytree(model_folder(TOY), tmp_path / "model")

    def builds():
        dictionary.dictionary_of.cache_clear()
        with progress.listen((steps := []).append):
            rows = initial_rows(make_plan(Recipe(str(folder), (Term("senatorial"),))))
        return any(step.is_notice and "words once" in step.message for step in steps), rows.embedding

    with pytest.raises(Cancelled), progress.listen((seen := []).append, None, lambda: len(seen) > 6):
        dictionary.dictionary_of(old_rows(*open_model(str(folder))))
    (first, rows), (second, again) = builds(), builds()
    assert (first, second) == (True, False) and np.array_equal(rows, again)
    dictionary._cache_path(old_rows(*open_model(str(folder)))).write_bytes(b"PK cut short")
    assert builds()[0]
    (folder / "model.safetensors").touch()
    assert builds()[0]


def test_the_dictionary_is_sized_to_the_machine(monkeypatch):
    old = old_rows(*open_model(tiny_model("byte-level tied")))
    quick = cost.dictionary_cost(old)
    monkeypatch.setattr("tokenloupe.inference.network.operations_per_second", lambda: 4e5)
    slow = cost.dictionary_cost(old)
    assert quick.words == quick.all_words > 30_000 and quick.measures_depth and not quick.is_large
    assert slow.words < 10_000 and slow.is_large and not slow.measures_depth and 200 < slow.seconds < 450
    assert len(dictionary.build_dictionary(old).ids) == slow.words


def test_a_model_that_cannot_run_gets_a_blend_and_no_green(tmp_path):
    config = shutil.copytree(model_folder(TOY), tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"model_type": "unheard-of"}))
    result = tokenloupe.expand(config.parent, ["senatorial"], out=tmp_path / "out")
    blend = tokenloupe.expand(config.parent, ["senatorial"], init="weighted")
    assert result.tone == "warning" and "Meaning was not checked" in result.verdict
    assert "unheard-of" in result.verdict and result.tokens == blend.tokens


def test_an_untied_head_is_started_from_the_first_piece_and_the_input_from_the_meaning():
    plan = make_plan(Recipe(fully_read(real.PYTHIA), (Term("neoplasm"),)))
    (token,), rows, old = plan.edit.term_tokens, initial_rows(plan), old_rows(plan.checkpoint, plan.edit.base)
    place = plan.edit.places[token.id]
    (near,) = old.neighbours(rows.embedding[[place]], 10, [token.old_ids])
    assert {" tumors", " cancers"} <= set(map(old.tokenizer.text, near.ids.tolist()))
    heads = old.head.rows(range(old.tokenizer.size)) - old.mean_head
    assert (
        heads @ (rows.head[place] - old.mean_head) / np.linalg.norm(heads, axis=1)
    ).argmax() == token.old_ids[0]


def test_an_encoder_reads_a_term_and_a_description():
    source = fully_read(real.MINILM)
    meanings = {"zorblat": "Zorblat is a small wooden boat with sails, used for fishing."}
    terms = ["tachycardia", "quenvix", "zorblat", "糖尿病"]
    known, unknown, described, unspellable = tokenloupe.expand(source, terms, meanings=meanings).tokens
    assert unspellable.known is False
    assert "cardiac" in [each.text for each in known.neighbours] and known.known and unknown.known is False
    assert {"boat", "boats", "sailing", "fishing"} & {each.text for each in described.neighbours[:3]}


def test_a_vocabulary_without_spaces_has_a_dictionary_too():
    plan = make_plan(Recipe(tiny_model("byte-level tied"), (Term("糖尿病"), Term("अस्पताल"))))
    words = set(
        map(plan.edit.base.text, dictionary.word_ids(old_rows(plan.checkpoint, plan.edit.base)).tolist())
    )
    assert {" hospital", "中", "の"} <= words and "ing" not in words
    assert set(initial_rows(plan).methods) == {"reading"}
    assert set(initial_rows(replace(plan, recipe=replace(plan.recipe, runs_network=False))).methods) == {
        "weighted"
    }
