"""Reading a large GGUF vocabulary, against the `gguf` package."""

import tempfile
from pathlib import Path

import gguf
from harness import Line, best_time

from tokenloupe.core.spelling import BYTE_TO_CHAR
from tokenloupe.formats.gguf import read_gguf

TOKENS = 150_000
KEYS = ("tokenizer.ggml.tokens", "tokenizer.ggml.merges", "tokenizer.ggml.token_type")


def write_vocabulary(path: Path) -> None:
    """Synthetic, of Qwen's size: each token is an earlier one and a byte."""
    tokens, merges = list(BYTE_TO_CHAR.values()), []
    for number in range(TOKENS - len(tokens)):
        left, right = tokens[number // 6], tokens[number % 6 + 64]
        tokens.append(left + right)
        merges.append(f"{left} {right}")
    writer = gguf.GGUFWriter(path, "qwen2")
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list(tokens)
    writer.add_token_merges(merges)
    writer.add_token_types([1] * len(tokens))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()


def measure() -> list[Line]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "vocabulary.gguf"
        write_vocabulary(path)
        assert [len(read_gguf(path).metadata[key]) for key in KEYS] == [TOKENS, TOKENS - 256, TOKENS]
        ours = best_time(lambda: read_gguf(path))
        # In the baseline's favour, its arrays are not even turned into strings.
        theirs = best_time(lambda: gguf.GGUFReader(path), repeats=1)
    return [Line(f"Read a GGUF vocabulary of {TOKENS:,} tokens", ours, "gguf.GGUFReader", theirs, 1 / 20)]
