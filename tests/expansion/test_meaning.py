"""Asking the model about each term. The judge is what the written model says under transformers."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import real
import tokenloupe
from answers import answer, load
from expansion_cases import export
from proof_cases import DATA, MODEL, QUICK
from tokenloupe.core import progress
from tokenloupe.expansion.meaning import budget
from tokenloupe.expansion.meaning.results import loops
from tokenloupe.expansion.order import Order
from tokenloupe.expansion.recipe import Recipe, Start, Term
from tokenloupe.expansion.review import review
from tokenloupe.expansion.workflow import Step, Workflow, preview, write
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
from tokenloupe.formats.writer import TensorEdit, model_folder, write_checkpoint

WORDS = ("senatorial", "lawmakers", "taxpayer", "farmland", "seaport", "wartime")


def test_a_chat_model_loses_a_terms_meaning_with_a_blend_and_that_is_told(tmp_path, monkeypatch):
    """That the default keeps it takes minutes to show: see benchmarks/test_quality.py."""
    monkeypatch.setattr("tokenloupe.expansion.trial._GENERAL_PARAGRAPHS", 1)
    source, question = real.model_folder(real.SMOL_INSTRUCT), "What are the symptoms of COVID-19?"
    lost = tokenloupe.expand(source, ["COVID-19"], out=tmp_path, init="weighted")
    assert lost.tone == "bad" and lost.training is None and "COVID" not in answer(lost.out, question)
    (meaning,) = lost.meanings
    assert meaning.before == answer(source, meaning.question)
    assert meaning.after == answer(lost.out, meaning.question)


@torch.no_grad()
def test_the_answer_drift_is_the_kl_that_transformers_gives(tmp_path, monkeypatch):
    monkeypatch.setattr("tokenloupe.inference.recording._LIKELIEST", 10**6)
    result = export(Recipe(MODEL, (Term("lawmakers"),), "mean"), tmp_path, budget=1)
    (old, before), (new, after) = load(model_folder(MODEL)), load(tmp_path)
    firsts, drifts = torch.tensor([token.old_ids[0] for token in result.batch.tokens]), []
    for question in ("What is lawmakers?", "Give me one fact about lawmakers."):
        prompt = old.apply_chat_template(
            [{"role": "user", "content": question}], add_generation_prompt=True, tokenize=False
        )
        ids = torch.tensor([old.encode(prompt)])
        said = before.generate(ids, max_new_tokens=28, do_sample=False)[0, ids.shape[1] :].tolist()
        said = said[: said.index(0)] if 0 in said else said
        p, q = (
            network(torch.tensor([[*tokenizer.encode(prompt), *said]]))
            .logits[0, -len(said) - 1 :]
            .softmax(-1)
            for tokenizer, network in ((old, before), (new, after))
        )
        q = q[:, : len(old)].index_add(1, firsts, q[:, len(old) :])
        drifts.append((p * (p.log() - q.log())).sum(1).mean().item())
    assert result.prepared.meanings["lawmakers"].answer_drift == pytest.approx(np.mean(drifts), rel=0.05)


def test_prove_finds_a_loop_in_a_model_that_another_tool_trained(tmp_path):
    batch = export(Recipe(MODEL, (Term("lawmakers"),)), tmp_path / "sound").batch
    token_id, checkpoint = batch.forms[0].id, load_checkpoint(tmp_path / "sound")
    loud = 3 * checkpoint.embedding.row(load_tokenizer(MODEL).find(" the"))
    edits = {checkpoint.roles.embeddings[0]: TensorEdit(batch.rows_after, {token_id: loud})}
    write_checkpoint(
        str(tmp_path / "sound"), tmp_path / "loops", edits=edits, files={"tokenloupe-manifest.json": None}
    )
    assert answer(tmp_path / "loops", "What is lawmakers?").count("lawmakers") > 5
    found = tokenloupe.evaluate(MODEL, tmp_path / "loops", DATA.path, limit=5)
    assert found.tone == "bad" and "loops on “lawmakers”" in found.verdict
    unasked = tokenloupe.evaluate(MODEL, tmp_path / "sound", DATA.path, limit=5, budget=0)
    assert unasked.tone != "good" and "“lawmakers” was not tried" in " ".join(unasked.risks)


def test_only_repeating_that_the_original_does_not_do_is_a_loop():
    plain, stuttering, circling = list(range(28)), [1, 99, 2, 3, 99, 4, 99, 99, 99], [5, 6, 7] * 9
    assert loops(plain, stuttering, {99}, drifts=False) and not loops(
        stuttering, stuttering, {99}, drifts=True
    )
    assert loops(plain, circling, {99}, drifts=True) and not loops(plain, circling, {99}, drifts=False)
    assert not loops(plain, [1, 99, 2, 3, 99, *range(10, 20), 99], {99}, drifts=True)


def test_terms_beyond_the_budget_are_named_and_a_larger_one_goes_on(monkeypatch):
    monkeypatch.setattr(budget, "asking_pace", lambda _: budget.Pace("Asking", 2, 0, 1))
    clock = iter(range(0, 10**6, 2))
    monkeypatch.setattr(budget, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    order = Order(Recipe(MODEL, tuple(map(Term, WORDS))), distils=False, budget=0.075)
    short = preview(order)
    assert short.unasked == list(WORDS[2:]) and short.verdict.tone != "good"
    assert "“seaport” and “wartime” were not tried" in short.verdict.sentence
    longer = preview(replace(order, budget=10), short)
    assert not longer.unasked and longer.meanings[WORDS[0]] is short.meanings[WORDS[0]]


def test_terms_added_after_training_are_not_written_random_under_a_green_verdict(tmp_path):
    flow = Workflow(
        model=MODEL, typed="\n".join(WORDS[:2]), start=Start("random"), refines=True, settings=QUICK
    )
    flow.is_ready = True

    def check():
        assert flow.furthest is Step.CHECK
        flow.take_review(flow.to_review(), review(*flow.to_review()))

    check()
    flow.take_rows(first := preview(flow.order(), until="distil"))
    assert flow.prepared is first
    flow.typed = "\n".join(WORDS)
    check()
    assert flow.prepared is None and "Random rows" in flow.risk
    flow.take_rows(write(flow.order(), tmp_path / "trained", flow.earlier))
    made = flow.exported.prepared
    assert set(made.rounds) == set(WORDS) and flow.furthest is Step.PROVE
    assert np.array_equal(made.rows.embedding[: len(first.rows.pieces)], first.rows.embedding)

    flow.refines = False
    assert flow.exported is None and "Random rows" in flow.risk
    verdict = write(flow.order(), tmp_path / "random", flow.earlier).verdict
    assert verdict.tone == "bad" and "random rows" in verdict.sentence
    found = tokenloupe.evaluate(MODEL, tmp_path / "random", DATA.path, limit=5, budget=0)
    assert found.tone == "bad" and found.random_terms == WORDS


def test_an_encoder_decoder_is_judged_by_its_answers_too():
    recipe = Recipe(str(real.model_folder(real.FLAN)), (Term("tachycardia"),), "mean")
    (meaning,) = preview(Order(recipe)).meanings.values()
    assert "tachycardia" in meaning.before and "tachycardia" not in meaning.after
    assert meaning.answer_drift > 0.2 and meaning.tone != "good"


def test_nothing_unchecked_is_green():
    described = Recipe(MODEL, (Term("zzyzx", meaning="war"),))
    assert "only checked for loops" in (verdict := preview(Order(described)).verdict).sentence
    assert verdict.tone == "warning"
    with progress.listen(on_partial=(partials := []).append):
        assert preview(Order(Recipe(MODEL, (Term(WORDS[0]),))), until="distil").verdict.tone == "good"
    assert all(each.verdict.tone != "good" for each in partials if not isinstance(each, list))
    assert preview(Order(replace(described, method="mean"))).meanings["zzyzx"].status != "described"
    marker = Recipe(MODEL, (Term("<|a|>", "special"),), "transformers")
    assert preview(Order(marker)).verdict.tone != "good"
    assert tokenloupe.expand(MODEL, ["the"], ask=True).tone != "good"


def test_a_default_expansion_is_distilled_and_replays_to_the_same_rows(cli, tmp_path):
    (terms := tmp_path / "terms.txt").write_text("osteoarthritis\nlawmakers\n")
    common = ("expand", MODEL, "--terms", terms, "--json")
    named = cli(*common, "--init", "reading", "--out", tmp_path / "named").json
    dry = cli(*common, "--dry-run", "--refine", "--ask").json
    default = cli(*common, "--out", tmp_path / "out").json
    assert named["training"] is dry["training"] is None and named["meanings"] == dry["meanings"]
    before, after = (sum(each["badness"] for each in run["meanings"]) for run in (named, default))
    assert default["training"] and after < before
    tokenloupe.replay(tmp_path / "out", MODEL, tmp_path / "again")
    rows = (load_checkpoint(tmp_path / name).embedding.take(slice(6144, None)) for name in ("out", "again"))
    assert np.allclose(*rows, atol=2e-3)


def test_a_word_that_a_helper_now_cuts_is_asked_about_and_named():
    from tokenloupe.expansion.meaning.examiner import examining
    from tokenloupe.expansion.meaning.prompts import Subject
    from tokenloupe.expansion.meaning.relatives import common_words, completions, relatives_among
    from tokenloupe.expansion.meaning.verdict import findings
    from tokenloupe.expansion.plan import make_plan
    from tokenloupe.expansion.rows import initial_rows

    real.model_folder(real.SMOL_INSTRUCT)
    plan = make_plan(Recipe(real.SMOL_INSTRUCT, (Term("cholecystitis"),), "weighted"))
    edit, words = plan.edit, common_words(["No cholecystitis, so no cholecystectomy; the cholera is over."])
    relatives = relatives_among(words, edit.tokenizer, dict.fromkeys(edit.places, "cholecystitis"))
    assert list(relatives["cholecystitis"]) == ["cholecystectomy"]
    subject = Subject("cholecystitis", edit.forms["cholecystitis"], relatives=relatives["cholecystitis"])
    with examining(plan) as examiner:
        stems = [token.old_ids for token in edit.tokens if token.role == "helper"]
        assert "cholecystectomy" in completions(examiner.original, edit.base, stems)
        assert sum("cholecystectomy" in prompt.text for prompt in examiner.prompter.practice(subject, 9)) == 3
        assert examiner.prompter.questions(subject)[-1].question == "What is cholecystectomy?"
        [meaning] = examiner.ask([subject], initial_rows(plan))
    assert meaning.tone != "good"
    [(_, tone, clause)] = findings([replace(meaning, status="drifts", relative="cholecystectomy")])
    assert tone == "warning" and "spelt like “cholecystitis”" in clause
