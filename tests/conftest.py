import json
import os
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

import scratch

pytest_plugins = ["skips"]

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
if "PYTEST_XDIST_WORKER" in os.environ:  # the workers fill the cores, and torch's threads would only fight
    os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """Keep settings and caches of the tests away from the user's."""
    os.environ["TOKENLOUPE_HOME"] = str(tmp_path_factory.mktemp("home"))
    os.environ.pop("LLAMA_CPP_DIR", None)
    scratch.root = tmp_path_factory.mktemp("built")


@pytest.fixture
def cli(capsys):
    """Run a command in this process: `cli("compare", a, b, "--json").json`."""
    from tokenloupe.cli.main import main

    def run(*argv):
        capsys.readouterr()
        try:
            code = main([str(argument) for argument in argv])
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        return SimpleNamespace(
            code=code, out=out, err=err, json=json.loads(out) if "--json" in argv and out else None
        )

    return run
