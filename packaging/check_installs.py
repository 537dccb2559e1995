"""Install tokenloupe from a wheel, an sdist and a git URL, and run its main job outside the checkout.

Each install borrows this environment's dependencies, so only tokenloupe itself is installed three times.
"""

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def output(*command: object, **options: object) -> str:
    return subprocess.check_output([str(part) for part in command], text=True, **options)


def check(requirement: str, folder: Path) -> None:
    output(sys.executable, "-m", "venv", "--without-pip", folder)
    paths = sysconfig.get_paths("venv", vars={"base": folder, "platbase": folder})
    python, command = Path(paths["scripts"], "python"), Path(paths["scripts"], "tokenloupe")
    Path(paths["purelib"], "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    output(
        python,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--ignore-installed",
        requirement,
        stderr=subprocess.STDOUT,
    )

    outside = {"cwd": folder, "env": os.environ | {"TOKENLOUPE_HOME": str(folder / "home")}}
    origin = Path(output(python, "-c", "import tokenloupe; print(tokenloupe.__file__)", **outside).strip())
    assert origin.resolve().is_relative_to(folder.resolve()), origin
    model, other = "example:model", "example:other-tokenizer"
    compared = json.loads(
        output(command, "compare", model, other, "-m", model, "--text", "The hospital", "--json", **outside)
    )
    assert {token["row"] for token in compared["a"]["tokens"]} == {"right"}, compared
    assert {token["row"] for token in compared["b"]["tokens"]} == {"wrong"}, compared
    output(command, "-m", model, "-b", other, "--screenshot", "window.png", **outside)
    assert (folder / "window.png").stat().st_size > 50_000
    print(f"{folder.name}: installed, compared and drew the window")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        dist = Path(scratch, "dist")
        output(sys.executable, "-m", "hatchling", "build", "-d", dist, cwd=ROOT)
        check(str(next(dist.glob("*.whl"))), Path(scratch, "wheel"))
        check(str(next(dist.glob("*.tar.gz"))), Path(scratch, "sdist"))
        check(f"git+{ROOT.as_uri()}", Path(scratch, "git"))


if __name__ == "__main__":
    main()
