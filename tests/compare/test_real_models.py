"""Every model against the `tokenizers` library and a brute-force search of its safetensors file."""

import numpy as np
import pytest
import tokenizers
from safetensors import safe_open

import tokenloupe
from real import FLAN, MODELS, PYTHIA, model_folder
from tokenloupe.compare.samples import SAMPLES, sample_text

TEXT = "\r\n".join(map(sample_text, SAMPLES)) + "  a  1 \xa0"
EMBEDDINGS = (
    "wte.weight",
    "word_embeddings.weight",
    "shared.weight",
    "embed_in.weight",
    "embed_tokens.weight",
)


def library(folder):
    reference = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    reference.no_padding()
    reference.no_truncation()
    return reference


def stored(folder, suffixes):
    with safe_open(folder / "model.safetensors", "pt") as file:
        return file.get_tensor(next(name for name in file.keys() if name.endswith(suffixes))).float().numpy()  # noqa: SIM118


def brute_force(rows, row, real_rows):
    cosines = np.einsum("ij,j->i", rows, rows[row], dtype=np.float64) / np.sqrt(
        np.einsum("ij,ij->i", rows, rows)
    )
    cosines /= np.linalg.norm(rows[row])
    best = [int(other) for other in np.argsort(-cosines[:real_rows]) if other != row][:10]
    return best, cosines[best]


@pytest.mark.parametrize("repo", MODELS)
def test_ids_rows_and_neighbours(repo):
    folder = model_folder(repo)
    reference = library(folder)
    for special in (False, True):
        side = tokenloupe.compare_tokenizers(folder, folder, TEXT, model=folder, special_tokens=special).a
        expected = reference.encode(TEXT, add_special_tokens=special)
        assert [(token.id, token.piece) for token in side.tokens] == [
            (at, reference.id_to_token(at)) for at in expected.ids
        ]
    assert side.fit.verdict == "fits"
    assert {token.row for token in side.tokens} == {"right"}

    found = tokenloupe.neighbours(folder, " hospital")
    best, cosines = brute_force(stored(folder, EMBEDDINGS), found.id, reference.get_vocab_size())
    assert [near.id for near in found.neighbours] == best
    assert [near.score for near in found.neighbours] == pytest.approx(cosines, abs=1e-5)


@pytest.mark.parametrize(("repo", "name"), [(FLAN, "lm_head.weight"), (PYTHIA, "embed_out.weight")])
def test_an_untied_head_has_its_own_neighbours(repo, name):
    folder = model_folder(repo)
    found = tokenloupe.neighbours(folder, " hospital", matrix="output")
    best, _ = brute_force(stored(folder, name), found.id, library(folder).get_vocab_size())
    assert [near.id for near in found.neighbours] == best
