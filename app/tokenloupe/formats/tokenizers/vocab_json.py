"""vocab.json with merges.txt. Neither says how text is split first, so the model's family has to."""

from pathlib import Path
from typing import Any

from tokenloupe.core.display import shorten
from tokenloupe.core.errors import InputError
from tokenloupe.core.limits import MAX_VOCABULARY
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.identify import DOWNLOAD_AGAIN, reject_impostor
from tokenloupe.formats.location import Location
from tokenloupe.formats.text import read_json_object, read_text
from tokenloupe.formats.tokenizers import patterns
from tokenloupe.formats.tokenizers.additions import check_size
from tokenloupe.formats.tokenizers.draft import TokenizerDraft
from tokenloupe.formats.tokenizers.pre_tokenizers import (
    PRE_TOKENIZERS,
    chosen_pre_tokenizer,
    pre_tokenizer_choices,
)
from tokenloupe.formats.tokenizers.roles import conventional_roles, names_its_roles
from tokenloupe.formats.tokenizers.sidecars import Sidecars, added_token
from tokenloupe.formats.tokenizers.steps import Merge, Pipeline, bpe, byte_level, replace_matches, split

_FORMAT = "vocab.json and merges.txt"
_PARTNERS = (("vocab", ".json", "merges", ".txt"), ("encoder", ".json", "vocab", ".bpe"))
_WRAPPING_FAMILIES = ("roberta", "bart", "longformer", "led", "deberta", "mvp", "luke", "layoutlmv3")
_GPT2_FAMILIES = (*_WRAPPING_FAMILIES, "gpt2", "gptneo", "gptj", "opt", "codegen", "whisper", "blenderbot")
_GPT2_MERGES, _QWEN_MERGES = 50_000, 151_387
_WORD_END = "</w>"


def is_vocabulary(content: dict[str, Any]) -> bool:
    return sum(type(value) is int for value in content.values()) > max(1, 0.9 * len(content))


def read_token_ids(path: Path, content: dict[str, Any] | None = None) -> dict[str, int]:
    if content is None:
        reject_impostor(path)
        content = read_json_object(path)
    check_size(path, len(content))
    for token, token_id in content.items():
        if type(token_id) is not int or not 0 <= token_id < MAX_VOCABULARY:
            given = shorten(f"{token!r} has the ID {token_id!r}", 80)
            cause = f"{given}, which is not a whole number from 0 to {MAX_VOCABULARY - 1:,}."
            raise InputError(path, cause, "Restore the file from the model's publisher.")
    return content


def _partner(location: Location, path: Path, of_merges: bool) -> Path:
    """The other file of the pair: gpt2-vocab.json goes with gpt2-merges.txt."""
    names = []
    for pair in _PARTNERS:
        word, _, other_word, suffix = pair[2:] + pair[:2] if of_merges else pair
        names += [path.stem.replace(word, other_word) + suffix, other_word + suffix]
    for name in dict.fromkeys(names):
        if name != path.name and (found := location.fetch(name)):
            return found
    kind, missing = ("list of merges", "vocab.json") if of_merges else ("vocabulary", "merges.txt")
    cause = f"It is a BPE {kind} without its {missing}."
    raise InputError(path, cause, f"Put {missing} beside it, or open the model's tokenizer.json.")


def vocabulary_of_merges(location: Location, path: Path) -> Path:
    return _partner(location, path, of_merges=True)


def _read_merges(path: Path, vocabulary: dict[str, int]) -> list[Merge]:
    reject_impostor(path)
    merges: list[Merge] = []
    for number, line in enumerate(read_text(path).replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        parts = line.strip(" \t").split(" ")
        if len(parts) == 3 and parts[2].isdecimal():  # fastBPE adds a count
            parts.pop()
        if (
            len(parts) == 2
            and parts[0] in vocabulary
            and parts[1] in vocabulary
            and "".join(parts) in vocabulary
        ):
            merges.append(parts)
        elif parts != [""] and not line.startswith("#version"):
            cause = (
                f"Line {number:,} ({line[:40]!r}) is not two tokens of the vocabulary that join into a third."
            )
            raise InputError(path, cause, f"It is cut short or another tokenizer's. {DOWNLOAD_AGAIN}")
    return merges


def read_vocab_json(location: Location, path: Path, content: dict[str, Any], sidecars: Sidecars) -> Tokenizer:
    vocabulary = read_token_ids(path, content)
    merges_path = _partner(location, path, of_merges=False)
    merges = _read_merges(merges_path, vocabulary)
    roles = {} if names_its_roles(sidecars) else conventional_roles(vocabulary)
    if any(right.endswith(_WORD_END) for _, right in merges[:100]):
        draft = _with_word_ends(vocabulary, merges, [path, merges_path])
    else:
        draft = _byte_level(location, vocabulary, merges, [path, merges_path], sidecars)
    draft.config = roles
    if sidecars.family in _WRAPPING_FAMILIES or "cls_token" in roles:
        draft.before, draft.after = "cls", "sep"
        if "<mask>" in vocabulary and not isinstance(sidecars.config.get("mask_token"), dict):
            draft.added.append(added_token("<mask>", lstrip=True))
    if len(vocabulary) - len(merges) > max(1000, len(merges) // 10) and "Ġ" in vocabulary:
        draft.notes.append(
            f"{merges_path.name} may be cut short: {len(merges):,} merges for {len(vocabulary):,} tokens."
        )
    return draft.build(location.source, sidecars)


def _byte_level(
    location: Location, vocabulary: dict[str, int], merges: list[Merge], files: list[Path], sidecars: Sidecars
) -> TokenizerDraft:
    chosen = chosen_pre_tokenizer(location)
    is_qwen = not chosen and (sidecars.family.startswith("qwen") or len(merges) == _QWEN_MERGES)
    if is_qwen:
        chosen = PRE_TOKENIZERS["qwen35" if sidecars.family.startswith("qwen35") else "qwen2"]
    model = bpe(vocabulary, merges, ignore_merges=bool(chosen and chosen.whole_words))
    prefix_space = bool(sidecars.config.get("add_prefix_space")) and not chosen
    draft = TokenizerDraft(
        _FORMAT, files, byte_level(model, chosen.patterns if chosen else None, prefix_space)
    )
    if is_qwen:
        draft.pipeline.normalizers.append({"type": "NFC"})
    elif chosen or not (
        len(merges) == _GPT2_MERGES
        or str(sidecars.model_config.get("model_type")).replace("_", "") in _GPT2_FAMILIES
    ):
        draft.alternatives = pre_tokenizer_choices(location)
        if not chosen:
            draft.notes.append(
                "These files do not say how text is split before merging. GPT-2's way is used, as in "
                "transformers; if the model has a tokenizer.json, that is the one to trust."
            )
    return draft


def _with_word_ends(vocabulary: dict[str, int], merges: list[Merge], files: list[Path]) -> TokenizerDraft:
    if "<|startoftext|>" in vocabulary:  # CLIP
        pipeline = byte_level(bpe(vocabulary, merges, end_of_word_suffix=_WORD_END), ())
        pipeline.normalizers = [{"type": "NFC"}, replace_matches(r"\s+", " "), {"type": "Lowercase"}]
        pipeline.pre_tokenizers.insert(0, split(patterns.CLIP, "Removed", invert=True))
        pipeline.decoders.append(replace_matches(_WORD_END, " "))
        return TokenizerDraft(_FORMAT, files, pipeline, before="bos", after="eos")
    model = bpe(
        vocabulary,
        merges,
        end_of_word_suffix=_WORD_END,
        unk_token=conventional_roles(vocabulary).get("unk_token"),
    )
    lower_case = not any(piece[:1].isupper() for piece in vocabulary)
    pipeline = Pipeline(
        model,
        [
            {
                "type": "BertNormalizer",
                "clean_text": True,
                "handle_chinese_chars": True,
                "lowercase": lower_case,
            }
        ],
        [{"type": "BertPreTokenizer"}],
        [{"type": "BPEDecoder", "suffix": _WORD_END}],
    )
    note = (
        "Its IDs are approximate: these files do not say how text is split into words, so BERT's way is used."
    )
    return TokenizerDraft(_FORMAT, files, pipeline, notes=[note])
