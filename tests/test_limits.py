"""Input just past each limit in docs/formats.md and docs/data.md, at its real size, in a capped process."""

import gzip
import json
import os
import shutil
import struct
import subprocess
import sys
import zipfile

import orjson
import pytest

from real import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these caps")

EXAMPLE = ROOT / "resources" / "tokenloupe_resources" / "example" / "model"
MB = 10**6
CAPPED = f"""
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, ({600 * MB},) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (15, 15))
from tokenloupe.__main__ import main
sys.exit(main())
"""


def padded(path, start, size):
    """A sparse file: it takes no room."""
    path.write_bytes(start)
    os.truncate(path, size)
    return path


def written(path, text):
    path.write_text(text, "utf-8")
    return path


def as_tokenizer(path):
    return "compare", path, path, "--text", "a"


def as_model(path):
    return "neighbours", path, "--id", "0"


def as_terms(path):
    return "expand", EXAMPLE, "--terms", path, "--dry-run"


def as_data(path):
    return "corpus", EXAMPLE, "--data", path


def gguf(folder, tensors=0, keys=0, rest=b""):
    return padded(folder / "m.gguf", b"GGUF" + struct.pack("<IQQ", 3, tensors, keys) + rest, 2000 * MB)


def gguf_key(name, value_type):
    return struct.pack("<Q", len(name)) + name + struct.pack("<I", value_type)


def many_rows(folder):
    tensor = {"dtype": "F32", "shape": [2_000_001, 1024], "data_offsets": [0, 2_000_001 * 4096]}
    header = json.dumps({"model.embed_tokens.weight": tensor}).encode()
    start = struct.pack("<Q", len(header)) + header
    return padded(folder / "model.safetensors", start, len(start) + 2_000_001 * 4096)


def many_tokens(folder, kind):
    numbers = range(2_000_001)
    if kind == "vocab.txt":
        return written(folder / kind, "\n".join(["[UNK]", *(f"{number:x}" for number in numbers)]))
    if kind == "Unigram":
        model = {"type": kind, "unk_id": 0, "vocab": [(f"{number:x}", -1) for number in numbers]}
    else:
        model = {"type": kind, "vocab": {f"{number:x}": number for number in numbers}, "merges": []}
    (folder / "tokenizer.json").write_bytes(orjson.dumps({"added_tokens": [], "model": model}))
    return folder / "tokenizer.json"


def far_id(folder):
    model = {"type": "BPE", "vocab": {"a": 0, "b": 4_000_000_000}, "merges": []}
    return written(folder / "tokenizer.json", json.dumps({"added_tokens": [], "model": model}))


def large_pickle(folder):
    with zipfile.ZipFile(folder / "pytorch_model.bin", "w") as archive:
        archive.writestr("archive/data.pkl", b"\x80\x02" + b"N0" * (26 * MB))
        archive.writestr("archive/version", "3")
    return folder / "pytorch_model.bin"


def endless_row(folder, name, start):
    """Two gigabytes, packed into two megabytes."""
    (folder / name).write_bytes(gzip.compress(start) + gzip.compress(b"ab " * (7 * MB)) * 100)
    return folder / name


def with_template(folder, template):
    model = shutil.copytree(EXAMPLE, folder / "model")
    written(model / "chat_template.jinja", template)
    return *as_tokenizer(model), "--chat-template"


CASES = {
    "rows": ("2,000,000", lambda at: as_model(many_rows(at))),
    "BPE tokens": ("2,000,000", lambda at: as_tokenizer(many_tokens(at, "BPE"))),
    "Unigram tokens": ("2,000,000", lambda at: as_tokenizer(many_tokens(at, "Unigram"))),
    "WordPiece tokens": ("2,000,000", lambda at: as_tokenizer(many_tokens(at, "vocab.txt"))),
    "an ID": ("2,000,000", lambda at: as_tokenizer(far_id(at))),
    "text": (
        "20.0 MB",
        lambda at: ("compare", EXAMPLE, EXAMPLE, "--text-file", padded(at / "t", b"a", 21 * MB)),
    ),
    "JSON": (
        "500 MB",
        lambda at: as_tokenizer(padded(at / "t.json", b'{"added_tokens": [' * 999, 501 * MB)),
    ),
    "SentencePiece": (
        "500 MB",
        lambda at: as_tokenizer(padded(at / "t.model", b"\n\x0e\n\x05<unk>\x15\0\0\0\0", 501 * MB)),
    ),
    "vocab.txt": ("100 MB", lambda at: as_tokenizer(padded(at / "vocab.txt", b"[UNK]\n" * 9999, 101 * MB))),
    "tiktoken": (
        "100 MB",
        lambda at: as_tokenizer(padded(at / "t.tiktoken", b"IQ== 0\n" * 9999, 101 * MB)),
    ),
    "GGUF keys": ("200,000", lambda at: as_tokenizer(gguf(at, keys=200_001))),
    "GGUF tensors": ("200,000", lambda at: as_model(gguf(at, tensors=200_001))),
    "GGUF strings": (
        "10,000,000",
        lambda at: as_tokenizer(gguf(at, 0, 1, gguf_key(b"a", 9) + struct.pack("<IQ", 8, 10_000_001))),
    ),
    "GGUF header": (
        "500",
        lambda at: as_tokenizer(gguf(at, 0, 1, gguf_key(b"a", 8) + struct.pack("<Q", 501 * MB))),
    ),
    "safetensors header": (
        "100 MB",
        lambda at: as_model(padded(at / "m.safetensors", struct.pack("<Q", 101 * MB) + b'{"a', 102 * MB)),
    ),
    "pickle": ("too large", lambda at: as_model(large_pickle(at))),
    "line": ("limit of 20.0 MB", lambda at: as_data(endless_row(at, "d.txt.gz", b""))),
    "JSON row": ("limit of 20.0 MB", lambda at: as_data(endless_row(at, "d.json.gz", b'[{"text": "'))),
    "CSV row": ("limit of 20.0 MB", lambda at: as_data(endless_row(at, "d.csv.gz", b'id,text\n1,a\n2,"'))),
    "terms in a file": ("1,000,000", lambda at: as_terms(written(at / "t.txt", "term\n" * 1_000_002))),
    "terms at once": (
        "100,000",
        lambda at: as_terms(written(at / "t.txt", "\n".join(map(hex, range(100_001))))),
    ),
    "template time": (
        "2 seconds",
        lambda at: with_template(
            at, "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
        ),
    ),
    "template size": ("template", lambda at: with_template(at, "{{ 'a' * 10**10 }}")),
}


@pytest.mark.parametrize("name", CASES)
def test_it_is_refused_within_600_mb_and_15_seconds_of_processor_time(name, tmp_path):
    limit, make = CASES[name]
    one_thread = dict.fromkeys(("OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1")  # each reserves memory
    command = [sys.executable, "-c", CAPPED, *make(tmp_path)]
    run = subprocess.run(command, capture_output=True, text=True, env=os.environ | one_thread)
    assert run.returncode == 2 and limit in run.stderr.replace(str(tmp_path), ""), run.stderr[-600:]
    assert "unexpected" not in run.stderr and "not enough memory" not in run.stderr
