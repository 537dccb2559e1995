"""A run's own settings files: the Trainer's pickled arguments, and YAML. Nothing that they name is run."""

import io
import pickle
import zipfile
from pathlib import Path
from typing import Any

from tokenloupe.core.errors import InputError, blame
from tokenloupe.formats.checkpoints.pickles import checked_pickle
from tokenloupe.formats.identify import reject_impostor
from tokenloupe.formats.text import read_bytes, read_user_text

_MAX_BYTES = 5_000_000
_MOST_YAML_FILES = 8
_FIX = "Give the run's training_args.bin or its YAML file, or set the loss and the maximum length by hand."


class _Inert:
    """Stands for every class and function that a pickle names, and only keeps what it is given."""

    name = ""
    state: Any = None

    def __init__(self, *arguments: Any, **options: Any) -> None: ...

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None: ...

    def __call__(self, *arguments: Any) -> None: ...

    def extend(self, items: Any) -> None: ...

    append = extend


class _InertUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[_Inert]:
        return type("Inert", (_Inert,), {"name": f"{module}.{name}"})

    def persistent_load(self, reference: Any) -> None:
        return None


def read_training_arguments(path: Path) -> tuple[str, dict[str, Any]]:
    """The saved class, such as `trl.trainer.sft_config.SFTConfig`, and its fields."""
    reject_impostor(path)
    with blame(path, "It is not a Trainer's saved arguments", _FIX):
        archive = zipfile.ZipFile(io.BytesIO(read_bytes(path, _MAX_BYTES)))
        (entry,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
        data = checked_pickle(io.BytesIO(archive.open(entry).read(_MAX_BYTES)))
        saved = _InertUnpickler(io.BytesIO(data)).load()
        return ("", saved) if isinstance(saved, dict) else (saved.name, dict(saved.state))


def yaml_names(names: list[str]) -> list[str]:
    """Those of a folder's files that may hold a run's settings."""
    return [name for name in names if name.lower().endswith((".yaml", ".yml"))][:_MOST_YAML_FILES]


def read_yaml(path: Path) -> dict[str, Any]:
    """JSON is YAML too."""
    import yaml

    reject_impostor(path)
    with blame(path, "It is not valid YAML", _FIX):
        settings = yaml.safe_load(read_user_text(path, _MAX_BYTES))
    if not isinstance(settings, dict):
        raise InputError(path, "It holds no settings.", _FIX)
    return settings
