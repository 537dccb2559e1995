"""Tiny networks with real vocabularies, in all the files that their publishers ship."""

import json
import re
import shutil
import subprocess
from collections import Counter

import regex
import transformers
from sentencepiece.sentencepiece_model_pb2 import ModelProto

import real
from expansion_cases import mistral_file, tiny_model
from tiny_families import TEXT, save_tiny

ENGLISH = ["humerus", "Ménière", "E11.9", "heart failure", "COVID-19", "nontraumatic", "pseudarthrosis"]


def flores(language, part="dev"):
    return real.shared_data(f"flores/{language}.{part}").read_text("utf-8").splitlines()


def commonest_words(language, count):
    words = Counter(regex.findall(r"[\p{L}\p{M}]{3,}", " ".join(flores(language))))
    return [word for word, _ in words.most_common(count)]


def sentences(terms):
    lines = [f"The {term}, a {term}s and ({term}) follow {term}." for term in terms]
    icd = real.shared_data("icd10cm/descriptions.txt").read_text("utf-8").splitlines()
    return [*lines, *icd[::600], *flores("eng_Latn")[:60]]


def _network(name, folder, size, **settings):
    save_tiny(name, folder, TEXT | {"vocab_size": size, "bos_token_id": 1, "eos_token_id": 2} | settings)
    for file in folder.glob("tokenizer*"):
        file.unlink()
    return folder


def with_sentencepiece(name, folder, markers=(), **settings):
    """As Llama 2, Gemma and Phi-3 come: tokenizer.model, and the tokenizer.json made from it."""
    _network(name, folder, 32000 + 64 * bool(markers), **settings)
    shutil.copyfile(mistral_file("tokenizer.model.v1"), folder / "tokenizer.model")
    config = {"tokenizer_class": "LlamaTokenizer", "legacy": False, "add_prefix_space": True}
    config |= {"add_bos_token": True, "bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    ids = dict(zip(markers, range(32000, 32064), strict=False))
    tokenizer.add_tokens(list(markers), special_tokens=True)
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
    if markers:
        (folder / "added_tokens.json").write_text(json.dumps(ids))
    return folder


def with_tokenizer_of(repo, folder, size):
    _network("LlamaForCausalLM", folder, size)
    for file in real.model_folder(repo).iterdir():
        if re.match("tokenizer|special_tokens|vocab|merges|sentencepiece", file.name):
            shutil.copyfile(file, folder / file.name)
    return folder


def like_xlm_r(folder):
    """Its commonest pieces and the Latin letters, with fairseq's shifted IDs. All 250,002 take a minute."""
    source, name = real.model_folder(real.XLMR), "sentencepiece.bpe.model"
    model = ModelProto.FromString((source / name).read_bytes())
    kept = [
        each
        for at, each in enumerate(model.pieces)
        if at < 8000 or (len(each.piece) == 1 and each.piece < "ɐ")
    ]
    del model.pieces[:]
    model.pieces.extend(kept)
    spec = json.loads((source / "tokenizer.json").read_text("utf-8"))
    pieces = {each.piece for each in kept} | {"<pad>", "<mask>"}
    spec["model"]["vocab"] = [entry for entry in spec["model"]["vocab"] if entry[0] in pieces]
    spec["added_tokens"][-1]["id"] = len(pieces) - 1  # <mask>
    _network("XLMRobertaForMaskedLM", folder, len(pieces))
    (folder / name).write_bytes(model.SerializeToString())
    (folder / "tokenizer.json").write_text(json.dumps(spec))
    return folder


def make(family, folder):
    makers = {
        "llama": lambda: with_sentencepiece("LlamaForCausalLM", folder),
        "phi-3": lambda: with_sentencepiece("Phi3ForCausalLM", folder, ("<|end|>", "<|user|>")),
        "gemma": lambda: with_sentencepiece("Gemma2ForCausalLM", folder),
        "smollm": lambda: with_tokenizer_of(real.SMOL_INSTRUCT, folder, 49152),
        "xlm-r": lambda: like_xlm_r(folder),
        "t5": lambda: shutil.copytree(tiny_model("unigram"), folder),
        "bert": lambda: shutil.copytree(tiny_model("wordpiece"), folder),
    }
    return makers[family]()


def training_ids(folder, texts):
    return transformers.AutoTokenizer.from_pretrained(folder)(texts, add_special_tokens=False).input_ids


def llama_cpp_ids(gguf, text):
    command = [real.program("llama-tokenize"), "-m", gguf, "--stdin", "--ids", "--no-escape", "--no-bos"]
    done = subprocess.run(command, input=text.encode(), capture_output=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])
