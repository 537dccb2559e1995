"""A tokenizer opened in a hurry answers as the whole `tokenizers` pipeline does."""

import json

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

import real
from tokenizer_samples import TRICKY, package_file, random_texts
from tokenloupe.core import outline, pipeline
from tokenloupe.core.errors import InputError
from tokenloupe.core.pipeline import outlines_first
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.formats.tokenizers.sidecars import added_token


@pytest.fixture(autouse=True)
def nothing_built(monkeypatch):
    monkeypatch.setattr(pipeline, "_built", {})


def hurried_and_whole(spec_json):
    pipeline._built.clear()
    with outlines_first():
        hurried = Tokenizer("hurried", spec_json)
    pipeline._built.clear()
    return hurried, Tokenizer("whole", spec_json)


def is_built(tokenizer):
    return tokenizer._pipeline.outline is None


def tokens(tokenizer, text, special_tokens=False):
    found = tokenizer.encode(text, special_tokens)
    return found.ids.tolist(), found.starts.tolist(), found.ends.tolist(), found.inserted.tolist()


def real_spec(name):
    if name == "Llama 3":
        return load_tokenizer(
            f"{package_file('llama_models', 'llama3/tokenizer.model')}#family=llama3"
        ).spec_json
    if name == "Mistral":
        return load_tokenizer(package_file("mistral_common", "data/tokenizer.model.v1")).spec_json
    if name == "indented":
        return json.dumps(json.loads(tokenizers.Tokenizer.from_str(real_spec(real.GPT2)).to_str()), indent=2)
    return (real.model_folder(name) / "tokenizer.json").read_text("utf-8")


@pytest.mark.parametrize(
    "name",
    [real.GPT2, real.ROBERTA, real.PYTHIA, real.SMOL, real.T5, real.XLMR, "Llama 3", "Mistral", "indented"],
)
def test_real_tokenizers_give_the_same_tokens_and_vocabulary_without_being_built(name):
    hurried, whole = hurried_and_whole(real_spec(name))
    added = " x".join(token.content for token in list(whole.added.values())[:30])
    for special_tokens, text in enumerate((" ".join(TRICKY), added + "".join(random_texts(60)))):
        assert tokens(hurried, text, bool(special_tokens)) == tokens(whole, text, bool(special_tokens))
    for fact in ("size", "family", "spelling", "unknown_id", "special_ids", "added"):
        assert getattr(hurried, fact) == getattr(whole, fact)
    for token_id in (*range(0, whole.size + 2, 37), *whole.added):
        assert (hurried.piece(token_id), hurried.label(token_id)) == (
            whole.piece(token_id),
            whole.label(token_id),
        )
        raw = whole.token_bytes(token_id) or b"none"
        assert hurried.id_of_bytes(raw) == whole.id_of_bytes(raw)
    assert not is_built(hurried)


def spec(model, added=()):
    return json.dumps({"added_tokens": [added_token(*each) for each in added], "model": model})


@st.composite
def small_specs(draw):
    """Letters that JSON uses for itself, characters without a piece, and merges of stand-ins."""
    pieces = [*'ab"],\\', "<unk>", *draw(st.sampled_from([[], ["<0x7A>"]]))]
    merges = []
    for _ in range(draw(st.integers(1, 25))):
        merges.append([draw(st.sampled_from(pieces)), draw(st.sampled_from(pieces))])
        pieces = list(dict.fromkeys([*pieces, "".join(merges[-1])]))
    model = {"byte_fallback": draw(st.booleans())}
    if draw(st.booleans()):
        scored = [[piece, -draw(st.integers(1, 40))] for piece in pieces]
        model |= {"type": "Unigram", "unk_id": pieces.index("<unk>"), "vocab": scored}
    else:
        model |= {
            "type": "BPE",
            "unk_token": draw(st.sampled_from([None, "<unk>"])),
            "fuse_unk": draw(st.booleans()),
            "ignore_merges": draw(st.booleans()),
            "vocab": {piece: at for at, piece in enumerate(pieces)},
            "merges": merges if draw(st.booleans()) else list(map(" ".join, merges)),
        }
    return spec(model, draw(st.sampled_from([[], [("bz", len(pieces))], [("bz", 99), ("a", 0)]])))


@settings(max_examples=400)
@given(small_specs(), st.text('aab"],\\zé', max_size=30))
def test_any_small_tokenizer_gives_the_same_tokens(spec_json, text):
    hurried, whole = hurried_and_whole(spec_json)
    assert (tokens(hurried, text), hurried.size) == (tokens(whole, text), whole.size)


def test_a_long_text_builds_the_whole():
    hurried, whole = hurried_and_whole(real_spec(real.GPT2))
    text = "a hospital " * outline._MOST_CHARACTERS
    assert tokens(hurried, text) == tokens(whole, text)
    assert is_built(hurried)


def test_a_fault_that_the_outline_cannot_see_is_raised_by_the_whole_and_by_every_later_load(tmp_path):
    model = {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b", "x y"]}
    (path := tmp_path / "tokenizer.json").write_text(spec(model))
    with outlines_first():
        hurried = load_tokenizer(path)
    for use in (lambda: hurried.backend, lambda: load_tokenizer(path)):
        with pytest.raises(InputError, match=r"tokenizer\.json: It is not a valid tokenizer"):
            use()
