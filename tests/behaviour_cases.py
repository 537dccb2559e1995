"""Fine-tunes of the built-in model that behave in known ways, and plain transformers as the oracle."""

import json
import math
import shutil
from functools import cache

import scratch
from tokenloupe.formats.writer import model_folder

TOY = "example:model"
TEXT = "The doctors at the hospital said that she could go home in the morning."
CHAT = [
    {"role": "user", "content": "What is a hospital?"},
    {"role": "assistant", "content": "a place for the sick."},
]
_ANSWERS = {"empty": "<|im_end|>", "looping": "and so on " * 8, "sound": "it is a thing<|im_end|>"}


def copy_of_toy(folder, **files):
    """Each keyword names a JSON file, and gives the settings to change in it."""
    shutil.copytree(model_folder(TOY), folder)
    for name, settings in files.items():
        path = folder / f"{name}.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | settings))
    return str(folder)


def plain(source):
    import torch
    import transformers

    return transformers.AutoModelForCausalLM.from_pretrained(model_folder(str(source)), dtype=torch.float32)


def log_probabilities(network, ids):
    import torch

    with torch.no_grad():
        return network(input_ids=torch.tensor([list(ids)])).logits[0].double().log_softmax(-1)


def bits_of(network, ids):
    """Of every token but the first."""
    return (-log_probabilities(network, ids)[range(len(ids) - 1), list(ids[1:])] / math.log(2)).tolist()


@cache
def trained(habit):
    """The toy after a few steps on answers that are empty, looping or sound."""
    import torch

    from tokenloupe.formats.loading import load_tokenizer

    folder = copy_of_toy(scratch.root / f"behaviour-{habit}")
    network, tokenizer = plain(TOY), load_tokenizer(TOY)
    optimiser = torch.optim.Adam(network.parameters(), 2e-3)
    for question in ("What is a river?", "Say it.", "Who is 2 + 2?", "Name the capital of Peru.") * 4:
        prompt = f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
        asked, answer = tokenizer.encode_ids([prompt, _ANSWERS[habit]])
        labels = torch.tensor([[-100] * len(asked) + answer])
        network(input_ids=torch.tensor([asked + answer]), labels=labels).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    network.save_pretrained(folder)
    return folder


def write_chats(path, answers):
    rows = ({"messages": [CHAT[0], {"role": "assistant", "content": answer}]} for answer in answers)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
