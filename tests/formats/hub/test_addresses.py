"""Links, subfolders, and paths that look like something else."""

import shutil

import pytest
from huggingface_hub import parse_hf_uri

from tiny_checkpoints import plain_tensors, write_model, write_tokenizer
from tokenloupe.core.errors import InputError
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
from tokenloupe.formats.location import NoSuchPath, locate, with_option, without_link

MODEL = "org/model"


@pytest.mark.parametrize(
    ("link", "source"),
    [
        ("https://huggingface.co/org/model", MODEL),
        ("hf.co/org/model/", MODEL),
        ("http://www.huggingface.co/org/model?library=transformers", MODEL),
        ("https://huggingface.co/org/model#how-to-use", MODEL),
        ("https://hf.co/org/model/tree/main", MODEL),
        ("huggingface.co/org/model/tree/v1.0/a/b?not-for-all-audiences=true", "org/model@v1.0#folder=a/b"),
        ("https://huggingface.co/org/model/tree/refs%2Fpr%2F1/a", "org/model@refs/pr/1#folder=a"),
        ("https://huggingface.co/org/model/tree/refs/pr/1", "org/model@refs/pr/1"),
        ("https://huggingface.co/org/model/blob/main/tokenizer.json#L10", "org/model#file=tokenizer.json"),
        (
            "https://hf.co/org/model/resolve/main/Q4/a%20b.gguf?download=true",
            "org/model#folder=Q4#file=a b.gguf",
        ),
        ("https://hf.co/org/model.gguf", "org/model.gguf@main"),
    ],
)
def test_a_link_means_what_the_library_says(link, source):
    address, theirs = locate(link).address, parse_hf_uri(link.replace("www.", ""))
    assert (address.repo, address.revision) == (theirs.id, theirs.revision or "main")
    assert "/".join(filter(None, (address.folder, address.file))) == theirs.path_in_repo
    assert without_link(f"{link}#pre=qwen2") == f"{source}#pre=qwen2"
    assert locate(source).address == address


def test_links_that_the_library_does_not_read():
    assert without_link("https://huggingface.co/gpt2/tree/main") == "gpt2"
    assert without_link("https://hf.co/org/model/tree/main/a@abc") == "org/model@abc#folder=a"
    for link in ("https://huggingface.co/datasets/org/data", "https://example.org/org/model"):
        with pytest.raises(NoSuchPath):
            locate(link)
    for source in ("org/model@a/../../b", "org/model#folder=../a", "hf.co/org/model/blob/main/%2E%2E/a"):
        with pytest.raises(InputError, match="not a name in the repository"):
            locate(source)


@pytest.mark.parametrize(
    "name", ["a#b", "org#lr=3/model", "org/model#step=5", "a#base=b/c#file=d", "hf.co/a/b"]
)
def test_a_path_that_exists_is_never_a_hub_id(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / name).mkdir(parents=True)
    for place in (name, f"~/{name}"):
        assert (locate(place).path, locate(place).options) == (tmp_path / name, {})
        location = locate(with_option(with_option(place, "base", name), "partial", "yes"))
        assert (location.path, location.options) == (tmp_path / name, {"base": name, "partial": "yes"})
    assert without_link(name) == name


def test_a_mistyped_path_with_a_hash_is_not_sent_to_the_hub():
    with pytest.raises(NoSuchPath):
        locate("runs/a#lr=3/final")


def test_subfolders_are_offered_and_open(hub, tmp_path):
    hub.repos[MODEL] = served = tmp_path / "served"
    write_model(served / "parts" / "encoder", plain_tensors(rows=70), sharded=True)
    (served / "tokenizer").mkdir()
    write_tokenizer(served / "tokenizer")
    choices = []
    for load in (load_checkpoint, load_tokenizer):
        with pytest.raises(InputError) as raised:
            load(MODEL)
        choices += [choice.source for choice in raised.value.choices]
    assert choices == [f"{MODEL}#folder=parts/encoder", f"{MODEL}#folder=tokenizer"]
    for source in (choices[0], f"hf.co/{MODEL}/tree/refs%2Fpr%2F1/parts/encoder"):
        assert len(load_checkpoint(source).embedding) == 70
    for source in (choices[1], f"{MODEL}#file=tokenizer/tokenizer.json"):
        assert [path.name for path in load_tokenizer(source).files] == [
            "tokenizer.json",
            "tokenizer_config.json",
        ]
    assert len(load_checkpoint(locate(choices[0]).whole_folder()).embedding) == 70
    with pytest.raises(InputError, match="no files in nowhere"):
        load_checkpoint(f"{MODEL}#folder=nowhere")


def test_a_trainers_steps_are_those_of_a_folder(hub, tmp_path):
    hub.repos[MODEL] = served = tmp_path / "served"
    for step in (50, 100):
        write_model(served / f"checkpoint-{step}", plain_tensors(rows=step))
    write_tokenizer(served)
    newest = load_checkpoint(MODEL)
    assert (len(newest.embedding), newest.notes) == (100, load_checkpoint(served).notes)
    earlier = newest.alternatives[0].source
    assert (len(load_checkpoint(earlier).embedding), load_tokenizer(earlier).size) == (50, 96)


def test_gguf_files_in_subfolders(hub, tmp_path):
    import gguf

    hub.repos[MODEL] = served = tmp_path / "served"
    (served / "Q4").mkdir(parents=True)
    writer = gguf.GGUFWriter(served / "Q4" / "a.gguf", "llama")
    writer.add_tokenizer_model("gpt2"), writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(["a", "b", "ab"]), writer.add_token_merges(["a b"])
    writer.add_tensor("token_embd.weight", plain_tensors(rows=3)["lm_head.weight"])
    writer.write_header_to_file(), writer.write_kv_data_to_file(), writer.write_tensors_to_file()
    writer.close()
    assert (load_tokenizer(MODEL).size, len(load_checkpoint(MODEL).embedding)) == (3, 3)
    hub.repos["org/two"] = shutil.copytree(served, tmp_path / "two")
    shutil.copy(served / "Q4" / "a.gguf", tmp_path / "two" / "b.gguf")
    for load in (load_tokenizer, load_checkpoint):
        with pytest.raises(InputError) as raised:
            load("org/two")
        sources = [choice.source for choice in raised.value.choices]
        assert sources == ["org/two#file=Q4/a.gguf", "org/two#file=b.gguf"]
        assert load(sources[0]).file_format == "GGUF"
