import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

import real
from expansion_cases import mistral_file
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.expansion.corpus import general_text
from tokenloupe.expansion.edit import Form, broken_guarantees, edit_tokenizer
from tokenloupe.expansion.recipe import Term
from tokenloupe.formats.loading import load_tokenizer


def tokenizer(repo):
    return load_tokenizer(real.model_folder(repo))


def test_bad_terms_are_skipped_with_their_reasons():
    terms = {
        "": "blank",
        " \t": "blank",
        "hospital": "already one token",
        "ALS": "normaliser turns it into als",
        "hba1c": "same token as “HbA1c”",
        " HbA1c": "more than once",
        "\u200b": "removes all",
        "a [MASK]": "contains the special token",
        "[PAD]": "is the special token",
        "two\nlines": "more than one line",
        "\ud800": "not valid Unicode",
        "x" * 300: "longer than",
    }
    edit = edit_tokenizer(tokenizer(real.BERT_UNCASED), [Term("HbA1c"), *map(Term, terms)])
    assert [token.piece for token in edit.tokens] == ["hba1c"]
    assert [item.term for item in edit.skipped] == list(terms)
    assert all(terms[item.term] in item.reason for item in edit.skipped)


def test_a_form_that_would_not_decode_is_dropped():
    terms = [Term("Ménière's", variants=("Ménière's",)), Term("<|é|>", "special")]
    edit = edit_tokenizer(tokenizer(real.GPT2), terms)
    assert [token.piece for token in edit.tokens] == [" Ménière's"]
    assert "decode" in edit.dropped_variants[Form("Ménière's", "bare")]
    assert [item.term for item in edit.skipped] == ["<|é|>"]


def test_the_check_catches_the_usual_recipe():
    backend = tokenizers.Tokenizer.from_str(tokenizer(real.GPT2).spec_json)
    backend.add_tokens(["femur"])
    naive = Tokenizer("naive", backend.to_str())
    assert "· femur" in broken_guarantees(naive, {Form("femur"): 50257})[Form("femur")]


def test_whole_words_cost_one_row_each_and_change_no_other_word():
    base = tokenizer(real.GPT2)
    terms = [Term("ulcer"), Term("neoplasm", variants=("neoplasm",))]
    merged, whole = edit_tokenizer(base, terms), edit_tokenizer(base, terms, whole_words=True)
    others = [" ulceration neoplastic neoplasms"]
    assert len(whole.tokens) == 3 < len(merged.tokens)
    assert (
        whole.tokenizer.encode_ids(others) == base.encode_ids(others) != merged.tokenizer.encode_ids(others)
    )


def test_a_tokenizer_that_already_looks_words_up_needs_no_merges():
    base = edit_tokenizer(tokenizer(real.GPT2), [Term("ulcer")], whole_words=True).tokenizer
    edit = edit_tokenizer(base, [Term("metacarpophalangeal")], whole_words=True)
    assert [token.role for token in edit.tokens] == ["term"] and not edit.notes


def test_phrases_leave_other_text_alone_where_only_metaspace_splits():
    base = tokenizer(real.FLAN)
    edit = edit_tokenizer(base, [Term("tip of the spear"), Term("C++ (draft)")])
    assert len(edit.term_ids) == 2 and not edit.tokenizer.added.keys() - base.added.keys()
    assert edit.tokenizer.encode_ids(general_text()) == base.encode_ids(general_text())


def test_phrases_join_in_a_sentencepiece_file_without_a_change_of_class():
    edit = edit_tokenizer(load_tokenizer(mistral_file("tokenizer.model.v1")), [Term("heart failure")])
    assert [token.piece for token in edit.tokens] == ["▁heart▁failure"] and not edit.notes


@pytest.mark.parametrize("repo", [real.PYTHIA, real.BERT, real.T5])
@settings(max_examples=2)
@given(st.lists(st.text("abeé1._- 糖Ж", max_size=7), min_size=60, max_size=60))
def test_terms_that_overlap_in_every_way_are_each_one_token_or_skipped(repo, texts):
    base = tokenizer(repo)
    edit = edit_tokenizer(base, [Term(text) for text in texts])
    assert len(edit.term_ids) + len(edit.skipped) == len(texts)
    (lead,) = base.encode_ids(["the"])
    for term, token_id in edit.term_ids.items():
        assert edit.tokenizer.encode_ids([f"the {term}"]) == [[*lead, token_id]]
    assert all(edit.tokenizer.piece(i) == base.piece(i) for i in range(base.size - 200, base.size))
