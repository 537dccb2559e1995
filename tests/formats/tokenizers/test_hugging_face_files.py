"""vocab.json, vocab.txt and the config files, against transformers."""

import json

import pytest

import real
from tokenizer_samples import TRICKY, differences, folder_of, probes, refusal, tiny_bpe, write_json
from tokenloupe.core.tokenizer import ROLES
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.formats.writer import tokenizer_files

PAIR = ("vocab.json", "merges.txt")
CONFIGS = ("config.json", "tokenizer_config.json")


def assert_as_transformers(folder, texts):
    from transformers import AutoTokenizer

    ours, theirs = load_tokenizer(folder), AutoTokenizer.from_pretrained(folder)
    assert ours.backend.get_vocab() == theirs.get_vocab()
    assert differences(ours, theirs.encode, texts, special_tokens=True) == []
    assert [ours.role_id(role) for role in ROLES] == [getattr(theirs, f"{role}_token_id") for role in ROLES]
    return ours


def tiny_pair(folder, extra=()):
    tokens, merges = tiny_bpe()
    write_json(
        folder / "vocab.json", {token: i for i, token in enumerate([*tokens, "<|endoftext|>", *extra])}
    )
    (folder / "merges.txt").write_text("\n".join(["#version: 0.2", *merges, ""]), encoding="utf-8")
    return len(tokens) + 1 + len(extra)


@pytest.mark.parametrize(
    ("repo", "names"),
    [(real.GPT2, PAIR), (real.ROBERTA, PAIR), (real.BERT, ["vocab.txt"]), (real.BERT_UNCASED, ["vocab.txt"])],
)
def test_old_files_with_their_configs(repo, names, tmp_path):
    folder = folder_of(repo, tmp_path, *names, *CONFIGS)
    assert assert_as_transformers(folder, [*probes(), "a<|endoftext|> [MASK] b</s>"]).notes == ()


@pytest.mark.parametrize(("repo", "name"), [(real.ROBERTA, "merges.txt"), (real.BERT, "vocab.txt")])
def test_old_files_alone_give_the_published_ids(repo, name, tmp_path):
    folder_of(repo, tmp_path, *(PAIR if name in PAIR else [name]))
    texts = [*TRICKY, "Paris is <mask>."]
    assert load_tokenizer(tmp_path / name).encode_ids(texts, True) == load_tokenizer(repo).encode_ids(
        texts, True
    )


def test_qwen_splits_in_its_own_way(tmp_path):
    size = tiny_pair(tmp_path)
    roles = dict.fromkeys(("eos_token", "unk_token", "pad_token"), "<|endoftext|>")
    added = {size: {"content": "<|im_start|>", "special": True}}
    write_json(
        tmp_path / CONFIGS[1], {"tokenizer_class": "Qwen2Tokenizer", "added_tokens_decoder": added} | roles
    )
    assert_as_transformers(tmp_path, [*probes(), "<|im_start|>a"])


def test_clip_marks_word_ends(tmp_path):
    single = tiny_bpe()[0][:256]
    tokens = [
        *single,
        *(f"{char}</w>" for char in single),
        "th",
        "the</w>",
        "<|startoftext|>",
        "<|endoftext|>",
    ]
    write_json(tmp_path / "vocab.json", {token: i for i, token in enumerate(tokens)})
    (tmp_path / "merges.txt").write_text("#version: 0.2\nt h\nth e</w>\n")
    roles = dict.fromkeys(("eos_token", "unk_token", "pad_token"), "<|endoftext|>")
    write_json(
        tmp_path / CONFIGS[1], {"tokenizer_class": "CLIPTokenizer", "bos_token": "<|startoftext|>"} | roles
    )
    assert_as_transformers(tmp_path, probes())


def test_an_unknown_family_is_not_guessed_silently(tmp_path):
    tokenizer = load_tokenizer(folder_of(real.SMOL, tmp_path, *PAIR, *CONFIGS))
    assert "do not say how text is split" in tokenizer.notes[0]
    chosen = load_tokenizer(
        next(choice.source for choice in tokenizer.alternatives if "SmolLM" in choice.label)
    )
    texts = [*TRICKY, "a  1"]
    assert (
        chosen.encode_ids(texts) == load_tokenizer(real.SMOL).encode_ids(texts) != tokenizer.encode_ids(texts)
    )


def declare_in_config(size):
    added = {size + 1: {"content": "<b>", "special": True, "rstrip": True}, size: {"content": "femur"}}
    return {"tokenizer_config.json": {"added_tokens_decoder": added, "pad_token": "<PAD>"}}


def declare_in_old_files(size):
    return {
        "added_tokens.json": {"<b>": size + 1, "femur": size},
        "special_tokens_map.json": {"pad_token": {"content": "<PAD>", "lstrip": True}, "eos_token": "<b>"},
        "tokenizer_config.json": {"pad_token": "<overridden>", "additional_special_tokens": ["<i>"]},
    }


def declare_with_a_gap(size):
    return {
        "special_tokens_map.json": {"pad_token": "<ignored>"},
        "tokenizer_config.json": {
            "added_tokens_decoder": {size + 5: {"content": "femur"}},
            "pad_token": "<PAD>",
        },
    }


@pytest.mark.parametrize("declare", [declare_in_config, declare_in_old_files, declare_with_a_gap])
@pytest.mark.parametrize("whole_file", [False, True])
def test_tokens_declared_only_in_config_files(declare, whole_file, tmp_path):
    size = tiny_pair(tmp_path)
    write_json(tmp_path / "config.json", {"model_type": "gpt2"})
    if whole_file:
        (tmp_path / "tokenizer.json").write_text(load_tokenizer(tmp_path).spec_json, encoding="utf-8")
    for name, content in declare(size).items():
        write_json(tmp_path / name, content)
    texts = ["left femur <b>  x <PAD><i><overridden><ignored>"]
    from transformers import AutoTokenizer

    ours, theirs = load_tokenizer(tmp_path), AutoTokenizer.from_pretrained(tmp_path)
    assert ours.backend.get_vocab() == theirs.get_vocab()
    assert differences(ours, theirs.encode, texts) == []
    assert ours.role_id("pad") == theirs.pad_token_id > size
    assert f"new ID {theirs.pad_token_id:,}" in ours.notes[-1]


@pytest.mark.parametrize("repo", [real.GPT2, real.BERT, real.ROBERTA, real.T5, real.SMOL])
def test_roles_that_only_the_family_implies(repo):
    from transformers import AutoTokenizer

    theirs, ours = AutoTokenizer.from_pretrained(real.model_folder(repo)), load_tokenizer(repo)
    assert [ours.role_token(role) for role in ROLES] == [getattr(theirs, f"{role}_token") for role in ROLES]


def test_unconventional_roles_come_from_config_json(tmp_path):
    size = tiny_pair(tmp_path)
    spec = json.loads(load_tokenizer(tmp_path).spec_json.replace("<|endoftext|>", "<stop>"))
    write_json(tmp_path / "tokenizer.json", spec)
    write_json(tmp_path / "config.json", {"text_config": {"eos_token_id": [size - 1], "bos_token_id": 5}})
    tokenizer = load_tokenizer(tmp_path)
    assert (tokenizer.role_token("eos"), tokenizer.role_token("bos")) == ("<stop>", None)


def test_chat_template_files_in_their_order(tmp_path):
    tiny_pair(tmp_path)
    write_json(tmp_path / "chat_template.json", {"chat_template": "processor's"})
    assert load_tokenizer(tmp_path).chat_template == "processor's"
    write_json(tmp_path / "tokenizer_config.json", {"chat_template": "config's"})
    assert load_tokenizer(tmp_path).chat_template == "config's"
    (tmp_path / "chat_template.jinja").write_bytes(b"own\r\nfile")
    assert load_tokenizer(tmp_path).chat_template == "own\nfile"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("names", [("vocab.txt", CONFIGS[1]), ("tokenizer.json", CONFIGS[1]), PAIR])
def test_files_as_windows_saves_them(names, encoding, tmp_path):
    clean, saved = tmp_path / "clean", tmp_path / "saved"
    for folder in (clean, saved):
        folder.mkdir()
        tiny_pair(folder) if names == PAIR else folder_of(real.BERT, folder, *names)
    for name in names:
        (saved / name).write_bytes((clean / name).read_text("utf-8").replace("\n", "\r\n").encode(encoding))
    assert load_tokenizer(saved).encode_ids(TRICKY, True) == load_tokenizer(clean).encode_ids(TRICKY, True)


@pytest.mark.parametrize(
    "source",
    [
        lambda _: real.shared_data("gguf") / "ggml-vocab-llama-spm.gguf",
        lambda _: real.shared_data("gguf") / "ggml-vocab-bert-bge.gguf",
        lambda folder: folder_of(real.T5, folder, "spiece.model"),
        lambda folder: tiny_pair(folder) and f"{folder}#pre=llama-bpe",
    ],
    ids=["gguf-sentencepiece", "gguf-wordpiece", "unigram", "byte-level"],
)
def test_what_was_read_can_be_exported_for_transformers(source, tmp_path):
    from transformers import AutoTokenizer

    tokenizer = load_tokenizer(source(tmp_path))
    (out := tmp_path / "out").mkdir()
    for name, content in tokenizer_files(tokenizer).items():
        if content is not None:
            (out / name).write_bytes(content)
    assert differences(tokenizer, AutoTokenizer.from_pretrained(out).encode, TRICKY, True) == []


def test_merges_that_are_missing_or_do_not_belong(tmp_path):
    tiny_pair(tmp_path)
    (tmp_path / "merges.txt").write_text(f"#version: 0.2\n{tiny_bpe()[1][0]}\nfe mur\n", encoding="utf-8")
    assert "Line 3" in refusal(tmp_path).cause
    (tmp_path / "merges.txt").write_text("#version: 0.2\n")
    assert "may be cut short" in load_tokenizer(tmp_path).notes[-1]
    (tmp_path / "merges.txt").unlink()
    assert "without its merges.txt" in refusal(tmp_path).cause
