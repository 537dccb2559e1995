"""Checks on templates, special tokens and the training data."""

import transformers

from doctor_workshop import CHATML, PAIRS, chats, edit_json, found, outcome, quiet, tokenizer
from real import BERT, BERT_UNCASED, DISTILGPT2, SMOL, SMOL_INSTRUCT, T5
from tokenloupe.checks.findings import Skipped

EOS = "<|endoftext|>"
BOS_TEMPLATE = "{{ bos_token }}" + CHATML


def texts(shop, form):
    return shop.data({"text": form.format(asked, answer)} for asked, answer in PAIRS)


def completions(shop, prompt="{}\n", completion="{}" + EOS):
    return shop.data(
        {"prompt": prompt.format(asked), "completion": completion.format(answer)} for asked, answer in PAIRS
    )


def collated(shop, words, form="{} {}<|im_end|>"):
    encoded = [
        words(form.format(asked + " so" * place, answer)) for place, (asked, answer) in enumerate(PAIRS)
    ]
    batch = transformers.DataCollatorForLanguageModeling(words, mlm=False)(encoded)
    return shop.data(
        {"input_ids": ids.tolist(), "labels": labels.tolist()}
        for ids, labels in zip(batch["input_ids"], batch["labels"], strict=True)
    )


def test_pad_is_eos(shop):
    found("pad-is-eos", "warning", SMOL_INSTRUCT)
    data = collated(shop, tokenizer(SMOL_INSTRUCT))
    assert len(found("pad-is-eos", "error", SMOL_INSTRUCT, data=data).samples) == len(PAIRS)
    quiet("eos-missing", SMOL_INSTRUCT, data=data)
    found("pad-is-eos", "info", SMOL_INSTRUCT, data=shop.data(chats()))
    quiet("pad-is-eos", SMOL_INSTRUCT, data=shop.data([{"input_ids": [500, 2, 2], "labels": [500, 2, -100]}]))
    found("pad-is-eos", "warning", shop.stock(DISTILGPT2, pad_token=EOS))
    quiet("pad-is-eos", DISTILGPT2)
    words = tokenizer(SMOL_INSTRUCT, pad_token=EOS)
    folder = edit_json(shop.stock(SMOL_INSTRUCT, words) / "generation_config.json", eos_token_id=[2, 0])
    for code in ("pad-is-eos", "eos-missing"):
        quiet(code, folder, data=collated(shop, words))


def test_stop_token_mismatch(shop):
    folder = edit_json(shop.stock(SMOL_INSTRUCT) / "generation_config.json", eos_token_id=0)
    assert found("stop-token-mismatch", "error", folder).ids == (2,)
    quiet("stop-token-mismatch", edit_json(folder / "generation_config.json", eos_token_id=[0, 2]))
    (folder / "generation_config.json").unlink()
    assert (
        "config.json"
        in found("stop-token-mismatch", "error", edit_json(folder / "config.json", eos_token_id=0)).message
    )
    found("stop-token-mismatch", "error", shop.stock(SMOL, chat_template=CHATML), base=SMOL)
    found("stop-token-mismatch", "error", SMOL, data=texts(shop, "{} {}<|im_end|>\n"))


def test_eos_missing(shop):
    found("eos-missing", "warning", DISTILGPT2, data=texts(shop, "{} {}"))
    found("eos-missing", "info", DISTILGPT2, data=completions(shop, completion="{}"))
    quiet("eos-missing", DISTILGPT2, data=texts(shop, "{} {}"), trainer="trl")
    found(
        "eos-missing", "warning", DISTILGPT2, data=completions(shop, completion="{}"), trainer="transformers"
    )
    folder = shop.stock(
        DISTILGPT2, chat_template="{% for m in messages %}{{ m.role }}: {{ m.content }}\n\n{% endfor %}"
    )
    found("eos-missing", "warning", folder)
    found("eos-missing", "error", folder, data=shop.data(chats()))
    words = tokenizer(DISTILGPT2, pad_token=EOS)
    assert (
        "never"
        not in found("eos-missing", "error", DISTILGPT2, data=collated(shop, words, "{} {}" + EOS)).message
    )
    quiet("eos-missing", DISTILGPT2, data=texts(shop, "{} {}" + EOS + "\n"))
    quiet("eos-missing", SMOL_INSTRUCT, data=shop.data(chats()))
    for repo in (BERT, T5):
        quiet("eos-missing", repo, data=completions(shop, completion="{}"))
    joined = words(" ".join(answer for _, answer in PAIRS)).input_ids
    blocks = shop.data({"input_ids": joined[at : at + 16]} for at in range(0, 64, 16))
    assert "between the documents" in found("eos-missing", "error", DISTILGPT2, data=blocks).fix
    packed = words("".join(f"{asked} {answer}{EOS}" for asked, answer in PAIRS)).input_ids
    quiet(
        "eos-missing",
        DISTILGPT2,
        data=shop.data({"input_ids": packed[at : at + 32]} for at in range(0, 128, 32)),
    )


def test_eos_on_prompt(shop):
    folder = shop.stock(SMOL, tokenizer(SMOL, add_eos_token=True))
    assert transformers.AutoTokenizer.from_pretrained(folder)("a").input_ids[-1] == 0
    found("eos-on-prompt", "error", folder)
    found("eos-on-prompt", "warning", shop.stock(SMOL, add_eos_token=True))
    (folder / "modules.json").write_text("[]")
    for healthy in (folder, T5, BERT):
        quiet("eos-on-prompt", healthy)


def test_double_and_missing_bos(shop):
    words = tokenizer(SMOL, add_bos_token=True)
    base = shop.stock(SMOL, words)
    found("double-bos", "error", base, data=texts(shop, EOS + "{} {}"))
    found("double-bos", "error", base, data=shop.data([{"input_ids": [0, 0, 500, 600]}]))
    quiet("double-bos", base, data=shop.data([{"input_ids": [0, 500, 0, 0, 600, 0]}]))
    words.chat_template = BOS_TEMPLATE
    both = shop.stock(SMOL, words)
    found("double-bos", "warning", both)
    found("double-bos", "info", both, data=shop.data(chats()))

    found("bos-missing", "error", SMOL, base=base)
    found("bos-missing", "error", base, data=shop.data([{"input_ids": [500, 600, 0]}]))
    words.chat_template = CHATML
    found("bos-missing", "warning", shop.stock(SMOL, words), base=both)
    only_template = shop.stock(SMOL, chat_template=BOS_TEMPLATE)
    quiet("double-bos", only_template)
    quiet("bos-missing", only_template, base=base)
    quiet("bos-missing", SMOL_INSTRUCT, base=SMOL, data=shop.data(chats()))


def test_response_boundary(shop):
    problem = found("response-boundary", "error", DISTILGPT2, data=completions(shop, "{} Answer: "))
    assert len(problem.samples) == len(PAIRS)
    quiet("response-boundary", DISTILGPT2, data=completions(shop, "{} Answer:", " {}"))
    found("response-boundary", "warning", DISTILGPT2, data=texts(shop, "{} ### Response: {}"))
    quiet("response-boundary", DISTILGPT2, data=texts(shop, "{}\n### Response: {}"))
    template = (
        "{% for m in messages %}{{ m.role }}: {{ m.content }}{{ eos_token }}{% endfor %}{% if "
        "add_generation_prompt %}assistant: {% endif %}"
    )
    found("response-boundary", "warning", shop.stock(SMOL, chat_template=template))
    quiet("response-boundary", SMOL_INSTRUCT, data=shop.data(chats()))


def test_answer_truncated(shop):
    words, rows = tokenizer(SMOL_INSTRUCT), chats()
    lengths = [len(words.apply_chat_template(row["messages"])["input_ids"]) for row in rows]
    data = shop.data(rows)
    quiet(
        "answer-truncated", SMOL_INSTRUCT, data=data, max_length=max(lengths) - 1
    )  # only the newline is cut
    problem = found("answer-truncated", "warning", SMOL_INSTRUCT, data=data, max_length=max(lengths) - 2)
    assert problem.samples == tuple(place for place, length in enumerate(lengths) if length == max(lengths))
    assert "none of it" in found("answer-truncated", "error", SMOL_INSTRUCT, data=data, max_length=30).message
    found("answer-truncated", "error", SMOL, data=shop.data([{"input_ids": [5, 6], "labels": [-100, -100]}]))
    assert "--max-length" in outcome("answer-truncated", SMOL_INSTRUCT, data=data).reason


def test_marker_splits(shop):
    assert (
        "<|im_end|>" in found("marker-splits", "error", shop.stock(DISTILGPT2, chat_template=CHATML)).message
    )
    found("marker-splits", "error", SMOL_INSTRUCT, data=texts(shop, "{} {}<|eot_id|>"))
    found("marker-splits", "error", shop.stock(SMOL_INSTRUCT, split_special_tokens=True))
    llama_2 = "{% for m in messages %}[INST] <<SYS>> {{ m.content }} [/INST]{{ eos_token }}{% endfor %}"
    quiet(
        "marker-splits",
        shop.stock(DISTILGPT2, chat_template=llama_2),
        data=texts(shop, "<b>{}</b> <s>a</s> <think>{}"),
    )


def test_template_changed(shop):
    found("template-changed", "warning", shop.stock(SMOL_INSTRUCT, chat_template=CHATML), base=SMOL_INSTRUCT)
    assert found(
        "template-changed", "error", shop.stock(SMOL_INSTRUCT, chat_template=None), base=SMOL_INSTRUCT
    ).repair
    found(
        "template-changed", "error", SMOL_INSTRUCT, tokenizer=shop.stock(SMOL_INSTRUCT, chat_template=CHATML)
    )
    reworded = "{# tidied #}" + tokenizer(SMOL_INSTRUCT).chat_template.replace(
        "message['role']", "message.role"
    )
    quiet("template-changed", shop.stock(SMOL_INSTRUCT, chat_template=reworded), base=SMOL_INSTRUCT)
    quiet("template-changed", SMOL_INSTRUCT, base=SMOL)


def test_a_template_that_builds_too_much_is_reported_and_skips_what_needs_it(shop):
    folder = shop.stock(SMOL, chat_template="{{ 'a' * 10**10 }}")
    assert "too much text" in found("template-changed", "warning", folder).message
    assert isinstance(outcome("stop-token-mismatch", folder), Skipped)


def test_special_in_answer(shop):
    rows = chats([(asked, f"<think>easy</think>{answer}") for asked, answer in PAIRS])
    for special in (True, False):
        words = tokenizer(SMOL_INSTRUCT)
        words.add_tokens(["<think>", "</think>"], special_tokens=special)
        folder = shop.stock(SMOL_INSTRUCT, words)
        rendered = [{"text": words.apply_chat_template(row["messages"], tokenize=False)} for row in rows]
        for data in map(shop.data, (rows, rendered)):
            if special:
                assert found("special-in-answer", "warning", folder, data=data).ids == (49152, 49153)
            else:
                quiet("special-in-answer", folder, data=data)
    quiet("special-in-answer", SMOL_INSTRUCT, data=shop.data(chats([("What is <repo_name>?", "A marker.")])))


def test_lossy_text(shop):
    code = shop.data([{"prompt": "a dict", "completion": "{'a': 1}"}, {"prompt": "a", "completion": "b"}])
    problem = found("lossy-text", "warning", T5, data=code)
    assert problem.samples == (0,) and "{" in problem.message
    found("lossy-text", "error", shop.stock(BERT, tokenizer(BERT, do_lower_case=True)))
    found("lossy-text", "error", shop.stock(BERT, do_lower_case=True))
    prose = shop.data([{"text": "Ménière's Disease,  (ÉTÉ) doesn't\tstop… ﬁne\xa0now."}])
    for repo in (BERT_UNCASED, DISTILGPT2):
        quiet("lossy-text", repo, data=prose)
    quiet("lossy-text", T5, data=texts(shop, "{} {}"))
