"""Install tokenloupe from a wheel, an sdist and a git URL, and run its main job outside the checkout.

Each install borrows this environment's dependencies, so only tokenloupe itself is installed three times.
First, check that no supported platform would have to compile a dependency.
"""

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
from itertools import product
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# In uv's words: Linux from Debian 12 on, on x86-64 and Arm; macOS on Apple silicon; Windows.
PLATFORMS = (
    "x86_64-manylinux_2_36",
    "aarch64-manylinux_2_36",
    "aarch64-apple-darwin",
    "x86_64-pc-windows-msvc",
)
PYTHONS = ("3.11", "3.14")


def output(*command: object, **options: object) -> str:
    return subprocess.check_output([str(part) for part in command], text=True, **options)


def check_wheels(platform: str, python: str) -> None:
    """Resolve the tested versions from wheels alone. Unlike pip, uv can do so for another platform."""
    output(
        *(sys.executable, "-m", "uv", "pip", "compile", "-q", "pyproject.toml", "--only-binary", ":all:"),
        *("-c", "packaging/constraints.txt", "--python-platform", platform, "--python-version", python),
        cwd=ROOT,
        env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0", "UV_PYTHON_DOWNLOADS": "never"},
    )
    print(f"{platform}, Python {python}: every dependency has a wheel")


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
    for platform, python in product(PLATFORMS, PYTHONS):
        check_wheels(platform, python)
    with tempfile.TemporaryDirectory() as scratch:
        dist = Path(scratch, "dist")
        output(sys.executable, "-m", "hatchling", "build", "-d", dist, cwd=ROOT)
        check(str(next(dist.glob("*.whl"))), Path(scratch, "wheel"))
        check(str(next(dist.glob("*.tar.gz"))), Path(scratch, "sdist"))
        check(f"git+{ROOT.as_uri()}", Path(scratch, "git"))


if __name__ == "__main__":
    main()
