from importlib.resources import files

import numpy as np
import pytest

import real
from tokenloupe.api.vocabulary import family_card
from tokenloupe.core.reach import NEVER_IN_UTF8, unreachable
from tokenloupe.formats.loading import load_tokenizer
from vocabulary_models import MODEL, with_spec

MISTRAL = str(files("mistral_common") / "data" / "tokenizer.model.v1")


def findings(source):
    return {habit.topic: habit.finding for habit in family_card(source).habits}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (real.GPT2, {"Digits": "Irregular", "Spaces": "a token per space", "Unknown characters": "bytes"}),
        (real.SMOL, {"Digits": "One token per digit", "Spaces": "several to a token", "Markers": "nothing"}),
        (real.T5, {"Spaces": "collapse", "Line ends": "lost", "Unknown characters": "unknown token"}),
        (real.BERT_UNCASED, {"Case": "Case is lost, accents are lost", "Markers": "[CLS] before and [SEP]"}),
    ],
)
def test_probes_find_each_familys_known_habits(name, expected):
    found = findings(real.model_folder(name))
    assert {topic: found[topic] for topic in expected if expected[topic] not in found[topic]} == {}


def test_habits_follow_the_files_and_not_the_family(tmp_path):
    def edit(spec):
        split = {"type": "Split", "pattern": {"Regex": r"\d"}, "behavior": "Isolated", "invert": False}
        spec["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": [split, spec["pre_tokenizer"]]}
        spec["normalizer"] = {"type": "Replace", "pattern": {"Regex": r"[^\x00-\x7f]"}, "content": ""}

    before, after = findings(MODEL), findings(with_spec(tmp_path / "edited", edit))
    assert before["Digits"] != after["Digits"] == "One token per digit"
    assert before["Unknown characters"] != after["Unknown characters"] == "Dropped without a trace"


def test_the_card_lists_stages_specials_and_scripts():
    card = family_card(MISTRAL)
    assert (card.family, card.size, card.stages["Model"]) == ("SentencePiece BPE", 32_000, ("BPE",))
    assert card.special_tokens == {0: "<unk>", 1: "<s>", 2: "</s>"}
    assert list(card.covered_scripts)[:3] == ["Latin", "Cyrillic", "Han"]


def test_gpt2s_only_unreachable_tokens_are_the_bytes_that_utf8_lacks():
    tokenizer = load_tokenizer(real.model_folder(real.GPT2))
    found = {tokenizer.token_bytes(i) for i in np.flatnonzero(unreachable(tokenizer)).tolist()}
    assert found == {bytes([byte]) for byte in NEVER_IN_UTF8}


@pytest.mark.parametrize(
    ("name", "known"),
    [(real.BERT, "[unused1]"), (real.T5, "▁Its"), (MISTRAL, "<0x41>")],
    ids=["bert", "t5", "mistral"],
)
def test_no_token_of_real_text_is_called_unreachable(name, known):
    tokenizer = load_tokenizer(name if name == MISTRAL else real.model_folder(name))
    texts = [file.read_text(encoding="utf-8") for file in sorted(real.shared_data("flores").glob("*.dev"))]
    lines = [line for text in texts for line in text.splitlines()[:400]]
    produced = np.unique(np.concatenate(tokenizer.encode_ids(lines)))
    mask = unreachable(tokenizer)
    assert [tokenizer.piece(i) for i in produced[mask[produced]].tolist()] == []
    assert mask[tokenizer.backend.token_to_id(known)]
