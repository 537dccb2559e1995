"""From a recipe to the edited tokenizer, after checking that the model can take new rows."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import regex

from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.errors import InputError
from tokenloupe.core.reserved import is_marker
from tokenloupe.core.scripts import is_unspaced
from tokenloupe.core.special_ids import opening_id
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.expansion.corpus import Corpus, everyday_english, read_corpus
from tokenloupe.expansion.edit import Edit, Form, edit_tokenizer, problem_with
from tokenloupe.expansion.edit.forms import model_words
from tokenloupe.expansion.occurrences import (
    Occurrences,
    Spacing,
    count_terms,
    is_capitalised,
    spacing_of,
)
from tokenloupe.expansion.old_rows import old_rows
from tokenloupe.expansion.recipe import Language, Prune, Recipe, Term, Transplant
from tokenloupe.expansion.reshaping.pruning import prune_edit
from tokenloupe.expansion.reshaping.spelling import check_spells
from tokenloupe.expansion.reshaping.transplanting import transplant_edit
from tokenloupe.formats.checkpoints.adapter import AdapterCheckpoint
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
from tokenloupe.formats.writer.tensors import EDITABLE_DTYPES, UNQUANTISED
from tokenloupe.saving.id_meanings import check_appendable, check_renumberable
from tokenloupe.saving.renumbering import named_ids
from tokenloupe.saving.resize import Resize, is_plain, named_tables, plan_resize
from tokenloupe.saving.write import misfits

_PLAIN_WORD = regex.compile(r"[\p{L}\p{M}]+")
_REPAIR = "Run Doctor on it, and expand the repaired copy."


@dataclass(frozen=True, eq=False)
class Plan:
    recipe: Recipe  # with every term's variants decided
    checkpoint: Checkpoint
    edit: Edit

    @cached_property
    def terms(self) -> dict[str, Term]:
        """The recipe's terms, by the names that the edit uses for them."""
        if self.edit.origins is not None:
            return {token.term: Term(token.term, "piece") for token in self.edit.tokens}
        return {term.text.strip(): term for term in reversed(self.recipe.terms)}

    @cached_property
    def opening_id(self) -> int:
        """The new ID of the token that the original reads before a document."""
        heirs = np.flatnonzero(self.edit.old_ids == opening_id(self.edit.base, self.checkpoint.config))
        return int(heirs[0]) if len(heirs) else opening_id(self.edit.tokenizer, {})

    @property
    def rows_before(self) -> int:
        return len(self.checkpoint.embedding)

    @cached_property
    def resize(self) -> Resize:
        """A preview of a plain model need not wait for transformers, which judges every copy anyway."""
        size, multiple = self.edit.tokenizer.size, self.recipe.pad_to
        is_judged, shrinks = not is_plain(self.checkpoint), self.edit.origins is not None
        return plan_resize(self.checkpoint, size, multiple, is_judged=is_judged, may_shrink=shrinks)

    @property
    def rows_after(self) -> int:
        return self.resize.rows[self.checkpoint.roles.embeddings[0]]

    @property
    def padding_ids(self) -> range:
        """New IDs that take over padding rows."""
        if self.edit.origins is not None:
            return range(0)
        return range(self.edit.base.size, min(self.rows_before, self.edit.tokenizer.size))


def make_plan(recipe: Recipe) -> Plan:
    """The last edit is kept, so that a change of method or seed costs nothing."""
    checkpoint, base = open_model(recipe.model)
    if isinstance(recipe.reshape, Prune | Transplant):
        return Plan(
            recipe, checkpoint, _renumbering(checkpoint, base, recipe.model, recipe.reshape, recipe.data)
        )
    recipe = decide_variants(recipe, base)
    terms = tuple(Term(term.text, term.kind, term.variants) for term in recipe.terms)
    reserved = old_rows(checkpoint, base).reserved if recipe.reuse_reserved else ()
    edit = _edit(base, terms, recipe.whole_words, reserved, recipe.language)
    if edit.tokenizer.size > base.size:
        check_appendable(checkpoint, checkpoint.config)
    return Plan(recipe, checkpoint, edit)


@lru_cache(maxsize=1)
def _edit(
    base: Tokenizer,
    terms: tuple[Term, ...],
    whole_words: bool,
    reserved: tuple[int, ...],
    language: Language | None,
) -> Edit:
    return edit_tokenizer(base, terms, whole_words, reserved=reserved, language=language)


def _renumbering(
    checkpoint: Checkpoint, base: Tokenizer, model: str, reshape: Prune | Transplant, data: DataSource | None
) -> Edit:
    check_renumberable(checkpoint)
    if isinstance(reshape, Prune):
        edit = prune_edit(base, model, reshape, data)
    else:
        other = load_tokenizer(reshape.tokenizer)
        texts, what = (
            (read_corpus(data).mining, Path(data.path).name)
            if data
            else (everyday_english(), "everyday English")
        )
        check_spells(
            other, texts, what, "Choose another tokenizer, or give the text that it is meant for (--data)."
        )
        edit = _transplant_edit(base, model, other)
    for token_id, setting in named_ids(model).items():
        if token_id not in edit.successors and token_id < max(base.size, len(checkpoint.embedding)):
            cause = f"Its setting {setting} holds the ID {token_id:,}, which would have no token."
            raise InputError(
                model, cause, "Remove that ID from a copy of the model's config, or run Doctor on it."
            )
    return edit


_transplant_edit = lru_cache(maxsize=1)(transplant_edit)


def decide_variants(recipe: Recipe, base: Tokenizer) -> Recipe:
    texts = {term.text.strip() for term in recipe.terms if term.variants is None and term.kind == "word"}
    found: dict[str, Occurrences] = {}
    if recipe.data and texts:
        usable = frozenset(text for text in texts if not problem_with(text))
        found = _counted(read_corpus(recipe.data), usable, spacing_of(base))
    terms = (with_variants(term, found.get(term.text.strip()), base) for term in recipe.terms)
    return replace(recipe, terms=tuple(terms))


@lru_cache(maxsize=1)
def _counted(corpus: Corpus, texts: frozenset[str], spacing: Spacing) -> dict[str, Occurrences]:
    return count_terms(corpus.text, texts, spacing)


def with_variants(term: Term, found: Occurrences | None, base: Tokenizer) -> Term:
    """With no corpus to go by, a capitalised word is taken to start lines."""
    if term.variants is not None:
        return term
    text = term.text.strip()
    starts_lines = found.calls_for_bare if found else is_capitalised(text) and spacing_of(base) == "literal"
    # A word that the pre-tokenizer cuts, as in Hindi, is an added token: bare, it would match inside others.
    captures = starts_lines and _PLAIN_WORD.fullmatch(text) and len(model_words(base, Form(text, "bare"))) > 1
    is_wanted = is_unspaced(text) or (starts_lines and not captures)
    return replace(term, variants=(text,) if term.kind == "word" and is_wanted else ())


def open_model(model: str) -> tuple[Checkpoint, Tokenizer]:
    checkpoint = load_checkpoint(model)
    if isinstance(checkpoint, AdapterCheckpoint):
        fix = f"Merge it into its base first, or expand the base, {checkpoint.base.name}."
        raise InputError(model, "It is an adapter, which has no rows of its own to add to.", fix)
    if "gguf" in checkpoint.file_format.lower():
        fix = "Expand the Hugging Face checkpoint that it was made from, and convert the result."
        raise InputError(model, "A GGUF file cannot be written back.", fix)
    rows, base = len(checkpoint.embedding), load_tokenizer(model)
    check_has_rows(checkpoint, base)
    for name, table in named_tables(checkpoint).items():
        if (dtype := checkpoint.tensors[name].dtype) not in EDITABLE_DTYPES:
            raise InputError(model, f"{name} is stored as {dtype}.", UNQUANTISED)
        if table.rows != rows and table.role != "other" and _is_misfit(checkpoint, name):
            raise InputError(model, f"{name} does not have the embedding's {rows:,} rows.", _REPAIR)
    return checkpoint, base


def check_has_rows(checkpoint: Checkpoint, tokenizer: Tokenizer) -> None:
    """Markers may lack theirs: Gemma 3's last is for pictures, which its text models never meet."""
    rows = len(checkpoint.embedding)
    if not all(
        i in tokenizer.special_ids or is_marker(tokenizer.piece(i)) for i in range(rows, tokenizer.size)
    ):
        cause = f"Its tokenizer has {tokenizer.size:,} tokens, but it has {rows:,} rows."
        raise InputError(checkpoint.name, cause, _REPAIR)


def _is_misfit(checkpoint: Checkpoint, name: str) -> bool:
    found = misfits(checkpoint)
    return found is None or not found.keys().isdisjoint([name, *checkpoint.roles.embeddings])
