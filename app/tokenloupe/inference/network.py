"""Loading a network: whole, after checking that it fits in memory, or mapped from its files."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import psutil
import torch
import transformers

from tokenloupe.core import progress, wording
from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.errors import InputError, blame
from tokenloupe.core.roles import ModelKind
from tokenloupe.formats.checkpoints.adapter import AdapterCheckpoint
from tokenloupe.formats.checkpoints.names import ADAPTER_CONFIG, STANDARD_WEIGHTS
from tokenloupe.formats.checkpoints.trainer import resolve_step
from tokenloupe.formats.checkpoints.weights import find_weights
from tokenloupe.formats.loading import load_checkpoint
from tokenloupe.formats.location import Location, locate, split_options
from tokenloupe.inference.mapped import multiplied, widen_on_use
from tokenloupe.inference.stored import copied, mapped_tensors, with_same_weights

_NOT_FOR_TEXT = re.compile("vision|visual|audio|projector")
_HEADROOM = 1.25  # activations and the loader's own copies
_kept: dict[tuple[Checkpoint, object], Any] = {}  # the most recently used last
_stored: WeakValueDictionary[Checkpoint, Any] = WeakValueDictionary()

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def best_device() -> str:
    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


def free_memory(device: str) -> int:
    return torch.cuda.mem_get_info()[0] if device == "cuda" else psutil.virtual_memory().available


def place(checkpoint: Checkpoint, extra_bytes: int = 0) -> tuple[str, Any]:
    """The best device and dtype on which the network and `extra_bytes` fit."""
    for device in dict.fromkeys((best_device(), "cpu")):
        for dtype in (torch.float32, torch.bfloat16):
            needed = checkpoint.parameters * dtype.itemsize * _HEADROOM + extra_bytes
            if needed <= free_memory(device):
                return device, dtype
    free = wording.size(free_memory("cpu"))
    raise InputError(
        checkpoint.name,
        f"Running it needs about {wording.size(needed)} of memory, and {free} is free.",
        "Close other programs or use a smaller model. Tokens, rows and neighbours work without it.",
    )


def load_network(source: str, extra_bytes: int = 0) -> Any:
    """A fresh transformers model in evaluation mode, which the caller may change. An adapter is merged in."""
    checkpoint = load_checkpoint(source)
    check_runnable(checkpoint)
    device, dtype = place(checkpoint, extra_bytes)
    with blame(source, "transformers cannot run it", "Doctor can tell what is wrong with its files."):
        return _load(checkpoint, dtype).to(device).eval()


def map_network(source: str) -> Any:
    """As `load_network`, but frozen, and with its weights left as they are stored.

    On a CPU they stay in their files. A LoRA runs unmerged, on the same weights as its base.
    """
    checkpoint = load_checkpoint(source)
    check_runnable(checkpoint)
    if not is_mappable(checkpoint):
        return load_network(source).requires_grad_(False)
    with blame(source, "transformers cannot run it", "Doctor can tell what is wrong with its files."):
        if not isinstance(checkpoint, AdapterCheckpoint):
            return widen_on_use(with_same_weights(_stored_network(checkpoint)))
        from tokenloupe.inference.merging import attach_adapter

        folder = resolve_step(locate(checkpoint.name)).whole_folder()
        base = with_same_weights(_stored_network(checkpoint.base))
        return widen_on_use(attach_adapter(base, checkpoint, folder).eval().requires_grad_(False))


def is_mappable(checkpoint: Checkpoint) -> bool:
    """False for quantised weights, and for adapters that rewrite their base or are not a plain LoRA."""
    if not isinstance(checkpoint, AdapterCheckpoint):
        return "quantization_config" not in checkpoint.config
    config, base = checkpoint.adapter.config, checkpoint.base
    return (
        config.get("peft_type") in ("LORA", "TRAINABLE_TOKENS")
        and config.get("init_lora_weights", True) in (True, False, "gaussian", "eva", "orthogonal")
        and not any(map(config.get, ("alora_invocation_tokens", "layer_replication", "target_parameters")))
        and not isinstance(base, AdapterCheckpoint)
        and is_mappable(base)
    )


def _stored_network(checkpoint: Checkpoint) -> Any:
    """Loaded once, however many networks use its weights. It goes to a GPU if there is room."""
    network = _stored.get(checkpoint)
    if network is None:
        network = _load(checkpoint, torch.float32, mapped=True).eval().requires_grad_(False)
        device = best_device()
        if device != "cpu" and _HEADROOM * network.get_memory_footprint() < free_memory(device):
            network.to(device)
        _stored[checkpoint] = network
    return network


def shared_network(source: str, load: Callable[[str], Any] = load_network) -> Any:
    """A network that is kept for the next request: the last whole one, or the last two mapped ones.

    Do not change it.
    """
    key = load_checkpoint(source), load
    if key not in _kept:
        mapped = [old for old in _kept if old[1] is map_network and is_mappable(old[0])]
        for old in set(_kept).difference(mapped[-1:] if load is map_network else ()):
            del _kept[old]  # before the memory check
        _kept[key] = load(source)
    _kept[key] = _kept.pop(key)
    return _kept[key]


@contextmanager
def running(source: str) -> Iterator[Any]:
    """The mapped network, kept between requests. Whatever fails within the block is an `InputError`."""
    try:
        with blame(source, "It failed while running", "Close other programs, or check it in Doctor."):
            yield shared_network(source, map_network)
    except MemoryError:
        raise InputError(source, "Memory ran out while it was running.", "Close other programs.") from None


@cache
def operations_per_second() -> float:
    """How fast this machine multiplies float32 matrices, for estimates of time."""
    matrix, times = torch.ones(1024, 1024, device=best_device()), []
    for _ in range(4):
        started = time.perf_counter()
        multiplied(matrix, matrix)[0, 0].item()
        times.append(time.perf_counter() - started)
    return 2 * 1024**3 / min(times)


def check_runnable(checkpoint: Checkpoint) -> None:
    """Raise if the network cannot be run here, before any of it is downloaded."""
    if isinstance(checkpoint, AdapterCheckpoint) and checkpoint.adapter.is_mlx:
        cause = "It is an MLX adapter, which is checked but not run here."
        raise InputError(checkpoint.name, cause, "Fuse it with mlx_lm.fuse, and open the result.")
    if isinstance(checkpoint, AdapterCheckpoint):
        return check_runnable(checkpoint.base)
    model_type = checkpoint.config.get("model_type")
    if checkpoint.file_format == "GGUF":
        cause, fix = "A GGUF model cannot be run here.", "Open the Hugging Face model that it was made from."
    elif split_options(checkpoint.name)[1].get("partial") == "yes":
        cause, fix = "A model that is open in part cannot be run.", "Download or copy the whole model."
    elif isinstance(model_type, str) and model_type in transformers.CONFIG_MAPPING:
        return None
    elif "auto_map" in checkpoint.config:
        cause = "It runs only with Python code from its own files, and tokenloupe never runs that."
        fix = "Open a version that transformers supports by itself."
    elif model_type is None:
        cause, fix = (
            "No config.json names its architecture.",
            "Put the model's config.json beside the weights.",
        )
    else:
        cause = f"transformers {transformers.__version__} does not know the architecture {model_type}."
        fix = "Update transformers."
    raise InputError(checkpoint.name, cause, f"{fix} Tokens, rows and neighbours still work.")


def _load(checkpoint: Checkpoint, dtype: Any, mapped: bool = False) -> Any:
    location = resolve_step(locate(checkpoint.name))
    folder = location.whole_folder()
    if isinstance(checkpoint, AdapterCheckpoint):
        from tokenloupe.inference.merging import merge_adapter

        return merge_adapter(_load(checkpoint.base, dtype), checkpoint, folder)
    progress.report("Loading the network")
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    architecture = task_class(checkpoint.kind, checkpoint.has_head, config)
    if architecture is None:
        cause = f"transformers cannot run a {config.model_type} model on text alone."
        raise InputError(checkpoint.name, cause, "Tokens, rows and neighbours still work.")
    if architecture.config_class is type(config.get_text_config()):
        config = config.get_text_config()
    options = {"config": config, "dtype": dtype, "output_loading_info": True}
    if (
        not mapped
        and checkpoint.file_format == "safetensors"
        and _is_what_transformers_reads(location, folder)
    ):
        network, loading = architecture.from_pretrained(folder, **options)
    else:
        tensors = checkpoint.tensors.items()
        state = mapped_tensors(checkpoint) if mapped else {name: copied(t, dtype) for name, t in tensors}
        network, loading = architecture.from_pretrained(None, state_dict=state, **options)
        if network.can_generate() and (folder / "generation_config.json").is_file():
            network.generation_config = transformers.GenerationConfig.from_pretrained(folder)
    # transformers fills in whatever it does not find with noise, and only logs that.
    if len(loading["missing_keys"]) > len(network.state_dict()) / 2:
        cause = f"Its tensors are not those of a {architecture.__name__}, which config.json says it is."
        raise InputError(checkpoint.name, cause, "Use the config.json that was saved with these weights.")
    missing = sorted(name for name in loading["missing_keys"] if not _NOT_FOR_TEXT.search(name))
    if missing and mapped and checkpoint.kind == "decoder":
        cause = (
            f"It lacks the tensors {wording.listed(missing, most=1)}, which transformers would fill "
            "with noise."
        )
        raise InputError(
            checkpoint.name, cause, "Save it again; merge an adapter with merge_and_unload first."
        )
    return network


def task_class(kind: ModelKind, has_head: bool, config: Any) -> Any:
    """The class that runs such a network on text; None if transformers has none."""
    if kind == "encoder":
        tasks = ["FOR_MASKED_LM_", ""] if has_head else [""]
    elif kind == "decoder":
        tasks = ["FOR_IMAGE_TEXT_TO_TEXT_", "FOR_CAUSAL_LM_", "FOR_SEQ_TO_SEQ_CAUSAL_LM_"]
    else:
        tasks = ["FOR_SEQ_TO_SEQ_CAUSAL_LM_"]
    for mapping in (getattr(transformers, f"MODEL_{task}MAPPING") for task in tasks):
        if type(config) in mapping:
            found = mapping[type(config)]
            return found[0] if isinstance(found, tuple) else found
    return None


def _is_what_transformers_reads(location: Location, folder: Path) -> bool:
    """Given a folder, transformers picks the weights by their name, and adds any adapter that is there."""
    picked = [name for name in STANDARD_WEIGHTS if (folder / name).is_file()][:1]
    return find_weights(location) == picked and not (folder / ADAPTER_CONFIG).exists()
