"""The promises of an export, judged after a reload by tokenizers and transformers themselves."""

import json
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import tokenizers
import torch
from transformers import AutoTokenizer

from expansion_cases import FAMILIES, auto_class, export, tiny_model
from tokenloupe.expansion.corpus import general_text
from tokenloupe.expansion.plan import make_plan
from tokenloupe.expansion.recipe import Recipe, Term
from tokenloupe.expansion.review import review
from tokenloupe.expansion.rows import initial_rows
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.inference.network import load_network
from tokenloupe.inference.new_rows import with_rows

WORDS = (
    "humerus", "drenal", "Ménière", "µmol", "HbA1c", "E11.9", "get_user_id", "heart failure",
    "heart failure clinic", "糖尿病", "鼹鼠", "гипертония", "มะเร็งปอด", "Crohn's",
)  # fmt: skip
MARKER = "<|tool|>"


@pytest.fixture(scope="module", params=FAMILIES)
def case(request, tmp_path_factory):
    return expanded(request.param, tmp_path_factory.getbasetemp())


@cache
def expanded(family, root):
    source, out = tiny_model(family), root / f"expanded {family}"
    recipe = Recipe(source, (*map(Term, WORDS), Term(MARKER, "special")), "weighted")
    result = export(recipe, out)
    return SimpleNamespace(
        family=family,
        source=source,
        out=out,
        recipe=recipe,
        result=result,
        ids={token.term: token.id for token in result.batch.tokens if token.role == "term"},
        old=load_tokenizer(source).backend,
        plain=tokenizers.Tokenizer.from_file(str(out / "tokenizer.json")),
        auto=AutoTokenizer.from_pretrained(out),
    )


def encode(case, text):
    ids = case.plain.encode(text, add_special_tokens=False).ids
    assert case.auto.encode(text, add_special_tokens=False) == ids, text
    return ids


def test_no_term_is_skipped_and_the_export_verifies(case):
    assert not case.result.batch.skipped
    assert [check for check in case.result.verification.checks if check.problem] == []


def test_no_old_id_moves(case):
    old = case.old.get_vocab().items()
    assert old <= case.plain.get_vocab().items() and old <= case.auto.get_vocab().items()
    assert len(case.auto) == len(old) + len(case.result.batch.tokens)
    before = AutoTokenizer.from_pretrained(case.source)
    assert (case.auto.pad_token_id, case.auto.eos_token_id) == (before.pad_token_id, before.eos_token_id)
    assert dict(case.auto("Good morning")) == dict(before("Good morning"))


def test_each_term_is_one_token_with_no_stray_space_and_decodes_to_itself(case):
    left, right = encode(case, "the"), encode(case, "the was")[1:]
    for term in WORDS:
        assert encode(case, f"the {term} was") == [*left, case.ids[term], *right], term
        text = f"the {term}, and more"
        decoded = case.plain.decode(encode(case, text))
        if case.family == "wordpiece":
            assert "".join(decoded.split()) == "".join(case.old.normalizer.normalize_str(text).split())
        else:
            assert decoded == (text.replace("µ", "μ") if case.family == "unigram" else text)
    assert case.ids["糖尿病"] in encode(case, "a 糖尿病") and len(encode(case, "(糖尿病)")) == 3
    assert case.ids[MARKER] in encode(case, f"a{MARKER}b")
    assert case.ids[MARKER] in case.auto.all_special_ids


def test_other_words_keep_their_split_or_are_listed(case, tmp_path):
    kept = ["adrenal", "adrenaline", "heart of a failure", "a  b   failure"]
    words = ["humeruses", "HbA1cs", "E11.91", "heart failures", *kept]
    (tmp_path / "data.txt").write_text("".join(f"the {word} and the humerus, too\n" for word in words))
    changes = review(
        Recipe(case.source, case.recipe.terms, data=DataSource(str(tmp_path / "data.txt")))
    ).changes

    def differs(text):
        return case.plain.encode(text).ids != case.old.encode(text).ids

    changed = {word for word in words if differs(f"the {word}")}
    assert {change.text for change in changes if not change.is_general} == changed
    assert changed and not changed & set(kept)
    general = [line for line in general_text() if differs(line)]
    assert general == [line for line in general_text() if any(c.text in line for c in changes)]
    assert len(general) <= 4


def test_old_rows_are_bit_identical_and_the_model_runs_as_previewed(case):
    before = auto_class(case.family).from_pretrained(case.source)
    after, report = auto_class(case.family).from_pretrained(case.out, output_loading_info=True)
    assert not any(report.values()) and after.dtype == before.dtype
    size, rows = case.result.batch.tokens_before, after.get_input_embeddings().weight.shape[0]
    assert rows == after.config.vocab_size == max(len(case.auto), before.config.vocab_size)
    for name, old in before.state_dict().items():
        assert torch.equal(after.state_dict()[name][:size], old[:size]), name

    plan = make_plan(case.recipe)
    ids = torch.tensor([encode(case, f"the {' and '.join(WORDS)} {MARKER}")])
    inputs = {"input_ids": ids} | ({"decoder_input_ids": ids} if case.family == "unigram" else {})
    network = load_network(case.source)
    untouched = network.get_input_embeddings().weight.clone()
    with torch.inference_mode(), with_rows(network, list(plan.edit.places), initial_rows(plan)):
        assert torch.allclose(network(**inputs).logits, after.float()(**inputs).logits, atol=5e-3)
    assert torch.equal(network.get_input_embeddings().weight, untouched)


def test_every_new_row_is_written_in_embedding_head_and_bias(case):
    before, after = (auto_class(case.family).from_pretrained(f).float() for f in (case.source, case.out))
    is_tied = after.get_output_embeddings().weight is after.get_input_embeddings().weight
    for token in case.result.batch.tokens:
        places = np.arange(len(token.old_ids)) * (token.term != MARKER)
        reading, writing = (
            torch.tensor(slope * places).float().softmax(0)
            for slope in ((1, 1) if is_tied else (2, -2 * (token.role != "helper")))
        )
        pairs = [
            (n.get_input_embeddings().weight for n in (before, after)),
            (n.get_output_embeddings().weight for n in (before, after)),
        ]
        if case.family == "wordpiece":
            pairs.append(network.get_output_embeddings().bias for network in (before, after))
        for weights, (old, new) in zip((reading, writing, writing), pairs, strict=False):
            assert torch.allclose(new[token.id], weights @ old[list(token.old_ids)], atol=5e-4)


@pytest.mark.parametrize("family", ["byte-level padded", "unigram"])
def test_a_second_batch_stacks_on_the_first(family, tmp_path, tmp_path_factory):
    case = expanded(family, tmp_path_factory.getbasetemp())
    result = export(
        Recipe(str(case.out), tuple(map(Term, ("humerus", "kidney stone", "tachycardic")))), tmp_path
    )
    assert result.verification.passed
    assert [item.term for item in result.batch.skipped] == ["humerus"]
    assert len(json.loads((tmp_path / "tokenloupe-manifest.json").read_text())["batches"]) == 2
    assert sorted(file.name for file in (tmp_path / "tokenloupe").iterdir()) == ["undo-1.zip", "undo-2.zip"]
    auto = AutoTokenizer.from_pretrained(tmp_path)
    text = f"the {' and '.join(WORDS)} {MARKER}"
    assert auto.encode(text, add_special_tokens=False) == encode(case, text)
    assert len(auto.encode("a kidney stone", add_special_tokens=False)) == len(encode(case, "a")) + 1
