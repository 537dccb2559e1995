"""A reader that leaves, or a stream that is closed or full, never changes a command's verdict."""

import json
import shlex
import shutil
import subprocess
import sys

import pytest

from tokenloupe.corpus.samples import CLINICAL
from tokenloupe_resources import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs bash and /dev/full")


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    folder = shutil.copytree(ROOT / "example" / "model", tmp_path_factory.mktemp("streams") / "model")
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": 99_999}))
    return folder


def shell(arguments, redirection):
    line = f"{shlex.quote(sys.executable)} -m tokenloupe {arguments} {redirection}; exit ${{PIPESTATUS[0]}}"
    return subprocess.run(["bash", "-c", line], capture_output=True, text=True, timeout=300, check=False)


@pytest.mark.parametrize(
    ("form", "redirection"),
    [
        *((form, "| true") for form in ("", "--json", "--markdown")),
        ("", "| head -1"),
        ("", ">&-"),
        ("--json", "2>&-"),
        ("--json", "<&- >&- 2>&-"),
        ("", ">/dev/full 2>/dev/full"),
    ],
)
def test_doctor_exits_1_whoever_listens(broken, form, redirection):
    done = shell(f"doctor {broken} --quick {form}", redirection)
    assert (done.returncode, done.stderr) == (1, "")


@pytest.mark.parametrize("redirection", ["| true", ">&-"])
def test_a_long_output_that_nobody_reads_is_no_failure(redirection):
    done = shell(f"encode example:model --data {CLINICAL.data.path} --json", redirection)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("arguments", "code"), [("--help", 2), ("vocab example:model example:model", 2), ("doctor {} --quick", 1)]
)
def test_lost_output_gives_one_message(broken, arguments, code):
    done = shell(arguments.format(broken), ">/dev/full")
    assert done.returncode == code and done.stderr.count("\n") == 1 and "No space left" in done.stderr


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
@pytest.mark.parametrize("arguments", ["doctor ./missing --json", "doctor --no-such-flag"])
def test_bad_input_exits_2_and_keeps_stdout_clean(arguments, redirection):
    done = shell(arguments, redirection)
    assert (done.returncode, done.stdout) == (2, "")


def test_workers_start_without_streams(tmp_path):
    done = shell(f"-m example:model --screenshot {tmp_path}/window.png", "<&- >&- 2>&-")
    assert done.returncode == 0 and (tmp_path / "window.png").stat().st_size
