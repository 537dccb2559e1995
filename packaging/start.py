#!/usr/bin/env python3
"""Set tokenloupe up in .venv, then open it or test it. Only the standard library is needed.

python3 packaging/start.py [arguments of tokenloupe]
python3 packaging/start.py test [arguments of pytest]
python3 packaging/start.py setup
"""

import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
CONSTRAINTS = ROOT / "packaging" / "constraints.txt"
# Tests read real vocabularies from these, and need none of their dependencies.
REFERENCES = ("llama-models", "dashscope")
LIBRARY_TESTS = r"site-packages.*[/\\]tests[/\\]"
FONTS = ("fonts-dejavu-core", "fonts-noto-core", "fonts-noto-cjk", "fonts-noto-color-emoji")


def say(message: str) -> None:
    print(f"tokenloupe: {message}", file=sys.stderr, flush=True)


def run(*command: object, **options: object) -> None:
    if subprocess.run([str(part) for part in command], stdout=sys.stderr, **options).returncode:
        sys.exit(f"tokenloupe: this failed, for the reason above: {' '.join(map(str, command))}")


def is_installed(package: str) -> bool:
    query = subprocess.run(["dpkg-query", "-W", "-f=${Status}", package], capture_output=True, text=True)
    return "ok installed" in query.stdout


def install_system_packages() -> None:
    sys.path.insert(0, str(ROOT / "app"))
    from tokenloupe.gui.system import QT_LIBRARIES, missing_libraries

    libraries = missing_libraries()
    if not shutil.which("apt-get"):
        if libraries:
            say(f"Qt needs these libraries; install them with your package manager: {' '.join(libraries)}")
        return
    packages = [QT_LIBRARIES[library] for library in libraries]
    packages += [font for font in FONTS if not is_installed(font)]
    packages += [] if importlib.util.find_spec("ensurepip") else ["python3-venv"]
    if packages and os.geteuid() == 0:
        say(f"installing {' '.join(packages)}")
        quiet = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        run("apt-get", "update", "-qq")
        run("apt-get", "install", "-y", "-qq", "--no-install-recommends", *packages, env=quiet)
    elif packages:
        line = f"sudo apt-get install -y {' '.join(packages)}"
        say(f"some system libraries or fonts are missing. This installs them:\n\n    {line}\n")
        if libraries and sys.stdin.isatty() and input("Run it now? [y/N] ").lower().startswith("y"):
            run(*line.split())


def install_python_packages(for_tests: bool) -> None:
    digest = hashlib.sha256(bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes() + CONSTRAINTS.read_bytes())
    stamp = VENV / "tokenloupe-installed"
    plain, full = digest.hexdigest(), f"{digest.hexdigest()} dev"
    if stamp.is_file() and stamp.read_text() in ((full,) if for_tests else (plain, full)):
        return
    say("installing Python packages into .venv; the first time takes a few minutes")
    if not stamp.is_file():
        run(sys.executable, "-m", "venv", VENV)
    install = (PYTHON, "-m", "pip", "install", "-q", "--no-compile", "-c", CONSTRAINTS)
    run(*install, "-e", ".[dev]" if for_tests else ".", cwd=ROOT)
    if for_tests:
        run(*install, "--no-deps", *REFERENCES)
    # The first launch should not have to compile. pip would use one core, and include the libraries' tests.
    # It cannot succeed on every file: some are written for newer Pythons.
    folders = (ROOT / "app", *VENV.glob("[lL]ib/**/site-packages"))
    subprocess.run([PYTHON, "-W", "ignore", "-m", "compileall", "-qq", "-j0", "-x", LIBRARY_TESTS, *folders])
    stamp.write_text(full if for_tests else plain)


def main(arguments: list) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 - this script is what an old Python meets first
        sys.exit("tokenloupe needs Python 3.11 or newer.")
    action = arguments[0] if arguments else ""
    if sys.platform == "linux":
        install_system_packages()
    install_python_packages(for_tests=action in ("test", "setup"))
    if action == "setup":
        return 0
    if action == "test":
        workers = str(min(4, os.cpu_count() or 1))
        return subprocess.call(
            [PYTHON, "-m", "pytest", "-n", workers, "--dist=loadfile", *arguments[1:]], cwd=ROOT
        )
    return subprocess.call([PYTHON, "-P", "-m", "tokenloupe", *arguments])


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
