"""IDs as logs print them, and what they decode to."""

import json
from importlib.resources import files

import numpy as np
import pytest

from real import BERT, GPT2, ROBERTA, SMOL_INSTRUCT, T5, model_folder, shared_data
from tokenloupe import InputError
from tokenloupe.api.compare import decode
from tokenloupe.compare.id_lanes import compare_ids
from tokenloupe.compare.pasted_ids import looks_like_ids, parse_ids
from tokenloupe.core import notes
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.sources import Setup, TokenizerSource

MISTRAL = str(files("mistral_common") / "data" / "tokenizer.model.v1")
ONE, TWO = [464, 4436, 13], [15496, 995, 0]
VLLM = (
    "INFO 12-29 19:40:48 logger.py:39] Received request cmpl-7f3a-0: prompt: 'Sort [3, 1, 2] by 5 pm', "
    "params: SamplingParams(n=1, temperature=0.7, top_k=-1, stop=[], stop_token_ids=[2, 7], max_tokens=16), "
    "prompt_token_ids: [464, 4436, 13], lora_request: None."
)


def found(text):
    return [[item.value for item in each.items] for each in parse_ids(text)]


@pytest.mark.parametrize(
    "text",
    [
        "[464, 4436, 13]",
        "[\n  464,\n  4436,\n  13\n]",
        "464 4436 13",
        "The(-100, 464)  12(4436, 4436) .(13, 13)",
        "[12:00:03] [INFO] \x1b[31mThe\x1b[0m\x1b[97m(-100, 1, 464)\x1b[0m ,(4436, 1, 4436) ((13, 1, 13)",
        "The(464)  hospital(4436) .(13)",
        '{"tokens":[{"id":464,"piece":"7"},{"id":4436,"piece":[226,128]},{"id":13,"piece":"]"}]}',
        "eval: [ 'The':464, ' 12':4436, '.':13 ]",
        "464,4436,13\n",
        "464\n4436\n13",
        "(464, 4436, 13)",
        "tensor([[  464,  4436,    13]], device='cuda:0', dtype=torch.int64)",
        "tensor([ 464., 4436.,   13.], grad_fn=<AddBackward0>)",
        "array([ 464, 4436,   13], dtype=int32)",
        "array('l', [464, 4436, 13])",
        "[ 464 4436\n   13]",
        "[np.int64(464), np.int64(4436), np.int64(13)]",
        "[tensor(464, device='cuda:1'), tensor(4436, device='cuda:1'), tensor(13, device='cuda:1')]",
        "<tf.Tensor: shape=(1, 3), dtype=int32, numpy=array([[ 464, 4436,   13]], dtype=int32)>",
        "tf.Tensor([ 464 4436   13], shape=(3,), dtype=int64)",
        "torch.Size([1, 3]) tensor([[ 464, 4436,   13]])",
        "(1, 3) int64 [[ 464 4436   13]]",
        "cuda:0 464 4436 13",
        VLLM,
        "2024-05-01 12:00:03,123 [4242] step 10/200 loss=1.25 ids=[464, 4436, 13] took 31 ms",
        "[2024-05-01T12:00:03.5Z] [rank0]: tokens: 464 4436 13",
        "May  1 12:00:03 gpu7 python[812]: \x1b[32m[464, 4436, 13]\x1b[0m",
        "[rank0]: tensor([ 464, 4436,\n[rank0]:           13])",
        '{"ts": 1714564803, "msg": "sent prompt_token_ids: [464, 4436, 13]", "prompt_tokens": 3}',
        '{"response": "Hi", "context": [464,4436,13], "total_duration": 5043500667}',
        "CompletionOutput(index=0, text='x', token_ids=(464, 4436, 13), cumulative_logprob=-0.5)",
        "{'input_ids': [464, 4436, 13], 'token_type_ids': [0, 0, 0], 'offset_mapping': [(0, 3), (3, 12)]}",
        "position_ids: [[0, 1, 2]]\ninput_ids: [[464, 4436, 13]]",
        "Sample 1824 of the training set: {'input_ids': [464, 4436, 13], 'label': 1}.",
        "   464 -> 'The'\n  4436 -> ' 2024'\n    13 -> '.'",
    ],
)
def test_one_list(text):
    assert found(text) == [ONE]


def test_axolotls_samples_keep_their_labels_and_messages_are_no_ids():
    sample = "[INFO] [axolotl] The(-100, 464) \n(4436, 4436) .(13, 13)\n[INFO] Total input len: 3\n"
    assert looks_like_ids(sample) and found(sample * 2) == [ONE, ONE]
    assert [parse_ids(sample)[0].has_loss(place) for place in range(3)] == [False, True, True]
    assert not looks_like_ids("spans = [(0, 3), (3, 12), (12, 12), (13, 20)]")
    with pytest.raises(InputError, match="Switch Paste IDs off"):
        parse_ids(str([{"role": "user", "content": "Sort [3, 1, 2]"}]))


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([ONE, TWO]),
        repr(np.array([ONE, TWO], dtype=np.int32)),
        str(np.array([ONE, TWO])),
        f"[tensor({ONE}), tensor({TWO})]",
        f"{ONE}\n{TWO}",
        f"input_ids: {ONE}\nGenerated: {TWO}",
        f'{{"input_ids": {ONE}}}\n{{"input_ids": {TWO}}}',
        f"{{'input_ids': tensor({[ONE, TWO]}), 'labels': tensor([1, 0])}}",
        "464 4436 13\n\n15496 995 0",
    ],
)
def test_two_lists(text):
    assert found(text) == [ONE, TWO]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (repr(np.arange(2000)), [0, 1, 2, None, 1997, 1998, 1999]),
        (str(np.arange(2000)), [0, 1, 2, None, 1997, 1998, 1999]),
        ("[464, 4436, …]", [464, 4436, None]),
        ("[464, 4436, ... 900 more items]", [464, 4436, None]),
        ("[464, 4436, 15...", [464, 4436, None]),
        ("[464, 44...96, 13]", [464, None, 13]),
        ("[464, 4436, 13", [464, 4436, 13, None]),
        ("50256", [50256]),
        ("[50256]", [50256]),
        ("eos_token_id: [2, 7]", [2, 7]),
    ],
)
def test_abridged_and_short_lists(text, expected):
    assert found(text) == [expected]


@pytest.mark.parametrize(
    "text", ["", "Hello", "[]", "loss 1.25 at step 30 on cuda:0", "[0.5, 0.25]", "attention_mask: [1, 1, 1]"]
)
def test_a_text_without_ids_is_refused(text):
    with pytest.raises(InputError, match="no list of token IDs"):
        parse_ids(text)


def test_what_is_left_out_is_said():
    with notes.collect() as noted:
        assert len(found(repr(np.arange(4000).reshape(100, 40)))) == 6
        found("{'input_ids': [5, 6], 'position_ids': [0, 1]}")
    assert noted == ["The print leaves out rows of the batch.", "Not read as IDs: position_ids."]


def test_only_what_is_surely_ids_is_recognised_when_pasted():
    assert all(map(looks_like_ids, (VLLM, f"tensor([{ONE}])", "1 2 3 4 5 6", f"{{'input_ids': {ONE}}}")))
    assert not any(
        map(looks_like_ids, ("x = sorted([3, 1, 2])", "2023 2024", "See [1, 2, 3].", "3 cats [1, 2, 3]"))
    )


def test_a_printed_batch_decodes_as_transformers_decodes_it():
    from transformers import AutoTokenizer

    folder = model_folder(SMOL_INSTRUCT)
    oracle = AutoTokenizer.from_pretrained(folder)
    batch = oracle(["<|im_start|>user\nHi 🦜<|im_end|>", "The hospital"], padding=True, return_tensors="pt")
    batch["labels"] = batch.input_ids.masked_fill(batch.attention_mask == 0, -100)
    batch["labels"][0, :3] = -100
    for given in (repr(batch), batch):
        result = decode(folder, given)
        assert [each.text for each in result.sequences] == oracle.batch_decode(batch.input_ids)
        assert [each.loss_text for each in result.sequences] == ["Hi 🦜<|im_end|>", "The hospital"]
        assert [token.has_loss for token in result.tokens] == (batch["labels"] != -100).flatten().tolist()
        assert not result.mismatches


def test_holes_are_marked_and_never_joined():
    gpt2 = model_folder(GPT2)
    abridged = decode(gpt2, "tensor([464, 10496, ..., 1287, 13])")
    assert (
        abridged.text == "The hosp […] ital." and "abridged" in abridged.verdict and not abridged.mismatches
    )
    assert decode(gpt2, "[-100, -100, 464, -100, 4436, -100]").text == "The [-100]  hospital"
    assert "Every label is -100" in decode(gpt2, "labels: [-100, -100]").verdict
    shifted = decode(gpt2, {"input_ids": [464, 4436, 13, 198], "labels": [4436, 13, 198, -100]})
    assert any("ID that follows" in note for note in shifted.notes)


def test_mismatches_are_found_where_they_are():
    gpt2, smol = model_folder(GPT2), model_folder(SMOL_INSTRUCT)
    pasted = "[464, 10496, 1287, 5716, 262, 3871]"
    (split,) = decode(gpt2, pasted).mismatches
    assert (pasted[split.start : split.end], split.text, split.expected) == (
        "10496, 1287",
        " hospital",
        [4436],
    )
    assert len(decode(gpt2, "[464, 10496, 1287, 60000, 10496, 1287, ...]").mismatches) == 2
    head, tail = load_tokenizer(smol).encode_ids(["Yes<|im_", "end|>"])
    assert [each.expected for each in decode(smol, head + tail).mismatches] == [[2]]


@pytest.mark.parametrize("name", [GPT2, BERT, T5, MISTRAL])
def test_a_true_encoding_has_no_mismatch_wherever_it_is_cut(name):
    source = name if name == MISTRAL else model_folder(name)
    text = "Turkey's économie grew, while atherosclerosis was treated.\nThe end"
    ids = load_tokenizer(source).encode_ids([text], special_tokens=True)[0]
    assert not [start for start in range(len(ids)) if decode(source, ids[start:]).mismatches]


@pytest.mark.parametrize("language", ["eng_Latn", "rus_Cyrl", "zho_Hans"])
def test_the_tokenizer_that_gave_the_ids_is_named(language):
    lines = shared_data(f"flores/{language}.devtest").read_text("utf-8").splitlines()[:40:4]
    sources = [TokenizerSource(str(each)) for each in (model_folder(GPT2), model_folder(ROBERTA), MISTRAL)]
    named = []
    for own, other in zip(sources, [*sources[1:], sources[0]], strict=True):
        setup = Setup(other, own)
        for line in lines:
            sentence = compare_ids(setup, str(own.open().encode_ids([line])[0])).verdict.sentence
            named += [
                side for side, name in setup.names.items() if sentence.startswith(f"{name} makes sense")
            ]
    assert named.count("b") >= 0.85 * len(sources) * len(lines) and "a" not in named


def test_too_few_ids_cannot_be_told_and_the_models_tokenizer_is_tried_too():
    gpt2, bert, roberta = (TokenizerSource(str(model_folder(each))) for each in (GPT2, BERT, ROBERTA))
    assert "cannot be told" in compare_ids(Setup(gpt2, roberta), "[4436]").verdict.sentence
    ids = str(
        gpt2.open().encode_ids(
            [
                "The doctors at the hospital said that the patient was well. "
                + "She left on Monday morning, and has not needed any medicine since."
            ]
        )[0]
    )
    assert "makes sense" not in compare_ids(Setup(bert, roberta), ids).verdict.sentence
    assert "jumble under every" in compare_ids(Setup(bert, TokenizerSource(MISTRAL)), ids).verdict.sentence
    with_model = compare_ids(Setup(bert, roberta, gpt2.source), ids)
    assert with_model.verdict.sentence.startswith("The model's own tokenizer makes sense")
    assert compare_ids(Setup(gpt2, gpt2), ids).verdict.sentence.startswith("A and B read alike")


def test_the_command(cli):
    gpt2 = model_folder(GPT2)
    run = cli("decode", gpt2, "--ids", "-100,464,4436,99999999999,-200", "--json")
    assert (run.code, run.json["schema"]) == (0, 1)
    tokens = [(token["id"], token["text"]) for token in run.json["tokens"]]
    assert tokens == [(464, "The"), (4436, " hospital"), (99999999999, None), (-200, None)]
    assert run.json["text"].startswith("The hospital<ID 99999999999>")
    assert "its IDs run from 0 to 50256" in run.json["verdict"]
    assert "prompt_token_ids: The hospital." in cli("decode", gpt2, "--ids", VLLM).out
    refused = cli("decode", gpt2, "--ids", "nothing", "--json")
    assert (refused.code, refused.out) == (2, "")
