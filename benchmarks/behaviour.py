"""Scoring a text with two models: its values, time and memory beside plain transformers in float32.

Times are CPU seconds, so that other programs on the machine disturb them less.
"""

import json
import resource
import shutil
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from harness import Line, in_fresh_processes, peak_growth, private_megabytes
from safetensors.numpy import save_file

from tokenloupe.api.behaviour import surprise
from tokenloupe.core import progress
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.formats.writer import model_folder
from tokenloupe_resources import ROOT

PAIR = "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-135M"
LARGER = "HuggingFaceTB/SmolLM2-360M-Instruct"
DEEP = Path(__file__).parents[1] / "build" / "deep"
SHORT, LONG = 200, 2000  # tokens
CAP = 1500  # MB, for all that the process may allocate; Python and torch are within it
_WIDTH, _INNER, _LAYERS = 2048, 8192, 24


def _text(model: str, tokens: int) -> str:
    text = (ROOT / "corpora" / "clinical.txt").read_text(encoding="utf-8")
    return text[: load_tokenizer(model).encode(text).starts[tokens]]


def _plain(model: str) -> Callable[[np.ndarray], object]:
    import torch
    import transformers

    network = transformers.AutoModelForCausalLM.from_pretrained(model_folder(model), dtype=torch.float32)
    return torch.no_grad()(lambda ids: network(torch.tensor(ids)[None], use_cache=False).logits[0, :-1])


def _times() -> list[Line]:
    plain = [_plain(model) for model in PAIR]
    warm = surprise(PAIR[0], "The hospital said", against=PAIR[1])
    for run in plain:
        run(warm.model.ids)
    lines = []
    for tokens in (SHORT, LONG):
        coloured = []

        def note_colour(early, coloured=coloured):
            if np.isfinite(early.model.bits).any():
                coloured.append(time.process_time())

        started = time.process_time()
        with progress.listen(on_partial=note_colour):
            found = surprise(PAIR[0], _text(PAIR[0], tokens), against=PAIR[1])
        ours = time.process_time() - started
        logits = [run(found.model.ids) for run in plain]
        bare = time.process_time() - started - ours
        lines.append(Line(f"Two SmolLM2-135M on {tokens:,} tokens", ours, "their bare passes", bare, 1.3))
        p, q = (each.log_softmax(-1) for each in logits)
        bits = -p[range(len(p)), found.model.ids[1:]].numpy() / np.log(2)
        kl = (p.exp() * (p - q)).sum(1).numpy()
        error = max(np.abs(found.model.bits[1:-1] - bits).max(), np.abs(found.kl[1:-1] - kl).max())
        lines.append(Line("The largest error in bits or KL", error, "allowed", 0.001, 1, ""))
    short, long = lines[0], lines[2]
    growth = long.value / short.value, "the bare passes' growth", long.baseline_value / short.baseline_value
    return [
        *lines,
        Line("Growth of that time at ten times the text", *growth, 1, ""),
        Line("Its first screen", coloured[0] - started, "all of it", long.value),
    ]


def _memory(job: tuple[str, bool]) -> tuple[float, float]:
    """The private megabytes that loading adds, and the most that scoring a text does."""
    model, is_plain = job
    surprise("example:model", "The hospital said")  # so that the libraries are loaded
    if model == str(DEEP):
        resource.setrlimit(resource.RLIMIT_DATA, (CAP * 10**6, CAP * 10**6))
    before = private_megabytes()
    with peak_growth() as peak:
        run = _plain(model) if is_plain else lambda _: surprise(model, "A b", against="")
        run(np.arange(2))
        loaded = private_megabytes() - before
        if not is_plain:
            assert surprise(model, _text(model, 32 if model == str(DEEP) else SHORT), against="").costs[0]
        return loaded, peak()


def _deep_checkpoint() -> float:
    """The toy's tokenizer on 24 wide layers in bfloat16. Gives its megabytes in float32."""
    shapes = {f"self_attn.{name}_proj": (_WIDTH, _WIDTH) for name in "qkvo"}
    shapes |= {f"mlp.{name}_proj": (_INNER, _WIDTH) for name in ("gate", "up")}
    shapes |= {"mlp.down_proj": (_WIDTH, _INNER)}
    shapes |= {f"{name}_layernorm": (_WIDTH,) for name in ("input", "post_attention")}
    if not (DEEP / "model.safetensors").exists():
        import ml_dtypes

        shutil.copytree(model_folder("example:model"), DEEP, dirs_exist_ok=True)
        config = json.loads((DEEP / "config.json").read_text())
        sizes = {"hidden_size": _WIDTH, "intermediate_size": _INNER, "num_hidden_layers": _LAYERS}
        (DEEP / "config.json").write_text(json.dumps(config | sizes | {"head_dim": _WIDTH // 4}))
        noise = (0.02 * np.random.default_rng(0).standard_normal(_WIDTH * _INNER)).astype(ml_dtypes.bfloat16)
        named = {f"layers.{at}.{name}": shape for at in range(_LAYERS) for name, shape in shapes.items()}
        named |= {"embed_tokens": (config["vocab_size"], _WIDTH), "norm": (_WIDTH,)}
        tensors = {f"model.{name}.weight": noise[: np.prod(s)].reshape(s) for name, s in named.items()}
        save_file(tensors, DEEP / "model.safetensors", metadata={"format": "pt"})
    return 2 * (DEEP / "model.safetensors").stat().st_size / 1e6


def measure() -> list[Line]:
    whole = _deep_checkpoint()
    jobs = (LARGER, False), (LARGER, True), (str(DEEP), False)
    (mapped, peak), (plain, _), (_, deep) = in_fresh_processes(_memory, jobs)
    capped = f"Scoring a {whole / 2e3:.1f} GB checkpoint under a cap of {CAP / 1e3} GB, at its peak"
    return [
        *_times(),
        Line("SmolLM2-360M's private memory, loaded", mapped, "in float32", plain, 0.25, "MB"),
        Line(f"The same at its peak on {SHORT} tokens", peak, "in float32", plain, 0.25, "MB"),
        Line(capped, deep, "its weights in float32", whole, 0.25, "MB"),
    ]
