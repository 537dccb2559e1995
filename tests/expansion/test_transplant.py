import json

import pytest
import torch

import real
import scratch
import tokenloupe
from expansion_cases import auto_class, mistral_file, tiny_model
from reshaping_cases import auto_tokenizer, faults, flores, is_restored
from tiny_families import SIZE, TEXT, save_tiny
from tokenloupe.expansion.corpus import everyday_english
from tokenloupe.expansion.reshaping import short_run
from tokenloupe.expansion.reshaping.transplanting import transplant_edit
from tokenloupe.formats.loading import load_tokenizer

TOY, OTHER = "example:model", "example:other-tokenizer"


def edit_of(model, tokenizer):
    model = str(real.model_folder(model))
    return transplant_edit(load_tokenizer(model), model, load_tokenizer(tokenizer))


@pytest.mark.parametrize(
    ("family", "other"),
    [("byte-level padded", "sentencepiece"), ("sentencepiece", "wordpiece"), ("wordpiece", "unigram")],
)
def test_shared_tokens_keep_their_rows_across_algorithms(family, other, tmp_path):
    model, source, out = tiny_model(family), tiny_model(other), tmp_path / "out"
    result = tokenloupe.transplant(model, source, out=out, init="mean")
    assert result.verification.passed and not any(each.is_fault for each in result.runtimes)
    old, theirs, new = map(auto_tokenizer, (model, source, out))
    lines = flores("eng_Latn.devtest")[:50]
    assert new(lines, add_special_tokens=False).input_ids == theirs(lines, add_special_tokens=False).input_ids

    before, after = (auto_class(family).from_pretrained(each) for each in (model, out))
    pairs = [
        (old.encode(text, add_special_tokens=False)[-1], new.encode(text, add_special_tokens=False)[-1])
        for text in ("so hospital", "so the", "so,")
    ]
    roles = ("cls", "sep", "mask") if family == "wordpiece" else ("eos", "bos")
    pairs += [(getattr(old, f"{role}_token_id"), getattr(new, f"{role}_token_id")) for role in roles]
    for layer in ("get_input_embeddings", "get_output_embeddings"):
        rows = [getattr(network, layer)().weight for network in (before, after)]
        assert len(rows[1]) == len(new) and all(torch.equal(rows[0][i], rows[1][j]) for i, j in pairs)
    wrapped = [tokenizer.encode(" so hospital") for tokenizer in (old, new)]
    assert torch.equal(
        *(
            network.base_model(torch.tensor([ids]))[0]
            for network, ids in zip((before, after), wrapped, strict=True)
        )
    )
    assert new("so", "the the").get("token_type_ids") == old("so", "the the").get("token_type_ids")
    tokenloupe.revert(out, tmp_path / "back")
    assert is_restored(tmp_path / "back", model)


def test_a_chat_model_keeps_its_template_and_its_stop():
    edit = edit_of(real.SMOL_INSTRUCT, real.model_folder(real.GPT2))
    old, new = edit.base, edit.tokenizer
    assert new.chat_template == old.chat_template and new.role_token("eos") == "<|im_end|>"
    assert [new.piece(i) for i in range(50_256, new.size)] == ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    assert edit.origins[50_256:].tolist() == [0, 1, 2] and edit.successors[2] == (50_258,)
    assert len(edit.warnings) == 1 and "1|2|3|4|5|6|7 becomes 123|45|67" in edit.warnings[0]


def test_one_token_in_two_roles_still_stops_under_both_names(tmp_path):
    tokenloupe.transplant(TOY, mistral_file("tokenizer.model.v1"), out=tmp_path, init="mean")
    new, config = auto_tokenizer(tmp_path), json.loads((tmp_path / "config.json").read_bytes())
    assert (new.bos_token, new.eos_token, config["bos_token_id"], config["eos_token_id"]) == (
        "<s>",
        "</s>",
        1,
        2,
    )
    network = auto_class("").from_pretrained(tmp_path)
    assert network.generation_config.eos_token_id == [2, 1, new.convert_tokens_to_ids("<|im_end|>")]
    assert not {0, 1, 2} & {i for finding in tokenloupe.diagnose(str(tmp_path)).findings for i in finding.ids}
    rows = network.get_input_embeddings().weight
    assert torch.equal(rows[1], rows[2]) and not torch.equal(rows[0], rows[2])


def test_what_a_tokenizer_loses_is_said():
    assert not edit_of(real.GPT2, real.model_folder(real.ROBERTA)).warnings
    said = " ".join(edit_of(real.SMOL_INSTRUCT, real.model_folder(real.BERT_UNCASED)).warnings)
    assert "loses capitals, line ends" in said and "chat template" in said


@scratch.once
def transplanted():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(short_run.TOKENS, "transplant", 5000)
        return tokenloupe.transplant(TOY, OTHER, out=scratch.shared / "transplanted")


def test_each_stage_is_measured_as_transformers_would(tmp_path):
    result = transplanted()
    stages = {each.stage: each.bits_per_byte for each in result.stages}
    assert list(stages) == ["original", "blend", "reading", "trained"]
    assert stages["original"] < stages["trained"] < min(stages["blend"], stages["reading"])
    tokenizer, network = (
        auto_tokenizer(result.out),
        auto_class("").from_pretrained(result.out, dtype=torch.float32),
    )
    texts, nats = list(everyday_english()), 0
    (tmp_path / "text.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    found = tokenloupe.evaluate(TOY, result.out, tmp_path / "text.jsonl")
    assert (
        found.expanded.bits_per_byte == pytest.approx(stages["trained"], rel=1e-3)
        and found.tone == result.tone
    )
    for text in (short := [text[:80] for text in texts[:9]]):
        ids = torch.tensor([[tokenizer.bos_token_id, *tokenizer.encode(text)]])
        nats += network(ids, labels=ids).loss.item() * (ids.shape[1] - 1)
    (tmp_path / "short.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in short))
    measured = tokenloupe.evaluate(TOY, result.out, tmp_path / "short.jsonl").expanded.bits_per_byte
    assert measured == pytest.approx(nats / 0.693147 / len("".join(short).encode()), rel=1e-4)
    assert faults(result.out) == faults(TOY)


def test_random_rows_read_bad(tmp_path):
    assert tokenloupe.transplant(TOY, OTHER, out=tmp_path, init="random").tone == "bad"


def test_weights_beside_the_tokenizer_give_a_better_start(tmp_path):
    """The donor is a model that has been trained for that tokenizer."""
    result = tokenloupe.transplant(TOY, transplanted().out, out=tmp_path, budget=0)
    stages = {each.stage: each.bits_per_byte for each in result.stages}
    assert stages["donor"] < stages["reading"] and result.training is None and result.tone != "good"


def test_a_network_that_counts_from_its_padding_id_is_refused(tmp_path, cli):
    model = save_tiny("RobertaForMaskedLM", tmp_path / "model", TEXT | {"vocab_size": SIZE})
    config = json.loads((model / "tokenizer_config.json").read_bytes())
    (model / "tokenizer_config.json").write_text(json.dumps(config | {"pad_token": "<|endoftext|>"}))
    run = cli(
        "transplant",
        model,
        "--tokenizer",
        mistral_file("tokenizer.model.v1"),
        "--init",
        "mean",
        "--out",
        tmp_path / "out",
    )
    assert run.code == 2 and "other outputs" in " ".join(run.err.split()) and not (tmp_path / "out").exists()


def test_a_tokenizer_that_cannot_spell_the_text_writes_nothing(tmp_path, cli):
    data = real.shared_data("flores/hin_Deva.dev")
    run = cli(
        "transplant",
        TOY,
        "--tokenizer",
        real.model_folder(real.T5),
        "--data",
        data,
        "--out",
        tmp_path / "out",
    )
    assert run.code == 2 and "cannot spell hin_Deva.dev" in " ".join(run.err.split())
    assert "already" in cli("transplant", TOY, "--tokenizer", TOY, "--out", tmp_path / "out").err
    assert not (tmp_path / "out").exists()
