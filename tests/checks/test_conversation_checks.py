"""Checks on tool calls, reasoning and labels, and whole runs of the real TRL."""

import pytest

import real
from conversation_cases import ASKED, REPLY, ROWS, answer, template, trl_trainer
from doctor_workshop import PAIRS, chats, edit_json, found, model, outcome, quiet, tokenizer
from real import DISTILGPT2, SMOL_INSTRUCT
from tokenloupe.api.doctor import diagnose
from tokenloupe.api.reports import write_report

MARKS_THE_USER = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{% if m.role == 'user' %}"
    "{% generation %}{{ m.content }}<|im_end|>{% endgeneration %}"
    "{% else %}{{ m.content }}<|im_end|>{% endif %}{{ '\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def alarms(diagnosis):
    return {finding.code: finding.severity for finding in diagnosis.findings if finding.severity != "info"}


def test_what_a_template_drops(shop):
    qwen = shop.stock(SMOL_INSTRUCT, chat_template=template("qwen3"))
    for shape, words in (("tools", "tool calls"), ("reasoning", "reasoning"), ("parts", "cannot render")):
        data = shop.data([ROWS[shape]])
        assert words in found("template-drops-data", "error", SMOL_INSTRUCT, data=data, trainer="trl").message
    for shape in ("tools", "call last", "reasoning", "chat"):
        for code in ("template-drops-data", "tool-arguments-quoted", "eos-missing", "labels-wrong"):
            quiet(code, qwen, data=shop.data([ROWS[shape]]))
    found("template-drops-data", "info", qwen, data=shop.data([ROWS["think"]]))
    quiet("template-drops-data", qwen, data=shop.data([ROWS["think"]]), loss="assistant")  # TRL's keeps it
    pair = ROWS["pair"] | {"rejected": [answer("No.", reasoning_content="Guess.")]}
    rows = shop.data([ROWS["pair"], pair])
    assert found("template-drops-data", "warning", SMOL_INSTRUCT, data=rows).samples == (1,)
    llama = shop.stock(SMOL_INSTRUCT, chat_template=template("llama3_1"))
    assert (
        "Python list" in found("template-drops-data", "error", llama, data=shop.data([ROWS["parts"]])).message
    )
    found("template-drops-data", "error", qwen, data=shop.data([ROWS["parts"]]))
    weighted = shop.data([{"messages": [ASKED, REPLY | {"weight": 0}]}])
    assert "“weight”" in outcome("template-drops-data", qwen, data=weighted).reason


def test_arguments_that_are_quoted_twice(shop):
    data = shop.data([ROWS["quoted"]])
    found(
        "tool-arguments-quoted",
        "error",
        shop.stock(SMOL_INSTRUCT, chat_template=template("qwen2_5")),
        data=data,
    )
    quiet("tool-arguments-quoted", shop.stock(SMOL_INSTRUCT, chat_template=template("qwen3")), data=data)


def test_a_template_that_closes_no_turn_is_not_broken(shop):
    words = tokenizer(SMOL_INSTRUCT, chat_template=template("glm4moe"))
    words.add_tokens(["<|user|>", "<|assistant|>", "<|system|>"], special_tokens=True)
    folder = shop.stock(SMOL_INSTRUCT, words)
    found("stop-token-mismatch", "error", folder)
    edit_json(folder / "generation_config.json", eos_token_id=[2, words.convert_tokens_to_ids("<|user|>")])
    for code in ("stop-token-mismatch", "eos-missing", "labels-wrong"):
        quiet(code, folder, data=shop.data(chats()))


def test_an_ending_outside_the_generation_marks_is_not_trained(shop):
    marks = MARKS_THE_USER.replace("'user'", "'assistant'").replace(
        "<|im_end|>{% endgeneration %}", "{% endgeneration %}<|im_end|>"
    )
    folder = shop.stock(SMOL_INSTRUCT, chat_template=marks)
    assert (
        "no loss" in found("eos-missing", "error", folder, data=shop.data(chats()), loss="assistant").message
    )
    quiet("eos-missing", folder, data=shop.data(chats()))


@pytest.mark.parametrize(
    ("name", "words"),
    [("dump_shift", "shifted"), ("dump_user", "only on the prompt"), ("badrole", "“human”")],
)
def test_wrong_labels(name, words):
    data = real.shared_data(f"../cases/conversations/{name}.jsonl")
    assert words in found("labels-wrong", "error", SMOL_INSTRUCT, data=data).message


def test_labels_without_a_template(shop):
    words = tokenizer(DISTILGPT2)
    encoded = [(words(asked).input_ids, words(f" {reply}").input_ids) for asked, reply in PAIRS]
    right = ({"input_ids": a + b, "labels": [-100] * len(a) + b} for a, b in encoded)
    turned = ({"input_ids": a + b, "completion_mask": [1] * len(a) + [0] * len(b)} for a, b in encoded)
    quiet("labels-wrong", DISTILGPT2, data=shop.data(right))
    found("labels-wrong", "error", DISTILGPT2, data=shop.data(turned))
    found(
        "labels-wrong",
        "error",
        DISTILGPT2,
        data=shop.data({"input_ids": a, "labels": [7] * len(a)} for a, _ in encoded),
    )


def test_sharegpt_is_a_fault_only_under_trl(shop):
    data = shop.data([ROWS["sharegpt"]])
    quiet("labels-wrong", SMOL_INSTRUCT, data=data)
    assert "ShareGPT" in found("labels-wrong", "error", SMOL_INSTRUCT, data=data, trainer="trl").message


@pytest.mark.parametrize(
    ("rows", "settings", "chat_template", "fault"),
    [
        (chats(), {"assistant_only_loss": True}, None, None),
        ([ROWS["tools"]] * 2, {}, None, "template-drops-data"),
        (chats(), {"max_length": 42}, None, "answer-truncated"),
        (chats(), {"assistant_only_loss": True}, MARKS_THE_USER, "labels-wrong"),
    ],
    ids=["healthy", "tools dropped", "cut", "loss on prompts"],
)
def test_a_run_is_judged_from_its_folder_and_its_data(shop, rows, settings, chat_template, fault):
    run, words = shop.path(), tokenizer(SMOL_INSTRUCT)
    words.chat_template = chat_template or words.chat_template
    options = {
        "max_steps": 1,
        "per_device_train_batch_size": 2,
        "save_only_model": True,
        "disable_tqdm": True,
    }
    trl_trainer(words, rows, run, model(SMOL_INSTRUCT), **settings, **options).train()
    diagnosis = diagnose(run, data=shop.data(rows), quick=True)
    assert alarms(diagnosis) == ({fault: "error"} if fault else {})
    assert diagnosis.rules.startswith("From training_args.bin")
    for quote in (False, True):
        write_report(diagnosis, run / "report.html", quote_data=quote)
        page = (run / "report.html").read_text().partition("What the trainer sees")[2]
        assert "im_end" in page and any(word in page for word in ("·plus", "·warm")) == quote


def test_a_conversation_is_read_from_parquet_and_before_a_text_beside_it(shop):
    import datasets

    parquet = shop.path().with_suffix(".parquet")
    datasets.Dataset.from_json(
        str(shop.data([ROWS["tools"], ROWS["chat"]])), cache_dir=shop.path()
    ).to_parquet(parquet)
    for data in (parquet, shop.data([ROWS["tools"] | {"text": "Something else."}])):
        assert found("template-drops-data", "warning", SMOL_INSTRUCT, data=data).samples == (0,)


def test_rows_with_nothing_to_learn(shop):
    for row in ({"messages": [ASKED, answer("")]}, ROWS["pair"] | {"rejected": [REPLY]}):
        found("labels-wrong", "error", SMOL_INSTRUCT, data=shop.data([row]))
    speakers = shop.data([{"messages": [{"role": "Ingrid", "content": "Hello"}]}])
    assert "Ingrid" not in found("labels-wrong", "error", SMOL_INSTRUCT, data=speakers).message
    mid_word = {"chosen": "Why?\nSure, rain.", "rejected": "Why?\nSorry, no."}
    quiet("response-boundary", DISTILGPT2, data=shop.data([mid_word]))


def test_conversations_of_one_length_are_not_taken_for_packed(shop):
    words = tokenizer(SMOL_INSTRUCT)
    ids = [words.apply_chat_template(row["messages"])["input_ids"][:-2] for row in chats(PAIRS[:5])]
    assert len(set(map(len, ids))) == 1
    found("eos-missing", "error", SMOL_INSTRUCT, data=shop.data({"input_ids": each} for each in ids))
    padded = ({"input_ids": [*each, 2, 2], "labels": [*each, -100, -100]} for each in ids)
    found("pad-is-eos", "error", SMOL_INSTRUCT, data=shop.data(padded))


@pytest.mark.parametrize(
    ("dataset", "rows", "faults"),
    [
        ("type: chat_template", chats(), {}),
        ("roles_to_train: [user]", chats(), {"labels-wrong": "error"}),
        ("train_on_eos: none", chats(), {"eos-missing": "error"}),
        ("type: completion", [{"text": "A long story. " * 50}], {}),
    ],
)
def test_axolotls_settings_are_judged_and_never_green(shop, dataset, rows, faults):
    folder = shop.stock(SMOL_INSTRUCT)
    (folder / "run.yml").write_text(f"base_model: a/b\nsequence_len: 99\ndatasets:\n- {dataset}")
    diagnosis = diagnose(folder, data=shop.data(rows), quick=True)
    assert alarms(diagnosis) == faults and diagnosis.is_whole == ("text" in rows[0])
