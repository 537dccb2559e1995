import json
import shutil
import subprocess

import pytest
import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import ModelProto

import real
from fake_hub import hub  # noqa: F401
from tokenizer_samples import (
    TRICKY,
    differences,
    llama_cpp_vectors,
    probes,
    random_texts,
    refusal,
    sentences,
    tiny_bpe,
    write_gguf,
)
from tokenloupe.conversation.render import render_chat
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.formats.tokenizers import NoVocabulary
from tokenloupe.formats.tokenizers.pre_tokenizers import PRE_TOKENIZERS

SEPARATOR = "<|separator|>"


def shared_gguf(name):
    return real.shared_data("gguf") / f"ggml-vocab-{name}.gguf"


def bpe_gguf(path, metadata=(), **keys):
    tokens, merges = tiny_bpe()
    vocabulary = {
        "model": "gpt2",
        "tokens": [*tokens, SEPARATOR],
        "token_type": [1] * len(tokens) + [3],
        "merges": merges,
        "bos_token_id": len(tokens),
        "eos_token_id": len(tokens),
    }
    return write_gguf(
        path, {k: v for k, v in (vocabulary | keys).items() if v is not None}, metadata=metadata
    )


def llama_cpp(path, text, tmp_path, *flags):
    if not shutil.which("llama-tokenize"):
        pytest.skip("llama.cpp's llama-tokenize is not on the PATH")
    (tmp_path / "prompt").write_bytes(text.encode())
    command = ["llama-tokenize", "-m", path, "-f", tmp_path / "prompt", "--ids", "--no-escape", *flags]
    done = subprocess.run(command, capture_output=True, timeout=120)
    if b"unknown pre-tokenizer type" in done.stderr:
        pytest.skip("this llama.cpp is older than the name")
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize("name", ["bert-bge", "deepseek-coder", "gpt-2", "llama-spm", "starcoder"])
def test_llama_cpp_test_vectors(name):
    vectors, tokenizer = llama_cpp_vectors(name), load_tokenizer(shared_gguf(name))
    assert len(vectors) > 40
    assert differences(tokenizer, vectors.get, list(vectors)) == []
    assert (tokenizer.file_format, tokenizer.files, tokenizer.notes) == ("GGUF", (shared_gguf(name),), ())


@pytest.mark.parametrize(
    ("name", "ids", "texts"),
    [
        ("llama-spm", [1, 15043, 3186], ["<s>", " Hello", " world"]),
        ("bert-bge", [101, 7592, 2088, 102], ["[CLS]", "hello", "world", "[SEP]"]),
        ("gpt-2", [15496, 995], ["Hello", " world"]),
    ],
)
def test_special_tokens_and_spelling(name, ids, texts):
    tokenizer = load_tokenizer(shared_gguf(name))
    assert tokenizer.encode_ids(["Hello world"], special_tokens=True) == [ids]
    assert [tokenizer.text(i) for i in ids] == texts
    assert tokenizer.decode(ids, skip_special=True).lower() == "hello world"


# One name for each different set of rules.
@pytest.mark.parametrize("name", {rules: name for name, rules in reversed(PRE_TOKENIZERS.items())}.values())
def test_pre_tokenizers_split_as_llama_cpp(name, tmp_path):
    path = bpe_gguf(tmp_path / "v.gguf", pre=name)
    # Releases of llama.cpp differ on whether a combining mark is part of a word, and "~" a symbol.
    texts = [text for text in (*TRICKY, *random_texts(150)) if not set(text) & set("\u0301ि्ّ้~\ufe0f")]
    text = SEPARATOR.join(texts)
    if PRE_TOKENIZERS[name].marks_spaces:
        text = SEPARATOR.join(text for text in texts if text.isascii() and text.isprintable()).replace(
            " ", ""
        )
    expected = llama_cpp(path, text, tmp_path)
    assert load_tokenizer(path).encode_ids([text], special_tokens=True) == [expected]


@pytest.mark.parametrize("name", ["llama-spm", "bert-bge", "deepseek-coder"])
def test_real_vocabularies_split_as_llama_cpp(name, tmp_path):
    text = " [SEP] </s> <|EOT|>".join([*TRICKY[:15], *sentences(3)[3:9]])
    expected = llama_cpp(shared_gguf(name), text, tmp_path)
    assert load_tokenizer(shared_gguf(name)).encode_ids([text], special_tokens=True) == [expected]


def test_every_pre_tokenizer_keeps_all_of_the_text(tmp_path):
    path = bpe_gguf(tmp_path / "v.gguf", pre="gpt-2")
    text, seen = "".join(TRICKY).replace("\u0301", ""), set()
    for name in {rules: name for name, rules in PRE_TOKENIZERS.items() if not rules.marks_spaces}.values():
        tokenizer = load_tokenizer(f"{path}#pre={name}")
        (ids,) = tokenizer.encode_ids([text])
        assert tokenizer.decode(ids) == tokenizer.normalise(text), name
        seen.add(tuple(ids))
    assert len(seen) > 20


def test_unigram_splits_as_sentencepiece(tmp_path):
    path = real.model_folder(real.T5) / "spiece.model"
    model = ModelProto.FromString(path.read_bytes())
    vocabulary = {
        "model": "t5",
        "tokens": [piece.piece for piece in model.pieces],
        "scores": [piece.score for piece in model.pieces],
        "token_type": [piece.type for piece in model.pieces],
        "add_space_prefix": True,
        "remove_extra_whitespaces": True,
        "precompiled_charsmap": model.normalizer_spec.precompiled_charsmap,
    }
    tokenizer = load_tokenizer(write_gguf(tmp_path / "t5.gguf", vocabulary, architecture="t5"))
    reference = sentencepiece.SentencePieceProcessor(model_file=str(path))
    assert (
        differences(tokenizer, lambda text: [*reference.encode(text), 1], probes(), special_tokens=True) == []
    )


def test_gemma_4_merges_marked_spaces_and_falls_back_to_bytes(tmp_path):
    vocabulary = {
        "model": "gemma4",
        "tokens": ["<bos>", "a", "b", "▁", "▁b", "a▁b", "\n", "\n\n", "<0xC3>", "<0xA9>"],
        "token_type": [3, 1, 1, 1, 1, 1, 1, 1, 6, 6],
        "merges": ["▁ b", "a ▁b", "\n \n"],
        "bos_token_id": 0,
    }
    tokenizer = load_tokenizer(write_gguf(tmp_path / "g.gguf", vocabulary))
    assert tokenizer.encode_ids(["a b\n\né"], special_tokens=True) == [[0, 5, 7, 8, 9]]
    assert tokenizer.decode([5, 7, 8, 9]) == "a b\n\né"


@pytest.mark.parametrize("keys", [{"pre": "from-next-year"}, {}, {"pre": "qwen2", "merges": None}])
def test_what_the_file_leaves_open_is_said_to_be_approximate(keys, tmp_path):
    assert "approximate" in load_tokenizer(bpe_gguf(tmp_path / "v.gguf", **keys)).notes[0]


def test_another_pre_tokenizer_can_be_chosen(tmp_path):
    unknown = load_tokenizer(bpe_gguf(tmp_path / "a.gguf", pre="from-next-year"))
    chosen = load_tokenizer(next(choice.source for choice in unknown.alternatives if "Qwen" in choice.label))
    named = load_tokenizer(bpe_gguf(tmp_path / "b.gguf", pre="qwen2"))
    assert chosen.encode_ids(TRICKY) == named.encode_ids(TRICKY) != unknown.encode_ids(TRICKY)
    assert "no pre-tokenizer 'x'" in refusal(f"{tmp_path / 'a.gguf'}#pre=x").cause


def test_an_ollama_blob_with_its_chat_template(tmp_path):
    template = {"tokenizer.chat_template": "{{ bos_token }}{{ messages[0].content }}"}
    tokenizer = load_tokenizer(bpe_gguf(tmp_path / f"sha256-{'ab' * 32}", template, pre="llama-bpe"))
    assert render_chat(tokenizer, [{"role": "user", "content": "Hi"}]) == SEPARATOR + "Hi"
    (tmp_path / f"sha256-{'cd' * 32}").write_text("The licence")
    assert load_tokenizer(tmp_path).files == tokenizer.files


def test_only_the_header_of_a_file_on_the_hub_is_fetched(hub, tmp_path):  # noqa: F811
    hub.repos["org/model"] = folder = tmp_path / "served"
    folder.mkdir()
    path = bpe_gguf(folder / "m.gguf", pre="qwen2")
    path.write_bytes(path.read_bytes() + bytes(5_000_000))
    tokenizer = load_tokenizer("org/model")
    assert tokenizer.encode_ids(TRICKY) == load_tokenizer(path).encode_ids(TRICKY)
    assert tokenizer.metadata["tokenizer.ggml.pre"] == "qwen2"
    assert hub.sent < 500_000


def test_several_models_in_one_folder_are_offered(tmp_path):
    for name in ("m-Q4.gguf", "mmproj-m.gguf"):
        bpe_gguf(tmp_path / name, pre="gpt-2")
    assert load_tokenizer(tmp_path).files == (tmp_path / "m-Q4.gguf",)
    bpe_gguf(tmp_path / "m-Q8.gguf", pre="gpt-2")
    choices = refusal(tmp_path).choices
    assert [load_tokenizer(choice.source).files[0].name for choice in choices] == ["m-Q4.gguf", "m-Q8.gguf"]


def test_files_without_a_usable_vocabulary_are_named(tmp_path):
    assert isinstance(refusal(write_gguf(tmp_path / "a.gguf", architecture="clip")), NoVocabulary)
    assert "'rwkv'" in refusal(bpe_gguf(tmp_path / "b.gguf", model="rwkv")).cause
    assert "3 values" in refusal(bpe_gguf(tmp_path / "c.gguf", token_type=[1, 1, 1])).cause
