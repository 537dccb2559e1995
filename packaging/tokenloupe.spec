# A PyInstaller bundle of the app and its command line: pyinstaller packaging/tokenloupe.spec
import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

HERE = Path(SPECPATH)

# Commands, pages, checks and transformers' models are all imported by name.
by_name = ["tokenloupe", "tiktoken_ext", "peft", "trl", "transformers.models"]
# The About box and transformers read versions from these.
described = ["tokenizers", "transformers", "torch", "peft", "trl", "numpy", "numkong", "pyqtgraph"]
with_data = ["trl", "tokenloupe", "kernels", "py3langid"]

analysis = Analysis(
    [str(HERE.parent / "app" / "tokenloupe" / "__main__.py")],
    pathex=[str(HERE.parent / "app"), str(HERE.parent / "resources")],
    hiddenimports=[module for package in by_name for module in collect_submodules(package, on_error="ignore")],
    datas=[
        *(entry for name in with_data for entry in collect_data_files(name)),
        *collect_data_files("tokenloupe_resources", include_py_files=True),  # its scripts are copied and run
        *(entry for name in described for entry in copy_metadata(name, recursive=True)),
    ],
    excludes=["tkinter", "pytest", "hypothesis", "mypy", "sklearn", "mistral_common", "llama_models", "IPython"],
)
executable = EXE(
    PYZ(analysis.pure),
    analysis.scripts,
    exclude_binaries=True,
    name="tokenloupe",
    icon=str(HERE / "icons" / "tokenloupe.ico") if sys.platform == "win32" else None,
)
COLLECT(executable, analysis.binaries, analysis.datas, name="tokenloupe")
