import pytest

from tokenloupe.sources import Setup, TokenizerSource

CACHED = "/hub/models--org--gpt2/snapshots/"


@pytest.mark.parametrize(
    ("a", "b", "names"),
    [
        ("org/gpt2", "C:\\runs\\tuned\\", ["gpt2", "tuned"]),
        ("/one/final", "/two/final", ["one/final", "two/final"]),
        (CACHED + "a" * 40, "/runs/tuned/tokenizer.json", ["gpt2", "tuned/tokenizer.json"]),
        (CACHED + "a" * 40, CACHED + "b" * 40, ["gpt2@aaaaaaa", "gpt2@bbbbbbb"]),
        ("org/gpt2", "org/gpt2", ["A", "B"]),
        ("org/gpt2", "a\u202eb", ["gpt2", "a<RLO>b"]),
    ],
)
def test_names_are_short_and_tell_the_two_apart(a, b, names):
    assert list(Setup(TokenizerSource(a), TokenizerSource(b)).names.values()) == names


def test_two_readings_of_one_source_are_told_apart():
    setup = Setup(TokenizerSource("org/gpt2"), TokenizerSource("org/gpt2", "transformers"))
    assert setup.names == {"a": "gpt2", "b": "gpt2 via transformers"}
