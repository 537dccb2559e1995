"""A tokenizer edit in the making. Adding a form is cheap; only `build` makes a tokenizer."""

from collections.abc import Sequence
from typing import Any

import orjson

from tokenloupe.core.errors import InputError
from tokenloupe.core.scripts import is_unspaced
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.expansion.edit import joining
from tokenloupe.expansion.edit.forms import Form, Refused, model_words, old_splits
from tokenloupe.expansion.edit.models import model_draft
from tokenloupe.expansion.edit.renaming import renamed
from tokenloupe.expansion.edit.scripts import lifted_pre_tokenizer
from tokenloupe.expansion.recipe import Language
from tokenloupe.formats.writer.tokenizer import PLAIN_CLASS, added_token_json


class AlreadyOneToken(Refused):
    pass


class VocabularyEdit:
    def __init__(
        self,
        base: Tokenizer,
        whole_words: bool = False,
        reserved: Sequence[int] = (),
        language: Language | None = None,
    ) -> None:
        self.base = base
        self._reserved = list(reserved)
        self._renamed: dict[str, int] = {}  # markers that take over a reserved token
        self.model = model_draft(base, whole_words, language.merges if language else ())
        self._lifted = lifted_pre_tokenizer(base, language.lifted) if language else None
        self.added: dict[str, dict[str, Any]] = {}  # by content, as tokenizer.json lists them
        self._added_origins: dict[str, tuple[int, ...]] = {}
        self._contents: dict[tuple[str, ...], str] = {}  # so that spellings which collapse share a token
        self._later_words: set[str] = set()
        self._can_join = joining.splits_only_at_spaces(base)

    @property
    def rows(self) -> int:
        return len(self.model.new) + len(self.added)

    @property
    def origins(self) -> dict[str, tuple[int, ...]]:
        """Each new piece, with the old IDs that it replaces."""
        return self.model.new | self._added_origins

    @property
    def ids(self) -> dict[str, int]:
        """Of each new piece: first those that are appended, in order, then those in reserved places."""
        appended = (piece for piece in self.origins if piece not in self._renamed)
        return {piece: self.base.size + place for place, piece in enumerate(appended)} | self._renamed

    @property
    def _needs_plain_class(self) -> bool:
        is_joined = self._later_words and joining.class_would_split(self.base)
        return self.model.needs_plain_class or bool(is_joined or self._lifted)

    @property
    def notes(self) -> tuple[str, ...]:
        why = "keep the spaces inside phrases" if self._later_words else "look whole words up"
        why = "keep words whole at their marks" if self._lifted else why
        note = (
            f"To {why}, the tokenizer's class becomes {PLAIN_CLASS}. Where the old class treated text "
            "differently from tokenizer.json, such as spaces before a special token, the file now decides."
        )
        return (note,) if self._needs_plain_class else ()

    def old_ids(self, form: Form) -> tuple[int, ...]:
        """The form's tokens today."""
        return tuple(old_splits(self.base, [form])[0])

    def add(self, form: Form, as_added_token: bool = False) -> str:
        """The piece that the form will be. Raises `Refused` if it cannot or need not have one."""
        base, old = self.base, self.old_ids(form)
        if form.place in ("special", "piece") and self.model.is_old(form.text):
            raise AlreadyOneToken(f"It is already one token (ID {base.backend.token_to_id(form.text)}).")
        if form.place == "piece":
            return self.model.add(form.text, whole=False)
        special = next((i for i in old if i in base.special_ids and i != base.unknown_id), None)
        if special is not None:
            verb = "is" if base.piece(special) == form.text else "contains"
            raise Refused(f"It {verb} the special token {base.label(special)} (ID {special}).")
        if form.place == "special":
            marker = self._add_token(form.text, old, normalized=False, special=True)
            if self._reserved and marker not in self._renamed:
                self._renamed[marker] = self._reserved.pop(0)
            return marker
        words = model_words(base, form)
        if not old or not "".join(words).strip(f" Ġ{base.spelling.space_mark}"):
            raise Refused("The normaliser removes all of it.")
        if len(old) == 1 and (old[0] != base.unknown_id or form.text == base.piece(old[0])):
            same = (base.text(old[0]) or "").strip() == form.text
            how = "" if same else f": the normaliser turns it into {base.label(old[0])}"
            raise AlreadyOneToken(f"It is already one token{how} (ID {old[0]}).")
        holds_added = any(i in base.added and i not in base.special_ids for i in old)
        if not as_added_token and not holds_added and (len(words) == 1 or self._can_join):
            if self.model.is_old("".join(words) + base.spelling.word_end):
                raise Refused("The vocabulary has a token for it that this text never reaches.")
            whole = not is_unspaced(form.text)
            try:
                piece = self.model.add("".join(words), whole)
            except Refused:
                pass  # an added token may still do
            else:
                self._later_words.update(word.removeprefix(base.spelling.space_mark) for word in words[1:])
                return piece
        return self._add_whole(form, tuple(words), old)

    def _add_whole(self, form: Form, words: tuple[str, ...], old: tuple[int, ...]) -> str:
        """A form that crosses the pre-tokenizer's boundaries is matched before it, as an added token."""
        spelling = self.base.spelling
        has_spaces = bool(spelling.space_mark or spelling.byte_level) and not spelling.word_end
        written = form.written if has_spaces else form.text
        normalised = self.base.normalise(written)
        # A normaliser that adds spaces, as BERT's does round Chinese, would leave them in the decoded token.
        normalized = not spelling.space_mark and normalised.count(" ") == written.count(" ")
        content = self._contents.setdefault(words, normalised if normalized else written)
        # llama.cpp ignores `single_word`, so it is only for families whose tokens cannot hold the space.
        single_word = not has_spaces and not is_unspaced(form.text)
        return self._add_token(content, old, normalized=normalized, single_word=single_word)

    def _add_token(self, content: str, old: tuple[int, ...], **flags: bool) -> str:
        if self.model.is_old(content) or content in self.model.new:
            raise Refused("Another token already has its spelling.")
        if not old:
            raise Refused("The normaliser removes all of it.")
        defaults = {"single_word": False, "lstrip": False, "rstrip": False, "special": False}
        self.added.setdefault(content, {"content": content, **defaults, **flags})
        self._added_origins.setdefault(content, old)
        return content

    def build(self) -> Tokenizer:
        base = renamed(self.base, {i: self.added[marker] for marker, i in self._renamed.items()})
        model, ids = base.backend.model, self.ids
        appended = {piece: i for piece, i in ids.items() if i >= base.size}
        # On loading, an added token that the model lacks is numbered after the model's last entry.
        pinned = {t.content: i for i, t in base.added.items() if model.token_to_id(t.content) is None}
        has_gaps = base.model_size + len(pinned) != base.size
        entries = {piece: ids[piece] for piece in (appended if has_gaps else self.model.new)}
        added = [{"id": i, **added_token_json(token)} for i, token in sorted(base.added.items())]
        added += [
            {"id": ids[content], **token} for content, token in self.added.items() if content in appended
        ]
        spec, config = base.spec | {"added_tokens": added}, dict(base.config)
        if entries:
            spec["model"] = self.model.write(base.spec["model"], pinned | entries)
        if self._later_words:
            spec["pre_tokenizer"] = joining.joining_pre_tokenizer(base, self._later_words)
        if self._lifted:
            spec["pre_tokenizer"] = self._lifted
        if self._needs_plain_class:
            config["tokenizer_class"] = PLAIN_CLASS
        if markers := [content for content, token in self.added.items() if token["special"]]:
            is_listed = isinstance(config.get("extra_special_tokens"), list)
            key = "extra_special_tokens" if is_listed else "additional_special_tokens"
            config[key] = [*(config.get(key) or ()), *markers]
        edited = Tokenizer(
            base.name, orjson.dumps(spec).decode(), config=config, file_format=base.file_format
        )
        expected = {token.content: i for i, token in base.added.items()} | ids
        if moved := [piece for piece, i in expected.items() if edited.backend.token_to_id(piece) != i]:
            cause = f"Its IDs are not consistent: adding tokens would move {moved[0]!r}."
            raise InputError(base.name, cause, "Run Doctor on it first.")
        return edited
