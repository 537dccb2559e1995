import json
import os
from contextlib import suppress
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

import scratch

pytest_plugins = ["skips", "speed"]

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """Keep settings and caches of the tests away from the user's."""
    home, base = tmp_path_factory.mktemp("home"), tmp_path_factory.getbasetemp()
    os.environ["TOKENLOUPE_HOME"] = str(home)
    os.environ.pop("LLAMA_CPP_DIR", None)
    scratch.root = tmp_path_factory.mktemp("built")
    scratch.shared = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "shared"
    (home / "cache").mkdir()
    for name in ("dictionaries", "transformers"):  # slow to make, so the workers share them
        (scratch.shared / name).mkdir(parents=True, exist_ok=True)
        with suppress(OSError):  # Windows may not allow links
            (home / "cache" / name).symlink_to(scratch.shared / name)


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
