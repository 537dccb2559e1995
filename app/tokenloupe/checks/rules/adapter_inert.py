import re

import numpy as np

from tokenloupe.checks.case import NEEDS_BASE, Case, Needs
from tokenloupe.checks.check import Check, Cost, Problem, Symptom, error_if
from tokenloupe.checks.evidence import Table, table
from tokenloupe.core import wording
from tokenloupe.core.checkpoint import Tensor
from tokenloupe.formats.checkpoints.adapter import Adapter
from tokenloupe.formats.checkpoints.changes import PEFT_PREFIX, Parts, modules_of
from tokenloupe.formats.checkpoints.counterparts import Counterparts

# A module's update is nothing when one of these parts is all zeros; IA3's, when it is all ones.
_FACTOR = re.compile(
    r"lora_(embedding_)?[ABE](\.weight)?|(hada|lokr)_w\w+|vera_lambda_[bd]|oft_R\.weight"
    r"|ia3_l|boft_R|miss_block"
)
_WRAPPER = re.compile(r"(?:^|\.)(_orig_mod|_checkpoint_wrapped_module|_fsdp_wrapped_module|module)\.")
_RENAME = "Rename the tensors, or save the adapter again from the unwrapped PeftModel."


def find(case: Case) -> Problem | None:
    adapter = case.adapter
    assert adapter is not None
    if empty := _empty(adapter):
        return empty
    modules = modules_of(adapter.tensors)
    tuned = {module: parts for module, parts in modules.items() if any(map(_FACTOR.fullmatch, parts))}
    if "num_virtual_tokens" in adapter.config:
        return None  # a learnt prompt belongs to no module
    return (_all_zero(adapter, modules, tuned) if tuned else None) or _misnamed(
        case, adapter, tuned or modules
    )


def _empty(adapter: Adapter) -> Problem | None:
    if not all(0 in tensor.shape for tensor in adapter.tensors.values()):
        return None
    what = (
        "All of the adapter's tensors are empty" if adapter.tensors else "The adapter's file holds no tensors"
    )
    return Problem(
        "error",
        f"{what}, so nothing that was trained is in it.",
        fix="Gather the weights before saving under DeepSpeed or FSDP, and give save_pretrained no "
        "state_dict that get_peft_model_state_dict has already filtered.",
    )


def _all_zero(adapter: Adapter, modules: dict[str, Parts], tuned: dict[str, Parts]) -> Problem | None:
    if adapter.config.get("lora_alpha") == 0 and not adapter.config.get("alpha_pattern"):
        message = "The adapter's scale (lora_alpha) is 0, so every update is multiplied by nothing."
        return Problem("error", message, fix="Set it as it was in training; if it was 0 there, train again.")
    zeros = {}
    for module, parts in tuned.items():
        # PEFT starts a factor that is not stored at zero.
        absent = "lora_B.weight" if parts.keys() == {"lora_A.weight"} else None
        if not (part := next((name for name in parts if _is_neutral(name, parts[name])), absent)):
            return None
        zeros[module] = part
    copied = tuple(adapter.config.get("modules_to_save") or ())
    others = [
        module
        for module, parts in modules.items()
        if any(f".{name}." in f".{module}." for name in copied) or any("trainable_tokens" in p for p in parts)
    ]
    others += ["DoRA's magnitudes"] * bool(adapter.config.get("use_dora"))
    effect = f"only {wording.listed(others)} can differ from the base" if others else "the model is its base"
    return Problem(
        error_if(not others),
        f"The update is zero in each of the adapter's {wording.count(len(zeros), 'module')}, as it is before "
        f"training, so {effect}.",
        evidence=(table("Updates that are zero", ["Module", "Still as it started"], zeros.items()),),
        fix="Train again, and check that gradients reach the adapter: some labels must carry loss, and the "
        "optimizer must be made after get_peft_model. Save the model that was trained, not a new wrapper.",
    )


def _is_neutral(part: str, tensor: Tensor) -> bool:
    return bool(_FACTOR.fullmatch(part) and np.all(tensor.array() == int(part == "ia3_l")))


def _misnamed(case: Case, adapter: Adapter, tuned: dict[str, Parts]) -> Problem | None:
    base = case.sources.base
    stored = {name.rpartition(".")[0] for name in base.tensors} if base else set()
    is_plain = all(name.startswith(PEFT_PREFIX) for name in adapter.tensors)
    is_in_doubt = not (is_plain and tuned.keys() <= stored)
    if (
        base
        and base.file_format != "GGUF"
        and not adapter.is_mlx
        and (is_in_doubt or case.sources.cross_check)
    ):
        from tokenloupe.inference.adapter_loading import try_loading

        shapes = {name: tensor.shape for name, tensor in adapter.tensors.items()}
        if tried := try_loading(base.config, adapter.config, shapes):
            best = min(tried, key=lambda loading: len(loading.ignored))
            if best.ignored:
                return _dropped(list(best.ignored), best.placed, f"{best.architecture}, so PEFT drops them")
            own = next((loading for loading in tried if loading.is_published), best)
            if not own.placed and adapter.config.get("task_type") == "CAUSAL_LM":
                return _other_class(list(own.ignored), best.architecture, own.architecture)
            return None
    # Neither PEFT nor transformers can judge, so the stored names must.
    unplaced = [module for module in tuned if _WRAPPER.search(module) and module not in stored]
    if not unplaced and (base is None or base.file_format == "GGUF"):
        raise Needs(f"{NEEDS_BASE} {case.sources.why_not('base')}")
    if adapter.is_mlx and all(".switch_" in module for module in tuned):
        raise Needs("MLX stacks the experts under names of its own, which cannot be held against the base.")
    names = Counterparts(f"{module}.weight" for module in stored)
    if not unplaced and not any(names.of(f"{module}.weight") for module in tuned):
        unplaced = list(tuned)
    return (
        _dropped(unplaced, len(tuned) - len(unplaced), "the base, so loading drops them")
        if unplaced
        else None
    )


def _dropped(names: list[str], placed: int, where: str) -> Problem:
    share = f"{len(names):,} of the adapter's {len(names) + placed:,}" if placed else "All of the adapter's"
    message = f"{share} names match no module of {where}, such as {names[0]}."
    fix = f"Point at the base that it was trained on, and keep target_modules as it was saved. {_RENAME}"
    if wrapper := _WRAPPER.search(names[0]):
        message += f" The part “{wrapper[1]}” comes from a wrapper such as torch.compile, DDP or FSDP."
        fix = f"Take “{wrapper[1]}.” out of the tensors' names, or save again from the unwrapped PeftModel."
    return Problem(error_if(not placed), message, evidence=(_listed(names),), fix=fix)


def _other_class(names: list[str], fitting: str, published: str) -> Problem:
    return Problem(
        "warning",
        f"The adapter's names match {fitting}, but the base is a {published}. A loader that builds that "
        "class, as vLLM does, drops every tensor and runs the base.",
        evidence=(_listed(names),),
        fix=f"Load the base as {fitting} and merge the adapter, or rename its tensors for {published}.",
    )


def _listed(names: list[str]) -> Table:
    return table("Names without a module", ["In the adapter"], ([name] for name in names))


CHECK = Check(
    code="adapter-inert",
    title="The adapter changes nothing",
    means="It has no tensors, its updates are all zero, or its names match no module of the base, as when it "
    "was saved through torch.compile. PEFT itself is asked where the tensors go. It is a warning when a part "
    "still has an effect.",
    matters="Loading succeeds, at most with a warning, and the model answers exactly as its base does.",
    fix=_RENAME,
    spares="A zero layer among trained ones, and names that transformers renames on loading.",
    find=find,
    symptoms=(Symptom.SERVED, Symptom.IGNORED),
    cost=Cost.LAYOUT,
    applies=lambda case: case.adapter is not None,
)
