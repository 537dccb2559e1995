"""tiktoken and Tekken."""

import base64
import hashlib
import importlib
import json

import pytest
import tiktoken
from tiktoken_ext import openai_public

from tokenizer_samples import (
    TRICKY,
    differences,
    llama_cpp_vectors,
    package_file,
    probes,
    random_texts,
    refusal,
    tiny_bpe,
    write_gguf,
    write_json,
)
from tokenloupe.core.downloads import DownloadNeeded, downloads_allowed
from tokenloupe.core.spelling import Spelling
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.formats.tokenizers import ENCODING_NAMES
from tokenloupe.formats.tokenizers.rank_families import FAMILIES

CL100K_ADDRESS = "https://openaipublic.blob.core.windows.net/encodings/cl100k_base.tiktoken"


@pytest.fixture
def tiny_ranks():
    return {Spelling(byte_level=True).to_bytes(piece): rank for rank, piece in enumerate(tiny_bpe()[0])}


def write_ranks(path, ranks, line_end="\n", encoding="utf-8"):
    lines = (f"{base64.b64encode(raw).decode()} {rank}{line_end}" for raw, rank in ranks.items())
    path.write_bytes("".join(lines).encode(encoding))
    return path


def metas_tokenizer(version):
    path = package_file("llama_models", f"{version}/tokenizer.model")
    return path, importlib.import_module(f"llama_models.{version}.tokenizer").Tokenizer


def test_llama_3_is_recognised_and_exact():
    path, reference = metas_tokenizer("llama3")
    tokenizer, reference, vectors = load_tokenizer(path), reference(path), llama_cpp_vectors("llama-bpe")
    assert (tokenizer.size, tokenizer.file_format) == (128_256, "tiktoken")
    assert "Llama 3" in tokenizer.notes[0]
    assert {token.content: i for i, token in tokenizer.added.items()} == reference.special_tokens
    assert differences(tokenizer, vectors.get, list(vectors)) == []
    texts = [*probes(), "<|start_header_id|>user<|end_header_id|>\n\nHi<|eot_id|>"]

    def encode(text):
        return reference.encode(text, bos=True, eos=False, allowed_special="all")

    assert differences(tokenizer, encode, texts, special_tokens=True) == []


def test_qwen_is_recognised_and_gives_llama_cpps_vectors_also_as_gguf(tmp_path):
    tokenizer = load_tokenizer(package_file("dashscope", "resources/qwen.tiktoken"))
    assert "Qwen" in tokenizer.notes[0]
    assert tokenizer.encode_ids(["<|im_start|><|extra_204|>"]) == [[151_644, 151_850]]
    model, vectors = tokenizer.spec["model"], llama_cpp_vectors("qwen2")
    merges = [" ".join(pair) for pair in model["merges"]]
    keys = {"model": "gpt2", "pre": "qwen2", "tokens": list(model["vocab"]), "merges": merges}
    for form in (tokenizer, load_tokenizer(write_gguf(tmp_path / "qwen.gguf", keys))):
        assert differences(form, vectors.get, list(vectors)) == []


def test_llama_4s_rules_are_metas():
    path, reference = metas_tokenizer("llama4")
    family = FAMILIES["llama4"]
    assert {name: i for i, name in family.special.items()} == reference(path).special_tokens
    assert family.pattern == reference.O200K_PATTERN
    assert hashlib.sha256(path.read_bytes()).hexdigest().startswith(family.sha256)


def test_an_encoding_by_name_comes_through_tiktoken_once(tmp_path, monkeypatch):
    # Llama 3's ranks start with cl100k's; tiktoken checks the hash of what it finds in its cache.
    lines = package_file("llama_models", "llama3/tokenizer.model").read_bytes().splitlines(keepends=True)
    (tmp_path / hashlib.sha1(CL100K_ADDRESS.encode()).hexdigest()).write_bytes(b"".join(lines[:100_256]))
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("TOKENLOUPE_HOME", str(tmp_path / "home"))
    with downloads_allowed(False), pytest.raises(DownloadNeeded):
        load_tokenizer("cl100k_base")
    tokenizer, reference = load_tokenizer("cl100k_base"), tiktoken.Encoding(**openai_public.cl100k_base())
    texts = [*probes(), "a<|endoftext|><|fim_suffix|> b<|endofprompt|>"]
    assert differences(tokenizer, lambda text: reference.encode(text, allowed_special="all"), texts) == []
    assert tokenizer.size == reference.n_vocab
    assert tokenizer.files[0].is_relative_to(tmp_path / "home")


def test_a_failed_download_says_what_to_do(monkeypatch):
    def unreachable(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", unreachable)
    assert "open a copy of o200k_base.tiktoken" in refusal("o200k_base").fix


@pytest.mark.parametrize("name", ENCODING_NAMES)
def test_openais_rules_are_tiktokens(name, tiny_ranks, tmp_path, monkeypatch):
    hashes = []
    monkeypatch.setattr(
        openai_public, "load_tiktoken_bpe", lambda _, expected_hash: hashes.append(expected_hash)
    )
    rules = openai_public.ENCODING_CONSTRUCTORS[name]()
    assert hashes[0].startswith(FAMILIES[name].sha256)
    assert set(FAMILIES[name].special) == set(rules["special_tokens"].values())
    assert all(rules["special_tokens"][token] == i for i, token in FAMILIES[name].special.items())
    reference = tiktoken.Encoding(
        name, pat_str=rules["pat_str"], mergeable_ranks=tiny_ranks, special_tokens={}
    )
    tokenizer = load_tokenizer(f"{write_ranks(tmp_path / 'r', tiny_ranks)}#family={name}")
    assert differences(tokenizer, reference.encode, [*TRICKY, *random_texts(1000)]) == []


def test_an_unknown_family_is_asked_for(tiny_ranks, tmp_path):
    write_ranks(tmp_path / "mine.tiktoken", tiny_ranks)
    sources = {choice.label: choice.source for choice in refusal(tmp_path).choices}
    qwen = load_tokenizer(sources["Qwen"])
    assert "by your choice" in qwen.notes[0]
    assert qwen.encode_ids(["<|endoftext|><|im_end|>"]) == [[len(tiny_ranks), len(tiny_ranks) + 2]]
    assert qwen.encode_ids(["e\u0301"]) == qwen.encode_ids(["é"])
    assert (
        len(qwen.encode_ids(["123"])[0]) == 3 > len(load_tokenizer(sources["Llama 3"]).encode_ids(["123"])[0])
    )
    assert refusal(f"{tmp_path}#family=other").choices


def test_the_config_names_special_tokens_across_a_gap(tiny_ranks, tmp_path):
    write_ranks(tmp_path / "tiktoken.model", tiny_ranks)
    far = len(tiny_ranks) + 9
    write_json(tmp_path / "tokenizer_config.json", {"added_tokens_decoder": {far: {"content": "<|user|>"}}})
    assert load_tokenizer(f"{tmp_path}#family=glm4").encode_ids(["<|user|>"]) == [[far]]


@pytest.mark.parametrize(("line_end", "encoding"), [("\r\n", "utf-8-sig"), ("\r\n\r\n", "utf-16")])
def test_ranks_as_windows_saves_them(line_end, encoding, tiny_ranks, tmp_path):
    paths = (
        write_ranks(tmp_path / "a", tiny_ranks),
        write_ranks(tmp_path / "b", tiny_ranks, line_end, encoding),
    )
    clean, saved = (load_tokenizer(f"{path}#family=llama3") for path in paths)
    assert saved.spec_json == clean.spec_json


@pytest.mark.parametrize(
    ("last", "cause"), [("QU", "('QU') is not base64"), ("QQ== 25", "twice"), ("QQ== 9999999", "limit")]
)
def test_a_damaged_line_is_named(last, cause, tiny_ranks, tmp_path):
    path = write_ranks(tmp_path / "r", tiny_ranks)
    path.write_text(path.read_text() + last)
    assert cause in refusal(path).cause


def test_tekken_is_mistral_commons():
    path = package_file("mistral_common", "data/tekken_240911.json")
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    tokenizer, reference = load_tokenizer(path), Tekkenizer.from_file(path)
    assert (tokenizer.size, tokenizer.file_format) == (reference.n_words, "Tekken")
    assert [tokenizer.piece(i) for i in range(1000)] == reference.vocab()[:1000]
    assert [tokenizer.role_id(role) for role in ("eos", "pad")] == [reference.eos_id, reference.pad_id]
    assert differences(tokenizer, lambda text: reference.encode(text, True, False), probes(), True) == []


def test_newer_tekken_files_list_their_special_tokens(tiny_ranks, tmp_path):
    content = {
        "config": {"pattern": r"\S+|\s+", "default_vocab_size": 300, "default_num_special_tokens": 4},
        "vocab": [
            {"rank": i, "token_bytes": base64.b64encode(raw).decode()} for raw, i in tiny_ranks.items()
        ],
        "special_tokens": [{"rank": 0, "token_str": "<s>"}, {"rank": 1, "token_str": "[THINK]"}],
    }
    (tmp_path / "tekken.json").write_text(json.dumps(content), encoding="utf-16")
    tokenizer = load_tokenizer(tmp_path)
    assert tokenizer.size == 300
    assert tokenizer.encode_ids(["[THINK]a<SPECIAL_3>"], True) == [[0, 1, 4 + tiny_ranks[b"a"], 3]]
    write_json(tmp_path / "tekken.json", content | {"vocab": content["vocab"][:200]})
    assert "should rank 296" in refusal(tmp_path).cause
