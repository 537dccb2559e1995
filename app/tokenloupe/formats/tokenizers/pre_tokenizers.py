"""The pre-tokenizers that llama.cpp knows by name. A GGUF file stores only the name."""

from dataclasses import dataclass, replace

from tokenloupe.core.errors import Choice, InputError
from tokenloupe.formats.location import Location, with_option
from tokenloupe.formats.tokenizers.patterns import (
    CONTRACTION,
    DIGIT,
    DIGITS,
    GPT2,
    LEAD,
    LLAMA3,
    QWEN,
    SIGNS,
    SIGNS_AND_SLASHES,
    SPACES,
    WORD,
    cased_words,
    either,
)


@dataclass(frozen=True)
class PreTokenizer:
    patterns: tuple[str, ...]  # each splits the parts that the one before has left
    whole_words: bool = False  # a part that is a token is taken whole, whatever the merges say
    adds_bos: bool = False
    marks_spaces: bool = False  # spelt with ▁ and fallback bytes, not in the byte alphabet
    composes: bool = False  # text is normalised to NFC


def _by(*patterns: str) -> PreTokenizer:
    return PreTokenizer(patterns)


def _whole(pre_tokenizer: PreTokenizer, adds_bos: bool = False) -> PreTokenizer:
    return replace(pre_tokenizer, whole_words=True, adds_bos=adds_bos)


# Where llama.cpp simplifies a model's own pattern, these do too, to give its IDs: it tells upper from lower
# case in ASCII only or not at all, and leaves the text before a number attached to its first digits.
_UPPER, _LOWER = r"[\p{L}\p{M}&&[^a-z]]", r"[\p{L}\p{M}&&[^A-Z]]"
_CASED, _CASED_PLAIN = cased_words(_UPPER, _LOWER), cased_words(_UPPER, _LOWER, ending="")
_UNCASED = LEAD + r"[\p{L}\p{M}]+" + CONTRACTION + "?"
_GPT4O = either(_CASED, DIGITS, SIGNS_AND_SLASHES, SPACES)
_THOUSANDS = r"\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))"
_UP_TO_THOUSANDS = rf"\P{{N}}++(?:{_THOUSANDS})?|{_THOUSANDS}"
_ASCII_SIGN = r"[!-/:-@\[-`{-~]"
_CJK = "\u4e00-\u9fa5\u3040-\u30ff"
_CJK_AND_MORE = "[\u0800-\u9fa5\uac00-\ud7ff&&\\S]+"
_ASIAN_SCRIPTS = (
    "[\u0e40-\u0eff\u1000-\u109f\u1100-\u11ff\u1780-\u17ff\u2f00-\u2fdf\u3040-\u30ff\u3400-\u4dbf"
    "\u4e00-\ud7ff\ue000-\ufaff\uff65-\uff9f]+"
)
_DEEPSEEK_WORDS = either(_ASCII_SIGN + "[A-Za-z]+", r"[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+")
_DEEPSEEK_V3 = either(_DEEPSEEK_WORDS, r" ?[\p{P}\p{S}]+[\r\n]*", SPACES)
_BLOOM = r" ?[^(\s|.,!?…。，、।۔،)]+"
_HALVING_SPACES = either(*(rf"\s{{{2**power}}}(?!\S)" for power in range(9, 1, -1)), r"\s{1,2}(?!\S)|\s")
_LINES = r"[^\n]+|\n+"
_OTHER_LETTER = rf"(?:[\p{{L}}&&[^{_CJK}]]\p{{M}}*)+"

DEFAULT = _by(r"[\p{P}$+<=>^~|]+", GPT2, r"\p{N}+", "[0-9]{3}")
_NAMED = {
    "default": DEFAULT,
    "llama3 llama-v3 llama-bpe falcon3 falcon-h1 midm-2.0 jina-v5-nano lfm2": _whole(
        _by(LLAMA3), adds_bos=True
    ),
    "dbrx smaug-bpe chatglm-bpe": _by(LLAMA3),
    "glm4 glm5": _whole(_by(LLAMA3)),
    "qwen2 deepseek-r1-qwen kormo f2llmv2 domyn-edge megrez stablelm2 hunyuan solar-open grok-2 bailingmoe "
    "bailingmoe2 llada-moe": _by(QWEN),
    "qwen35": _by(
        either(CONTRACTION, LEAD + r"[\p{L}\p{M}]+", DIGIT, r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*", SPACES)
    ),
    "gpt-2 phi-2 jina-es jina-de gigachat jina-v2-es jina-v2-de a.x-4.0 mellum modern-bert jina-v1-en "
    "jina-v2-code roberta-bpe exaone4 mpt olmo jais trillion granite-docling": _by(GPT2),
    "starcoder refact command-r smollm codeshell exaone minerva-7b mellum2": _by(DIGIT, GPT2),
    "falcon": _by(r"[\p{P}$+<=>^~|`]+", GPT2, "[0-9]{3}"),
    "deepseek-llm": _by(
        r"[\r\n]",
        r"\s?[\p{Lu}\p{Ll}\p{Lt}&&[^\x{10d0}-\x{10ff}\x{1d400}-\x{1d7ff}]]+",
        "\\s?[!-/:-~\uff01-\uff0f\uff1a-\uff5e\u2018-\u201f\u3001\u3002]+",
        r"\s+\z",
        _CJK_AND_MORE,
        r"\p{N}+",
    ),
    "deepseek-coder": _by(r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", _CJK_AND_MORE, DIGIT),
    "deepseek-v3 hunyuan-dense hy_v4 joyai-llm": _by(DIGITS, f"[{_CJK}]+", _DEEPSEEK_V3),
    "spark2_5": _by(
        DIGITS, f"[{_CJK}]+", either(_DEEPSEEK_WORDS, r" ?[\p{P}\p{S}]+|[\r\n]|\s+(?!\S)|\s+"), DIGIT
    ),
    "afmoe": _by(_UP_TO_THOUSANDS, _ASIAN_SCRIPTS, _DEEPSEEK_V3),
    "poro-chat bloom gpt3-finnish": _by(_BLOOM),
    "viking": _by(_BLOOM, DIGIT),
    "tekken pixtral nemotron-3.5-embed": _whole(
        _by(either(_CASED_PLAIN, DIGIT, SIGNS_AND_SLASHES, SPACES)), adds_bos=True
    ),
    "tekken-num3": _whole(_by(either(_CASED_PLAIN, _THOUSANDS, SIGNS_AND_SLASHES, SPACES)), adds_bos=True),
    "gpt-4o llama4 kanana2 talkie minimax-m2": _by(_GPT4O),
    "inkling2 granite-embed-multi-97m": _whole(_by(_GPT4O)),
    "tiny_aya cohere2moe": _by(_UP_TO_THOUSANDS, either(_UNCASED, DIGITS, SIGNS_AND_SLASHES, SPACES)),
    "youtu": _whole(
        _by(
            f"[\uac00-\ud7a3\u3131-\u318e]+|[！…“”‘’—：；，\u3001-\u303f\ufe30-\ufe4f]+|[\u3105-\u312f]+|[{_CJK}]+",
            either(_UNCASED, DIGIT, SIGNS_AND_SLASHES, SPACES),
        )
    ),
    "flint": _by(DIGITS, f"[{_CJK}]+", either(_UNCASED, r" ?[\p{P}\p{S}]+[\r\n]*", SPACES)),
    "kimi-k2": _by(
        either(r"\p{Han}+", LEAD + r"[\p{L}&&\P{Han}]+" + CONTRACTION + "?", DIGITS, SIGNS, SPACES)
    ),
    "jais-2": _by(either(CONTRACTION, WORD, DIGITS, SIGNS, r"\s*[\r\n]+", _HALVING_SPACES)),
    "seed-coder": _by(either(CONTRACTION, WORD, DIGIT, r" ?[^\s\p{L}\p{N}]+", SPACES)),
    "ufakzeka": _by(either(WORD, DIGIT, SIGNS, SPACES)),
    "laguna": _by(_LINES, QWEN),
    "exaone-moe": _by(
        either(
            CONTRACTION,
            LEAD + r"(?:\p{L}\p{M}*(?: \p{L}\p{M}*)*)+",
            DIGIT,
            r" ?[^\s\p{L}\p{N}]+[\r\n/]?",
            SPACES,
        )
    ),
    "minicpm5": _whole(_by(DIGITS, either(CONTRACTION, WORD, r"\p{N}+", SIGNS, SPACES))),
    "k2-horizon": _by(either(CONTRACTION, LEAD + r"[\p{L}\p{M}\x{200c}\x{200d}]+", DIGITS, SIGNS, SPACES)),
    "superbpe": _by(r"\p{N}+", r"[0-9]{1,3}(?=(?:[0-9]{3})*(?![0-9]))"),
    "zonos3": _by(either(DIGITS, r" ?[^\s\p{L}\p{N}]{2,}[\r\n/]*", r" +(?!\S)")),
    "chameleon": PreTokenizer(
        (
            "<sentinel:[0-9]+>",
            "IMGIMG[A-I]{1,4}Z",
            r"[\t\n]| {4}| {2}",
            DIGIT,
            rf"\p{{P}}|{_ASCII_SIGN}",
            GPT2,
        ),
        adds_bos=True,
    ),
    "raon": PreTokenizer(
        (
            either(
                f" ?[{_CJK}]+",
                f" ?{_OTHER_LETTER}(?: {_OTHER_LETTER})*",
                _THOUSANDS,
                SIGNS_AND_SLASHES,
                SPACES,
            ),
        ),
        composes=True,
    ),
    "gemma4 granite-embed-multi-311m": PreTokenizer((_LINES,), adds_bos=True, marks_spaces=True),
    "sarvam-moe domyn-small": PreTokenizer((_LINES,), marks_spaces=True),
}
PRE_TOKENIZERS = {name: pre_tokenizer for names, pre_tokenizer in _NAMED.items() for name in names.split()}
_COMMON = {
    "llama-bpe": "Llama 3", "qwen2": "Qwen", "gpt-4o": "GPT-4o", "tekken": "Tekken",
    "deepseek-v3": "DeepSeek V3", "starcoder": "StarCoder and SmolLM", "gpt-2": "GPT-2",
}  # fmt: skip


def pre_tokenizer_choices(location: Location) -> list[Choice]:
    return [
        Choice(f"Split text as {label}", with_option(location.source, "pre", name))
        for name, label in _COMMON.items()
        if name != location.options.get("pre")
    ]


def chosen_pre_tokenizer(location: Location) -> PreTokenizer | None:
    """The one that `#pre=` names, for files that store none or a wrong one."""
    name = location.options.get("pre")
    if name is not None and name not in PRE_TOKENIZERS:
        cause, fix = f"There is no pre-tokenizer {name!r}.", "Give one of llama.cpp's names."
        raise InputError(location.source, cause, fix, pre_tokenizer_choices(location))
    return PRE_TOKENIZERS.get(name or "")
