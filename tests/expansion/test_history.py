import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from expansion_cases import export, tiny_model
from proof_cases import MODEL, expanded
from tokenloupe.api.proof import expansion_history, replay, revert
from tokenloupe.core.errors import InputError
from tokenloupe.expansion.manifest import MANIFEST_NAME, Decision
from tokenloupe.expansion.recipe import Recipe, Term
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
from tokenloupe.formats.writer import TensorEdit, model_folder, write_checkpoint


def add(model, out, *terms, **options):
    export(Recipe(str(model), tuple(map(Term, terms)), "weighted"), out, **options)
    return out


def contents(source):
    """Every tensor's bytes, and every other file's."""
    folder = model_folder(str(source))
    tensors = {
        name: (t.dtype, t.shape, t.array().tobytes()) for name, t in load_checkpoint(folder).tensors.items()
    }
    paths = [path for path in folder.rglob("*") if path.is_file() and ".safetensors" not in path.name]
    return tensors, {path.relative_to(folder): path.read_bytes() for path in paths}


def fine_tuned(source, out):
    checkpoint = load_checkpoint(source)
    edit = TensorEdit(len(checkpoint.embedding), {5: np.ones(checkpoint.embedding.width, np.float32)})
    write_checkpoint(str(source), out, edits={checkpoint.roles.embeddings[0]: edit}, files={})
    return out


@pytest.mark.parametrize("family", ["byte-level padded", "wordpiece"])
def test_reverting_two_batches_needs_no_original(family, tmp_path):
    original = shutil.copytree(tiny_model(family), tmp_path / "original")
    first = add(original, tmp_path / "1", "zzyzx", "atorvastatin")
    second, expected = add(first, tmp_path / "2", "lisinopril"), [contents(first), contents(original)]
    shutil.rmtree(original), shutil.rmtree(first)
    assert [entry.is_intact for entry in expansion_history(second).entries] == [True, True]
    for left, before in zip((1, 0), expected, strict=True):
        result = revert(second, tmp_path / f"back-{left}")
        assert result.identical and result.batches_left == left and contents(result.out) == before
        second = result.out


def test_history_and_revert_after_training(cli, tmp_path):
    trained = fine_tuned(expanded("trained"), tmp_path / "trained")
    (entry,) = expansion_history(trained).entries
    assert entry.is_trained and len(entry.changed_tensors) == 1 and not entry.changed_files
    assert all("".join(each.before) == each.label.replace(" ", "") for each in entry.retokenized)
    assert "Changed: 1 tensor" in cli("history", trained).out
    result = cli("revert", trained, "--out", tmp_path / "back")
    assert result.code == 0 and "1 tensor cannot be restored" in result.out
    assert contents(tmp_path / "back")[1] == contents(MODEL)[1]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda m: m.update(version=99), "Update tokenloupe"),
        (lambda m: m["batches"][0].update(rows_before=6150), "was edited"),
        (lambda m: m["batches"][0]["tokens"].pop(), "was edited"),
        (lambda m: m["batches"][0].update(undo="../elsewhere.zip"), "was edited"),
        (
            lambda m: m["batches"][0]["files"].update({"tokenloupe/undo-1.zip": "0"}),
            "does not match its hash",
        ),
        (lambda m: m["batches"][0].pop("source"), "not a manifest"),
        (lambda m: m["batches"][0]["extras"]["meaning"].update(budget="soon"), "not a manifest"),
        (lambda m: m.update(batches=[]), "nothing to revert"),
    ],
)
def test_an_edited_manifest_loses_nothing(edit, cause, cli, tmp_path):
    folder = shutil.copytree(expanded("weighted"), tmp_path / "model")
    edit(manifest := json.loads((folder / MANIFEST_NAME).read_bytes()))
    (folder / MANIFEST_NAME).write_text(json.dumps(manifest))
    result = cli("revert", folder, "--out", tmp_path / "out")
    assert (
        result.code == 2 and cause in result.err and [path.name for path in tmp_path.iterdir()] == ["model"]
    )


def test_a_manifest_names_no_folder_and_doctor_still_finds_the_base(tmp_path, monkeypatch):
    from tokenloupe.api.doctor import diagnose

    base = shutil.copytree(model_folder(MODEL), tmp_path / "secret-project" / "base")
    donor = add(base, tmp_path / "secret-project" / "donor", "zzyzx")
    monkeypatch.chdir(tmp_path)
    out = add("secret-project/base", tmp_path / "out", "zzyzx", donor=str(donor))
    assert "secret-project" not in (out / MANIFEST_NAME).read_text()
    assert diagnose(out, quick=True).base == str(base)
    assert replay(out, MODEL, tmp_path / "again").verification.passed
    monkeypatch.setenv("TOKENLOUPE_HOME", str(tmp_path / "colleague"))
    assert diagnose(out, quick=True).base is None


def test_replay_gives_the_same_ids_on_newer_weights(tmp_path):
    decisions = {"lisinopril": Decision("approved", "fine"), "warfarin": Decision("rejected")}
    stacked = add(expanded("reading"), tmp_path / "2", "lisinopril", "warfarin", "zzyzx", decisions=decisions)
    newer = fine_tuned(MODEL, tmp_path / "newer")
    result = replay(stacked / MANIFEST_NAME, newer, tmp_path / "out")
    assert result.verification.passed and result.batches == 2 and "not checked" in result.notes[0]
    assert load_tokenizer(result.out).all_bytes == load_tokenizer(stacked).all_bytes
    assert (load_checkpoint(result.out).embedding.row(5) == 1).all()
    assert expansion_history(result.out).entries[1].rejected == ("warfarin",)
    assert not list(Path(result.out).glob(".*"))
    with pytest.raises(InputError, match="not the one that the manifest started from"):
        replay(stacked, tiny_model("wordpiece"), tmp_path / "other")
