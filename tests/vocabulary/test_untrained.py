import numpy as np
import pytest

import real
from tokenloupe.api.vocabulary import find_untrained
from tokenloupe.core.errors import InputError
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.vocabulary.occurrences import find_occurrences
from tokenloupe.vocabulary.repetition import FAILS_BELOW, Repetitions, ask_to_repeat
from vocabulary_models import MODEL, OTHER, source, with_rows

# Verified by Land and Bartolo, "Fishing for Magikarp" (2024).
PUBLISHED = {
    40241, 30905, 39752, 40240, 30898, 45544, 36173, 30212, 42089, 30897, 30208, 23090, 37574,
    31573, 14827, 42066, 9364, 39749, 39142, 39714, 40219, 30899, 13150, 17629, 39655,
}  # fmt: skip


def test_gpt2s_published_tokens_are_among_the_first_28(cli):
    tokens = cli("untrained", real.model_folder(real.GPT2), "-k", 28, "--json").json["tokens"]
    assert len(tokens) == 28
    assert {token["id"] for token in tokens if token["suspect"]} >= PUBLISHED
    assert [token["score"] for token in tokens] == sorted(token["score"] for token in tokens)
    assert {token["id"]: token["text"] for token in tokens}[36173] == " RandomRedditor"


def test_an_untied_head_is_scored_by_the_input_norm():
    from safetensors.numpy import load_file

    folder = real.model_folder(real.PYTHIA)
    result = find_untrained(folder, k=300)
    norms = np.linalg.norm(
        load_file(folder / "model.safetensors")["gpt_neox.embed_in.weight"].astype(float), axis=1
    )
    assert result.method == "input-norm"
    assert [token.score for token in result.tokens] == pytest.approx(
        [norms[t.id] for t in result.tokens], 1e-4
    )
    near_zero = {token.id for token in result.tokens if norms[token.id] < 0.01}
    assert len(near_zero) > 200
    assert near_zero <= set(result.suspect_ids) < {token.id for token in result.tokens}
    assert max(result.suspect_ids) < load_tokenizer(folder).size  # padding rows are no tokens


def test_unused_rows_are_derived_for_a_vocabulary_without_bytes():
    result = find_untrained(real.model_folder(real.BERT), k=20)
    assert result.method == "unused-direction"
    assert all(token.text.startswith("[unused") for token in result.tokens)


def test_planted_rows_come_first_and_broken_ones_do_no_harm(tmp_path):
    unused = load_tokenizer(MODEL).id_of_bytes(b"\xff")

    def edit(rows):
        rows[3000], rows[3001], rows[3002], rows[3003] = 0, rows[unused], np.nan, np.inf
        return rows

    ids = [token.id for token in find_untrained(with_rows(tmp_path / "m", edit), k=10_000).tokens]
    assert ids[:2] == [3000, 3001]
    assert not {0, 1, 2, unused, 3002, 3003} & set(ids)


def test_a_tokenizer_that_does_not_fit_is_called_out():
    assert "does not match" in find_untrained(MODEL, tokenizer=OTHER).summary


def test_the_scan_counts_as_the_tokenizer_does(tmp_path):
    lines = ["Nothing here.", "A hospital, and one more hospital.", "The last hospital."]
    (tmp_path / "corpus.txt").write_text("\n".join(lines))
    hospital, dog = map(load_tokenizer(MODEL).find, (" hospital", " dog"))
    scan = find_occurrences(source(MODEL), DataSource(str(tmp_path / "corpus.txt")), [hospital, dog])
    assert (scan.times(hospital), scan.times(dog), scan.found[hospital].first_document) == (3, 0, 2)
    assert scan.found[hospital].excerpt == lines[1]
    assert (
        scan.summary([hospital, dog]) == "1 under-trained token occurs in your 3 documents, 3 times in all."
    )


def test_the_command_scans_a_corpus_and_refuses_an_empty_one(cli, tmp_path):
    worst = find_untrained(MODEL, k=1).tokens[0]
    (tmp_path / "corpus.txt").write_text(f"a{worst.text}\n")
    (listed,) = cli("untrained", MODEL, "-k", 1, "--data", tmp_path / "corpus.txt", "--json").json["tokens"]
    assert (listed["id"], listed["occurrences"]) == (worst.id, 1)
    assert "In the data" in cli("untrained", MODEL, "--data", tmp_path / "corpus.txt").out
    (tmp_path / "empty.txt").touch()
    refused = cli("untrained", MODEL, "--data", tmp_path / "empty.txt")
    assert refused.code == 2
    assert "empty" in refused.err


def test_gpt2_repeats_ordinary_words_and_not_its_glitch_tokens():
    folder = str(real.model_folder(real.DISTILGPT2))
    glitch, hospital = 36173, 4436
    test = ask_to_repeat(folder, source(folder), [glitch, hospital])
    assert test.probabilities[glitch] < FAILS_BELOW < test.probabilities[hospital]
    assert test.summary.startswith("The model cannot repeat 1 of the 2 tokens")


def test_a_model_that_repeats_nothing_proves_nothing():
    assert "tells nothing" in Repetitions({7: 0.0}, controls=20, controls_passed=3).summary


def test_an_encoder_is_not_asked_to_repeat():
    with pytest.raises(InputError, match="Only a decoder"):
        find_untrained(real.model_folder(real.BERT), repeat=True)
