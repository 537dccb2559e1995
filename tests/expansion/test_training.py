import runpy
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from expansion_cases import export, tiny_model
from proof_cases import DATA, MODEL, QUICK, evaluation, expanded, held_out, recipe, trained
from tokenloupe.core import progress
from tokenloupe.core.errors import Cancelled, InputError
from tokenloupe.expansion.adapters import train_adapter
from tokenloupe.expansion.control import control_name
from tokenloupe.expansion.donor import donate, matching_pursuit
from tokenloupe.expansion.evaluation.evaluate import EvaluationRequest, evaluate
from tokenloupe.expansion.history.revert import revert
from tokenloupe.expansion.meaning.examiner import Examiner
from tokenloupe.expansion.order import Order
from tokenloupe.expansion.passages import cut
from tokenloupe.expansion.plan import make_plan
from tokenloupe.expansion.recipe import Recipe, Term
from tokenloupe.expansion.rows import initial_rows
from tokenloupe.expansion.verify import verify
from tokenloupe.expansion.workflow import SCRIPT_NAME, preview
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer


def refine(wanted, settings):
    return preview(Order(wanted, refine=settings), until="distil")


def test_training_lowers_drift_and_changes_only_the_new_rows():
    before, after = evaluation("reading"), evaluation("trained")
    assert after.drift < before.drift and not [each for each in after.meanings if each.status == "loops"]
    assert after.quality.share < 0 and after.harm.leak < 0.005
    assert verify(expanded("trained"), with_transformers=False).passed


def test_training_never_sees_the_held_out_lines(monkeypatch):
    seen, passage = [], Examiner.passage
    monkeypatch.setattr(Examiner, "passage", lambda *given: seen.append(given[1].text) or passage(*given))
    made = refine(replace(recipe(), terms=recipe().terms[:2]), replace(QUICK, passages=40))
    corpus = Path(DATA.path).read_text(encoding="utf-8")
    assert made.training.is_split and sum(text in corpus for text in seen) > 4
    assert not set(seen) & {part for line in held_out() for part in cut(line)}


def test_a_stored_control_is_still_evaluated(tmp_path):
    folder, size = shutil.copytree(expanded("weighted"), tmp_path / "model"), load_tokenizer(MODEL).size
    ids = load_tokenizer(MODEL).encode_ids([" the and"])[0]
    np.savez(folder / control_name(size), version=1, ids=ids, embedding=np.zeros((2, 128), np.float32))
    assert (
        evaluate(EvaluationRequest(MODEL, str(folder), DATA, limit=8, budget=0)).control_quality.share > 0.01
    )


@pytest.mark.parametrize("text", ["one two " * 100, "語" * 500, "", "x" * 900 + " y"])
def test_cutting_loses_nothing(text):
    parts = list(cut(text))
    assert "".join(parts) == text and max(len(part.encode()) for part in parts) <= 210


@pytest.mark.parametrize("family", ["byte-level padded", "wordpiece", "unigram"])
def test_the_trained_network_is_the_one_that_would_be_written(family):
    import torch

    from tokenloupe.inference import passes
    from tokenloupe.inference.network import load_network
    from tokenloupe.inference.new_rows import with_rows
    from tokenloupe.inference.training import trainable

    plan = make_plan(Recipe(tiny_model(family), (Term("zzyzx"),), "random"))
    network, rows, size = load_network(plan.recipe.model), initial_rows(plan), plan.edit.base.size
    ids, mask = passes.padded(network, plan.edit.tokenizer.encode_ids(["take zzyzx now", "a zzyzx"]))
    live = trainable.TrainableRows(network, size, list(plan.edit.places), rows, [0], None)
    is_t5 = family == "unigram"
    ours = live.run(passes.encoder_states if is_t5 else passes.head_states, ids, attention_mask=mask)
    ours = ours[0] if is_t5 else live.logits(ours[0])
    with with_rows(network, list(plan.edit.places), rows):
        theirs = (network.get_encoder() if is_t5 else network)(input_ids=ids, attention_mask=mask)[0][0]
    assert ids.max() >= size and torch.allclose(ours, theirs[:, : ours.shape[1]], atol=1e-4)


@pytest.mark.parametrize("family", ["wordpiece", "unigram"])
def test_an_encoder_is_distilled(family):
    wanted = Recipe(tiny_model(family), (Term("metformin"), Term("zzyzx")), "random", data=DATA)
    before, after = preview(Order(wanted)), refine(wanted, replace(QUICK, epochs=8))
    assert after.training.unseen == ("zzyzx",)
    for term, meaning in after.meanings.items():
        assert meaning.distilled and meaning.reading_drift < before.meanings[term].reading_drift


def test_a_cancel_writes_nothing_and_a_seed_fixes_the_rows(tmp_path):
    wanted, steps = replace(recipe(), terms=recipe().terms[:2]), []

    def is_distilling():
        return any(step.message.startswith("Distilling") and step.done > 0 for step in steps)

    with pytest.raises(Cancelled), progress.listen(steps.append, None, is_distilling):
        export(wanted, tmp_path / "out", refine=QUICK, budget=10)
    assert "left" in steps[-1].message and not list(tmp_path.iterdir())
    once, again = (refine(wanted, QUICK).rows.embedding for _ in range(2))
    assert np.allclose(once, again, atol=1e-4)


def test_bad_training_says_why(monkeypatch):
    wanted = replace(recipe(), terms=recipe().terms[:2])
    with pytest.raises(InputError, match=r"diverged|stopped being a number"):
        refine(wanted, replace(QUICK, epochs=3, rate=1e4))
    monkeypatch.setattr("tokenloupe.inference.network.free_memory", lambda device: 1000)
    with pytest.raises(InputError, match=r"Training it needs about .* training script"):
        refine(wanted, QUICK)
    made = preview(Order(wanted), until="distil")  # unasked-for distilling does not stop an export
    assert "of memory" in made.verdict.sentence and made.verdict.tone != "good"


@pytest.mark.parametrize("kind", ["lora", "prefix"])
def test_an_adapter_reloads_and_has_a_control(kind, tmp_path):
    import peft
    import torch
    import transformers

    made = train_adapter(MODEL, expanded("trained"), DATA, kind, QUICK, 0, tmp_path / kind)
    found = evaluate(EvaluationRequest(MODEL, made.out, DATA, hold_out=True))
    assert made.reload_gap < 1e-4 and [each.method for each in found.trainings] == ["rows", kind]
    assert found.control.bits_per_byte != found.base.bits_per_byte and found.meanings[0].after
    base = transformers.AutoModelForCausalLM.from_pretrained(expanded("trained"), dtype=torch.float32)
    network, tokenizer = peft.PeftModel.from_pretrained(base, made.out), load_tokenizer(made.out)
    nats = 0
    for ids in tokenizer.encode_ids(held_out()):
        tokens = torch.tensor([[0, *ids]])
        nats += network(input_ids=tokens, attention_mask=tokens * 0 + 1, labels=tokens).loss.item() * len(ids)
    assert found.expanded.bits_per_byte == pytest.approx(nats / np.log(2) / found.bytes, rel=1e-4)
    assert found.expanded.bits_per_byte != evaluation("trained").expanded.bits_per_byte


def test_the_exported_script_trains_only_the_new_rows(tmp_path, monkeypatch):
    folder, out = Path(expanded("trained")), tmp_path / "more"
    monkeypatch.setattr("sys.argv", [SCRIPT_NAME, DATA.path, str(out), "--steps", "3"])
    runpy.run_path(str(folder / SCRIPT_NAME), run_name="__main__")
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
    donated, wanted = donate(make_plan(recipe()), expanded("trained")), trained().prepared.rows
    assert donated.terms == tuple(term.text for term in recipe().terms)
    plain = initial_rows(make_plan(replace(recipe(), method="weighted")))
    errors = [np.linalg.norm(rows.embedding - wanted.embedding) for rows in (donated.rows, plain)]
    assert errors[0] < errors[1]
    with pytest.raises(InputError, match="none of the new terms"):
        donate(make_plan(recipe()), MODEL)


def test_the_command_refines(cli, tmp_path):
    (terms := tmp_path / "terms.txt").write_text("osteoarthritis\nzzyzx\n")
    common = ("expand", MODEL, "--terms", terms, "--init", "mean", "--out", tmp_path / "out")
    assert "needs a corpus" in cli(*common, "--adapter", "lora").err and not (tmp_path / "out").exists()
    result = cli(
        *common, "--data", DATA.path, "--adapter", "prefix", "--passages", 4, "--epochs", 1, "--json"
    ).json
    assert result["training"]["unseen"] == ["zzyzx"] and result["tokens"][0]["method"] == "given"
    assert Path(result["adapter"]["out"]) == tmp_path / "out-prefix"
