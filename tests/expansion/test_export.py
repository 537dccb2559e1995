import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from expansion_cases import export, tiny_model
from tokenloupe.core.errors import InputError
from tokenloupe.expansion.manifest import MANIFEST_NAME, Decision, batches_of
from tokenloupe.expansion.order import Order
from tokenloupe.expansion.plan import make_plan
from tokenloupe.expansion.recipe import Recipe, Start, Term
from tokenloupe.expansion.rows import initial_rows
from tokenloupe.expansion.undo import read_undo
from tokenloupe.expansion.verify import verify
from tokenloupe.expansion.workflow import SCRIPT_NAME, list_files
from tokenloupe.formats.loading import load_checkpoint
from tokenloupe.formats.writer import TensorEdit, write_checkpoint

TERMS = (Term("metacarpophalangeal"), Term("E11.9", start=Start("copy", (4675,))), Term("puerperium"))


@pytest.fixture(scope="module")
def recipe():
    return Recipe(tiny_model("byte-level padded"), TERMS, "random", seed=7)


@pytest.fixture(scope="module")
def exported(recipe, tmp_path_factory):
    return export(recipe, tmp_path_factory.mktemp("expanded"))


def test_the_outline_is_what_gets_written(recipe, exported):
    planned, out = list_files(Order(recipe)), Path(exported.out)
    sizes = {p.relative_to(out).as_posix(): p.stat().st_size for p in out.rglob("*") if p.is_file()}
    assert {name: size for name, size, _ in planned.files} == sizes | {MANIFEST_NAME: 0}
    assert planned.left_out == exported.left_out == ()
    assert (planned.growth.parameters_added, planned.growth.padding_reused) == (0, len(exported.batch.tokens))


def test_the_manifest_is_enough_to_replay_and_to_undo(recipe, exported, tmp_path):
    (batch,) = batches_of(exported.out)
    assert batch == exported.batch and batch.padding_overwritten == tuple(t.id for t in batch.tokens)
    replayed = export(batch.recipe(recipe.model), tmp_path / "again").batch
    assert (replayed.grown_tensors, replayed.files) == (batch.grown_tensors, batch.files)

    undo = read_undo(Path(exported.out, batch.undo))
    edits = {
        name: TensorEdit(batch.rows_before, dict(zip(batch.padding_overwritten, rows, strict=True)))
        for name, rows in undo.padding.items()
    }
    files = {**undo.files, batch.undo: None, MANIFEST_NAME: None}
    write_checkpoint(exported.out, tmp_path / "undone", edits=edits, files=files)

    def contents(folder):
        tensors = {name: value.tobytes() for name, value in load_file(folder / "model.safetensors").items()}
        return tensors | {p.name: p.read_bytes() for p in folder.iterdir() if p.suffix != ".safetensors"}

    assert contents(tmp_path / "undone") == contents(Path(recipe.model))


def test_decisions_and_the_script_are_honoured(recipe, tmp_path):
    rows = initial_rows(make_plan(recipe))
    decisions = {"metacarpophalangeal": Decision("rejected", "too rare"), "puerperium": Decision("approved")}
    batch = export(recipe, tmp_path, decisions=decisions, with_script=True).batch
    assert SCRIPT_NAME in batch.files and read_undo(tmp_path / batch.undo).files[SCRIPT_NAME] is None
    assert {token.term for token in batch.tokens} == {"E11.9", "puerperium"}
    for token in batch.tokens:
        expected = rows.embedding[rows.pieces.index(token.piece)]
        assert np.allclose(load_checkpoint(tmp_path).embedding.row(token.id), expected, atol=1e-3)
    assert batches_of(str(tmp_path))[0].decisions == decisions


@pytest.mark.parametrize(
    ("tensor", "row", "check"),
    [("embed_in", 5, "old-rows"), ("embed_in", 50277, "new-rows"), ("layers.0.mlp", 0, "other-tensors")],
)
def test_verification_notices_changed_weights(exported, tmp_path, tensor, row, check):
    write_checkpoint(exported.out, tmp_path, edits={}, files={})
    tensors = load_file(tmp_path / "model.safetensors")
    tensors[next(name for name in tensors if tensor in name)][row] += 1
    save_file(tensors, tmp_path / "model.safetensors")
    assert [c.name for c in verify(str(tmp_path), with_transformers=False).checks if c.problem] == [check]


def test_verification_notices_the_old_tokenizer_and_a_strange_manifest(recipe, exported, tmp_path):
    old = {
        name: Path(recipe.model, name).read_bytes() for name in ("tokenizer.json", "tokenizer_config.json")
    }
    write_checkpoint(exported.out, tmp_path, edits={}, files=old)
    assert {c.name for c in verify(str(tmp_path)).checks if c.problem} == {
        "terms",
        "shapes",
        "files",
        "loaders",
    }
    for manifest, cause in (
        ({"version": 99}, "version 99"),
        ({"version": 1, "batches": [{}]}, "not a manifest"),
    ):
        (tmp_path / MANIFEST_NAME).write_text(json.dumps(manifest))
        with pytest.raises(InputError, match=cause):
            verify(str(tmp_path))


def test_a_term_that_only_autotokenizer_would_split_is_added_another_way(tmp_path):
    source = tiny_model("byte-level tied")
    spec = json.loads(Path(source, "tokenizer.json").read_text())
    spec["pre_tokenizer"]["use_regex"] = False  # GPT-2's class puts its own splitting back
    write_checkpoint(source, tmp_path / "in", edits={}, files={"tokenizer.json": json.dumps(spec)})
    recipe = Recipe(str(tmp_path / "in"), (Term("E11.9"),))
    assert make_plan(recipe).edit.tokens[-1].piece == "ĠE11.9"
    result = export(recipe, tmp_path / "out")
    assert [token.piece for token in result.batch.tokens] == [" E11.9"] and result.verification.passed


def test_whole_words_survive_autotokenizer(tmp_path):
    result = export(Recipe(tiny_model("byte-level tied"), TERMS[::2], whole_words=True), tmp_path)
    assert [token.piece for token in result.batch.tokens] == ["Ġmetacarpophalangeal", "Ġpuerperium"]
    assert result.verification.passed


def test_a_model_with_too_few_rows_is_sent_to_doctor(recipe, tmp_path):
    embedding = load_checkpoint(recipe.model).roles.embeddings[0]
    write_checkpoint(recipe.model, tmp_path, edits={embedding: TensorEdit(50000)}, files={})
    with pytest.raises(InputError, match="Doctor"):
        make_plan(replace(recipe, model=str(tmp_path)))
