"""What the trainer sees and what training changed, against transformers, PEFT and brute force."""

import pytest

from doctor_workshop import base_folder, chats, model, tokenizer, train, with_lora
from real import PYTHIA, SMOL, SMOL_INSTRUCT
from tokenloupe.api.doctor import training_changes, training_sample
from tokenloupe.checks.changes import neighbourhood

MARKED = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{% if m.role == 'assistant' %}"
    "{% generation %}{{ m.content }}<|im_end|>{% endgeneration %}"
    "{% else %}{{ m.content }}<|im_end|>{% endif %}{{ '\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def test_a_conversation_is_seen_as_transformers_masks_it(shop):
    first, second = chats([("Say a.", "a"), ("Say assistant.", "assistant")])
    messages = first["messages"] + second["messages"]
    expected = tokenizer(SMOL_INSTRUCT, chat_template=MARKED).apply_chat_template(
        messages, return_assistant_tokens_mask=True
    )
    seen = training_sample(
        shop.stock(SMOL_INSTRUCT, chat_template=MARKED), shop.data([{"messages": messages}]), loss="assistant"
    )
    assert list(seen.ids) == expected["input_ids"]
    assert list(map(int, seen.loss)) == expected["assistant_masks"]
    assert seen.roles[:4] == ("bos", "template", "template", "text") and seen.roles[-2] == "eos"


def test_stored_labels_are_shown_as_they_are(shop):
    data = shop.data([{"input_ids": [1, 500, 2, 2], "labels": [-100, 500, 2, -100]}])
    seen = training_sample(base_folder(SMOL_INSTRUCT), data)
    assert seen.loss == (False, True, True, False)
    assert seen.roles == ("bos", "text", "eos", "pad")


def test_movement_is_measured_in_embedding_and_head(shop):
    network, words = model(PYTHIA), tokenizer(PYTHIA)
    words.add_tokens(["nephropathy", "neuropathies"])
    rows, head = network.get_input_embeddings().weight.data, network.get_output_embeddings().weight.data
    typical, before = rows.float().norm(dim=1).median(), rows[4675].float().clone()
    rows[4675], rows[50277], head[900] = rows[2364], rows[100] / 2, head[901]
    folder = shop.save(network, words)
    changes = training_changes(folder, before=base_folder(PYTHIA))
    embedding, output = changes.movements
    assert [item.token.id for item in embedding.most_moved] == [4675, 50277]
    assert embedding.most_moved[0].distance == pytest.approx(
        float((rows[4675] - before).norm() / typical), rel=0.02
    )
    assert [token.id for token in embedding.never_moved] == [50278]
    assert [item.token.id for item in output.most_moved] == [900] and len(output.never_moved) == 2
    near = neighbourhood(changes.after, changes.before, 4675)
    assert "ospital" in near.before[0][0].label and near.after[0][0].id == 2364


def test_an_adapter_is_summarised_and_steps_are_compared(shop):
    network = with_lora(model(SMOL).float(), r=4, trainable_token_indices=[504])
    run = shop.path()
    network.save_pretrained(run / "checkpoint-1")
    train(network, tokenizer(SMOL), ["The end"], 1, 1e-2)
    network.save_pretrained(run / "checkpoint-2")
    changes = training_changes(run, before=f"{run}#step=1")
    assert changes.adapter.trainable_parameters == network.get_nb_trainable_parameters()[0]
    assert (changes.adapter.rank, changes.adapter.targets, changes.adapter.touches_vocabulary) == (
        4,
        ("q_proj",),
        True,
    )
    assert [item.token.id for item in changes.movements[0].most_moved] == [504]
