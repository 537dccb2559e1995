import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from expansion_cases import tiny_model
from proof_cases import DATA, MODEL, QUICK, evaluation, expanded, held_out, prepared, recipe
from tokenloupe.core import progress
from tokenloupe.core.errors import Cancelled, InputError
from tokenloupe.expansion.plan import make_plan
from tokenloupe.expansion.proof.adapters import train_adapter
from tokenloupe.expansion.proof.build import SCRIPT_NAME
from tokenloupe.expansion.donor import donate, matching_pursuit
from tokenloupe.expansion.proof.evaluation import Request, evaluate
from tokenloupe.expansion.passages import cut
from tokenloupe.expansion.training import Settings, refine, training_passages
from tokenloupe.expansion.proof.revert import revert
from tokenloupe.expansion.recipe import Recipe, Term
from tokenloupe.expansion.rows import initial_rows
from tokenloupe.expansion.verify import verify
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer


def test_training_lowers_drift_and_changes_only_the_new_rows():
    before, after = evaluation("weighted"), evaluation("trained")
    assert after.drift < before.drift / 2
    assert after.quality.share < min(0, before.quality.share)
    assert after.harm.leak < 0.005
    assert verify(expanded("trained"), with_transformers=False).passed
    assert after.control.bits_per_byte != after.base.bits_per_byte and before.control is None


def test_training_never_sees_the_held_out_lines():
    edit = make_plan(recipe()).edit
    texts, uses, is_split = training_passages(DATA, edit.tokenizer, edit.base.size, Settings(1000), 0)
    assert is_split and not set(texts) & {part for line in held_out() for part in cut(line)}
    assert all(uses[token_id] for token_id in edit.term_ids.values())


@pytest.mark.parametrize("text", ["one two " * 100, "語" * 500, "", "x" * 900 + " y"])
def test_cutting_loses_nothing(text):
    parts = list(cut(text))
    assert "".join(parts) == text and max(len(part.encode()) for part in parts) <= 210


@pytest.mark.parametrize("family", ["byte-level padded", "wordpiece", "unigram"])
def test_the_trained_network_is_the_one_that_would_be_written(family):
    import torch

    from tokenloupe.inference.network import load_network
    from tokenloupe.inference.new_rows import with_rows
    from tokenloupe.inference.training import trainable

    plan = make_plan(Recipe(tiny_model(family), (Term("zzyzx"),), "random"))
    network, rows, size = load_network(plan.recipe.model), initial_rows(plan), plan.edit.base.size
    ids, mask = trainable.padded(network, plan.edit.tokenizer.encode_ids(["take zzyzx now", "a zzyzx"]))
    live = trainable.TrainableRows(network, size, [token.id for token in plan.edit.tokens], rows, None)
    is_t5 = family == "unigram"
    ours = live.run(trainable.encoder_states if is_t5 else trainable.head_states, ids, mask)
    ours = ours[0] if is_t5 else live.logits(ours[0])
    with with_rows(network, size, rows):
        theirs = (network.get_encoder() if is_t5 else network)(input_ids=ids, attention_mask=mask)[0][0]
    assert ids.max() >= size and torch.allclose(ours, theirs[:, : ours.shape[1]], atol=1e-4)


def test_an_encoder_trains_with_masked_tokens():
    wanted = Recipe(tiny_model("wordpiece"), (Term("metformin"), Term("zzyzx")), data=DATA)
    result = refine(wanted, QUICK)
    assert result.training.unseen == ("zzyzx",) and result.control and result.rows.bias is not None
    assert not np.allclose(result.rows.embedding[0], initial_rows(make_plan(wanted)).embedding[0])


def test_progress_time_left_and_cancel():
    curves = []
    with pytest.raises(Cancelled), progress.listen(None, curves.append, lambda: len(curves) == 3):
        refine(recipe(), Settings(passages=4))
    assert curves[-1].seconds_left > 0
    assert curves[-1].losses == pytest.approx(prepared().refined.training.losses[:3], abs=1e-3)  # seeded


def test_bad_training_says_why(monkeypatch):
    with pytest.raises(InputError, match=r"diverged|stopped being a number"):
        refine(recipe(), replace(QUICK, rate=1e4))
    with pytest.raises(InputError, match="needs a corpus"):
        refine(replace(recipe(), data=None), QUICK)
    with pytest.raises(InputError, match="None of the new terms occurs"):
        refine(Recipe(MODEL, (Term("zzyzx"),), data=DATA, whole_words=True), QUICK)
    monkeypatch.setattr("tokenloupe.inference.network.free_memory", lambda device: 1000)
    with pytest.raises(InputError, match=r"Training it needs about .* training script"):
        refine(recipe(), QUICK)


@pytest.mark.parametrize("kind", ["lora", "prefix"])
def test_an_adapter_reloads_and_has_a_control(kind, tmp_path):
    import peft
    import torch
    import transformers

    made = train_adapter(MODEL, expanded("trained"), DATA, kind, QUICK, 0, tmp_path / kind)
    found = evaluate(Request(MODEL, made.out, DATA, hold_out=True))
    assert made.reload_gap < 1e-4 and [each.method for each in found.trainings] == ["rows", kind]
    assert found.control.bits_per_byte != evaluation("trained").control.bits_per_byte
    base = transformers.AutoModelForCausalLM.from_pretrained(expanded("trained"), dtype=torch.float32)
    network, tokenizer = peft.PeftModel.from_pretrained(base, made.out), load_tokenizer(made.out)
    nats = 0
    for ids in tokenizer.encode_ids(held_out()):
        tokens = torch.tensor([[0, *ids]])
        nats += network(input_ids=tokens, attention_mask=tokens * 0 + 1, labels=tokens).loss.item() * len(ids)
    assert found.expanded.bits_per_byte == pytest.approx(nats / np.log(2) / found.bytes, rel=1e-4)
    assert found.expanded.bits_per_byte != evaluation("trained").expanded.bits_per_byte


def test_the_exported_script_trains_only_the_new_rows(tmp_path):
    folder, out = Path(expanded("trained")), tmp_path / "more"
    subprocess.run([sys.executable, folder / SCRIPT_NAME, DATA.path, out, "--steps", "3"], check=True)
    size = load_tokenizer(MODEL).size
    before, after = (np.array(load_checkpoint(each).embedding.stored) for each in (folder, out))
    assert np.array_equal(before[:size], after[:size]) and not np.array_equal(before[size:], after[size:])
    assert revert(str(out), tmp_path / "back").identical


def test_matching_pursuit_agrees_with_scikit_learn():
    from sklearn.linear_model import orthogonal_mp

    draw = np.random.default_rng(0)
    atoms, targets = draw.normal(size=(300, 40)).astype("f"), draw.normal(size=(5, 40)).astype("f")
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    chosen, weights = matching_pursuit(atoms, targets, 6)
    dense = np.zeros((5, 300))
    np.put_along_axis(dense, chosen, weights, 1)
    assert dense == pytest.approx(orthogonal_mp(atoms.T, targets.T, n_nonzero_coefs=6).T, abs=1e-3)


def test_a_donor_gives_back_nearly_the_rows_that_it_has():
    donated, trained = donate(recipe(), expanded("trained")), prepared().rows
    assert donated.terms == tuple(term.text for term in recipe().terms)
    plain = initial_rows(make_plan(recipe()))
    errors = [np.linalg.norm(rows.embedding - trained.embedding) for rows in (donated.rows, plain)]
    assert errors[0] < errors[1]
    with pytest.raises(InputError, match="none of the new terms"):
        donate(recipe(), MODEL)


def test_the_command_refines(cli, tmp_path):
    (terms := tmp_path / "terms.txt").write_text("osteoarthritis\nzzyzx\n")
    common = ("expand", MODEL, "--terms", terms, "--init", "mean", "--out", tmp_path / "out")
    assert "needs a corpus" in cli(*common, "--refine").err and not (tmp_path / "out").exists()
    result = cli(*common, "--data", DATA.path, "--adapter", "prefix", "--epochs", 1, "--json").json
    assert result["training"]["unseen"] == ["zzyzx"] and result["tokens"][0]["method"] == "given"
    assert Path(result["adapter"]["out"]) == tmp_path / "out-prefix"
