"""The regular expressions that split text before byte-level BPE, in the dialect of `tokenizers`."""

CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LEAD = r"[^\r\n\p{L}\p{N}]?"  # the one space or sign that may start a word
WORD = LEAD + r"\p{L}+"
DIGIT = r"\p{N}"
DIGITS = r"\p{N}{1,3}"
SIGNS = r" ?[^\s\p{L}\p{N}]+[\r\n]*"
SIGNS_AND_SLASHES = r" ?[^\s\p{L}\p{N}]+[\r\n/]*"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"


def either(*patterns: str) -> str:
    return "|".join(patterns)


def cased_words(upper: str = UPPER, lower: str = LOWER, ending: str = CONTRACTION + "?") -> str:
    """Words that end where lower case turns to upper case."""
    return either(f"{LEAD}{upper}*{lower}+{ending}", f"{LEAD}{upper}+{lower}*{ending}")


GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
LLAMA3 = either(CONTRACTION, WORD, DIGITS, SIGNS, SPACES)
QWEN = either(CONTRACTION, WORD, DIGIT, SIGNS, SPACES)
CL100K = either(CONTRACTION, WORD, DIGITS, SIGNS, r"\s++\z", SPACES)
O200K = either(cased_words(), DIGITS, SIGNS_AND_SLASHES, SPACES)
KIMI = either(
    r"\p{Han}+",
    cased_words(rf"[{UPPER}&&[^\p{{Han}}]]", rf"[{LOWER}&&[^\p{{Han}}]]"),
    DIGITS,
    SIGNS,
    SPACES,
)
CLIP = r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"
