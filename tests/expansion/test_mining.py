import re
from collections import Counter
from itertools import islice, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

import real
from expansion_cases import icd
from tokenloupe.core.errors import InputError
from tokenloupe.expansion.corpus import read_corpus, split_corpus
from tokenloupe.expansion.edit import edit_tokenizer
from tokenloupe.expansion.mining import mine
from tokenloupe.expansion.mining.pairs import PairMerger
from tokenloupe.expansion.occurrences import count_terms
from tokenloupe.expansion.plan import make_plan
from tokenloupe.expansion.recipe import Recipe
from tokenloupe.expansion.terms_file import read_terms_file, write_terms_file
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.loading import load_tokenizer


def mine_and_measure(repo, data, limit, mode="words", part="held_out"):
    source = str(real.model_folder(repo))
    mined = mine(source, data, limit, mode)
    edit = edit_tokenizer(load_tokenizer(source), [candidate.term for candidate in mined.candidates])
    assert not edit.skipped and len(edit.tokens) == mined.candidates[-1].rows
    lines = getattr(read_corpus(data), part)
    before, after = (sum(map(len, t.encode_ids(lines))) for t in (edit.base, edit.tokenizer))
    return mined, 1 - after / before


@pytest.mark.parametrize(
    ("repo", "mode", "at_least"),
    [
        (real.DISTILGPT2, "words", 0.095),
        (real.DISTILGPT2, "phrases", 0.15),
        (real.DISTILGPT2, "continue", 0.075),
        (real.T5, "continue", 0.15),
        (real.BERT_UNCASED, "words", 0.10),
    ],
)
def test_a_hundred_terms_save_what_was_predicted_on_held_out_lines(repo, mode, at_least):
    mined, saved = mine_and_measure(repo, icd(), 100, mode)
    assert len(mined.candidates) == 100 and saved >= at_least
    assert sum(c.saving for c in mined.candidates) / mined.corpus_tokens == pytest.approx(saved, rel=0.12)


def test_codes_identifiers_and_other_scripts_are_found(tmp_path):
    lines = [
        "code E11.9, then get_user_id(7) and 12345678.",
        "у пациента гипертония",
        "他患有糖尿病多年",
        "治疗糖尿病的药",
        "预防糖尿病很难",
    ]
    (tmp_path / "data.txt").write_text("\n".join(lines[:2] * 3 + lines[2:]), encoding="utf-8")
    mined, saved = mine_and_measure(real.GPT2, DataSource(str(tmp_path / "data.txt")), 20, part="mining")
    counts = {candidate.term.text: candidate.count for candidate in mined.candidates}
    assert counts.items() >= {"E11.9": 3, "get_user_id": 3, "гипертония": 3, "糖尿病": 3}.items()
    assert "12345678" not in counts and saved > 0.4


@pytest.mark.parametrize("name", ["terms.txt", "terms.csv"])
def test_a_terms_file_keeps_its_saving_without_the_corpus(tmp_path, name):
    source, lines = str(real.model_folder(real.GPT2)), ["Laceration of f(get_user_id) humerus"] * 3
    (tmp_path / "data.txt").write_text("\n".join(lines))
    mined = mine(source, DataSource(str(tmp_path / "data.txt")), 9)
    write_terms_file(tmp_path / name, [candidate.term for candidate in mined.candidates])
    edit = make_plan(Recipe(source, read_terms_file(tmp_path / name).terms)).edit
    assert len(edit.tokenizer.encode_ids(lines)[0]) == 7


def test_wordpiece_has_no_training_to_continue():
    with pytest.raises(InputError, match="Mine words instead"):
        mine(str(real.model_folder(real.BERT)), icd(), 5, "continue")


def test_the_parts_of_a_corpus_never_share_a_line_whatever_its_order():
    lines = [f"line {number}" for number in range(1000)]
    corpus, shuffled = split_corpus(lines), split_corpus(lines[::-1] + lines[:50])
    parts = [set(part) for part in (corpus.mining, corpus.trial, corpus.held_out)]
    assert sum(map(len, parts)) == len(set.union(*parts)) == 1000 and min(map(len, parts)) > 60
    assert set(shuffled.held_out) == parts[2]
    assert split_corpus(lines[:20] * 50).held_out == ()


@given(st.text("ab .\n", max_size=40), st.text("ab", min_size=1, max_size=3))
def test_counts_match_a_plain_search(text, term):
    found = count_terms(text, [term, term + "ab"], "literal")[term]
    assert found.spaced == len(re.findall(rf"(?<= ){term}\b", text))
    assert found.spaced + found.bare == len(re.findall(rf"\b{term}\b", text))


@given(st.dictionaries(st.text("abc", max_size=8).map(tuple), st.integers(1, 5), max_size=8))
def test_each_merge_is_the_commonest_pair_by_brute_force(words):
    spelt = {" " + "  ".join(word) + " ": count for word, count in words.items()}
    for (left, right), symbol, _ in islice(PairMerger(words, str.__add__).merges(1), 10):
        counts = Counter()
        for word, count in spelt.items():
            for pair in pairwise(word.split()):
                counts[pair] += count
        assert counts[left, right] == max(counts.values())
        spelt = {word.replace(f" {left}  {right} ", f" {symbol} "): count for word, count in spelt.items()}


@pytest.mark.parametrize(
    "name", ["terms", "terms.txt", "terms.csv", "terms.tsv", "terms.json", "terms.jsonl"]
)
@pytest.mark.parametrize("mode", ["phrases", "continue"])
def test_a_terms_file_reads_back(tmp_path, name, mode):
    (tmp_path / "data.txt").write_text("an E11.9 heart failure 糖尿病 humerus\n" * 5, encoding="utf-8")
    mined = mine(str(real.model_folder(real.GPT2)), DataSource(str(tmp_path / "data.txt")), 9, mode)
    terms = [candidate.term for candidate in mined.candidates]
    write_terms_file(tmp_path / name, terms)
    assert [(t.text, t.kind) for t in read_terms_file(tmp_path / name).terms] == [
        (t.text, t.kind) for t in terms
    ]


def test_a_large_corpus_of_one_line_is_kept_whole(monkeypatch):
    monkeypatch.setattr("tokenloupe.expansion.corpus.MAX_SAMPLE_CHARS", 100)
    assert len(split_corpus(["the same line"] * 200_000).mining) == 200_000
