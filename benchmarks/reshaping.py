"""Adding a language, pruning and transplanting on real models, each beside its peer.

    python benchmarks/reshaping.py [hindi] [russian] [prune] [xlm-r] [transplant] [across]

The peers are used if they can be imported: mergekit, and taidopurason/tokenizer-extension. All figures but
the stages are measured by plain transformers, from the written files.
"""

import importlib.util
import math
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

import tokenloupe
from tokenloupe.formats.writer import model_folder

SMOL, GPT2, XLMR = "HuggingFaceTB/SmolLM2-135M", "openai-community/gpt2", "FacebookAI/xlm-roberta-base"
DATA = Path(__file__).parents[2] / "shared" / "data"


def lines_of(name: str) -> list[str]:
    return (DATA / name).read_text(encoding="utf-8").splitlines()


def tokens_in(tokenizer: Any, lines: Sequence[str]) -> int:
    return sum(map(len, tokenizer(list(lines), add_special_tokens=False).input_ids))


@torch.no_grad()
def bits_per_byte(model: str | Path, lines: Sequence[str]) -> float:
    network = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    tokenizer, nats = AutoTokenizer.from_pretrained(model), 0.0
    for line in lines:
        ids = torch.tensor([[tokenizer.bos_token_id, *tokenizer.encode(line, add_special_tokens=False)]])
        nats += network(ids, labels=ids).loss.item() * (ids.shape[1] - 1)
    return nats / math.log(2) / len("".join(lines).encode())


def has_peer(name: str) -> bool:
    if not (found := importlib.util.find_spec(name)):
        print(f"  {name} is not installed")
    return bool(found)


def add_language(folder: Path, name: str) -> int:
    """Gives the original's tokens in devtest."""
    corpus, test, out = DATA / f"flores/{name}.dev", lines_of(f"flores/{name}.devtest"), folder / name
    mined, started = tokenloupe.mine_terms(SMOL, corpus, 2000, mode="language"), time.process_time()
    result = tokenloupe.expand(SMOL, mined, data=corpus, out=out)
    before, after = (tokens_in(AutoTokenizer.from_pretrained(model), test) for model in (SMOL, out))
    print(f"{name}: {1 - after / before:.2%} saved, in {time.process_time() - started:.0f} CPU s")
    print(f"  {mined.limit}\n  {result.stages}\n  {result.verdict}")
    return before


def hindi(folder: Path) -> None:
    """tokenizer-extension runs out of pairs here, before 2,000 rows."""
    add_language(folder, "hin_Deva")


def russian(folder: Path) -> None:
    before, test = add_language(folder, "rus_Cyrl"), lines_of("flores/rus_Cyrl.devtest")
    if has_peer("tokenizer_extension"):
        from tokenizer_extension.extension import extend_tokenizer
        from tokenizer_extension.train_vocab_extension import train_vocab_extension

        peer = AutoTokenizer.from_pretrained(SMOL)
        found = train_vocab_extension(peer, lines_of("flores/rus_Cyrl.dev"), 2000)
        peer = extend_tokenizer(peer, found["vocab"], found["merges"], 2000)
        print(f"  tokenizer-extension: {1 - tokens_in(peer, test) / before:.2%} saved")
    sys.argv = ["", str(DATA / "flores/rus_Cyrl.dev"), str(folder / "trained"), "--whole", "--steps", "40"]
    runpy.run_path(str(folder / "rus_Cyrl" / "train_new_rows.py"))
    for title, model in (
        ("original", SMOL),
        ("short run", folder / "rus_Cyrl"),
        ("script", folder / "trained"),
    ):
        print(f"  devtest, {title}: {bits_per_byte(model, test[::40]):.3f} bits per byte")


def prune(folder: Path) -> None:
    lines, general = lines_of("icd10cm/descriptions.txt"), lines_of("flores/eng_Latn.devtest")
    test = set(lines[::10])
    train = [line for line in lines if line not in test]
    (folder / "icd.txt").write_text("\n".join(train), encoding="utf-8")
    tokenloupe.prune(SMOL, folder / "icd.txt", 18_432, out=folder / "pruned")
    found = {"tokenloupe": AutoTokenizer.from_pretrained(folder / "pruned")}
    if has_peer("tokenizer_extension"):
        from tokenizer_extension.pruning import LeafFrequencyPruner

        found["tokenizer-extension"] = peer = AutoTokenizer.from_pretrained(SMOL)
        pruner = LeafFrequencyPruner()
        pruner.train(peer, train)
        pruner.prune(peer, len(peer) - 18_432)
    base = AutoTokenizer.from_pretrained(SMOL)
    for name, tokenizer in found.items():
        own, other = (
            tokens_in(tokenizer, texts) / tokens_in(base, texts) - 1 for texts in (list(test), general)
        )
        print(
            f"{name}: {len(tokenizer):,} tokens, {own:+.2%} on held-out ICD, {other:+.2%} on English FLORES"
        )


@torch.no_grad()
def xlm_r(folder: Path) -> None:
    train, test = (
        [line for name in ("eng_Latn", "deu_Latn") for line in lines_of(f"flores/{name}.{split}")]
        for split in ("dev", "devtest")
    )
    (folder / "two.txt").write_text("\n".join(train), encoding="utf-8")
    tokenloupe.prune(XLMR, folder / "two.txt", 60_000, out=folder / "xlm-r")
    models = model_folder(XLMR), folder / "xlm-r"
    tokenizers = [AutoTokenizer.from_pretrained(model) for model in models]
    sizes = [(model / "model.safetensors").stat().st_size / 1e6 for model in models]
    states = [
        AutoModel.from_pretrained(model)(**tokenizer(train[::100], padding=True, return_tensors="pt"))[0]
        for model, tokenizer in zip(models, tokenizers, strict=True)
    ]
    extra = tokens_in(tokenizers[1], test) / tokens_in(tokenizers[0], test) - 1
    print(
        f"XLM-R: {sizes[0]:,.0f} → {sizes[1]:,.0f} MB, {extra:+.2%} tokens; identical: {torch.equal(*states)}"
    )


def transplant(folder: Path) -> None:
    test = lines_of("flores/eng_Latn.devtest")[::20]
    print(f"SmolLM2-135M: {bits_per_byte(SMOL, test):.3f} bits per byte")
    for use_weights in (True, False):
        out, started = folder / f"gpt2-{use_weights}", time.process_time()
        result = tokenloupe.transplant(SMOL, GPT2, out=out, use_weights=use_weights)
        seconds = time.process_time() - started
        print(f"use_weights={use_weights}: {bits_per_byte(out, test):.3f}, in {seconds:.0f} CPU s")
        print(f"  {result.stages}\n  {result.verdict}")
    if has_peer("mergekit"):
        sources = map(model_folder, (SMOL, GPT2))
        command = [
            "-m",
            "mergekit.scripts.tokensurgeon",
            *sources,
            folder / "mergekit",
            "-a",
            "omp",
            "-k",
            "8",
        ]
        subprocess.run([sys.executable, *command], check=True, capture_output=True)
        print(f"mergekit: {bits_per_byte(folder / 'mergekit', test):.3f}")


def across(folder: Path) -> None:
    """Mistral's SentencePiece model, which has no weights beside it."""
    import mistral_common

    source = Path(mistral_common.__file__).with_name("data") / "tokenizer.model.v1"
    result = tokenloupe.transplant(SMOL, source, out=folder / "across")
    measured = bits_per_byte(folder / "across", lines_of("flores/eng_Latn.devtest")[::20])
    print(f"SentencePiece: {measured:.3f}\n  {result.stages}\n  {result.verdict}")


if __name__ == "__main__":
    parts = {
        each.__name__.replace("_", "-"): each for each in (hindi, russian, prune, xlm_r, transplant, across)
    }
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or parts:
            parts[part](Path(scratch))
