"""The parts of a tokenizer.json that the readers of other formats put together."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from tokenloupe.core import progress

Step = dict[str, Any]
Merge = Sequence[str]  # the left piece and the right one

SPACE_MARK = "▁"


@dataclass
class Pipeline:
    model: Step
    normalizers: list[Step] = field(default_factory=list)
    pre_tokenizers: list[Step] = field(default_factory=list)
    decoders: list[Step] = field(default_factory=list)


def sequence(key: str, steps: list[Step]) -> Step | None:
    return {"type": "Sequence", key: steps} if len(steps) > 1 else next(iter(steps), None)


def split(pattern: str, behaviour: str = "Isolated", invert: bool = False) -> Step:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behaviour, "invert": invert}


def replace(text: str, content: str) -> Step:
    return {"type": "Replace", "pattern": {"String": text}, "content": content}


def replace_matches(pattern: str, content: str) -> Step:
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


def bpe(vocabulary: dict[str, int], merges: list[Merge], **options: Any) -> Step:
    defaults = dict.fromkeys(("dropout", "unk_token", "continuing_subword_prefix", "end_of_word_suffix"))
    switches = dict.fromkeys(("fuse_unk", "byte_fallback", "ignore_merges"), False)
    return {"type": "BPE", **defaults, **switches, **options, "vocab": vocabulary, "merges": merges}


def byte_level(model: Step, patterns: Sequence[str] | None, prefix_space: bool = False) -> Pipeline:
    """Text is split by each of the patterns in turn; by GPT-2's, which is built in, if they are None."""
    step = {
        "type": "ByteLevel",
        "add_prefix_space": prefix_space,
        "trim_offsets": True,
        "use_regex": patterns is None,
    }
    return Pipeline(model, [], [*map(split, patterns or ()), step], [step])


def word_piece(vocabulary: dict[str, int], unknown: str, longest_word: int, **normalising: Any) -> Pipeline:
    model = {
        "type": "WordPiece",
        "unk_token": unknown,
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": longest_word,
        "vocab": vocabulary,
    }
    normalizer = {"type": "BertNormalizer", "clean_text": True, "handle_chinese_chars": True, **normalising}
    decoder = {"type": "WordPiece", "prefix": "##", "cleanup": True}
    return Pipeline(model, [normalizer], [{"type": "BertPreTokenizer"}], [decoder])


def merges_that_build(pieces: Iterable[str]) -> list[Merge]:
    """For formats that only rank their pieces: every way to join two of them into a third, in order."""
    progress.report("Working out the merges")
    parts = dict.fromkeys(filter(None, pieces))
    lengths = set(map(len, parts))
    cuts = {
        total: [cut for cut in sorted(lengths, reverse=True) if total - cut in lengths] for total in lengths
    }
    return [
        (left, right)
        for piece in parts
        for cut in cuts[len(piece)]
        if (left := piece[:cut]) in parts and (right := piece[cut:]) in parts
    ]
