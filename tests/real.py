"""Real models and shared data for tests. Whatever is unavailable skips its test, saying why."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import pytest

GPT2 = "openai-community/gpt2"
DISTILGPT2 = "distilbert/distilgpt2"
ROBERTA = "FacebookAI/roberta-base"
BERT = "google-bert/bert-base-cased"
BERT_UNCASED = "google-bert/bert-base-uncased"
T5 = "google-t5/t5-small"
FLAN = "google/flan-t5-small"
XLMR = "FacebookAI/xlm-roberta-base"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
PYTHIA = "EleutherAI/pythia-70m"
SMOL = "HuggingFaceTB/SmolLM2-135M"
SMOL_INSTRUCT = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODELS = (GPT2, DISTILGPT2, ROBERTA, BERT, BERT_UNCASED, T5, FLAN, XLMR, MINILM, PYTHIA, SMOL, SMOL_INSTRUCT)

ROOT = Path(__file__).parents[1]
_FILES = ["*.json", "model.safetensors", "*.txt", "*.model", "*.jinja"]


@cache
def _snapshot(repo):
    from huggingface_hub import snapshot_download

    try:
        return Path(
            snapshot_download(
                repo, allow_patterns=_FILES, ignore_patterns=["onnx/*", "coreml/*", "openvino/*"]
            )
        )
    except Exception as error:
        return error


def model_folder(repo):
    """The model's files in the Hub cache. Never write there."""
    folder = _snapshot(repo)
    if isinstance(folder, Exception):
        pytest.skip(f"{repo} cannot be downloaded: {type(folder).__name__}")
    return folder


def copy_model(repo, target):
    """A folder that a test may edit. The weights are a link: unlink them before writing others."""
    target.mkdir(parents=True)
    for file in model_folder(repo).iterdir():
        if file.suffix == ".safetensors":
            (target / file.name).symlink_to(file.resolve())
        elif file.is_file():
            shutil.copyfile(file, target / file.name)
    return target


def shared_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the shared test data is absent: ../shared/data/{name}")
    return path


# Read now, because the tests' own exports must not run the converter unasked.
_LLAMA_CPP = os.environ.get("LLAMA_CPP_DIR")


def llama_cpp_checkout():
    if not _LLAMA_CPP:
        pytest.skip("LLAMA_CPP_DIR does not name a checkout of llama.cpp")
    return Path(_LLAMA_CPP)


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on the PATH")


if __name__ == "__main__":  # CI downloads them while it installs. A test that lacks one says so itself.
    with ThreadPoolExecutor(4) as pool:
        pool.map(_snapshot, MODELS)
