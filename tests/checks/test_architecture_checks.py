"""Checks that depend on what the network does with an ID or a place: the network itself is the judge."""

import json

import pytest
import torch
import transformers

import real
from doctor_workshop import edit_json, found, quiet
from tiny_families import FAMILIES, SIZE, TEXT, WHISPER, architecture, save_tiny
from tokenloupe.api.doctor import repair

_SMALL = FAMILIES["BertForMaskedLM"] | {"initializer_range": 0.5}


def add_tokens(folder, *texts):
    words = transformers.AutoTokenizer.from_pretrained(folder)
    words.add_tokens(list(texts))
    words.save_pretrained(folder)
    return words


@pytest.mark.parametrize(
    ("name", "settings", "side", "matters"),
    [
        ("BertModel", _SMALL, "left", True),
        ("BertModel", _SMALL, "right", False),
        ("RobertaModel", _SMALL, "left", False),
        ("RobertaForSequenceClassification", _SMALL, "left", True),
        ("GPT2ForSequenceClassification", _SMALL, "left", True),
        ("OPTForSequenceClassification", FAMILIES["OPTForCausalLM"], "left", False),
        ("LlamaForSequenceClassification", TEXT, "left", False),
        ("XLNetForSequenceClassification", _SMALL | {"d_head": 16, "d_inner": 8}, "right", True),
        ("XLNetForSequenceClassification", _SMALL | {"d_head": 16, "d_inner": 8}, "left", False),
    ],
)
def test_padding_side(shop, name, settings, side, matters):
    folder = edit_json(save_tiny(name, shop.path(), settings) / "tokenizer_config.json", padding_side=side)
    network, text = architecture(name).from_pretrained(folder), [5, 6, 7]
    padded = torch.tensor([[0, 0, *text] if side == "left" else [*text, 0, 0]])
    alone, in_batch = network(torch.tensor([text]))[0], network(padded, attention_mask=(padded > 0).long())[0]
    in_batch = in_batch[padded > 0][None] if in_batch.ndim == 3 else in_batch
    assert torch.allclose(alone, in_batch, atol=1e-4) != matters
    if matters:
        found("padding-side", "warning", folder)
    else:
        quiet("padding-side", folder)


def test_first_token_pooling_and_its_repair(shop):
    folder = edit_json(
        save_tiny("LlamaModel", shop.path(), TEXT) / "tokenizer_config.json", padding_side="left"
    )
    (folder / "modules.json").write_text(json.dumps([{"path": "1_Pooling", "type": "models.Pooling"}]))
    (pooling := folder / "1_Pooling" / "config.json").parent.mkdir()
    pooling.write_text('{"pooling_mode_lasttoken": true}')
    quiet("padding-side", folder)
    edit_json(pooling, pooling_mode_cls_token=True)
    found("padding-side", "warning", folder)
    mended = repair(folder, shop.path(), quick=True)
    assert transformers.AutoTokenizer.from_pretrained(mended.out).padding_side == "right"


def test_a_decoder_may_pad_left_to_generate(shop):
    quiet("padding-side", shop.stock(real.DISTILGPT2, padding_side="left"))


def test_a_token_among_whispers_timestamps(shop):
    folder = save_tiny("WhisperForConditionalGeneration", shop.path(), WHISPER)
    add_tokens(folder, "<|notimestamps|>", "<|0.00|>", "<|0.02|>")
    quiet("id-in-reserved-range", folder)
    add_tokens(folder, "nephropathy")
    assert found("id-in-reserved-range", "error", folder).ids == (SIZE + 3,)
    whisper = transformers.WhisperTokenizer.from_pretrained(
        folder, additional_special_tokens=["<|notimestamps|>"]
    )
    assert "nephropathy" not in whisper.decode([SIZE + 1, SIZE + 3], decode_with_timestamps=True)


def test_a_token_past_the_text_of_gemma_3n(shop):
    folder = save_tiny("LlamaForCausalLM", shop.path())
    edit_json(folder / "config.json", audio_config={"vocab_offset": SIZE - 8, "vocab_size": 8})
    quiet("id-in-reserved-range", folder)
    add_tokens(folder, "nephropathy")
    assert "as audio" in found("id-in-reserved-range", "error", folder).message


@pytest.fixture
def seeing(shop):
    settings = FAMILIES["LlavaForConditionalGeneration"] | {"image_token_index": SIZE}
    settings["text_config"] = TEXT | {"vocab_size": SIZE + 4}
    folder = save_tiny("LlavaForConditionalGeneration", shop.path(), settings)
    add_tokens(folder, "<image>", "<|pad|>", "<|patch|>", "<|clip|>")
    return folder


def test_a_stale_image_id_leaves_the_image_no_place(shop, seeing):
    def run(folder):
        network = architecture("LlavaForConditionalGeneration").from_pretrained(folder)
        return network(input_ids=torch.tensor([[SIZE] * 4]), pixel_values=torch.zeros(1, 3, 16, 16))

    quiet("stale-special-id", seeing)
    for stale in (SIZE + 1, 300):
        edit_json(seeing / "config.json", image_token_index=stale)
        assert "<image>" in found("stale-special-id", "error", seeing).message
    with pytest.raises(ValueError, match="do not match"):
        run(seeing)
    assert run(repair(seeing, shop.path(), quick=True).out).logits.isfinite().all()


def test_media_tokens_go_by_the_processors_names(seeing):
    config, processor = seeing / "config.json", seeing / "processor_config.json"
    processor.write_text(
        json.dumps({"image_token": "<image>", "patch_token": "<|patch|>", "video_token": "<|clip|>"})
    )
    edit_json(config, image_token_index=SIZE + 2, thinker_config={"video_token_id": SIZE + 3})
    quiet("stale-special-id", seeing)
    edit_json(config, image_token_index=-200, thinker_config={"video_token_id": SIZE})
    problem = found("stale-special-id", "error", seeing)
    assert problem.ids == (SIZE,) and "thinker_config.video_token_id" in problem.message
