"""`samples` against the real SFTTrainer and DPOTrainer, and the settings that a run leaves behind."""

import copy
import pickle
import zipfile

import pytest
import torch
import transformers

from conversation_cases import ROWS, collated, smol_tokenizer, template, trl_trainer, write_rows
from tokenloupe.api.doctor import training_sample, training_samples
from tokenloupe.conversation.run_files import read_settings
from tokenloupe.core.errors import InputError

LOSSES = {
    None: {},
    "all": {"completion_only_loss": False},
    "assistant": {"assistant_only_loss": True},
    "completion": {"completion_only_loss": True},
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """By template: SmolLM2's tokenizer with it, and its folder."""
    made = {}

    def get(name):
        if name not in made:
            words, folder = copy.copy(smol_tokenizer()), tmp_path_factory.mktemp(name)
            words.chat_template = template(name)
            words.save_pretrained(folder)
            made[name] = words, folder
        return made[name]

    return get


def ours(folder, data, **options):
    return [(sample.ids, sample.labels) for sample in training_samples(folder, data, **options).samples]


@pytest.mark.parametrize(
    ("family", "shape", "loss"),
    [
        *(
            ("qwen3", shape, "assistant")
            for shape in ("tools", "think", "reasoning", "no thinking", "completion")
        ),
        *(("qwen3", shape, None) for shape in ("call last", "no thinking", "pair", "implicit pair")),
        *(("smollm2", shape, None) for shape in ("sharegpt", "text", "text completion", "text pair")),
        ("smollm2", "chat", "assistant"),
        ("smollm2", "chat", "completion"),
        ("smollm2", "completion", "all"),
    ],
)
def test_ids_and_labels_equal_trls(saved, tmp_path, family, shape, loss):
    words, folder = saved(family)
    expected = collated(trl_trainer(words, [ROWS[shape]], tmp_path, **LOSSES[loss]))
    assert ours(folder, write_rows(tmp_path / "rows.jsonl", [ROWS[shape]]), loss=loss) == expected


@pytest.mark.parametrize(
    ("shapes", "settings"),
    [
        (["completion", "no thinking"], {"max_length": 50}),  # one is cut, and one has no label left
        (["chat"], {"max_length": 20, "truncation_mode": "keep_end", "assistant_only_loss": True}),
        (["completion"], {"assistant_only_loss": True, "completion_only_loss": False}),
        (["text"] * 3, {"max_length": 24, "packing": True}),
        (["text"] * 3, {"max_length": 16, "packing": True, "packing_strategy": "wrapped"}),
        (["pair"], {"max_length": 48}),
    ],
)
def test_the_runs_own_settings_are_followed(saved, tmp_path, shapes, settings):
    words, folder = saved("smollm2")
    rows = [{key: value for key, value in ROWS[shape].items() if "kwargs" not in key} for shape in shapes]
    trainer = trl_trainer(words, rows, tmp_path, **settings)
    torch.save(trainer.args, tmp_path / "training_args.bin")
    data = write_rows(tmp_path / "rows.jsonl", rows)
    assert ours(folder, data, settings=tmp_path / "training_args.bin") == collated(trainer)


def test_ultrafeedback_and_sharegpt_pairs_equal_trls_own_shape(saved, tmp_path):
    _, folder = saved("smollm2")
    pair = ROWS["pair"]
    (asked,), (good,), (bad,) = pair.values()
    shapes = [
        {
            "prompt": asked["content"],
            "chosen": [asked, good],
            "rejected": [asked, bad],
            "messages": [asked, good],
        },
        {
            "conversations": [{"from": "human", "value": asked["content"]}],
            "chosen": {"from": "gpt", "value": good["content"]},
            "rejected": {"from": "gpt", "value": bad["content"]},
        },
    ]
    first, *others = (ours(folder, write_rows(tmp_path / "rows.jsonl", [row])) for row in (pair, *shapes))
    assert len(first) == 2 and others == [first, first]


def test_a_saved_batch_is_its_samples(saved, tmp_path, cli):
    words, folder = saved("smollm2")
    trainer = trl_trainer(
        words, [ROWS["chat"], {"messages": ROWS["chat"]["messages"][:3]}], tmp_path, assistant_only_loss=True
    )
    batch = trainer.data_collator(list(trainer.train_dataset))
    torch.save(transformers.BatchEncoding(batch), tmp_path / "batch.pt")
    write_rows(tmp_path / "batch.jsonl", [{name: tensor.tolist() for name, tensor in batch.items()}])
    for name in ("batch.pt", "batch.jsonl"):
        found = cli("samples", folder, "--data", tmp_path / name, "--json").json["samples"]
        assert [(sample["ids"], sample["labels"]) for sample in found] == collated(trainer)


def test_a_template_that_trl_refuses_is_said_to_be_approximated(tmp_path):
    words = copy.copy(smol_tokenizer())
    words.chat_template += "{# edited #}"
    words.save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="not training-compatible"):
        trl_trainer(words, [ROWS["chat"]], tmp_path, assistant_only_loss=True)
    seen = training_sample(tmp_path, write_rows(tmp_path / "rows.jsonl", [ROWS["chat"]]), loss="assistant")
    assert "TRL refuses" in seen.caveats[0] and seen.trained == 6


@pytest.mark.parametrize(
    ("text", "described"),
    [
        (
            "base_model: x\nsequence_len: 64\ntrain_on_inputs: true\ndatasets:\n- type: chat_template",
            "From run.yml: the rules of Axolotl, loss on everything, at most 64 tokens.",
        ),
        (
            "stage: sft\ntemplate: qwen\nmask_history: true",
            "From run.yml: the rules of LLaMA-Factory, loss on the completion. Assumed: at most 2,048 "
            "tokens.",
        ),
        (
            "fine_tune_type: lora\nmask_prompt: true\nmax_seq_length: 90",
            "From run.yml: the rules of mlx-lm, loss on the completion, at most 90 tokens.",
        ),
        ("name: something else", "Assumed: the rules of TRL, loss on everything, at most 1,024 tokens."),
        ("a: [unclosed", "Assumed: the rules of TRL, loss on everything, at most 1,024 tokens."),
    ],
)
def test_yaml_beside_the_model_fills_in_the_settings(tmp_path, text, described):
    (tmp_path / "run.yml").write_text(text)
    (tmp_path / "checkpoint-5").mkdir()
    assert read_settings(str(tmp_path / "checkpoint-5")).given(None, None, None).describe() == described


def test_nothing_that_the_settings_name_is_run(tmp_path):
    class Writes:
        def __reduce__(self):
            return open, (str(tmp_path / "written"), "w")

    with zipfile.ZipFile(tmp_path / "training_args.bin", "w") as archive:
        archive.writestr(
            "training_args/data.pkl", pickle.dumps({"completion_only_loss": True, "hook": Writes()})
        )
    assert read_settings(str(tmp_path)).loss == "completion"
    (tmp_path / "run.yaml").write_text(f"a: !!python/object/apply:open ['{tmp_path}/written', w]")
    with pytest.raises(InputError, match="not valid YAML"):
        read_settings("", str(tmp_path / "run.yaml"))
    assert not (tmp_path / "written").exists()
