"""A run's settings, from the files that it leaves beside the model."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokenloupe.conversation.settings import Loss, TrainerSettings
from tokenloupe.core import notes
from tokenloupe.core.errors import InputError
from tokenloupe.formats.checkpoints.trainer import run_folders
from tokenloupe.formats.data.chats import USUAL_ROLES
from tokenloupe.formats.location import Location, locate
from tokenloupe.formats.text import read_json_object, read_text
from tokenloupe.formats.training_arguments import read_training_arguments, read_yaml, yaml_names
from tokenloupe.inference.trl import trl_version

Values = Mapping[str, Any]

_ARGUMENTS = "training_args.bin"
_PAIR_METHODS = ("dpo", "ipo", "orpo", "simpo", "cpo", "rm", "reward")


def read_settings(model: str, file: str | None = None) -> TrainerSettings:
    """From `file`, else from the model's folder. What no file says is left as assumed."""
    if file:
        path = Path(file).expanduser()
        if settings := _read(path):
            return settings
        cause = "It holds no settings of TRL, Axolotl or LLaMA-Factory."
        raise InputError(path, cause, "Give the run's training_args.bin, or the YAML file that started it.")
    found: dict[str, TrainerSettings] = {}
    location = locate(model)
    places = [] if location.chosen else run_folders(location)
    for place in places:
        for name in [*yaml_names(place.names()), "adapter_config.json", _ARGUMENTS]:
            try:
                if name not in found and (fetched := place.fetch(name)) and (settings := _read(fetched)):
                    found[name] = settings
            except InputError as error:
                notes.note(f"{name}: The run's settings were not read from it. {error.cause}")
    saved = found.pop(_ARGUMENTS, None)
    # TRL's saved arguments are what really ran. Other trainers keep the rules for data only in their YAML.
    if saved and (saved.trainer == "trl" or not found):
        return _with_version(saved, places)
    if len({replace(each, origins={}).describe() for each in found.values()}) > 1:
        notes.note(f"{', '.join(found)}: Their settings differ, so none is used (--settings).")
        return saved or TrainerSettings()
    return next(iter(found.values()), TrainerSettings())


def _with_version(settings: TrainerSettings, places: list[Location]) -> TrainerSettings:
    """TRL notes its version in the model card that it writes."""
    cards = filter(None, (place.fetch("README.md") for place in places if settings.trainer == "trl"))
    used = next(
        (found[1] for card in cards if (found := re.search(r"^- TRL: (\d+\.\d+)", read_text(card), re.M))), ""
    )
    if not used or trl_version().startswith(f"{used}."):
        return settings
    return _with_caveat(settings, f"The run used TRL {used}; shown are the rules of TRL {trl_version()}.")


def _read(path: Path) -> TrainerSettings | None:
    if path.suffix == ".bin":
        return _from_arguments(path.name, *read_training_arguments(path))
    values = read_json_object(path) if path.suffix == ".json" else read_yaml(path)
    if "fine_tune_type" in values:
        return _mlx(path.name, values)
    if "base_model" in values and values.keys() & {"datasets", "sequence_len", "pretraining_dataset"}:
        return _axolotl(path.name, values)
    if values.keys() & {"cutoff_len", "finetuning_type"} or {"stage", "template"} <= values.keys():
        return _llama_factory(path.name, values)
    if (
        values.keys() & {"assistant_only_loss", "completion_only_loss"}
        or {"model_name_or_path", "max_length"} <= values.keys()
    ):
        return _trl(path.name, values, "SFT" if "beta" not in values else "DPO")
    return None


def _from_arguments(origin: str, name: str, values: Values) -> TrainerSettings:
    if "axolotl" in name.lower():
        length = _length(values, "max_seq_length", "max_length")
        return TrainerSettings().said(origin, trainer="axolotl", **({"max_length": length} if length else {}))
    if "llamafactory" in name.lower():
        return TrainerSettings().said(origin, trainer="llama-factory")
    if method := re.search(r"(SFT|DPO|ORPO|CPO|KTO|Reward|GRPO|RLOO)Config$", name):
        return _trl(origin, values, method[1])
    if "completion_only_loss" in values:  # a user's own subclass
        return _trl(origin, values, "SFT")
    caveat = (
        "The run used transformers' own Trainer, whose script prepares the data: save its batches "
        "to see them."
    )
    return _with_caveat(TrainerSettings().said(origin, trainer="transformers"), caveat)


def _trl(origin: str, values: Values, method: str) -> TrainerSettings:
    only_completion = values.get("completion_only_loss")
    loss: Loss | None = None if only_completion is None else "completion" if only_completion else "all"
    settings = TrainerSettings(
        keeps_end=values.get("truncation_mode") == "keep_end",
        masks_prompt=only_completion is not False,
        packing=(_text(values, "packing_strategy") or "bfd") if values.get("packing") is True else None,
        padding_free=values.get("padding_free") is True and method == "SFT",
        eos_token=_text(values, "eos_token"),
        text_field=_text(values, "dataset_text_field"),
        is_preference=method.lower() in _PAIR_METHODS,
        # Only transformers 4 has this field, and it takes a tokenizer as its files say.
        rebuilds_tokenizer="overwrite_output_dir" not in values,
    ).said(origin, trainer="trl", loss="assistant" if values.get("assistant_only_loss") is True else loss)
    if values.keys() & {"max_length", "max_seq_length"}:
        settings = settings.said(origin, max_length=_length(values, "max_length", "max_seq_length"))
    if settings.packing:
        settings = settings.said(origin, packing=settings.packing)
    if method not in ("SFT", "DPO"):
        return _with_caveat(settings, f"The run used TRL's {method} trainer, which is only approximated.")
    if isinstance(options := values.get("dataset_kwargs"), dict) and options.get("skip_prepare_dataset"):
        return _with_caveat(settings, "The run prepared its own data: save its batches to see them.")
    return settings


def _axolotl(origin: str, values: Values) -> TrainerSettings:
    datasets = values.get("datasets")
    first = datasets[0] if isinstance(datasets, list) and datasets and isinstance(datasets[0], dict) else {}
    tokens = values.get("special_tokens")
    settings = TrainerSettings(
        drops_long=values.get("excess_length_strategy") != "truncate",
        eos_token=_text(tokens, "eos_token") if isinstance(tokens, dict) else None,
        text_field=_text(first, "field_messages") or _text(first, "field"),
        is_preference=values.get("rl") in _PAIR_METHODS,
    ).said(origin, trainer="axolotl", loss="all" if values.get("train_on_inputs") is True else "assistant")
    if length := _length(values, "sequence_len"):
        settings = settings.said(origin, max_length=length)
    if values.get("sample_packing") is True:
        settings = settings.said(origin, packing="bfd")
    if first.get("type") in ("completion", "pretrain") or "pretraining_dataset" in values:
        settings = replace(settings, drops_long=False, packing="wrapped")  # long text is cut into chunks
    if isinstance(roles := first.get("roles_to_train"), list) and settings.loss == "assistant":
        settings = replace(
            settings,
            trained_roles=tuple(dict.fromkeys(USUAL_ROLES.get(str(role), str(role)) for role in roles)),
        )
    if (first.get("train_on_eot") or first.get("train_on_eos")) == "none" and settings.loss == "assistant":
        settings = replace(settings, trains_turn_ends=False)
    named = _text(first, "chat_template") or _text(values, "chat_template") or "tokenizer_default"
    return settings if named.startswith("tokenizer_default") else _with_template(settings, named)


def _llama_factory(origin: str, values: Values) -> TrainerSettings:
    is_all = values.get("train_on_prompt") is True or values.get("stage") == "pt"
    loss = "all" if is_all else "completion" if values.get("mask_history") is True else "assistant"
    settings = TrainerSettings(is_preference=values.get("stage") in _PAIR_METHODS)
    settings = settings.said(origin, trainer="llama-factory", loss=loss)
    if length := _length(values, "cutoff_len"):
        settings = settings.said(origin, max_length=length)
    if values.get("packing") is True:
        settings = settings.said(origin, packing="bfd")
    if values.get("stage") == "pt":  # long text is cut into chunks
        return replace(settings, packing="wrapped")
    return _with_template(settings, named) if (named := _text(values, "template")) else settings


def _mlx(origin: str, values: Values) -> TrainerSettings:
    loss = "completion" if values.get("mask_prompt") is True else "all"
    settings = TrainerSettings().said(origin, trainer="mlx-lm", loss=loss)
    length = _length(values, "max_seq_length")
    return settings.said(origin, max_length=length) if length else settings


def _with_template(settings: TrainerSettings, name: str) -> TrainerSettings:
    return _with_caveat(settings, f"The run names the trainer's template “{name}”; shown is the model's own.")


def _with_caveat(settings: TrainerSettings, caveat: str) -> TrainerSettings:
    return replace(settings, caveats=(*settings.caveats, caveat))


def _length(values: Values, *keys: str) -> int | None:
    found = (str(values.get(key)) for key in keys)  # YAML may hold it in quotes
    return next((int(text) for text in found if re.fullmatch(r"[1-9][0-9]{0,8}", text)), None)


def _text(values: Values, key: str) -> str | None:
    return value if isinstance(value := values.get(key), str) and value else None
