"""Rows in the shapes that fine-tunes are trained on, and the real TRL to judge them."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import real

TEMPLATES = Path(find_spec("trl").origin).parent / "chat_templates"
TOOL = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": "The weather in a town",
        "parameters": {
            "type": "object",
            "properties": {"town": {"type": "string", "description": "Its name"}},
            "required": ["town"],
        },
    },
}


def user(text):
    return {"role": "user", "content": text}


def answer(text, **more):
    return {"role": "assistant", "content": text, **more}


def call(arguments):
    function = {"name": "weather", "arguments": arguments}
    return answer("", tool_calls=[{"type": "function", "id": "abc123xyz", "function": function}])


def parts(message):
    return message | {"content": [{"type": "text", "text": message["content"]}]}


SYSTEM = {"role": "system", "content": "Be brief."}
ASKED = user("Is it warm in Tromsø?  2 words.")  # AutoTokenizer splits a digit after blanks otherwise
REPLY = answer("Not very.")
RESULT = {"role": "tool", "name": "weather", "tool_call_id": "abc123xyz", "content": "3 degrees"}
MORE = [user("assistant"), answer("user")]
ROWS = {
    "chat": {"messages": [SYSTEM, ASKED, REPLY, *MORE]},
    "tools": {"messages": [ASKED, call({"town": "Tromsø"}), RESULT, REPLY], "tools": [TOOL]},
    "call last": {"messages": [ASKED, call({"town": "Tromsø"})], "tools": json.dumps([TOOL])},
    "quoted": {"messages": [ASKED, call('{"town": "Tromsø"}'), RESULT, REPLY], "tools": [TOOL]},
    "think": {
        "messages": [
            ASKED,
            answer("<think>\nIt is north.\n</think>\n\nNo."),
            user("Sure?"),
            answer("<think>\nQuite.\n</think>\n\nYes."),
        ]
    },
    "reasoning": {"messages": [ASKED, answer("No.", reasoning_content="It is north.")]},
    "no thinking": {
        "prompt": [ASKED],
        "completion": [REPLY],
        "chat_template_kwargs": {"enable_thinking": False},
    },
    "parts": {"messages": [parts(ASKED), parts(REPLY)]},
    "completion": {"prompt": [SYSTEM, *MORE, ASKED], "completion": [REPLY]},
    "sharegpt": {"conversations": [{"from": "human", "value": "Hello"}, {"from": "gpt", "value": "Hi."}]},
    "text": {"text": "It is cold in  2 towns."},
    "text completion": {"prompt": "The town is ", "completion": "Tromsø"},
    "pair": {"prompt": [ASKED], "chosen": [REPLY], "rejected": [answer("Always, and all day.")]},
    "implicit pair": {"chosen": [*MORE, ASKED, REPLY], "rejected": [*MORE, ASKED, answer("Always.")]},
    "text pair": {"chosen": "The town is cold.", "rejected": "The town is warm."},
}


def template(name):
    return (TEMPLATES / f"{name}.jinja").read_text(encoding="utf-8")


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@cache
def smol_tokenizer():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(real.model_folder(real.SMOL_INSTRUCT))


def tiny_model():
    import transformers

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=len(smol_tokenizer()), **sizes))


def trl_trainer(words, rows, folder, model=None, **settings):
    import datasets
    import trl

    datasets.disable_progress_bars()
    datasets.disable_caching()
    rows = datasets.Dataset.from_list(rows)
    options = {
        "use_cpu": True,
        "bf16": False,
        "report_to": "none",
        "gradient_checkpointing": False,
    } | settings
    model = model or tiny_model()
    if "rejected" in rows.column_names:
        arguments = trl.DPOConfig(str(folder), **options)
        return trl.DPOTrainer(model, tiny_model(), arguments, train_dataset=rows, processing_class=words)
    return trl.SFTTrainer(
        model, trl.SFTConfig(str(folder), **options), train_dataset=rows, processing_class=words
    )


def collated(trainer):
    """The IDs and labels of each sequence, as the collator gives them, without padding."""
    found = []
    for example in trainer.train_dataset:
        batch = trainer.data_collator([example])
        for at, ids in enumerate(batch["input_ids"]):
            length = (
                len(example["input_ids"]) if "labels" in batch else int(batch["attention_mask"][at].sum())
            )
            labels = (
                batch["labels"][at]
                if "labels" in batch
                else ids.where(batch["completion_mask"][at] == 1, -100)
            )
            found.append((ids[:length].tolist(), labels[:length].tolist()))
    return found
