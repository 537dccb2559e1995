from pathlib import Path

import pytest

from tokenloupe.conversation.render import render_chat
from tokenloupe.core.fit import judge_fit
from tokenloupe.core.neighbours import nearest_to_rows
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
from vocabulary_models import MODEL, OTHER


def test_it_is_small_and_of_two_families():
    assert sum(file.stat().st_size for file in Path(MODEL).parent.rglob("*")) < 5_000_000
    assert (load_tokenizer(MODEL).family, load_tokenizer(OTHER).family) == ("byte-level BPE", "WordPiece")


def test_only_its_own_tokenizer_fits():
    verdicts = [
        judge_fit(load_tokenizer(name), load_checkpoint(MODEL).embedding).verdict for name in (MODEL, OTHER)
    ]
    assert verdicts == ["fits", "does-not-fit"]


@pytest.mark.parametrize(
    ("word", "neighbour"),
    [
        (" hospital", " doctor"),
        (" three", " four"),
        (" red", " blue"),
        (" China", " Japan"),
        (" mother", " father"),
    ],
)
def test_its_neighbours_make_sense(word, neighbour):
    tokenizer = load_tokenizer(MODEL)
    (nearest,) = nearest_to_rows(load_checkpoint(MODEL).embedding, [tokenizer.find(word)], 5)
    assert neighbour in map(tokenizer.text, nearest.ids.tolist())


def test_transformers_runs_it_and_it_has_learnt_word_order_and_turns():
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    network = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(MODEL)

    def loss(text):
        ids = torch.tensor([tokenizer.encode(text)])
        return network(ids, labels=ids).loss.item()

    assert loss(" the doctors said that they were ready") < loss(" ready that the were said they doctors") - 1
    prompt = render_chat(load_tokenizer(MODEL), [{"role": "user", "content": "Define dog."}], True)
    written = network.generate(
        torch.tensor([tokenizer.encode(prompt)]), max_new_tokens=60, repetition_penalty=1.1
    )
    assert tokenizer.decode(written[0]).endswith(".<|im_end|>")


def test_doctor_finds_no_fault(cli):
    result = cli("doctor", MODEL, "--json")
    assert (result.code, result.json["findings"]) == (0, [])
