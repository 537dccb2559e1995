"""Dropping the tokens that a corpus does not need, and what each size would cost."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from tokenloupe.conversation.render import render_chat
from tokenloupe.core import progress
from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.core.wording import percent
from tokenloupe.expansion.corpus import Corpus, even_sample, everyday_english, read_corpus
from tokenloupe.expansion.edit import Edit
from tokenloupe.expansion.recipe import Prune
from tokenloupe.expansion.reshaping.keeping import Keeping, merges_of
from tokenloupe.expansion.reshaping.results import LONGER_WARNING
from tokenloupe.expansion.reshaping.spelling import check_spells
from tokenloupe.formats.data import DataSource, read_documents
from tokenloupe.formats.writer.tokenizer import added_token_json
from tokenloupe.saving.renumbering import named_ids, renumbered_processor

_TAG = re.compile(r"\{[{%].*?[%}]\}", re.DOTALL)
_QUOTED = re.compile(r"""(["'])((?:\\.|[^\\])*?)\1""", re.DOTALL)
_BATCH = 1000
_SIZES = 12
_NEARLY_FREE = 0.005  # extra tokens


@dataclass(frozen=True)
class Usage:
    order: np.ndarray  # all IDs, the most needed first
    unseen_order: np.ndarray  # the same without the held-out lines, so that they can stand for new text
    required: int
    needed: int  # with so many tokens, the corpus is split as it is today


@dataclass(frozen=True)
class PruningCurve:
    """The share of extra tokens at each size, from the smallest that works to the whole vocabulary."""

    sizes: tuple[int, ...]
    corpus: tuple[float, ...]
    general: tuple[float, ...]
    needed: int
    is_held_out: bool  # False if the corpus is too small to split, so that it is measured on itself
    notes: tuple[str, ...] = ()

    def at(self, size: int) -> tuple[float, float]:
        """On the corpus and on everyday text, between the sizes that were measured."""
        return float(np.interp(size, self.sizes, self.corpus)), float(
            np.interp(size, self.sizes, self.general)
        )

    @property
    def suggested(self) -> int:
        """The smallest size that keeps all that the corpus uses, and costs more such text next to nothing.

        For a small corpus there is none, and half of the unused tokens go.
        """
        pairs = zip(self.sizes, self.corpus, strict=True)
        size = next(size for size, extra in pairs if size >= self.needed and extra <= _NEARLY_FREE)
        return min(size, (self.needed + self.sizes[-1]) // 2, self.sizes[-1] - 1)


def prune_edit(base: Tokenizer, model: str, prune: Prune, data: DataSource | None) -> Edit:
    kept = np.array(prune.ids, np.int64) if prune.ids else _chosen(base, model, prune.keep, data)
    new_ids = {old: new for new, old in enumerate(kept.tolist())}
    successors = {old: (new_ids[old],) for old in named_ids(model) if old in new_ids}
    warnings = tuple(_on_new_text(base, model, len(kept), data)) if data else ()
    return Edit(base, pruned(base, kept), (), {}, (), {}, (), kept, successors, warnings)


def _on_new_text(base: Tokenizer, model: str, keep: int, data: DataSource) -> Iterator[str]:
    """The corpus chose the tokens, so it always fares well. Only lines that did not can tell."""
    if not (held_out := even_sample(read_corpus(data).held_out)):
        yield "The corpus is too small to tell what new text like it would cost."
        return
    smaller = pruned(base, np.sort(usage_of(base, model, data).unseen_order[:keep]))
    if (extra := _extra(base, smaller, held_out)) > LONGER_WARNING:
        yield f"New text like yours will take about {percent(extra)} more tokens."


def _extra(base: Tokenizer, smaller: Tokenizer, texts: Sequence[str]) -> float:
    before, after = (sum(map(len, each.encode_ids(texts))) for each in (base, smaller))
    return after / max(1, before) - 1


def _chosen(base: Tokenizer, model: str, keep: int, data: DataSource | None) -> np.ndarray:
    if data is None:
        raise InputError("Pruning", "It needs a corpus.", "Give the text that the model will read (--data).")
    usage = usage_of(base, model, data)
    if keep < usage.required:
        cause = (
            f"It is {keep:,}, but {usage.required:,} must stay: the special tokens, every byte or character, "
            "and those of the chat template."
        )
        fix = f"Keep at least {usage.required:,}; {usage.needed:,} cover the corpus."
        raise InputError("The number of tokens to keep", cause, fix)
    if keep >= len(usage.order):
        cause = f"It is {keep:,}, and the vocabulary has only {len(usage.order):,}."
        raise InputError(
            "The number of tokens to keep", cause, f"Keep fewer; {usage.needed:,} cover the corpus."
        )
    return np.sort(usage.order[:keep])


def usage_of(base: Tokenizer, model: str, data: DataSource) -> Usage:
    return _usage(base, frozenset(named_ids(model)), data, read_corpus(data))


@lru_cache(maxsize=1)
def _usage(base: Tokenizer, named: frozenset[int], data: DataSource, corpus: Corpus) -> Usage:
    check_spells(base, corpus.mining, Path(data.path).name, "Choose text in a script that the model knows.")
    keeping = Keeping(base, {*(i for i in named if base.piece(i) is not None), *_template_ids(base)})
    if keeping.required.all():
        raise InputError(
            base.name, "Without any one of its tokens, some text could not be spelt.", "Keep it whole."
        )
    counts, letters = np.zeros(base.size, np.int64), set[str]()
    documents, done = iter(read_documents(data)), 0  # all of them, as `corpus` may be a sample
    while batch := list(islice(documents, _BATCH)):
        progress.report("Counting the tokens", done, corpus.documents)
        counts += _counts(base, batch)
        letters.update("".join(batch))
        done += len(batch)
    order = keeping.order(counts, letters)
    unseen = keeping.order(counts - _counts(base, corpus.held_out), letters) if corpus.held_out else order
    is_needed = (counts > 0) | keeping.required
    return Usage(order, unseen, int(keeping.required.sum()), int(np.flatnonzero(is_needed[order])[-1]) + 1)


def _counts(base: Tokenizer, texts: Sequence[str]) -> np.ndarray:
    return np.bincount(
        np.fromiter(chain.from_iterable(base.encode_ids(texts)), np.int64), minlength=base.size
    )


def _template_ids(base: Tokenizer) -> set[int]:
    """The words that a template writes: as they stand in its source, and as chats render."""
    texts = [part for source in base.chat_templates.values() for part in _literals(source)]
    return set(chain.from_iterable(base.encode_ids([*texts, *sample_chats(base)])))


def _literals(source: str) -> list[str]:
    """What lies outside its tags, and the strings inside them."""
    quoted = (match[2] for tag in _TAG.findall(source) for match in _QUOTED.finditer(tag))
    return [*_TAG.split(source), *(text.replace("\\n", "\n") for text in quoted)]


def sample_chats(tokenizer: Tokenizer) -> list[str]:
    """Short chats as the template renders them, with a system message and without."""
    turns = [{"role": role, "content": "Hi"} for role in ("system", "user", "assistant", "user")]
    texts = []
    for messages in (turns, turns[1:]) if tokenizer.chat_template else ():
        with suppress(InputError):  # some refuse a system message
            texts.append(render_chat(tokenizer, messages, True))
    return texts


def pruned(base: Tokenizer, kept: np.ndarray) -> Tokenizer:
    """`base` with only the ascending IDs `kept`, numbered from 0."""
    new_ids = {old: new for new, old in enumerate(kept.tolist())}
    model = dict(base.spec["model"])
    if base.algorithm == "Unigram":
        model["vocab"] = [entry for i, entry in enumerate(model["vocab"]) if i in new_ids]
        model["unk_id"] = new_ids.get(model.get("unk_id"))
    else:
        vocabulary = {piece: new_ids[i] for piece, i in model["vocab"].items() if i in new_ids}
        model["vocab"] = vocabulary
    if base.algorithm == "BPE":
        prefix, pairs = base.spelling.continuation, zip(model["merges"], merges_of(base), strict=True)
        model["merges"] = [
            merge
            for merge, (left, right) in pairs
            if left in vocabulary and right in vocabulary and left + right.removeprefix(prefix) in vocabulary
        ]
    spec: dict[str, Any] = base.spec | {
        "model": model,
        "added_tokens": [{"id": new_ids[i], **added_token_json(t)} for i, t in sorted(base.added.items())],
        "post_processor": renumbered_processor(base, lambda i: (base.piece(i) or "", new_ids[i])),
    }
    if padding := spec.get("padding"):
        spec["padding"] = padding | {"pad_id": new_ids.get(padding["pad_id"], 0)}
    return Tokenizer(base.name, orjson.dumps(spec).decode(), config=base.config, file_format=base.file_format)


def curve_of(base: Tokenizer, model: str, data: DataSource) -> PruningCurve:
    usage, corpus = usage_of(base, model, data), read_corpus(data)
    spaced = np.geomspace(usage.required, len(usage.order), _SIZES), np.linspace(0, len(usage.order), 9)
    sizes = sorted({usage.needed, *(round(n) for n in np.concatenate(spaced) if round(n) >= usage.required)})
    samples = even_sample(corpus.held_out or corpus.mining), everyday_english()
    extra = []
    for done, size in enumerate(sizes):
        progress.report("Trying each size", done, len(sizes))
        smaller = pruned(base, np.sort(usage.unseen_order[:size]))
        extra.append([_extra(base, smaller, texts) for texts in samples])
    on_corpus, on_general = zip(*extra, strict=True)
    return PruningCurve(tuple(sizes), on_corpus, on_general, usage.needed, bool(corpus.held_out))
