"""Converting a model to GGUF with the user's llama.cpp, checking its IDs, and writing Ollama's Modelfile."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

from tokenloupe.core import progress
from tokenloupe.core.errors import InputError
from tokenloupe.core.reserved import is_marker
from tokenloupe.core.special_ids import declared_stops, id_list
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.expansion.corpus import read_corpus
from tokenloupe.expansion.edit import Form
from tokenloupe.expansion.edit.scripts import LIFTED_RUNTIMES
from tokenloupe.expansion.manifest import batches_of
from tokenloupe.expansion.meaning.results import Tone
from tokenloupe.expansion.probes import probe_texts
from tokenloupe.formats.atomic import atomic_file, write_text
from tokenloupe.formats.checkpoints.adapter import AdapterCheckpoint
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
from tokenloupe.formats.overwriting import check_not_input, note_output
from tokenloupe.formats.text import read_json_object, read_text
from tokenloupe.formats.writer import model_folder
from tokenloupe.serving.llama_cpp import LlamaCpp
from tokenloupe.serving.modelfile import make_modelfile
from tokenloupe.serving.runtimes import LLAMA_CPP, Compare, Runtime, check_runtime, in_llama_cpp, one_by_one

_LAST_TOKENS, _LAST_MARKERS = 1000, 20  # new tokens are at the end, whatever added them


@dataclass(frozen=True)
class Converted:
    verdict: str
    tone: Tone  # good only if llama.cpp itself gave the model's IDs
    out: str
    modelfile: str
    pre_tokenizer: str | None  # llama.cpp's name for it
    runtimes: tuple[Runtime, ...]
    notes: tuple[str, ...]


def convert(model: str, checkout: Path, out: Path, data: DataSource | None = None) -> Converted:
    """`data` adds its lines to the texts on which the IDs are compared."""
    llama_cpp, out = LlamaCpp.at(checkout), out.expanduser().absolute()
    if out.suffix.lower() != ".gguf" or out.is_dir():
        raise InputError(out, "The output is one GGUF file.", "End its name with .gguf.")
    check_not_input(out, [model, data.path if data else None])
    _check_convertible(model)
    if any(batch.language and batch.language.lifted for batch in batches_of(model)):
        progress.announce(LIFTED_RUNTIMES)
    folder, tokenizer = model_folder(model), load_tokenizer(model)
    texts = probe_texts(tokenizer, _last_forms(tokenizer), read_corpus(data).mining if data else ())
    texts.append(_markers(tokenizer))
    with atomic_file(out) as draft:
        llama_cpp.convert(folder, draft)
        _keep_ordinary_tokens_from_stopping(draft, tokenizer)
        written = load_tokenizer(draft)
        runtime = check_runtime(LLAMA_CPP, partial(in_llama_cpp, llama_cpp), str(draft), tokenizer, texts)
        runtimes = [runtime]
        if runtime.status == "not-checked":
            runtimes.append(
                check_runtime("tokenloupe's GGUF reader", _own_reader, str(draft), tokenizer, texts)
            )
        if runtime.status == "differs" and runtime.text is None:
            raise InputError(model, f"Its GGUF file does not load. {runtime.reason}", "Update llama.cpp.")
    note_output(out)
    opening = written.encode("a", special_tokens=True)
    bos = written.text(int(opening.ids[0])) if opening.inserted[0] else ""
    modelfile = make_modelfile(out.name, tokenizer, _stop_ids(folder, tokenizer), bos or "")
    write_text(path := _modelfile_path(out, modelfile.text), modelfile.text)
    tone: Tone = "good" if runtime.status == "same" and not modelfile.notes else "warning"
    worst = next((each for each in runtimes if each.status == "differs"), runtime)
    return Converted(
        " ".join([f"{worst.name}: {worst.summary}.", *modelfile.notes]),
        "bad" if worst.status == "differs" else tone,
        str(out),
        str(path),
        getattr(written, "metadata", {}).get("tokenizer.ggml.pre"),
        tuple(runtimes),
        modelfile.notes,
    )


def _check_convertible(model: str) -> None:
    checkpoint = load_checkpoint(model)
    if isinstance(checkpoint, AdapterCheckpoint):
        raise InputError(model, "It is an adapter.", "Merge it into its base, and convert the result.")
    if checkpoint.file_format == "GGUF":
        raise InputError(model, "It is a GGUF file already.", "Give the Hugging Face checkpoint.")


def _last_forms(tokenizer: Tokenizer) -> list[Form]:
    ids = {*range(max(0, tokenizer.size - _LAST_TOKENS), tokenizer.size), *tokenizer.added}
    texts = (tokenizer.token_bytes(i) or b"" for i in sorted(ids - tokenizer.special_ids))
    forms = (Form.parse(raw.decode(errors="ignore")) for raw in texts)
    words = (form for form in forms if form.text.isprintable() and any(map(str.isalnum, form.text)))
    return [form for form in words if not is_marker(form.text)]


def _markers(tokenizer: Tokenizer) -> str:
    """Without text between them: llama.cpp puts a space after any marker of some models, old or new."""
    ids = sorted(i for i in tokenizer.special_ids if i >= tokenizer.size - _LAST_TOKENS)[-_LAST_MARKERS:]
    return "We saw" + "".join(tokenizer.piece(i) or "" for i in ids if i != tokenizer.unknown_id)


def _keep_ordinary_tokens_from_stopping(gguf: Path, tokenizer: Tokenizer) -> None:
    """The converter takes any Llama of 32,016 tokens for Code Llama, whose turns end at ID 32,010."""
    ending = getattr(load_tokenizer(gguf), "metadata", {}).get("tokenizer.ggml.eot_token_id")
    if ending is not None and ending not in tokenizer.added and (eos := tokenizer.role_id("eos")) is not None:
        from gguf import GGUFReader

        field = GGUFReader(gguf, "r+").fields["tokenizer.ggml.eot_token_id"]
        field.parts[field.data[0]][0] = eos


@contextmanager
def _own_reader(gguf: str) -> Iterator[Compare]:
    yield one_by_one(load_tokenizer(gguf).encode_ids)


def _stop_ids(folder: Path, tokenizer: Tokenizer) -> list[int]:
    paths = (folder / name for name in ("generation_config.json", "config.json"))
    declared = declared_stops({path.name: read_json_object(path) for path in paths if path.is_file()})
    return [*(declared[1] if declared else ()), *id_list(tokenizer.role_id("eos"))]


def _modelfile_path(gguf: Path, text: str) -> Path:
    """One that is there already may have been edited, so it is not replaced."""
    paths = (gguf.with_name(f"{gguf.stem}{f'-{n}' * (n > 1)}.Modelfile") for n in count(1))
    return next(path for path in paths if not path.exists() or read_text(path) == text)
