"""Getting a model into llama.cpp and Ollama."""

import os
from pathlib import Path

from tokenloupe.core import notes
from tokenloupe.core.downloads import same_commits
from tokenloupe.expansion.gguf import Converted, convert
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.loading import Source
from tokenloupe.serving.runtimes import Runtime

__all__ = ["Converted", "Runtime", "convert_to_gguf"]


@notes.kept_in_result
@same_commits()
def convert_to_gguf(
    model: Source, llama_cpp: Source, out: Source, *, data: Source | None = None, field: str | None = None
) -> Converted:
    """Run the converter of the checkout `llama_cpp`, and write an Ollama Modelfile beside `out`.

    The file's IDs are compared with the model's, also on lines of `data`. Gate on the result's `tone`.
    """
    lines = None if data is None else DataSource.of(data, field)
    return convert(os.fspath(model), Path(llama_cpp), Path(out), lines)
