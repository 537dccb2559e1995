import io
import unicodedata

import pytest
import sentencepiece

import real
from tokenizer_samples import (
    TRICKY,
    differences,
    folder_of,
    package_file,
    probes,
    refusal,
    sentences,
    write_json,
)
from tokenloupe.formats.loading import load_tokenizer

MISTRAL_V1 = "data/tokenizer.model.v1"
MISTRAL_V7 = "data/mistral_instruct_tokenizer_241114.model.v7"


def reference(path):
    return sentencepiece.SentencePieceProcessor(model_file=str(path))


@pytest.mark.parametrize(
    "path",
    [
        lambda: package_file("mistral_common", MISTRAL_V1),
        lambda: package_file("mistral_common", MISTRAL_V7),
        lambda: real.model_folder(real.T5) / "spiece.model",
        lambda: real.model_folder(real.XLMR) / "sentencepiece.bpe.model",
    ],
    ids=["mistral-v1", "mistral-v7", "t5", "xlm-r"],
)
def test_real_models_split_as_sentencepiece(path):
    decomposed = [unicodedata.normalize("NFD", text) for text in sentences(5)]
    texts = [*probes(), *decomposed, "a[REF]b", "[REF] x [/REF]"]
    assert differences(load_tokenizer(path()), reference(path()).encode, texts) == []


IDENTITY = {"normalization_rule_name": "identity", "remove_extra_whitespaces": False}
OWN_PIECES = {"user_defined_symbols": ["\n", "\n\n", "<b>", "▁▁", "▁▁▁"]}


@pytest.mark.parametrize(
    "options",
    [
        {"model_type": "bpe", "byte_fallback": True, "add_dummy_prefix": False, **IDENTITY, **OWN_PIECES},
        {"model_type": "bpe", **OWN_PIECES},
        {"model_type": "bpe", "byte_fallback": True, "split_by_whitespace": False},
        {"model_type": "unigram", "byte_fallback": True, **IDENTITY, "user_defined_symbols": ["<b>", "ing"]},
        {"model_type": "unigram", "normalization_rule_name": "nmt_nfkc_cf"},
        {"model_type": "char", "hard_vocab_limit": False},
    ],
    ids=["as-gemma", "unknowns", "across-spaces", "unigram-bytes", "case-folding", "characters"],
)
def test_other_training_options(options, tmp_path):
    lines = (real.shared_data("flores") / "eng_Latn.dev").read_text("utf-8").splitlines()[:200] + [
        "<0x41>"
    ] * 20
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        vocab_size=700,
        num_threads=1,
        minloglevel=2,
        **options,
    )
    (path := tmp_path / "any.name").write_bytes(model.getvalue())
    assert differences(load_tokenizer(path), reference(path).encode, [*probes(), *lines[:50]]) == []


def test_bytes_roles_and_round_trip():
    tokenizer = load_tokenizer(package_file("mistral_common", MISTRAL_V7))
    texts = [text for text in TRICKY if "▁" not in text]
    assert [tokenizer.decode(ids) for ids in tokenizer.encode_ids(texts)] == texts
    assert [tokenizer.role_id(role) for role in ("unk", "bos", "eos")] == [0, 1, 2]
    (ids,) = tokenizer.encode_ids(["[INST]Hi\n"], special_tokens=True)
    assert [tokenizer.text(i) for i in ids] == ["<s>", "[INST]", " Hi", "\n"]


@pytest.mark.parametrize(
    ("repo", "name"), [(real.FLAN, "spiece.model"), (real.XLMR, "sentencepiece.bpe.model")]
)
def test_a_folder_gets_the_ids_of_its_model(repo, name, tmp_path):
    ours = load_tokenizer(folder_of(repo, tmp_path, name, "config.json", "tokenizer_config.json"))
    published = load_tokenizer(repo)
    assert ours.backend.get_vocab() == published.backend.get_vocab()
    assert ours.special_ids == published.special_ids
    texts = sentences(5)
    assert ours.encode_ids(texts, special_tokens=True) == published.encode_ids(texts, special_tokens=True)


def test_a_chosen_file_keeps_its_own_ids_and_offers_the_models(tmp_path):
    folder = folder_of(real.T5, tmp_path, "spiece.model")
    write_json(folder / "config.json", {"model_type": "marian"})
    write_json(folder / "vocab.json", {"</s>": 0, "<unk>": 1, "▁world": 2, "▁Hello": 3, "<pad>": 4})
    own = load_tokenizer(folder / "spiece.model")
    assert own.encode_ids(["Hello world"]) == [[8774, 296]]
    assert "own IDs" in own.notes[0]
    assert load_tokenizer(own.alternatives[0].source).encode_ids(["Hello world"], True) == [[3, 2, 0]]


def test_the_config_renames_adds_and_wraps(tmp_path):
    (tmp_path / "tokenizer.model").write_bytes(package_file("mistral_common", MISTRAL_V7).read_bytes())
    added = {"30": {"content": "<|im_end|>", "special": True}, "32768": {"content": "<new>", "special": True}}
    config = {
        "added_tokens_decoder": added,
        "eos_token": "<|im_end|>",
        "add_bos_token": False,
        "add_eos_token": True,
    }
    write_json(tmp_path / "tokenizer_config.json", config)
    assert load_tokenizer(tmp_path).encode_ids(["<new>"], special_tokens=True) == [[32768, 30]]


def test_a_folder_follows_its_config_as_transformers_does(tmp_path):
    from transformers import AutoTokenizer

    (tmp_path / "tokenizer.model").write_bytes(package_file("mistral_common", MISTRAL_V1).read_bytes())
    config = {"tokenizer_class": "LlamaTokenizer", "legacy": False, "add_bos_token": True}
    write_json(tmp_path / "tokenizer_config.json", config)
    write_json(tmp_path / "added_tokens.json", {"femur": 32000})
    # On runs of spaces, transformers itself departs from SentencePiece.
    texts = [text for text in TRICKY if "  " not in text.replace("▁", " ")]
    texts += ["a</s>b <s> c", "leftfemur left femur x"]
    assert (
        differences(load_tokenizer(tmp_path), AutoTokenizer.from_pretrained(tmp_path).encode, texts, True)
        == []
    )


@pytest.mark.parametrize("length", [16, 33, 200_000, -1000])
def test_a_cut_file_is_named(length, tmp_path):
    (path := tmp_path / "spiece.model").write_bytes(
        (real.model_folder(real.T5) / path.name).read_bytes()[:length]
    )
    assert "cut short" in refusal(tmp_path).cause
