from fake_hub import hub  # noqa: F401
from tiny_checkpoints import plain_tensors, write_model
from tokenloupe.formats.loading import load_checkpoint
from tokenloupe.formats.location import locate


def test_the_cache_is_listed_and_cleared(cli, hub, tmp_path):  # noqa: F811
    assert "The cache is empty" in cli("cache").out
    folder = write_model(tmp_path / "served", plain_tensors(rows=2000, width=64))
    hub.repos = {"org/part": folder, "org/whole": folder}
    _ = load_checkpoint("org/part").embedding
    locate("org/whole").whole_folder()
    entries = cli("cache", "--json").json["entries"]
    assert [(entry["name"], entry["holds"], entry["size"] // 512_000) for entry in entries] == [
        ("org/part", "Part of the weights", 1),
        ("org/whole", "Its commit and list of files", 0),
    ]
    assert cli("cache", "--clear", "..").code == 2
    after = cli("cache", "--clear", "org/whole", "--json").json
    assert (after["freed"], after["entries"]) == (entries[1]["size"], entries[:1])
    assert "Freed 513 kB. The cache is empty" in cli("cache", "--clear").out
    assert load_checkpoint("org/part").head.shape == (2000, 64)  # it was open, and is fetched again


def test_files_of_the_shared_cache_are_neither_counted_nor_deleted(cli, hub, tmp_path):  # noqa: F811
    hub.repos["org/model"] = folder = write_model(tmp_path / "served", plain_tensors(rows=2000, width=64))
    shared = locate("org/model").whole_folder() / "model.safetensors"
    assert cli("cache", "--clear", "--json").json["freed"] < 2000
    assert shared.read_bytes() == (folder / shared.name).read_bytes()


def test_a_model_is_updated_at_once(cli, hub, tmp_path):  # noqa: F811
    hub.repos["org/model"] = write_model(tmp_path / "old", plain_tensors(rows=50))
    assert len(load_checkpoint("org/model").embedding) == 50
    assert "is up to date" in cli("cache", "--update", "org/model").out
    hub.push("org/model", write_model(tmp_path / "new", plain_tensors(rows=60)))
    assert cli("cache", "--update", "org/model", "--json").json["updated"] is True
    assert len(load_checkpoint("org/model").embedding) == 60
    assert cli("cache", "--update", tmp_path).code == 2
