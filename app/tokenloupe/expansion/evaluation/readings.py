"""Running one model of a pair. Only these readings are kept, so that the two need not share the memory."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from tokenloupe.conversation.render import render_chat
from tokenloupe.core import progress
from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.expansion.pair import Pair
from tokenloupe.expansion.passages import choose_passages, cut
from tokenloupe.formats.text import read_json_object
from tokenloupe.formats.writer import model_folder
from tokenloupe.inference import judging, scoring
from tokenloupe.inference.continuation import context_length
from tokenloupe.inference.recording import align
from tokenloupe.inference.sampling import sample_ids, stop_ids

_SPOTS = 400
_WRITTEN = 24
_TEMPERATURE = 0.8
_SAMPLES = 6
_MASKED_SHARE = 0.15
_MAX_VECTORS = 5000


@dataclass
class Readings:
    costs: np.ndarray | None = None  # for each document: bits, or for an encoder masked-token nats
    general_bits: float | None = None
    leak: float | None = None
    predictions: Any = None
    answers: list[list[int]] = field(default_factory=list)
    samples: list[list[int]] = field(default_factory=list)
    vectors: np.ndarray | None = None


class Reader:
    """Chooses the texts once, and runs the original and the expanded model on the same ones."""

    def __init__(
        self, pair: Pair, documents: Sequence[str], general: Sequence[str], prompts: Sequence[str], seed: int
    ) -> None:
        self.pair = pair
        self.documents = documents
        self.general = general
        self.seed = seed
        self.kind = pair.before.kind
        order = np.random.default_rng(seed).permutation(len(documents))
        self.shuffled = [documents[index] for index in order if documents[index].strip()]
        self.prompts = list(prompts) or self._prompts_from_documents()
        self.openings = [
            " ".join(text.split()[:6])[:80] for text in general[:: len(general) // _SAMPLES or 1]
        ]
        self.openings = self.openings[:_SAMPLES]
        self.has_masks = self.kind == "encoder" and pair.before.has_head
        self.has_vectors = self.kind == "encoder" and (
            not pair.before.has_head or (model_folder(pair.base) / "modules.json").is_file()
        )

    def _prompts_from_documents(self) -> list[str]:
        """Openings of held-out documents, each up to a different new token."""
        found: dict[int, str] = {}
        for text in self.shuffled[:200]:
            encoding = self.pair.new.encode(text[:200])
            for token_id, end in list(zip(encoding.ids.tolist(), encoding.ends.tolist(), strict=True))[2:]:
                if token_id in self.pair.new_ids and text[end : end + 1] == " ":
                    found.setdefault(token_id, text[:end])
                    break
        openings = (
            (" ".join(text.split()[:5])[:60] for text in self.shuffled) if self.pair.is_renumbered else ()
        )
        return [*found.values(), *islice(openings, 4)][:4]

    @cached_property
    def spots(self) -> tuple[scoring.Encoded, int]:
        """Places after new tokens. The first so many are a fair sample; the rest are of tokens it missed."""
        old, new = self.pair.old, self.pair.new
        if self.pair.is_renumbered:
            return scoring.encode_both(old, new, []), 0
        parts = [part for text in self.shuffled[:2000] for part in list(cut(text[:2000], 300))[:3]]
        fair, seen = [], list[int]()
        for text, ids in zip(parts, new.encode_ids(parts), strict=True):
            if len(seen) < _SPOTS and (own := [i for i in ids if i >= old.size]):
                fair.append(text)
                seen += own
        some, known = choose_passages(self.shuffled, new, old.size, 1, self.seed), set(seen)
        pairs = zip(some, new.encode_ids(some), strict=True)
        rare = [text for text, ids in pairs if any(i >= old.size and i not in known for i in ids)]
        return scoring.encode_both(old, new, [*fair, *rare[: _SPOTS // 2]], 2 * _SPOTS), len(fair)

    @cached_property
    def masks(self) -> list[tuple[int, list[int], list[int], list[int], list[int]]]:
        """For each passage: its document, old IDs and masked places, new IDs and the same places."""
        draw, found = np.random.default_rng(self.seed), []
        for number, document in enumerate(self.documents):
            for text in cut(document, 300):
                passage = align(self.pair.old, self.pair.new, text, None)
                shared = [
                    at
                    for at, end in enumerate(passage.ends)
                    if end >= 0
                    and self.pair.old_ids[passage.new[at]]
                    == passage.old[end]
                    not in self.pair.old.special_ids
                ]
                if shared:
                    at = draw.choice(
                        shared, max(1, round(_MASKED_SHARE * len(shared))), replace=False
                    ).tolist()
                    found.append((number, passage.old, [passage.ends[i] for i in at], passage.new, at))
        return found

    def costs(self, network: Any, tokenizer: Tokenizer, message: str) -> np.ndarray | None:
        if self.kind == "decoder":
            documents = tokenizer.encode_ids(self.documents)
            return scoring.read(network, tokenizer, documents, message=message).bits
        mask_id = tokenizer.role_id("mask")
        if not self.has_masks or mask_id is None or not self.masks:
            return None
        numbers, old, old_places, new, new_places = zip(*self.masks, strict=True)
        ids, places = (old, old_places) if tokenizer is self.pair.old else (new, new_places)
        losses = judging.masked_losses(network, ids, places, mask_id, message)
        return np.bincount(numbers, losses, len(self.documents))

    def read(self, network: Any, is_expanded: bool) -> Readings:
        old, tokenizer = self.pair.old, self.pair.new if is_expanded else self.pair.old
        message = f"Running the {'expanded model' if is_expanded else 'original'}"
        stages = progress.Stages(10)
        stages.begin(5)
        found = Readings(self.costs(network, tokenizer, message))
        stages.begin(2)
        if self.has_vectors:
            found.vectors = self._vectors(network, tokenizer, message)
        if self.kind != "decoder":
            return found
        texts = tokenizer.encode_ids([part for text in self.general for part in cut(text, 400)])
        new_ids = self.pair.new_ids if is_expanded else ()
        general = scoring.read(network, tokenizer, texts, (), new_ids, f"{message} on general text")
        found.general_bits, found.leak = (
            float(general.bits.sum()),
            None if self.pair.is_renumbered else general.leak,
        )
        stages.begin(2)
        encoded = self.spots[0]
        ids, spots = (encoded.new, encoded.new_spots) if is_expanded else (encoded.old, encoded.old_spots)
        found.predictions = scoring.read(network, old, ids, spots, message="Measuring drift")
        found.answers = self._write(
            network, tokenizer, [_as_asked(tokenizer, text) for text in self.prompts], 0
        )
        found.samples = self._write(network, tokenizer, self.openings, _TEMPERATURE)
        return found

    def _write(self, network: Any, tokenizer: Tokenizer, texts: list[str], heat: float) -> list[list[int]]:
        start, room = scoring.start_id(network, tokenizer), max(1, context_length(network, 1024) // 2)
        prompts = [[start, *ids[-room:]] for ids in tokenizer.encode_ids(texts)]
        stop = stop_ids(network, tokenizer)
        return sample_ids(network, prompts, _WRITTEN, tokenizer.size, self.seed, heat, stop) if texts else []

    def _vectors(self, network: Any, tokenizer: Tokenizer, message: str) -> np.ndarray:
        """Of distinct documents, each cut to what one pass can hold."""
        distinct = list(dict.fromkeys(self.shuffled))[:_MAX_VECTORS]
        texts = [text[:4000] for text in distinct]
        for each in (self.pair.old, self.pair.new):
            texts = [scoring.short_passages(network, each, [text])[0] for text in texts]
        pooling = model_folder(self.pair.base) / "1_Pooling" / "config.json"
        settings = read_json_object(pooling) if pooling.is_file() else {}
        takes_first = settings.get("pooling_mode_cls_token") or settings.get("pooling_mode") == "cls"
        return scoring.text_vectors(network, tokenizer, texts, message, bool(takes_first))


def _as_asked(tokenizer: Tokenizer, prompt: str) -> str:
    """A chat model answers a question only through its template."""
    with suppress(InputError):
        if prompt.rstrip().endswith(("?", "？")):
            text = render_chat(tokenizer, [{"role": "user", "content": prompt}], True)
            return text.removeprefix(tokenizer.role_token("bos") or "")  # `_write` puts it back
    return prompt
