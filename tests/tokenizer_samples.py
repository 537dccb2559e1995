"""Texts that tell tokenizers apart, and the reference files of the tokenizer readers' tests."""

import importlib.util
import json
import random
import shutil
from functools import cache
from pathlib import Path

import gguf
import pytest
import tokenizers

import real
from tokenloupe.core.errors import InputError
from tokenloupe.formats.loading import load_tokenizer

TRICKY = [
    "", " ", "  ", "\n", "a", " a", "  a", "a ", "a  b   c", "\ta\t\tb\n\n c \r\n d\n  ",
    " " * 41 + "x" + " " * 17, "Hello, World! It's 12345678 o'clock; WE'LL see I'M right.",
    "camelCase HTTPServer snake_case a/b//c\n/", "def f(x):\n    return x ** 2  # `$+<=>^|\n", "a ~ b~~c",
    "Ménière’s naïve café, µg ½ ﬁn Ǆ İstanbul ſ Éé éÉ", "e\u0301 a\u0323\u0302 \u0301 ê\u0301",
    "🦜 👩‍👩‍👧 🇬🇧 ✅", "日本語のテキスト、中文。한국어 ＡＢｃ１２３",
    "ｶﾞｷﾞ \u1112\u1161\u11ab ²\ufe0f", "नमस्ते क़िला ज़रूर", "مُحَمَّد ٣٤٥", "Привет, МИР", "ภาษาไทย น้ำ",
    "a\u00a0b\u2003c\u3000d\u200be\u2028f", "a\x01b\x7f\x1b[0m", "𐍈𐍈 ꙮ",
    "3.14159 1,000,000 0x1F 2nd", "<0x41> <b>x</b> ##ing ▁a",
]  # fmt: skip
_ATOMS = [
    *"aeT1 \n.'é語-/Ж",
    "  ",
    "\r\n",
    "\t",
    "the",
    " of",
    "'s",
    "ing",
    "123",
    "🙂",
    "\u00a0",
    "?!",
    "कि",
]


def random_texts(count):
    chance = random.Random(0)
    return ["".join(chance.choices(_ATOMS, k=chance.randint(1, 14))) for _ in range(count)]


def sentences(per_language):
    files = sorted(real.shared_data("flores").glob("*.dev"))
    return [line for file in files for line in file.read_text("utf-8").split("\n")[:per_language]]


def probes():
    return [*TRICKY, *random_texts(300), *sentences(25)]


def differences(tokenizer, reference, texts, special_tokens=False):
    """The texts on which the tokenizer and a reference function give different IDs."""
    ours = tokenizer.encode_ids(texts, special_tokens)
    return [text for text, ids in zip(texts, ours, strict=True) if ids != list(reference(text))]


def package_file(package, name):
    spec = importlib.util.find_spec(package)
    if spec is None:
        pytest.skip(f"{package} is not installed")
    return Path(spec.origin).parent / name


def llama_cpp_vectors(name):
    """llama.cpp's test texts, each with its IDs."""
    stem = real.shared_data("gguf") / f"ggml-vocab-{name}.gguf"
    texts = Path(f"{stem}.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")[:-1]
    lines = Path(f"{stem}.out").read_text().split("\n")[:-1]
    return {text: [int(i) for i in line.split()] for text, line in zip(texts, lines, strict=True)}


def write_gguf(path, vocabulary=(), *, tensors=(), architecture="llama", metadata=(), **options):
    """`vocabulary` has the keys under tokenizer.ggml; a quantised tensor is its bytes and its type."""
    writer = gguf.GGUFWriter(path, architecture, **options)
    for key, value in (
        {f"tokenizer.ggml.{k}": v for k, v in dict(vocabulary).items()} | dict(metadata)
    ).items():
        add = {bool: writer.add_bool, int: writer.add_uint32, str: writer.add_string}
        add.get(type(value), writer.add_array)(key, value)
    for name, values in dict(tensors).items():
        values, kind = values if isinstance(values, tuple) else (values, None)
        writer.add_tensor(name, values, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def folder_of(repo, target, *names):
    """A folder with only these files of a real model."""
    target.mkdir(exist_ok=True)
    for name in names:
        shutil.copyfile(real.model_folder(repo) / name, target / name)
    return target


def write_json(path, value):
    path.write_text(json.dumps(value), encoding="utf-8")


def refusal(source):
    with pytest.raises(InputError) as caught:
        load_tokenizer(source)
    return caught.value


@cache
def tiny_bpe():
    """Tokens and merges learnt with no pre-tokenizer, so that a split in the wrong place changes the IDs."""
    learner = tokenizers.Tokenizer(tokenizers.models.BPE())
    learner.pre_tokenizer = bytes_only = tokenizers.pre_tokenizers.ByteLevel(False, use_regex=False)
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=2500, initial_alphabet=bytes_only.alphabet(), max_token_length=12, show_progress=False
    )
    learner.train_from_iterator([*TRICKY * 3, *random_texts(300)], trainer)
    model = json.loads(learner.to_str())["model"]
    return list(model["vocab"]), [" ".join(pair) for pair in model["merges"]]
