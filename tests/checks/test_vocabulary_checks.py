"""Checks on which string has which ID."""

import json

import pytest
import tokenizers
import torch
import transformers

import real
from doctor_workshop import base_folder, edit_json, found, grow, model, outcome, quiet, tokenizer, train
from real import BERT, DISTILGPT2, PYTHIA, SMOL, SMOL_INSTRUCT
from tokenloupe.api.doctor import diagnose, training_changes
from tokenloupe.checks.findings import Skipped


def renumber(folder, reorder):
    """Write the vocabulary again in another order, as a script that edits it does."""

    def change(spec):
        vocabulary = spec["model"]["vocab"]
        pieces = reorder(sorted(vocabulary, key=vocabulary.get))
        spec["model"]["vocab"] = {piece: place for place, piece in enumerate(pieces)}
        for entry in spec["added_tokens"]:
            entry["id"] = spec["model"]["vocab"].get(entry["content"], entry["id"])

    for name in ("vocab.json", "vocab.txt"):
        (folder / name).unlink(missing_ok=True)
    return edit_json(folder / "tokenizer.json", change)


def rotated(start, stop=None):
    return lambda pieces: [
        *pieces[:start],
        pieces[(stop or 0) - 1],
        *pieces[start : (stop or 0) - 1],
        *(pieces[stop:] if stop else ()),
    ]


def test_no_vocabulary(shop):
    assert found("no-vocabulary", "error", shop.save(model(SMOL)), base=SMOL).repair
    bare = shop.strip_tokenizer(shop.stock(DISTILGPT2))
    transformers.AutoTokenizer.from_pretrained(bare).save_pretrained(bare)
    assert not found("no-vocabulary", "error", bare, base=PYTHIA).repair


def test_another_familys_tokenizer_is_found_without_a_base(shop):
    problem = found("wrong-tokenizer", "error", shop.stock(PYTHIA, tokenizer(DISTILGPT2)))
    assert "does not match" in problem.message
    found("wrong-tokenizer", "error", DISTILGPT2, tokenizer=real.ROBERTA)


@pytest.mark.parametrize(
    ("repo", "start", "stop"),
    [
        (SMOL, 49152 - 150, None),
        (DISTILGPT2, 50257 - 300, None),
        (BERT, 20000, 20900),
        (real.MINILM, 29300, 29612),
        (PYTHIA, 3000, None),
    ],
)
def test_a_shifted_range_is_located_without_a_base(shop, repo, start, stop):
    problem = found("wrong-tokenizer", "error", renumber(shop.stock(repo), rotated(start, stop)))
    assert abs(problem.evidence[0].start - start) < 40
    assert "1 too high" in problem.message


def test_a_shuffled_tail_is_found_without_a_base(shop):
    folder = renumber(shop.stock(SMOL), lambda pieces: pieces[:-400] + sorted(pieces[-400:]))
    assert abs(found("wrong-tokenizer", "error", folder).evidence[0].start - (49152 - 400)) < 40


def test_two_swapped_tokens_are_found_against_the_base(shop):
    folder = renumber(shop.stock(SMOL), rotated(700, 702))
    for code in ("wrong-tokenizer", "ids-moved"):
        assert found(code, "error", folder, base=SMOL).ids == (700, 701)


def test_rows_that_moved_with_their_strings_are_healthy(shop):
    network = model(PYTHIA)
    order = torch.tensor(rotated(3000, 50000)(list(range(50304))))
    network.get_input_embeddings().weight.data = network.get_input_embeddings().weight.data[order]
    folder = renumber(shop.save(network, repo=PYTHIA), rotated(3000, 50000))
    assert "head" in found("wrong-tokenizer", "error", folder).message
    found("wrong-tokenizer", "error", folder, base=PYTHIA)
    network.get_output_embeddings().weight.data = network.get_output_embeddings().weight.data[order]
    folder = renumber(shop.save(network, repo=PYTHIA), rotated(3000, 50000))
    for code in ("wrong-tokenizer", "ids-moved"):
        quiet(code, folder, base=PYTHIA)


def test_untrained_growth_of_the_vocabulary_is_no_wrong_tokenizer(shop):
    network, known = model(BERT), tokenizer(BERT).get_vocab()
    words = [word + "s" for word in known if word.isalpha() and word + "s" not in known][2000:2500]
    network.resize_token_embeddings(len(known) + len(words), mean_resizing=False)
    folder = renumber(shop.save(network, repo=BERT), lambda pieces: pieces + words)
    quiet("wrong-tokenizer", folder)


def test_briefly_trained_random_weights_cannot_tell(shop):
    torch.manual_seed(0)
    words = tokenizer(DISTILGPT2)
    network = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_embd=128, n_layer=1, n_head=2))
    base = shop.save(network, repo=DISTILGPT2)
    train(network, words, ["The hospital treated her for a rare disease, and she went home."], 10, 2e-2)
    tuned = shop.save(network, repo=DISTILGPT2)
    assert isinstance(outcome("wrong-tokenizer", tuned), Skipped)
    quiet("wrong-tokenizer", tuned, base=base)
    quiet("untrained-rows", tuned)
    network = transformers.GPT2LMHeadModel.from_pretrained(base)
    rows = network.get_input_embeddings().weight.data
    rows[40000:] = rows[40000:].roll(1, 0)
    assert (
        "changed places"
        in found("wrong-tokenizer", "error", shop.save(network, repo=DISTILGPT2), base=base).message
    )


def test_serving_with_the_bases_tokenizer_loses_the_new_tokens(shop):
    network, words = model(SMOL), tokenizer(SMOL)
    grow(network, words, ["femur"], tokenizer(SMOL))
    folder = shop.save(network, words)
    quiet("wrong-tokenizer", folder, base=SMOL)
    quiet("ids-moved", folder, base=SMOL)
    assert found("wrong-tokenizer", "error", folder, tokenizer=SMOL).ids == (49152,)


def test_files_that_disagree_on_an_id(shop):
    words = tokenizer(DISTILGPT2)
    words.add_tokens(["<a>", "<b>"])
    folder = shop.stock(DISTILGPT2, words)
    (folder / "added_tokens.json").write_text(json.dumps({"<a>": 50257, "<b>": 50258, "!": 0}))
    quiet("ids-moved", folder)
    (folder / "added_tokens.json").write_text(json.dumps({"<b>": 50257, "<a>": 50258}))
    assert "added_tokens.json" in found("ids-moved", "error", folder).message

    folder = shop.stock(BERT)
    lines = (folder / "vocab.txt").read_text(encoding="utf-8").split("\n")
    (folder / "vocab.txt").write_text("\n".join([*lines[:-50], "femur", *lines[-50:]]), encoding="utf-8")
    assert "vocab.txt" in found("ids-moved", "error", folder).message


def test_duplicate_ids_and_gaps(shop):
    twice = edit_json(
        shop.stock(SMOL) / "tokenizer.json", lambda spec: spec["model"]["vocab"].update(femur=900)
    )
    assert found("ids-moved", "error", twice).ids == (900,)
    gap = edit_json(
        shop.stock(SMOL) / "tokenizer.json", lambda spec: spec["model"]["vocab"].update(femur=49160)
    )
    assert found("ids-moved", "warning", gap).ids == tuple(range(49152, 49160))
    closed = edit_json(shop.stock(PYTHIA) / "tokenizer.json", lambda spec: spec["added_tokens"].pop(5))
    assert "once loaded" in found("ids-moved", "error", closed).message


def test_stale_special_ids(shop):
    words = tokenizer(DISTILGPT2)
    words.add_special_tokens({"eos_token": "<|end|>"})
    assert "<|end|>" in found("stale-special-id", "error", shop.stock(DISTILGPT2, words)).message
    found("stale-special-id", "error", edit_json(shop.stock(SMOL) / "config.json", pad_token_id=128004))
    nested = edit_json(
        shop.stock(SMOL) / "config.json", text_config={"bos_token_id": 600, "pad_token_id": None}
    )
    assert "text_config.bos_token_id" in found("stale-special-id", "error", nested).message

    def change(spec):
        spec["post_processor"]["special_tokens"]["[SEP]"]["ids"] = [2]

    assert found("stale-special-id", "error", edit_json(shop.stock(BERT) / "tokenizer.json", change)).ids == (
        2,
    )
    quiet(
        "stale-special-id",
        edit_json(shop.stock(SMOL_INSTRUCT) / "generation_config.json", eos_token_id=[0, 2]),
    )


def test_ids_out_of_range(shop):
    words = tokenizer(DISTILGPT2)
    words.add_tokens(["femur"])
    assert found("ids-out-of-range", "error", shop.stock(DISTILGPT2, words)).ids == (50257,)
    mistyped = shop.stock(SMOL, pad_token="<|endoftxt|>")
    assert len(transformers.AutoTokenizer.from_pretrained(mistyped)) == 49153
    assert "pad_token" in found("ids-out-of-range", "error", mistyped).message
    spare = shop.stock(SMOL, additional_special_tokens=["<image_soft_token>"])
    found("ids-out-of-range", "warning", spare)
    found("ids-out-of-range", "error", spare, data=shop.data([{"text": "a <image_soft_token>"}]))
    assert found("ids-out-of-range", "error", SMOL, data=shop.data([{"input_ids": [5, 128000]}])).samples == (
        0,
    )
    quiet("ids-out-of-range", shop.stock(PYTHIA, pad_token="<pad>"))


def test_padding_rows():
    assert found("padding-rows", "info", PYTHIA).ids == tuple(range(50277, 50304))
    quiet("padding-rows", SMOL)


def with_entries(shop, repo, pieces, merges=()):
    """The pieces are appended to the vocabulary by hand, as users do."""

    def change(spec):
        vocabulary = spec["model"]["vocab"]
        vocabulary.update({piece: len(vocabulary) + place for place, piece in enumerate(pieces)})
        spec["model"].get("merges", []).extend(merges)

    return edit_json(shop.stock(repo) / "tokenizer.json", change)


def unproduced(folder, texts):
    words = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    first = words.get_vocab_size() - len(texts)
    return tuple(item for item, text in enumerate(texts, first) if item not in words.encode(text).ids)


def test_unreachable_bpe_entries(shop):
    pieces = ["Ġhospitalwoman", "Ġnephropathies", "ĠheartĠfailure", "Ġthere" + "after" * 2, "<unused7>"]
    folder = with_entries(shop, SMOL, pieces, ["Ġhospital woman", "Ġheart Ġfailure"])
    expected = unproduced(folder, [piece.replace("Ġ", " ") for piece in pieces])[:-1]
    assert found("unreachable-tokens", "warning", folder, base=SMOL).ids == expected == (49153, 49154, 49155)
    assert found("unreachable-tokens", "warning", folder).ids == (49155,)
    quiet("unreachable-tokens", folder, base=folder)


def test_unreachable_wordpiece_entries(shop):
    pieces = ["nephropathy", "##opathies", "covid-19", "heart failure"]
    folder = with_entries(shop, BERT, pieces)
    expected = unproduced(folder, [piece.replace("##", "my") for piece in pieces])
    assert found("unreachable-tokens", "warning", folder, base=BERT).ids == expected == (28998, 28999)


@pytest.mark.parametrize("dropped", [range(30_000, 49_152), range(20_000, 45_000)])
def test_consistent_pruning_is_no_fault(shop, dropped):
    network, kept = model(SMOL), [item for item in range(49_152) if item not in dropped]
    rows = network.get_input_embeddings().weight.data[kept]
    network.resize_token_embeddings(len(kept))
    network.get_input_embeddings().weight.data[:] = rows

    def prune(spec):
        pieces = sorted(spec["model"]["vocab"], key=spec["model"]["vocab"].get)
        vocabulary = spec["model"]["vocab"] = {pieces[old]: new for new, old in enumerate(kept)}
        spec["model"]["merges"] = [
            merge
            for merge in spec["model"]["merges"]
            if all(part in vocabulary for part in (*merge.split(" "), merge.replace(" ", "")))
        ]

    folder = edit_json(shop.save(network, repo=SMOL) / "tokenizer.json", prune)
    findings = diagnose(folder, base=base_folder(SMOL), quick=True).findings
    assert [(finding.code, finding.severity) for finding in findings] == [("matrix-shrunk", "info")]
    assert "Resize" not in findings[0].fix
    assert not training_changes(folder, before=base_folder(SMOL)).movements[0].moved_rows
