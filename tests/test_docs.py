"""The commands and Python examples of the manual run, and its links lead somewhere."""

import base64
import csv
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tokenloupe
from proof_cases import train_briefly
from real import MODELS, ROOT, model_folder
from tokenloupe.corpus.samples import CLINICAL

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = ROOT / "resources" / "tokenloupe_resources" / "example" / "model"
# These pages' commands run a whole network, so the built-in model stands in.
STAND_INS = {"doctor.md", "expand.md", "meaning.md", "prove.md", "reshape.md"}
HUB_MODELS = re.compile(r"(distilbert|HuggingFaceTB|EleutherAI|sentence-transformers|google)/[\w.-]+")


def blocks(page):
    found = re.findall(
        r"^```(sh|python)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )
    return [(language, block) for language, block in found if re.match(r"(import |from )?tokenloupe", block)]


@pytest.fixture
def users_folder(tmp_path, monkeypatch):
    """The files that the manual supposes a reader to have."""
    monkeypatch.chdir(tmp_path)
    lines = Path(CLINICAL.data.path).read_text(encoding="utf-8").splitlines()
    for name in ("notes.txt", "held-out.txt"):
        (tmp_path / name).write_text("\n".join(lines), encoding="utf-8")
    for name in ("contracts.jsonl", "train.jsonl"):
        (tmp_path / name).write_text("\n".join(json.dumps({"text": line}) for line in lines[:40]))
    with (tmp_path / "notes.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("title", "body"), *(("note", line) for line in lines[:5])])
    (tmp_path / "hindi.txt").write_text("यह किताब मेरी है\nमेरी किताब छोटी है\n", encoding="utf-8")
    (tmp_path / "terms.txt").write_text("hypertension\nmetformin\n")
    ranks = (f"{base64.b64encode(bytes([byte])).decode()} {byte}\n" for byte in range(256))
    (tmp_path / "ranks.tiktoken").write_text("".join(ranks))
    (tmp_path / "chat.json").write_text(json.dumps([{"role": "user", "content": "What is a hospital?"}]))
    for name in ("base", "newer-base", "fine-tune", "run"):
        shutil.copytree(EXAMPLE, tmp_path / name)
    broken = shutil.copytree(EXAMPLE, tmp_path / "my-fine-tune") / "config.json"
    broken.write_text(json.dumps(json.loads(broken.read_text()) | {"vocab_size": 5}))
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_documented_commands_run(page, users_folder, cli, monkeypatch):
    train_briefly(monkeypatch)
    for language, block in blocks(page):
        if page.name in STAND_INS:
            block = HUB_MODELS.sub("example:model", block)
            block = block.replace("--tokenizer openai-community/gpt2", "--tokenizer example:other-tokenizer")
        block = block.replace("flan-t5-base", "flan-t5-small")
        for repo in filter(block.__contains__, MODELS):
            model_folder(repo)
        if language == "python":
            exec(block, {})
            continue
        for line in block.replace("\\\n", " ").splitlines():
            line = (
                line.replace("-n 100", "-n 5") if page.name in STAND_INS else line
            )  # each term is distilled
            program, *arguments = shlex.split(line, comments=True)
            assert program == "tokenloupe", line
            if "--screenshot" in arguments:
                subprocess.run([sys.executable, "-m", "tokenloupe", *arguments], check=True)
                continue
            run = cli(*arguments)
            assert run.code == (line.startswith("tokenloupe doctor ./my-fine-tune")), (line, run.err)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_function_is_in_the_table_of_commands():
    table = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    assert [name for name in tokenloupe.__all__ if name.islower() and f"`{name}`" not in table] == []
