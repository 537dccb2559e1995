"""The change in each layer, against PEFT's merge and torch; and the loss curve."""

import copy
import json
import math

import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from doctor_workshop import edit_json, with_lora
from tiny_checkpoints import ROWS, tiny_llama, write_tokenizer
from tokenloupe.api.doctor import training_changes
from tokenloupe.report.changes import changes_sections
from tokenloupe.report.document import BarChart, Document, LineChart, Notice
from tokenloupe.report.writing import write_document


def saved(shop, network):
    folder = write_tokenizer(shop.save(network))
    return folder, type(network).from_pretrained(folder)


def gpt2():
    config = transformers.GPT2Config(
        vocab_size=ROWS, n_embd=16, n_layer=2, n_head=2, n_positions=8, bos_token_id=0, eos_token_id=0
    )
    return transformers.GPT2LMHeadModel(config)


def nudge(network):
    for weight in network.parameters():
        if weight.requires_grad:
            weight.data += 0.02 * torch.randn_like(weight)


def merged(adapted):
    return copy.deepcopy(adapted).merge_and_unload().state_dict()


def assert_measured(changes, now, then):
    expected = {
        name: ((now[name] - old).norm().item(), old.norm().item())
        for name, old in then.items()
        if not torch.equal(now[name], old) and ROWS not in old.shape
    }
    measured = {weight.name: (weight.distance, weight.norm) for weight in changes.weights if weight.distance}
    assert expected and measured.keys() == expected.keys()
    for name, figures in expected.items():
        assert measured[name] == pytest.approx(figures, rel=1e-3), name
    first = changes.layers[0]
    own = [figures for name, figures in expected.items() if name.startswith(f"{first.name}.")]
    distances, norms = zip(*own, strict=True)
    assert first.relative == pytest.approx(math.hypot(*distances) / math.hypot(*norms), rel=1e-3)


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (tiny_llama, {"use_rslora": True, "rank_pattern": {"v_proj": 5}, "alpha_pattern": {"up_proj": 50}}),
        (tiny_llama, {"use_dora": True, "modules_to_save": ["norm"]}),
        (gpt2, {"use_dora": True, "bias": "all"}),
        (gpt2, {}),
    ],
)
def test_a_lora_against_its_base_and_an_earlier_step(shop, make, options):
    _, network = saved(shop, make())
    states = [copy.deepcopy(network.state_dict())]
    adapted, run = with_lora(network, target_modules="all-linear", **options), shop.path()
    for step in (1, 2):
        nudge(adapted)
        adapted.save_pretrained(run / f"checkpoint-{step}")
        states.append(merged(adapted))
    changes = training_changes(run)
    assert_measured(changes, states[2], states[0])
    assert "changed" in changes.verdict and not changes.notes
    assert_measured(training_changes(run, before=f"{run}#step=1"), states[2], states[1])


def test_a_lora_without_its_base_has_distances_only(shop):
    adapted = with_lora(saved(shop, tiny_llama())[1], init_lora_weights=False)
    folder = edit_json(shop.save(adapted) / "adapter_config.json", base_model_name_or_path=str(shop.path()))
    changes = training_changes(folder)
    (weight,) = changes.weights
    update = adapted.get_submodule("base_model.model.model.layers.0.self_attn.q_proj").get_delta_weight(
        "default"
    )
    assert (weight.distance, weight.relative) == (pytest.approx(update.norm().item()), None)
    assert any("not as a share" in note for note in changes.notes)


def test_what_is_not_exact_is_said(shop):
    base, network = saved(shop, tiny_llama())
    config = peft.IA3Config(target_modules=["v_proj"], feedforward_modules=[])
    changes = training_changes(shop.save(peft.get_peft_model(copy.deepcopy(network), config)))
    assert not changes.weights and "IA3" in changes.notes[0] and "not be measured" in changes.verdict
    changes = training_changes(shop.save(with_lora(network, init_lora_weights="pissa")), before=base)
    assert "pissa" in changes.notes[0] and not any(weight.distance for weight in changes.weights)
    assert "could not be measured" in changes.verdict


def test_a_full_fine_tune_of_a_base_with_older_names(shop):
    base, network = saved(shop, gpt2())
    path, before = base / "model.safetensors", copy.deepcopy(network.state_dict())
    network = copy.deepcopy(network)
    save_file({name.removeprefix("transformer."): t.clone() for name, t in load_file(path).items()}, path)
    rounded = training_changes(shop.save(copy.deepcopy(network).bfloat16()), before=base)
    assert rounded.verdict.startswith("No layer changed.")
    nudge(network.transformer.h[0])
    changes = training_changes(shop.save(network), before=base)
    assert_measured(changes, network.state_dict(), before)
    assert [bool(layer.distance) for layer in changes.layers] == [True, False]
    network.transformer.h[1].ln_1.weight.data[0] = math.inf
    assert "transformer.h.1.ln_1.weight" in training_changes(shop.save(network), before=base).verdict


@pytest.fixture
def logged(shop):
    def changes_with(state):
        run = write_tokenizer(shop.save(tiny_llama()))
        (run / "checkpoint-9").mkdir()
        text = state if isinstance(state, str) else json.dumps({"log_history": state})
        (run / "checkpoint-9" / "trainer_state.json").write_text(text)
        return training_changes(run, before=run)

    return changes_with


def test_the_loss_is_read_as_the_trainer_saves_it(shop):
    state, run = transformers.TrainerState(), shop.save(tiny_llama())
    for step, loss, evaluation in ((10, 3.0, 2.5), (20, 2.0, 2.0), (30, 1.0, 2.4)):
        state.log_history += [{"step": step, "loss": loss}, {"step": step, "eval_loss": evaluation}]
    state.save_to_json(run / "trainer_state.json")
    changes = training_changes(run)
    assert [(curve.steps, curve.losses) for curve in changes.losses] == [
        ((10, 20, 30), (3, 2, 1)),
        ((10, 20, 30), (2.5, 2, 2.4)),
    ]
    assert "from 3 to 1" in changes.loss_verdict and "lowest at step 20" in changes.loss_verdict


def test_losses_that_are_not_numbers_and_damaged_logs(logged):
    diverged = [
        {"step": 1, "loss": 2},
        {"step": 2, "loss": 0.0, "grad_norm": math.nan},
        {"step": 3, "loss": None},
    ]
    changes = logged([*diverged, {"step": 3, "eval_held_loss": 1}, {"loss": 1}, 7])
    assert "not a number from step 2 on" in changes.loss_verdict and "2 entries" in changes.notes[0]
    assert changes.losses[1].name == "evaluation (held)"
    for damaged in ('{"log_history": [{"st', "[]", [{"step": 5, "train_loss": 1}]):
        changes = logged(damaged)
        assert not changes.losses and changes.notes[0].startswith("trainer_state.json")


def test_the_report_has_the_layers_and_the_loss(shop):
    folder = shop.save(with_lora(saved(shop, tiny_llama())[1], init_lora_weights=False))
    history = [{"step": step, "loss": 1 / step if step < 900 else math.nan} for step in range(1, 1000)]
    (folder / "trainer_state.json").write_text(json.dumps({"log_history": history}))
    changes = training_changes(folder)
    sections = changes_sections(changes)
    blocks = {type(block): block for section in sections for block in section.blocks}
    assert blocks[BarChart].bars[0].value == changes.layers[0].relative
    assert len(blocks[LineChart].curves[0].points) == 400
    write_document(Document("Doctor", "", Notice(""), tuple(sections)), path := shop.path(".html"))
    assert "q_proj.weight" in path.read_text(encoding="utf-8")
    assert changes_sections(training_changes(shop.save(tiny_llama()))) == []
