import json
import shutil

import numpy as np
import pytest
import torch

import real
import tokenloupe
from expansion_cases import FAMILIES, auto_class, mistral_file, tiny_model
from reshaping_cases import auto_tokenizer, corpus, faults, flores, is_restored
from tiny_families import logits_after, save_tiny
from tokenloupe.corpus.samples import CLINICAL
from tokenloupe.expansion.corpus import everyday_english
from tokenloupe.expansion.recipe import Prune
from tokenloupe.expansion.reshaping.keeping import Keeping
from tokenloupe.expansion.reshaping.pruning import prune_edit, pruned, usage_of
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.formats.writer import model_folder
from tokenloupe.saving.renumbering import renumbered_config

TOY = "example:model"
ODD_TEXTS = ["Ménière's 🦜 µg", "\tdef f(x):\n  return {x}", "ZYXWV qqq 0x1F", "\x00\x7f \u200d"]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_pruned_model_is_the_original_on_its_corpus(family, tmp_path, cli):
    model, out, lines = tiny_model(family), tmp_path / "pruned", corpus().read_text().splitlines()
    result = cli("prune", model, "--data", corpus(), "--keep", 7000, "--out", out, "--json").json
    assert result["kept"] == 7000 and not any(check["problem"] for check in result["verification"]["checks"])
    assert not [
        each for each in result["runtimes"] if each["status"] == "differs" and not each["is_inherited"]
    ]
    if family in ("sentencepiece", "unigram"):
        assert {each["name"]: each["status"] for each in result["runtimes"]}["SentencePiece"] == "same"

    old, new = auto_tokenizer(model), auto_tokenizer(out)
    assert len(new) == 7000 and list(map(old.tokenize, lines)) == list(map(new.tokenize, lines))
    others = [
        *ODD_TEXTS,
        *(line for name in ("jpn_Jpan", "rus_Cyrl", "deu_Latn") for line in flores(f"{name}.dev")[:30]),
    ]
    for text in others:
        assert new.decode(new.encode(text)) == old.decode(old.encode(text))

    before, after = (auto_class(family).from_pretrained(each, dtype=torch.float32) for each in (model, out))
    for role in ("bos", "eos", "pad"):
        if (token_id := getattr(before.config, f"{role}_token_id", None)) is not None:
            assert new.convert_ids_to_tokens(
                getattr(after.config, f"{role}_token_id")
            ) == old.convert_ids_to_tokens(token_id)
    states = [
        (network.get_encoder() if family == "unigram" else network.base_model)(
            torch.tensor([tokenizer.encode(lines[7])])
        )[0]
        for network, tokenizer in ((before, old), (after, new))
    ]
    assert torch.equal(*states)
    tokenloupe.revert(out, tmp_path / "back")
    assert is_restored(tmp_path / "back", model)


def test_every_start_of_the_order_is_a_working_vocabulary():
    """Mistral's lists every split of a token as a merge, and only one of them builds it."""
    base = load_tokenizer(mistral_file("tokenizer.model.v1"))
    keeping, draw = Keeping(base, ()), np.random.default_rng(0)
    order = keeping.order(draw.poisson(0.05, base.size), "")
    for size in (keeping.required.sum(), 1234, 5000):
        smaller = pruned(base, np.sort(order[:size]))
        for piece in smaller.backend.get_vocab(with_added_tokens=False):
            if len(base.backend.model.tokenize(piece)) == 1:
                assert len(smaller.backend.model.tokenize(piece)) == 1, piece
        assert [smaller.decode(ids) for ids in smaller.encode_ids(ODD_TEXTS)] == list(
            map(base.decode, base.encode_ids(ODD_TEXTS))
        )


def test_the_chat_template_keeps_its_tokens():
    model = str(real.model_folder(real.SMOL_INSTRUCT))
    base, data = load_tokenizer(model), DataSource(str(corpus()))
    edit = prune_edit(base, model, Prune(usage_of(base, model, data).required), data)
    assert edit.tokenizer.size < 500
    chat = auto_tokenizer(model).apply_chat_template(
        [{"role": "user", "content": ""}], tokenize=False, add_generation_prompt=True
    )
    assert edit.origins[edit.tokenizer.encode_ids([chat])[0]].tolist() == edit.base.encode_ids([chat])[0]


def test_every_setting_that_holds_an_id_is_renumbered():
    def config(a, b):
        return {
            "eos_token_id": [a, b],
            "pad_token_id": None,
            "image_token_index": -200,
            "bad_words_ids": [[a], [a, b]],
            "forced_decoder_ids": [[1, a]],
            "sequence_bias": [[[a, b], -5.0]],
            "lang_to_id": {"en": b},
            "suppress_tokens": [b],
            "max_length": 7,
            "text_config": {"bos_token_id": a},
            "audio_config": {"eos_token_id": 7, "audio_token_id": b},
        }

    assert renumbered_config(config(7, 9), lambda _, i: (i + 100,)) == config(107, 109)


@pytest.mark.parametrize(
    "name",
    [
        "Gemma3nForCausalLM",
        "BartForConditionalGeneration",
        "MllamaForConditionalGeneration",
        "MobileBertForMaskedLM",
    ],
)
def test_every_table_with_a_row_per_token_is_cut(name, tmp_path):
    model, out = save_tiny(name, tmp_path / "model"), tmp_path / "pruned"
    tokenloupe.prune(model, CLINICAL.data, 500, out=out)
    origins = json.loads((out / "tokenloupe-manifest.json").read_bytes())["batches"][0]["renumbering"][
        "origins"
    ]
    ids = [3, 300, 499]
    expected = logits_after(name, model, [origins[i] for i in ids])[:, origins]
    assert torch.allclose(logits_after(name, out, ids)[:, :500], expected, atol=1e-5)


def test_the_curve_is_what_each_size_costs(tmp_path):
    curve = tokenloupe.pruning_curve(TOY, CLINICAL.data)
    assert curve.corpus[-1] == curve.general[-1] == 0 < curve.corpus[0] and curve.needed <= curve.suggested
    tokenloupe.prune(TOY, CLINICAL.data, curve.sizes[0], out=tmp_path / "least")
    after, before = (
        sum(map(len, auto_tokenizer(each)(list(everyday_english())).input_ids))
        for each in (tmp_path / "least", model_folder(TOY))
    )
    assert curve.general[0] == pytest.approx(after / before - 1)


def test_the_verdict_follows_the_harm_and_doctor_finds_none(tmp_path):
    curve = tokenloupe.pruning_curve(TOY, CLINICAL.data)
    for name, keep in (("fine", curve.needed), ("starved", curve.sizes[0])):
        written = tokenloupe.prune(TOY, CLINICAL.data, keep, out=tmp_path / name)
        found = tokenloupe.evaluate(TOY, tmp_path / name, CLINICAL.data, hold_out=True)
        assert (written.tone == "bad") == (found.tone == "bad") == (name == "starved")
        assert written.tone != "good" and "New text like yours will take about" in written.verdict
        assert written.stages[-1].bits_per_byte == pytest.approx(found.expanded.bits_per_byte, rel=1e-4)
        assert faults(tmp_path / name) == faults(TOY)
    tokenloupe.write_report(found, tmp_path / "report.html")
    assert "more tokens" in (tmp_path / "report.html").read_text()


def test_reverting_says_that_it_needs_the_original(tmp_path, cli):
    original, out = shutil.copytree(model_folder(TOY), tmp_path / "original"), tmp_path / "pruned"
    assert (
        "reverting will need the original"
        in cli("prune", original, "--data", CLINICAL.data.path, "--keep", 600, "--out", out).out
    )
    moved = original.rename(tmp_path / "moved")
    for options in ((), ("--original", out)):
        run = cli("revert", out, "--out", tmp_path / "back", *options)
        assert run.code == 2 and "--original" in run.err and not (tmp_path / "back").exists()
    assert cli("revert", out, "--out", tmp_path / "back", "--original", moved, "--json").json["identical"]
    assert is_restored(tmp_path / "back", moved)


def test_batches_of_any_kind_follow_each_other(tmp_path):
    first, second, third = (tmp_path / name for name in "abc")
    tokenloupe.expand(TOY, ["tachycardia"], out=first, init="mean", budget=0)
    tokenloupe.prune(first, CLINICAL.data, 700, out=second)
    tokenloupe.expand(second, ["zygomatic"], out=third, init="mean", budget=0)
    entries = tokenloupe.expansion_history(third).entries
    assert [each.way for each in entries] == ["terms", "prune", "terms"] and all(
        each.is_intact for each in entries
    )
    tokenloupe.replay(third, TOY, tmp_path / "again")
    assert is_restored(tmp_path / "again", third)
    model = third
    for step in range(3):
        model = tokenloupe.revert(model, tmp_path / f"back-{step}").out
    assert is_restored(model, model_folder(TOY))


@pytest.mark.parametrize(
    ("family", "text", "keep", "cause"),
    [
        ("byte-level tied", " \n\n", 5000, "no text"),
        ("byte-level tied", "a few words", 200, "must stay"),
        ("byte-level tied", "a few words", 60_000, "has only"),
        ("unigram", "हिन्दी एक भाषा है", 5000, "cannot spell"),
    ],
)
def test_what_cannot_be_pruned_writes_nothing(family, text, keep, cause, tmp_path, cli):
    (tmp_path / "data.txt").write_text(text, encoding="utf-8")
    run = cli(
        "prune",
        tiny_model(family),
        "--data",
        tmp_path / "data.txt",
        "--keep",
        keep,
        "--out",
        tmp_path / "out",
    )
    assert run.code == 2 and cause in " ".join(run.err.split()) and not (tmp_path / "out").exists()
