"""No output replaces an input, and an earlier output can be written again."""

import json
import shutil
import stat

import pytest

from tokenloupe.api.corpus import compare_on_corpus
from tokenloupe.api.expansion import mine_terms
from tokenloupe.api.reports import write_comparison_report, write_report
from tokenloupe.core.errors import InputError
from tokenloupe.formats.atomic import atomic_file
from tokenloupe.formats.location import locate
from tokenloupe.formats.overwriting import check_not_input

TEXT = "The patient took acetylsalicylic acid for thrombocytopenia.\n" * 40


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    shutil.copytree(locate("example:model").whole_folder(), "model")
    (tmp_path / "corpus/inner").mkdir(parents=True)
    (tmp_path / "corpus/inner/a.txt").write_text(TEXT)
    return tmp_path


@pytest.mark.parametrize(
    ("out", "source"),
    [
        ("corpus/inner/a.txt", "corpus"),
        ("~/corpus/inner/a.txt", "corpus/inner/a.txt"),
        ("corpus/inner/a.txt", "~/corpus"),
        ("missing/../corpus/inner/a.txt", "corpus"),
        ("soft.txt", "corpus"),
        ("corpus/inner/a.txt", "soft.txt"),
        ("hard.txt", "corpus"),
        ("model/tokenizer.json", "model#adapter=none"),
        ("model/config.json", "model/tokenizer.json"),
        ("model/config.json", "adapter"),
        ("model/config.json", "corpus#base=model"),
    ],
)
def test_an_input_is_refused_under_any_name(work, out, source):
    (work / "soft.txt").symlink_to(work / "corpus/inner/a.txt")
    (work / "hard.txt").hardlink_to(work / "corpus/inner/a.txt")
    (work / "adapter").mkdir()
    (work / "adapter/adapter_config.json").write_text(json.dumps({"base_model_name_or_path": "model"}))
    with pytest.raises(InputError, match="would replace it"):
        check_not_input(type(work)(out), [None, "no such file", source])


def test_a_file_in_the_hub_cache_is_refused(work, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(work / "hub"))
    blob = work / "hub/models--org--name/blobs/1"
    link = work / "hub/models--org--name/snapshots" / ("a" * 40) / "tokenizer.json"
    for path in (blob, link):
        path.parent.mkdir(parents=True)
    blob.write_text("{}")
    link.symlink_to(blob)
    for out, source in ((link, "org/name"), (blob, "org/name@v2"), (blob, link.parent)):
        with pytest.raises(InputError, match="would replace it"):
            check_not_input(out, [source])


@pytest.mark.parametrize("name", ["terms.txt", "corpus/terms.txt", "model/terms.txt", "vocab.txt"])
def test_mining_again_replaces_the_terms(work, name):
    for n in (1, 2):
        mine_terms("model", "corpus", n, out=name)
        assert len((work / name).read_text().splitlines()) == n


def test_terms_that_became_data_are_kept(work):
    mine_terms("model", "corpus", 1, out="corpus/terms.txt")
    with pytest.raises(InputError, match="also an input"):
        mine_terms("model", "corpus/terms.txt", 1, out="corpus/terms.txt")
    (work / "corpus/terms.txt").write_text(TEXT)
    with pytest.raises(InputError, match="belongs to the input corpus"):
        mine_terms("model", "corpus", 1, out="corpus/terms.txt")


def test_the_variants_file_replaces_no_corpus(work):
    (corpus := work / "terms.txt.variants.json").write_text(json.dumps([TEXT]))
    with pytest.raises(InputError, match="would replace it"):
        mine_terms("model", corpus, 1, out="terms.txt")
    assert corpus.exists()


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_permissions(tmp_path, mode):
    (path := tmp_path / "terms.txt").touch()
    path.chmod(mode)
    with atomic_file(path) as draft:
        draft.write_text("new")
        assert stat.S_IMODE(draft.stat().st_mode) & ~mode == 0
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)


@pytest.mark.parametrize(
    "command",
    [
        "doctor model --data corpus --report {}",
        "corpus model --data corpus --report {}",
        "corpus model --data corpus --csv {}",
        "corpus model --languages corpus --csv {}",
        "evaluate model model --data corpus/inner/a.txt --general corpus --report {}",
        "compare model model --text-file {0} --report {0}",
        "mine model --data corpus -n 1 --out {}",
        "gui -m model --text-file {0} --screenshot {0}",
    ],
)
def test_every_command_refuses_before_the_work(work, cli, command):
    (page := work / "corpus/page.html").write_text(TEXT)
    done = cli(*command.format(page).split())
    assert done.code == 2 and "would replace it" in done.err and page.read_text() == TEXT


@pytest.mark.parametrize("folder", ["corpus", "model"])
def test_reports_and_tables_can_be_written_again(work, cli, folder):
    for _ in range(2):
        assert cli("corpus", "model", "--data", "corpus", "--report", f"{folder}/r.html").code == 0
        assert cli("corpus", "model", "--data", "corpus", "--csv", "model/table.csv").code == 0


def test_the_api_refuses_too(work):
    (work / "corpus/page.html").write_text(TEXT)
    (work / "link.html").symlink_to("model/config.json")
    with pytest.raises(InputError, match="would replace it"):
        write_report(compare_on_corpus(["model"], "corpus"), "corpus/page.html")
    with pytest.raises(InputError, match="would replace it"):
        write_comparison_report("model", "model", "text", "link.html")
