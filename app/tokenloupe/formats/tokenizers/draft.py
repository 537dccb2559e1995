"""A tokenizer on its way from another format into the form of tokenizer.json."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson

from tokenloupe.core.errors import Choice, blame
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.tokenizers.additions import Additions, check_size
from tokenloupe.formats.tokenizers.sidecars import AddedToken, Sidecars, content_of
from tokenloupe.formats.tokenizers.steps import Pipeline, Step, sequence


@dataclass
class TokenizerDraft:
    file_format: str
    files: list[Path]
    pipeline: Pipeline
    added: list[AddedToken] = field(default_factory=list)
    config: dict[str, Any] = field(default_factory=dict)  # what the format implies; the sidecars override it
    before: str | None = None  # the role of the token that is put before a text, such as "bos"
    after: str | None = None
    notes: list[str] = field(default_factory=list)
    alternatives: list[Choice] = field(default_factory=list)

    def build(self, name: str, sidecars: Sidecars, make: Callable[..., Tokenizer] = Tokenizer) -> Tokenizer:
        config = self.config | sidecars.config
        vocabulary = self.pipeline.model["vocab"]
        check_size(self.files[0], len(vocabulary))
        ids = (
            vocabulary
            if isinstance(vocabulary, dict)
            else {piece: i for i, (piece, _) in enumerate(vocabulary)}
        )
        additions = Additions(ids.get, len(vocabulary))
        declared = {token["content"] for token in sidecars.numbered}
        for token in self.added:
            if token["content"] not in declared:
                additions.add(token)
        additions.add_declared(sidecars.numbered, config)
        spec = {
            "version": "1.0",
            "truncation": None,
            "padding": None,
            "added_tokens": additions.entries,
            "normalizer": sequence("normalizers", self.pipeline.normalizers),
            "pre_tokenizer": sequence("pretokenizers", self.pipeline.pre_tokenizers),
            "post_processor": self._post_processor(config, additions.loaded),
            "decoder": sequence("decoders", self.pipeline.decoders),
            "model": self.pipeline.model,
        }
        with blame(self.files[0], "Its tokens are not valid text", "Download or save it again."):
            text = orjson.dumps(spec).decode()
        return make(
            name,
            text,
            config=config,
            file_format=self.file_format,
            files=[*self.files, *sidecars.files],
            notes=[*self.notes, *additions.notes],
            alternatives=self.alternatives,
        )

    def _post_processor(self, config: dict[str, Any], ids: dict[str, int]) -> Step | None:
        def marker(role: str | None, optional_role: str) -> list[str]:
            wanted = config.get(f"add_{optional_role}_token")
            if role in (None, optional_role) and wanted is not None:
                role = optional_role if wanted else None
            token = content_of(config.get(f"{role}_token"))
            return [token] if token else []

        before, after = marker(self.before, "bos"), marker(self.after, "eos")
        if not before and not after:
            return None
        return {
            "type": "TemplateProcessing",
            "single": _template(before, "A", after, 0),
            "pair": _template(before, "A", after, 0) + _template([] if after else before, "B", after, 1),
            "special_tokens": {
                token: {"id": token, "ids": [ids[token]], "tokens": [token]} for token in (*before, *after)
            },
        }


def _template(before: Sequence[str], text: str, after: Sequence[str], type_id: int) -> list[Step]:
    def markers(tokens: Sequence[str]) -> list[Step]:
        return [{"SpecialToken": {"id": token, "type_id": type_id}} for token in tokens]

    return [*markers(before), {"Sequence": {"id": text, "type_id": type_id}}, *markers(after)]


def numbered(pieces: Iterable[str | None]) -> dict[str, int]:
    """Each piece's ID. `tokenizers` closes gaps, so an ID with no piece of its own gets a placeholder."""
    ids: dict[str, int] = {}
    for token_id, piece in enumerate(pieces):
        ids[piece if piece and piece not in ids else placeholder(token_id)] = token_id
    return ids


def placeholder(token_id: int) -> str:
    return f"<|no_token_{token_id}|>"
