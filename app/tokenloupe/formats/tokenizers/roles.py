"""The roles of special tokens where no file names them, as GPT-2's and BERT's files do not."""

from collections.abc import Callable, Collection

from tokenloupe.core.roles import text_config
from tokenloupe.formats.tokenizers.sidecars import Sidecars

_CONVENTIONAL = {
    "bos": ("<s>", "<bos>", "<|begin_of_text|>", "<|startoftext|>", "<｜begin▁of▁sentence｜>", "[BOS]"),
    "eos": ("</s>", "<eos>", "<|end_of_text|>", "<|endoftext|>", "<｜end▁of▁sentence｜>", "[EOS]"),
    "unk": ("<unk>", "[UNK]"),
    "sep": ("[SEP]", "<sep>"),
    "pad": ("<pad>", "[PAD]"),
    "cls": ("[CLS]", "<cls>"),
    "mask": ("<mask>", "[MASK]"),
}


def conventional_roles(tokens: Collection[str]) -> dict[str, str]:
    """The config entries, such as `eos_token`, for those of the tokens that have a conventional spelling."""
    found = {
        role: next((name for name in names if name in tokens), None) for role, names in _CONVENTIONAL.items()
    }
    if (
        found["mask"] and found["bos"] == "<s>" and not found["cls"]
    ):  # RoBERTa's kin mark a text with BOS and EOS
        found |= {"cls": found["bos"], "sep": found["eos"]}
    if found["eos"] == "<|endoftext|>" and not any(found[role] for role in found if role != "eos"):
        found |= dict.fromkeys(("bos", "unk"), found["eos"])  # GPT-2's one token for everything
    return {f"{role}_token": token for role, token in found.items() if token}


def names_its_roles(sidecars: Sidecars) -> bool:
    """A config that names the token that ends a text is taken to name all that it has."""
    return "eos_token" in sidecars.config or "sep_token" in sidecars.config


def implied_roles(
    sidecars: Sidecars, special: dict[int, str], wrapping: Callable[[], list[int]]
) -> dict[str, str]:
    """Roles among the special tokens: by spelling, the post-processor's `wrapping`, or config.json.

    config.json comes last so that a stale ID in it can still be told from the truth.
    """
    roles = conventional_roles(set(special.values()))
    if "eos_token" in roles or "sep_token" in roles:
        return roles
    wrapped = wrapping()
    numbers = {"bos": wrapped[0], "eos": wrapped[1]} if len(wrapped) == 2 else {}
    for role in ("bos", "eos", "pad"):
        number = numbers.get(role, text_config(sidecars.model_config).get(f"{role}_token_id"))
        number = number[0] if isinstance(number, list) and number else number
        if isinstance(number, int) and number in special:
            roles.setdefault(f"{role}_token", special[number])
    return roles
