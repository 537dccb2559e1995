"""The settings of a training run that decide what the model sees."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from tokenloupe.core.errors import InputError
from tokenloupe.formats.data.rows import Row

Trainer = Literal["trl", "axolotl", "llama-factory", "mlx-lm", "transformers"]
Loss = Literal["all", "assistant", "completion"]

TRAINERS: dict[Trainer, str] = {
    "trl": "TRL",
    "axolotl": "Axolotl",
    "llama-factory": "LLaMA-Factory",
    "mlx-lm": "mlx-lm",
    "transformers": "transformers' Trainer",
}
LOSSES: dict[Loss, str] = {
    "all": "on everything",
    "assistant": "on the assistant's turns",
    "completion": "on the completion",
}
GIVEN = "given"
_DEFAULT_LENGTHS: dict[Trainer, int] = {"trl": 1024, "axolotl": 512, "llama-factory": 2048, "mlx-lm": 2048}


@dataclass(frozen=True)
class TrainerSettings:
    trainer: Trainer = "trl"
    loss: Loss | None = None  # None leaves it to the trainer's default for each kind of row
    max_length: int | None = None
    keeps_end: bool = False  # a long sample loses its start, not its end
    drops_long: bool = False  # a long sample is left out, not cut
    masks_prompt: bool = True  # with loss on the assistant's turns: whether those inside a prompt have none
    trained_roles: tuple[str, ...] | None = None  # if the run names them
    trains_turn_ends: bool = True
    packing: str | None = None  # TRL's name for the strategy
    padding_free: bool = False
    eos_token: str | None = None  # if it is not the tokenizer's
    text_field: str | None = None
    is_preference: bool | None = None  # whether the run learnt from pairs; None if nothing says
    separate_target: bool = False  # an encoder-decoder's completion is encoded apart from its prompt
    in_parts: bool = False  # as for a model with a processor: content goes to the template as parts
    rebuilds_tokenizer: bool = True  # as `AutoTokenizer` does from transformers 5 on
    caveats: tuple[str, ...] = ()  # where the real trainer is only approximated
    origins: Mapping[str, str] = field(default_factory=dict)  # by setting: GIVEN, or the file that says it

    def said(self, origin: str, **values: Any) -> "TrainerSettings":
        return replace(self, **values, origins={**self.origins, **dict.fromkeys(values, origin)})

    def given(self, trainer: Trainer | None, loss: Loss | None, max_length: int | None) -> "TrainerSettings":
        """With the user's choices over these, and the trainer's default length if none is known."""
        for name, value, kind in (("trainer", trainer, Trainer), ("loss", loss, Loss)):
            if value not in (None, *get_args(kind)):
                raise InputError(name, f"It cannot be “{value}”.", f"Use one of {', '.join(get_args(kind))}.")
        if max_length is not None and max_length < 1:
            raise InputError("max_length", f"It is {max_length}.", "Give a number of tokens above 0.")
        chosen = {"trainer": trainer, "loss": loss, "max_length": max_length}
        settings = replace(self, trained_roles=None) if loss else self
        settings = settings.said(GIVEN, **{name: value for name, value in chosen.items() if value})
        if trainer and trainer != self.trainer:
            settings = replace(
                settings, caveats=(), drops_long=False, trained_roles=None, trains_turn_ends=True
            )
        if settings.is_assumed("max_length"):
            return replace(settings, max_length=_DEFAULT_LENGTHS.get(settings.trainer))
        return settings

    def is_assumed(self, setting: str) -> bool:
        return setting not in self.origins

    @property
    def cut_at(self) -> int | None:
        """The length past which a sample's tokens are lost. Most kinds of packing carry them over."""
        return None if self.packing in ("wrapped", "bfd_split") else self.max_length

    def for_data(self, first: Row, guess_trainer: bool) -> "TrainerSettings":
        """These settings, unless the data's first row shows that they are another run's."""
        settings = self
        if first.ids is None and self.is_preference not in (None, first.rejected is not None):
            kind = "preference pairs" if self.is_preference else "single samples"
            caveat = f"The run's own settings are not used: it learnt from {kind}, and this data is not such."
            given = {name: getattr(self, name) for name, origin in self.origins.items() if origin == GIVEN}
            settings = TrainerSettings(in_parts=self.in_parts, caveats=(caveat,)).said(GIVEN, **given)
        if guess_trainer and settings.is_assumed("trainer") and first.dialect == "ShareGPT":
            caveat = "The data is ShareGPT, whose roles TRL would not convert."
            settings = replace(settings, trainer="llama-factory", caveats=(*settings.caveats, caveat))
        return settings.given(None, None, None)

    def loss_for(self, row: Row) -> Loss:
        if row.rejected:
            return "completion"
        if self.trainer != "trl" and not (row.chat or row.ids) and row.text and row.completion is None:
            return "all"
        if self.loss:
            return self.loss
        if self.trainer in ("axolotl", "llama-factory"):
            return "assistant"
        return "all" if row.completion is None and row.prompt_messages is None else "completion"

    def describe(self, row: Row | None = None) -> str:
        """Whose rules these are, and where each setting comes from."""
        rules = f"the rules of {TRAINERS[self.trainer]}"
        if row and self.trainer == "trl":
            rules += "'s DPOTrainer" if row.rejected else "'s SFTTrainer"
        length = f"at most {self.max_length:,} tokens" if self.max_length else "any length"
        parts = {
            "trainer": rules,
            "loss": f"loss {LOSSES[self.loss_for(row or Row('', 0, ''))]}",
            "max_length": length + ", keeping the end" * self.keeps_end,
        } | ({"packing": "packed"} if self.packing and not self.is_assumed("packing") else {})
        if self.trained_roles not in (None, ("assistant",)):
            parts["loss"] = f"loss on the turns of: {', '.join(self.trained_roles or ['nobody'])}"
        parts["loss"] += "" if self.trains_turn_ends else " but not on their ends"
        stored = ""
        if row and (row.labels is not None or row.dialect == "batch"):
            stored = "IDs and labels are as stored. "
            del parts["loss"]
            if row.dialect == "batch" and self.is_assumed("max_length"):
                return "IDs and labels are as the collator gave them."
        by_origin: dict[str, list[str]] = {}
        for setting, words in parts.items():
            origin = self.origins.get(setting)
            heading = "Assumed" if not origin else "Given" if origin == GIVEN else f"From {origin}"
            by_origin.setdefault(heading, []).append(words)
        return stored + " ".join(f"{heading}: {', '.join(words)}." for heading, words in by_origin.items())
