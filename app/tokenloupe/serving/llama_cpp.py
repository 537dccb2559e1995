"""The user's own checkout of llama.cpp: its converter and its tokenizer, each run as a program."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tokenloupe.core import progress
from tokenloupe.core.errors import InputError, blame
from tokenloupe_resources import ROOT

_CONVERTER, _TOKENIZE = "convert_hf_to_gguf.py", "llama-tokenize"
_BUILD_FOLDERS = ("build/bin", "build/bin/Release", "bin", ".")
_SETTINGS = {"HF_HUB_OFFLINE": "1", "PYTHONDONTWRITEBYTECODE": "1", "PYTHONIOENCODING": "utf-8"}


@dataclass(frozen=True)
class LlamaCpp:
    folder: Path

    @classmethod
    def at(cls, folder: str | os.PathLike[str]) -> "LlamaCpp":
        path = Path(folder).expanduser().absolute()
        if not (path / _CONVERTER).is_file():
            fix = "Clone https://github.com/ggml-org/llama.cpp, and give its folder."
            raise InputError(path, f"It is not a checkout of llama.cpp: it has no {_CONVERTER}.", fix)
        return cls(path)

    @classmethod
    def given(cls, folder: str | os.PathLike[str] | None) -> "LlamaCpp | None":
        """At `folder`, or else where the environment says, if anywhere."""
        folder = folder or os.environ.get("LLAMA_CPP_DIR")
        return cls.at(folder) if folder else None

    @property
    def tokenize_program(self) -> str | None:
        own = os.pathsep.join(str(self.folder / name) for name in _BUILD_FOLDERS)
        return shutil.which(_TOKENIZE, path=own) or shutil.which(_TOKENIZE)

    def convert(self, model: Path, out: Path, *options: str) -> None:
        # A bundled app has no interpreter to lend.
        python = "python3" if getattr(sys, "frozen", False) else sys.executable
        script = ROOT / "scripts" / "run_converter.py"
        command = [python, "-P", script, self.folder, model.absolute(), "--outfile", out.absolute(), *options]
        code, _, errors = _run(command, "Running llama.cpp's converter")
        if code:
            fix = f"Update the checkout, or see whether {_CONVERTER} converts the base model."
            raise InputError(model, f"llama.cpp's converter failed ({_last_line(errors)}).", fix)

    def tokenize(self, gguf: Path, text: str) -> list[int]:
        with tempfile.TemporaryDirectory() as folder:
            (prompt := Path(folder, "prompt")).write_bytes(text.encode())
            command = [self.tokenize_program, "-m", gguf, "-f", prompt, "--ids", "--no-escape", "--no-bos"]
            code, output, errors = _run(command, "Asking llama.cpp for its IDs")
        if code:
            reason = next(
                (line for line in errors.splitlines() if "error" in line.lower()), _last_line(errors)
            )
            raise InputError(gguf, f"{_TOKENIZE} failed: {reason}", "Build it from the same checkout.")
        with blame(gguf, f"{_TOKENIZE} printed no IDs", "Build it from the same checkout."):
            return json.loads(_last_line(output))


def _run(command: Sequence[object], activity: str) -> tuple[int, str, str]:
    """The exit code, stdout and stderr. A cancel ends the program."""
    with blame(command[0], "It cannot be started", "Check that it is installed."):
        process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | _SETTINGS,
            encoding="utf-8",
            errors="replace",
        )
    with process:
        try:
            while True:
                progress.report(activity)
                with suppress(subprocess.TimeoutExpired):
                    output, errors = process.communicate(timeout=0.1)
                    return process.returncode, output, errors
        finally:
            process.kill()


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
