import math
from dataclasses import replace

import numpy as np
import pytest

import real
from expansion_cases import export, tiny_model
from proof_cases import DATA, MODEL, evaluation, expanded, held_out, recipe
from tokenloupe.core.errors import InputError
from tokenloupe.expansion import watch
from tokenloupe.expansion.evaluation.evaluate import EvaluationRequest, evaluate, retrieval_of
from tokenloupe.expansion.evaluation.results import RelativeChange
from tokenloupe.expansion.evaluation.statistics import ratio_interval
from tokenloupe.expansion.evaluation.verdict import judged
from tokenloupe.expansion.meaning.results import Meaning
from tokenloupe.expansion.recipe import Recipe, Start, Term
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.formats.writer import model_folder


def test_the_command_counts_bits_as_transformers_does(cli, tmp_path):
    import torch
    import transformers

    documents = [*held_out()[:6], " ".join(held_out())]  # the last is longer than the context
    (data := tmp_path / "held.txt").write_text("\n".join(documents), encoding="utf-8")
    options = ("--price", 2, "--prompt", "She takes metformin", "--report", tmp_path / "r.html", "--json")
    result = cli("evaluate", MODEL, expanded("trained"), "--data", data, *options).json
    for side, source in (("base", MODEL), ("expanded", expanded("trained"))):
        folder, nats, tokens = model_folder(source), 0, 0
        network = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        for ids in transformers.AutoTokenizer.from_pretrained(folder)(
            documents, add_special_tokens=False
        ).input_ids:
            full, tokens, done = torch.tensor([0, *ids]), tokens + len(ids), 1
            while done < len(full):
                start = 0 if done == 1 else done - 128
                window = full[start : start + 257]
                log_p = network(window[None, :-1]).logits[0].log_softmax(-1).gather(1, window[1:, None])
                nats, done = nats - log_p[done - start - 1 :].sum().item(), start + len(window)
        assert result[side]["tokens"] == tokens and len(ids) > 256
        size = sum(len(text.encode()) for text in documents)
        assert result[side]["bits_per_byte"] == pytest.approx(nats / math.log(2) / size, rel=1e-4)
    assert result["cost"]["after"] == pytest.approx(2000 * (1 - result["saved"]))
    assert [each["prompt"] for each in result["prompts"]] == ["She takes metformin"]
    assert "She takes metformin" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_a_bad_expansion_reads_as_bad():
    found = evaluation("bad")
    assert found.tone == "bad" and found.verdict.startswith("Do not use") and found.risks
    assert found.tokens[0].drift == max(token.drift or 0 for token in found.tokens)


def test_good_bits_do_not_excuse_a_leak_or_a_broken_measure():
    found = replace(
        evaluation("trained"), quality=RelativeChange(-0.05, (-0.06, -0.04)), drift=0.3, meanings=()
    )
    for status, tone in (("kept", "good"), ("untried", "warning"), ("lost", "bad"), ("loops", "bad")):
        asked = judged(replace(found, meanings=(Meaning("femur", "kept"), Meaning("humerus", status))))
        assert asked.tone == tone and ("“humerus”" in asked.verdict) == (tone != "good")
    assert judged(found).tone == "good"
    assert [judged(replace(found, harm=replace(found.harm, leak=leak))).tone for leak in (0.01, 0.2)] == [
        "warning",
        "bad",
    ]
    assert judged(replace(found, quality=RelativeChange(math.nan, None))).tone == "bad"
    assert "due to the training" in " ".join(
        judged(replace(found, control_quality=RelativeChange(-0.07, None))).risks
    )
    assert "does not pay" in judged(replace(found, saved=0.0)).verdict


def test_a_model_against_itself_changes_nothing():
    found = evaluate(EvaluationRequest(MODEL, MODEL, DATA, limit=6))
    assert found.quality == RelativeChange(0, (0, 0)) and found.harm.leak == found.harm.words_changed == 0
    assert (
        all(sample.before == sample.after for sample in found.harm.samples) and found.harm.samples[0].before
    )


def test_the_interval_covers_the_truth_about_as_often_as_it_says():
    draw = np.random.default_rng(0)
    intervals = [ratio_interval(draw.normal(2, 1, 40), np.ones(40), 0) for _ in range(30)]
    assert 25 <= sum(low <= 2 <= high for low, high in intervals) <= 30
    assert np.mean([high - low for low, high in intervals]) == pytest.approx(2 * 1.96 / 40**0.5, rel=0.15)


def test_bad_input(cli, tmp_path):
    (few := tmp_path / "few.txt").write_text("one line\nanother line")
    for arguments, cause in (
        ((MODEL, expanded("trained"), "--data", few, "--hold-out"), "too little text to hold"),
        ((expanded("trained"), MODEL, "--data", few), "original first"),
        ((MODEL, tiny_model("wordpiece"), "--data", few), "do not have the IDs"),
        ((MODEL, MODEL, "--data", few, "--report", "r.docx"), ".html or .pdf"),
        ((MODEL, MODEL, "--data", few, "--price", "nan"), "price"),
    ):
        result = cli("evaluate", *arguments)
        assert result.code == 2 and cause in result.err


def test_an_encoder_gets_masked_token_loss(tmp_path):
    model = tiny_model("wordpiece")
    export(Recipe(model, (Term("metformin"),)), tmp_path / "out")
    found = evaluate(EvaluationRequest(model, str(tmp_path / "out"), DATA, limit=10))
    assert found.base.bits_per_byte is None and found.retrieval is None
    assert found.base.masked_loss == pytest.approx(math.log(30522), rel=0.03)  # an untrained network


def test_a_retrieval_encoder_is_told_to_re_index(tmp_path):
    real.model_folder(real.MINILM)
    export(replace(recipe(), model=real.MINILM, method="transformers"), tmp_path / "out")
    found = evaluate(EvaluationRequest(real.MINILM, str(tmp_path / "out"), DATA, limit=40, budget=0))
    assert found.retrieval.advice == "re-index" and found.retrieval.moved > 0.02 and found.tone != "good"
    vectors = np.random.default_rng(0).normal(size=(50, 8))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    assert retrieval_of(vectors, vectors).advice == "no need"


def test_watched_neighbours_and_directions_raise_questions():
    real.model_folder(real.DISTILGPT2)
    tokenizer = load_tokenizer(real.DISTILGPT2)
    copies = {"zorblat": " homicide", "quenvix": " Actress", "plimwad": " table"}
    terms = tuple(Term(term, start=Start("copy", (tokenizer.find(old),))) for term, old in copies.items())
    nowhere = watch.Direction("nowhere", (("xqzzyv", "vvqxzk"),))
    lists = watch.Lists(("Murder",), (watch.DEFAULT_LISTS.directions[0], nowhere))
    found = watch.ask(Recipe(real.DISTILGPT2, terms, "weighted"), lists)
    concerns = {question.term: " ".join(question.concerns) for question in found.tokens}
    assert "“murder”" in concerns["zorblat"] and "“she” (gender)" in concerns["quenvix"]
    assert not concerns["plimwad"] and found.unusable == ("nowhere",)


def test_the_watch_list_does_not_flag_by_chance():
    real.model_folder(real.DISTILGPT2)
    text = real.shared_data("flores/hin_Deva.devtest").read_text(encoding="utf-8")
    terms = [*map(Term, sorted(set(text.split()))[1000:1500])]
    tokenizer = load_tokenizer(real.DISTILGPT2)
    for word in (
        "hotel",
        "river",
        "table",
        "engine",
        "yellow",
        "Tuesday",
        "music",
        "garden",
        "camera",
        "salt",
    ):
        terms.append(Term(f"zq{word}", start=Start("copy", (tokenizer.find(f" {word}"),))))
    found = watch.ask(Recipe(real.DISTILGPT2, tuple(terms), "weighted"), watch.DEFAULT_LISTS).tokens
    assert len(found) > 480 and [question.term for question in found if question.concerns] == []


def test_the_lists_are_the_users(monkeypatch, tmp_path):
    monkeypatch.setenv("TOKENLOUPE_HOME", str(tmp_path))
    watch.save_lists(lists := watch.Lists(("é",), watch.parse_directions("size: big/small, huge / tiny")))
    assert watch.saved_lists() == lists
    with pytest.raises(InputError, match="not a direction"):
        watch.parse_directions("size: big")
