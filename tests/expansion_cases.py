"""Real tokenizers on tiny networks of their own architectures, so that every family is cheap to run."""

import json
import shutil
from importlib.resources import files
from pathlib import Path

import pytest

import real
import scratch

# With fewer columns, the search for twin rows has too few to sort a real vocabulary by, and takes seconds.
WIDTH = 32
_SMALL = {"hidden_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
FAMILIES = ("byte-level tied", "byte-level padded", "sentencepiece", "wordpiece", "unigram")


def icd():
    from tokenloupe.formats.data import DataSource

    return DataSource(str(real.shared_data("icd10cm/descriptions.txt")))


def export(recipe, out, **options):
    """Without asking the model, unless a budget is given."""
    from tokenloupe.expansion.order import Order
    from tokenloupe.expansion.workflow import write

    return write(Order(recipe, **{"budget": 0} | options), out)


def fully_read(repo):
    """A real model's folder, with all its words in its dictionary however busy this machine is."""
    from tokenloupe.expansion.old_rows import old_rows
    from tokenloupe.expansion.plan import open_model
    from tokenloupe.expansion.reading import cost, dictionary

    folder = str(real.model_folder(repo))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cost, "_TARGET_SECONDS", 10**6)
        dictionary.dictionary_of(old_rows(*open_model(folder)))
    return folder


def mistral_file(name):
    return Path(str(files("mistral_common") / "data" / name))


def auto_class(family):
    import transformers

    special = {"wordpiece": "AutoModelForMaskedLM", "unigram": "AutoModelForSeq2SeqLM"}
    return getattr(transformers, special.get(family, "AutoModelForCausalLM"))


@scratch.once
def tiny_model(family):
    import torch
    import transformers as t

    repo, dtype, config = {
        "byte-level tied": (real.GPT2, "float32", t.GPT2Config(n_embd=WIDTH, n_layer=2, n_head=2)),
        "byte-level padded": (
            real.PYTHIA,
            "float16",
            t.GPTNeoXConfig(vocab_size=50304, rotary_pct=1, **_SMALL),
        ),
        "sentencepiece": (None, "bfloat16", t.LlamaConfig(vocab_size=32000, **_SMALL)),
        "wordpiece": (real.BERT_UNCASED, "float32", t.BertConfig(**_SMALL)),
        "unigram": (
            real.T5,
            "float32",
            t.T5Config(d_model=16, d_kv=8, d_ff=24, num_layers=2, num_heads=2, decoder_start_token_id=0),
        ),
    }[family]
    source = real.model_folder(repo) if repo else None
    folder = scratch.shared / family.replace(" ", "-")
    torch.manual_seed(0)
    network = auto_class(family).from_config(config).to(getattr(torch, dtype))
    if family == "wordpiece":
        torch.nn.init.normal_(network.cls.predictions.bias, -1, 0.1)
    network.save_pretrained(folder, max_shard_size="1MB" if family == "sentencepiece" else "1GB")
    if source:
        for file in source.iterdir():
            if file.name.startswith(("tokenizer", "special_tokens", "vocab", "merges", "spiece")):
                shutil.copyfile(file, folder / file.name)
    else:
        shutil.copyfile(mistral_file("tokenizer.model.v1"), folder / "tokenizer.model")
        settings = {"tokenizer_class": "LlamaTokenizer", "legacy": False, "add_bos_token": True}
        (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return str(folder)
