import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tokenloupe.core.errors import InputError
from tokenloupe.vocabulary import search
from tokenloupe.vocabulary.packed import Packed, TokenTexts
from tokenloupe.vocabulary.search import find_ids, find_regex, find_text

TOKENS = TokenTexts.of([b" Parisian", b" paris", b"is", " ÉTÉ".encode(), b"\xe4", "·".encode(), b" 42"])
few_bytes = st.text("ab", max_size=4).map(str.encode)


@given(st.lists(few_bytes, max_size=8), few_bytes)
def test_the_packed_search_equals_a_plain_loop(items, needle):
    assert Packed.of(items).containing(needle).tolist() == [
        i for i, item in enumerate(items) if needle in item
    ]


@pytest.mark.parametrize(
    ("query", "found"),
    [("PARIS", [1, 0]), ("été", [3]), ("·par", [1, 0]), ("Ġpar", [1, 0]), ("isis", []), ("\ud800", [])],
)
def test_text_ignores_case_and_lists_the_shortest_first(query, found):
    assert find_text(TOKENS, query).tolist() == found


@pytest.mark.parametrize(
    ("query", "found"),
    [("5", [0, 2]), ("6 - 7", [1]), ("1,200", [2]), ("1000-", [2]), ("5,6", [0, 1, 2]), ("99", [])],
)
def test_ids_match_in_any_column(query, found):
    assert find_ids(query, np.array([5, 6, 1200]), np.array([-1, 7, 5])).tolist() == found


def test_a_regex_sees_real_spaces():
    assert find_regex(TOKENS.exact, r"^ (\d+|\p{Lu}+)$").tolist() == [3, 6]


def test_bad_queries_say_what_is_wrong(monkeypatch):
    with pytest.raises(InputError, match="not an ID"):
        find_ids("the", np.arange(3))
    with pytest.raises(InputError, match="not a valid regular expression"):
        find_regex(TOKENS.exact, "(")
    with pytest.raises(InputError, match="too large"):
        find_regex(TOKENS.exact, "((a{99}){99}){99}")
    monkeypatch.setattr(search, "MAX_REGEX_SECONDS", 0.02)
    with pytest.raises(InputError, match="takes too long"):
        find_regex(Packed.of([b"a" * 60 + b"!"]), "(a|aa)+$")
