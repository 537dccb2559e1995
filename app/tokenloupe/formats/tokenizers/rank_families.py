"""What a tiktoken file leaves out: each family's pattern and special tokens."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tokenloupe.formats.tokenizers import patterns


@dataclass(frozen=True)
class Family:
    label: str
    pattern: str
    count: int  # of ranks in the publisher's file
    sha256: str  # how that file's hash starts, where it is known
    special: dict[int, str]
    roles: dict[str, str] = field(default_factory=lambda: {"eos": "<|endoftext|>"})
    adds_bos: bool = False
    composes: bool = False  # text is normalised to NFC
    tokenizer_class: str = ""  # as `Sidecars.family` spells it


def _names(words: str) -> list[str]:
    return [f"<|{word}|>" for word in words.split()]


def _counted(stem: str, start: int, stop: int) -> list[str]:
    return [f"<|{stem}_{number}|>" for number in range(start, stop)]


def _from(first_id: int, names: Sequence[str]) -> dict[int, str]:
    return dict(enumerate(names, first_id))


_RESERVED = "reserved_special_token"
_FIM = _names("fim_prefix fim_middle fim_suffix")
_LLAMA_ROLES = {"bos": "<|begin_of_text|>", "eos": "<|end_of_text|>"}
_LLAMA3 = [
    *_LLAMA_ROLES.values(),
    *_counted(_RESERVED, 0, 2),
    *_names("finetune_right_pad_id step_id start_header_id end_header_id eom_id eot_id python_tag image"),
    *_counted(_RESERVED, 2, 246),
]
_LLAMA4 = [
    *_LLAMA_ROLES.values(),
    *_FIM,
    *_names("header_start header_end eom eot step"),
    *_counted(f"text_post_train_{_RESERVED}", 0, 6),
    *_names("python_start python_end finetune_right_pad"),
    *_counted(f"text_post_train_{_RESERVED}", 8, 69),
    *_names("image_start image_end"),
    *_counted(f"vision_{_RESERVED}", 0, 2),
    *_names("tile_x_separator tile_y_separator"),
    *_counted(f"vision_{_RESERVED}", 2, 6),
    *_names(f"image vision_{_RESERVED}_6 patch"),
    *_counted(f"vision_{_RESERVED}", 7, 1048),
    *_counted(f"reasoning_{_RESERVED}", 0, 8),
    *_names("reasoning_thinking_start reasoning_thinking_end"),
    *_counted(_RESERVED, 0, 904),
]
_END = {50256: "<|endoftext|>"}
_O200K = {199999: "<|endoftext|>", 200018: "<|endofprompt|>"}
_HARMONY = (
    _from(200000, _counted("reserved", 200000, 201088))
    | _from(200002, _names("return constrain reserved_200004 channel start end message"))
    | {199998: "<|startoftext|>", 200012: "<|call|>"}
    | _O200K
)
_CL100K = _from(100257, ["<|endoftext|>", *_FIM]) | {100276: "<|endofprompt|>"}
_QWEN = _from(151643, _names("endoftext im_start im_end") + _counted("extra", 0, 205))
_KIMI = _from(163584, ["[BOS]", "[EOS]", *_counted("reserved_token", 163586, 163840)])

# Of two with the same ranks, the first is taken and the other offered.
FAMILIES = {
    "llama3": Family(
        "Llama 3",
        patterns.LLAMA3,
        128000,
        "82e9d31979e92ab9",
        _from(128000, _LLAMA3),
        _LLAMA_ROLES,
        adds_bos=True,
    ),
    "llama4": Family(
        "Llama 4",
        patterns.O200K,
        200000,
        "d0bdbaf59b0762c8",
        _from(200000, _LLAMA4),
        _LLAMA_ROLES,
        adds_bos=True,
    ),
    "qwen": Family(
        "Qwen", patterns.QWEN, 151643, "b2b1b8dfb5cc5f02", _QWEN, composes=True, tokenizer_class="qwen"
    ),
    "kimi": Family(
        "Kimi", patterns.KIMI, 163584, "", _KIMI, {"bos": "[BOS]", "eos": "[EOS]"}, tokenizer_class="tiktoken"
    ),
    "glm4": Family(
        "GLM-4", patterns.LLAMA3, 151329, "", {151329: "<|endoftext|>"}, tokenizer_class="chatglm4"
    ),
    "o200k_base": Family("o200k (GPT-4o)", patterns.O200K, 199998, "446a9538cb6c348e", _O200K),
    "o200k_harmony": Family("o200k Harmony (gpt-oss)", patterns.O200K, 199998, "446a9538cb6c348e", _HARMONY),
    "cl100k_base": Family("cl100k (GPT-4)", patterns.CL100K, 100256, "223921b76ee99bde", _CL100K),
    "p50k_base": Family("p50k (Codex)", patterns.GPT2, 50280, "94b5ca7dff4d0076", _END),
    "p50k_edit": Family(
        "p50k for edits", patterns.GPT2, 50280, "94b5ca7dff4d0076", _END | _from(50281, _FIM)
    ),
    "r50k_base": Family("r50k (GPT-2)", patterns.GPT2, 50256, "306cd27f03c1a714", _END),
}
