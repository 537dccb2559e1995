import os
import re
import subprocess
import sys

import real

CASES = f"""
import pytest

@pytest.fixture(scope="module")
def model():
    pytest.skip("{real.GPT2} cannot be downloaded")

def test_in_a_fixture(model): ...

@pytest.mark.skipif(True, reason="by a mark")
def test_by_a_mark(): ...

def test_in_the_body():
    pytest.skip("the shared test data is absent")

def test_allowed():
    pytest.skip("LLAMA_CPP_DIR does not name a checkout")

def test_optional_model():
    pytest.skip("{real.SMOL} cannot be downloaded")
"""


def test_in_ci_only_the_listed_skips_pass(tmp_path):
    (tmp_path / "tests" / "checks").mkdir(parents=True)
    (tmp_path / "tests" / "test_cases.py").write_text(CASES)
    (tmp_path / "tests" / "checks" / "test_doctor.py").write_text(CASES)
    (tmp_path / "tests" / "test_whole.py").write_text("import pytest\npytest.importorskip('no_such_module')")
    (tmp_path / "pytest.ini").touch()

    def run(strict, *options):
        settings = {
            "TOKENLOUPE_NO_SKIPS": strict,
            "PYTHONPATH": str(real.ROOT / "tests"),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        command = [sys.executable, "-m", "pytest", "-q", "-p", "skips", *options]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | settings, capture_output=True, text=True
        )
        return done.returncode, re.sub(r" in [\d.]+s.*", "", done.stdout.splitlines()[-1])

    assert run("") == (0, "11 skipped")
    assert run("1", "-p", "xdist.plugin", "-n", "1") == (1, "3 failed, 3 skipped, 5 errors")
