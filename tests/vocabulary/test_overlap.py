from importlib.resources import files

import numpy as np
import pytest
import sentencepiece

import real
from tokenloupe.api.vocabulary import compare_vocabularies
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.vocabulary.overlap import ABSENT, Status
from tokenloupe.vocabulary.table import FILTERS, IN_B, build_table
from tokenloupe.vocabulary.traits import KINDS, SCRIPTS
from vocabulary_models import MODEL, OTHER, shifted_from, source, with_spec

MISTRAL = str(files("mistral_common") / "data" / "tokenizer.model.v1")


def test_gpt2_and_mistral_overlap_as_tiktoken_and_sentencepiece_decode_them(cli):
    from tiktoken.load import data_gym_to_mergeable_bpe_ranks

    folder = real.model_folder(real.GPT2)
    ranks = data_gym_to_mergeable_bpe_ranks(str(folder / "merges.txt"), str(folder / "vocab.json"))
    gpt2 = set(ranks) | {b"<|endoftext|>"}
    pieces = sentencepiece.SentencePieceProcessor(model_file=MISTRAL)
    mistral = {
        bytes.fromhex(piece[3:5]) if pieces.is_byte(i) else piece.replace("▁", " ").encode()
        for i, piece in enumerate(map(pieces.id_to_piece, range(len(pieces))))
    }
    result = cli("vocab", folder, MISTRAL, "--json").json
    counts = result["shared"], result["only_a"], result["only_b"]
    assert counts == (len(gpt2 & mistral), len(gpt2 - mistral), len(mistral - gpt2))
    assert result["shared"] == pytest.approx(21_240, abs=20)


def test_roberta_has_all_of_gpt2s_tokens_at_other_ids():
    a, b = (real.model_folder(name) for name in (real.GPT2, real.ROBERTA))
    vocabulary_a, vocabulary_b = (load_tokenizer(folder).backend.get_vocab() for folder in (a, b))
    overlap = compare_vocabularies(a, b)
    assert (overlap.shared, overlap.only_a, overlap.only_b) == (50_257, 0, 8)
    assert overlap.same_id == len(vocabulary_a.items() & vocabulary_b.items())


def test_a_word_is_one_token_in_every_family():
    for other in (OTHER, MISTRAL):
        table = build_table(source(MODEL), source(other))
        (entry,) = np.flatnonzero(table.a_ids == load_tokenizer(MODEL).backend.token_to_id("Ġthe"))
        assert load_tokenizer(other).piece(table.b_ids[entry]) == ("the" if other == OTHER else "▁the")


def test_a_fallback_byte_is_a_second_spelling_and_every_id_is_listed_once():
    table = build_table(source(MODEL), source(MISTRAL))
    assert sorted(table.b_ids[table.b_ids != ABSENT]) == list(range(32_000))
    status_of = dict(zip(table.b_ids.tolist(), table.statuses.tolist(), strict=True))
    to_id = load_tokenizer(MISTRAL).backend.token_to_id
    assert (status_of[to_id("A")], status_of[to_id("<0x41>")]) == (Status.MOVED, Status.SECOND_SPELLING)
    itself = compare_vocabularies(MISTRAL, MISTRAL)
    assert (itself.moved, itself.only_a, itself.only_b) == (0, 0, 0)


def test_the_summary_names_a_shift_and_a_growth(tmp_path):
    shifted = compare_vocabularies(MODEL, with_spec(tmp_path / "shifted", shifted_from(6000)))
    assert (shifted.same_id, shifted.moved, shifted.only_b) == (6000, 144, 1)
    assert "shifts 144 of them by +1, from ID 6,000 on" in shifted.summary
    grown = compare_vocabularies(MODEL, with_spec(tmp_path / "grown", shifted_from(6144)))
    assert grown.summary == "grown keeps all of model's tokens at the same IDs, and adds 1 token."


def test_kinds_scripts_and_special_tokens():
    table = build_table(None, source(MISTRAL))
    described = {
        table.texts.label(i): (KINDS[table.kinds[i]], SCRIPTS[table.scripts[i]]) for i in range(len(table))
    }
    assert described["·the"] == ("Word start", "Latin")
    assert described["ing"] == ("Word piece", "Latin")
    assert described["·на"] == ("Word start", "Cyrillic")
    assert described["的"] == ("Word piece", "Han")
    assert described["7"] == ("Number", "No letters")
    assert described["····"][0] == "Whitespace"
    assert described["<E4>"][0] == "Partial bytes"
    assert described["</s>"] == ("Special", "No letters")
    assert table.b_ids[FILTERS["special"](table)].tolist() == [0, 1, 2]
    assert set(table.special.tolist()) == {0, IN_B}


def test_the_command_prints_a_table_and_refuses_a_bad_source(cli, tmp_path):
    assert "WordPiece" in cli("vocab", MODEL, OTHER).out
    refused = cli("vocab", MODEL, tmp_path)
    assert (refused.code, refused.out) == (2, "")
    assert str(tmp_path) in refused.err
