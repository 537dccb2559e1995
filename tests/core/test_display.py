import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tokenloupe.core.display import isolate, readable, show_token


@pytest.mark.parametrize(
    ("token", "shown"),
    [
        (b" hospital", "·hospital"),
        (b"\r\n\t", "<CR>↵→"),
        (b" \xf0\x9f", "·<F0><9F>"),
        ("\u200d\xa0\u202e", "<ZWJ><NBSP><RLO>"),
        ("\u0301", "◌\u0301"),
        ("\x1b[31m", "<ESC>[31m"),
        (b"", "<empty>"),
    ],
)
def test_tokens_are_legible(token, shown):
    assert show_token(token) == shown


@given(st.one_of(st.binary(), st.text()))
def test_no_invisible_character_survives(token):
    assert not {unicodedata.category(char) for char in show_token(token)} & {
        "Cc",
        "Cf",
        "Cs",
        "Zs",
        "Zl",
        "Zp",
    }


def test_readable_text_keeps_whitespace_and_only_right_to_left_text_is_isolated():
    assert readable(b" a\n\xff") == " a\n<FF>"
    assert (isolate("abc"), isolate("שלום")) == ("abc", "\u2068שלום\u2069")
