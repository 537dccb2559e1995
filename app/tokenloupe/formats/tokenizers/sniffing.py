"""Which tokenizer format a file is in, told from its first bytes."""

import re
from pathlib import Path
from typing import Literal

from tokenloupe.formats.identify import START_BYTES, read_start, start_as_text

Kind = Literal["tokenizer.json", "json", "gguf", "sentencepiece", "tiktoken", "merges", "text", "binary"]

# In a vocab.json these words could be tokens, but their values would be numbers.
_TOKENIZER_JSON = re.compile(
    r'"added_tokens"\s*:\s*\[|"(truncation|pre_tokenizer|decoder)"\s*:\s*null,\s*"padding"'
)
# The first piece of a protocol buffer: its length, its text and the tag of its score.
_SENTENCEPIECE = re.compile(rb"\n[\x07-\x7f]\n[\x01-\x7f].{1,127}?\x15", re.DOTALL)
_RANKED_LINE = re.compile(r"(?=[^ \t])(?:[\w+/]{4})*(?:[\w+/]{2}==|[\w+/]{3}=)?[ \t]+\d+\s*", re.ASCII)


def sniff(path: Path) -> Kind:
    """ "json" and "text" need a closer look: they may be a vocabulary or anything else."""
    start = read_start(path)
    if start.startswith(b"GGUF"):
        return "gguf"
    if _SENTENCEPIECE.match(start):
        return "sentencepiece"
    text = start_as_text(start)
    if "\0" in text or text.count("\ufffd") > (1 if b"\0" in start else len(text) // 4):
        return "binary"
    if re.match(r'\s*\{\s*(["}]|$)', text):
        return "tokenizer.json" if _TOKENIZER_JSON.search(text) else "json"
    if text.startswith("#version"):
        return "merges"
    lines = [line for line in text.splitlines()[: -1 if len(start) == START_BYTES else None] if line.strip()]
    ranked = sum(bool(_RANKED_LINE.fullmatch(line)) for line in lines)
    return "tiktoken" if ranked > len(lines) / 2 else "text"
