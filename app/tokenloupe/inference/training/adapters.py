"""LoRA with the new rows, or a prefix, through PEFT."""

import warnings
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import peft
import torch

from tokenloupe.core.errors import InputError, blame
from tokenloupe.inference.passes import padded
from tokenloupe.inference.training.steps import optimise

_RANK = 8
_PREFIX_TOKENS = 8
_RATES = {"lora": 3e-4, "prefix": 1e-2}
_FULL_RUN = 90  # steps; a shorter run takes larger ones, to travel as far
_ROW_RATE = 0.002  # of the rows' standard deviation: they are refined already, and head rows are touchy
_SAME_LOGITS = 1e-3


def adapt(network: Any, kind: str, new_ids: Collection[int], opening: Sequence[int], seed: int) -> Any:
    """A prefix starts as the keys and values of `opening`, so that training begins near the original."""
    torch.manual_seed(seed)
    if kind == "prefix":
        config = peft.PrefixTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=_PREFIX_TOKENS)
    else:
        embedding, head = network.get_input_embeddings(), network.get_output_embeddings()
        # As a plain list, the indices would leave out an untied head.
        layers = [embedding] if head.weight is embedding.weight else [embedding, head]
        names = {name: list(new_ids) for name, module in network.named_modules() if module in layers}
        config = peft.LoraConfig(
            task_type="CAUSAL_LM",
            r=_RANK,
            lora_alpha=2 * _RANK,
            target_modules="all-linear",
            trainable_token_indices=names if new_ids else None,
        )
    with blame("PEFT", "It cannot adapt this model", "Train only the new rows."), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        start = _keys_and_values(network, opening) if kind == "prefix" else None
        adapted = peft.get_peft_model(network, config)
        if start is not None:
            adapted.prompt_encoder["default"].embedding.weight.data.copy_(start)
    return adapted.eval()


@torch.no_grad()
def _keys_and_values(network: Any, opening: Sequence[int]) -> Any:
    ids = torch.tensor([[*opening, *[opening[-1]] * _PREFIX_TOKENS][:_PREFIX_TOKENS]], device=network.device)
    layers = network(input_ids=ids, use_cache=True).past_key_values.layers
    stacked = torch.stack([part[0] for layer in layers for part in (layer.keys, layer.values)])
    return stacked.permute(2, 0, 1, 3).flatten(1)


def train(
    adapted: Any,
    kind: str,
    sequences: Sequence[Sequence[int]],
    steps: Sequence[list[int]],
    rate: float,
    stage: str,
    steps_after: int,
) -> tuple[float, ...]:
    rate *= min(3.0, max(1.0, _FULL_RUN / len(steps)))
    groups = [
        {
            "params": [p],
            "lr": rate
            * (_ROW_RATE * float(p.detach().std()) if "trainable_tokens" in name else _RATES[kind]),
        }
        for name, p in adapted.named_parameters()
        if p.requires_grad
    ]

    def loss_of(chosen: list[int]) -> Any:
        ids, mask = padded(adapted, [sequences[index] for index in chosen])
        return adapted(input_ids=ids, attention_mask=mask, labels=ids.masked_fill(mask == 0, -100)).loss

    return tuple(round(loss, 4) for loss in optimise(groups, steps, loss_of, stage, steps_after))


@torch.no_grad()
def save(adapted: Any, folder: Path, base: str, probe: Sequence[int]) -> Any:
    """Gives the logits of `probe`, which a reload must repeat."""
    adapted.active_peft_config.base_model_name_or_path = base
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        adapted.save_pretrained(str(folder), save_embedding_layers=False)
    (folder / "README.md").unlink(missing_ok=True)  # an empty template
    return adapted(
        input_ids=padded(adapted, [probe])[0], attention_mask=padded(adapted, [probe])[1]
    ).logits.cpu()


@torch.no_grad()
def check_reload(network: Any, folder: Path, probe: Sequence[int], expected: Any) -> float:
    """The largest difference in logits when plain PEFT loads the adapter onto a fresh base."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        reloaded = peft.PeftModel.from_pretrained(network, str(folder)).eval()
    ids, mask = padded(reloaded, [probe])
    gap = float((reloaded(input_ids=ids, attention_mask=mask).logits.cpu() - expected).abs().max())
    if not gap <= _SAME_LOGITS:
        cause = f"Reloaded, it gives logits that differ by {gap:.3g}. It was not written."
        raise InputError("The adapter", cause, "Update peft, or train only the new rows.")
    return gap
