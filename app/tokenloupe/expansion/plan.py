"""From a recipe to the edited tokenizer, after checking that the model can take new rows."""

import re
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.expansion.corpus import Corpus, read_corpus
from tokenloupe.expansion.edit import Edit, edit_tokenizer, problem_with
from tokenloupe.expansion.occurrences import (
    Occurrences,
    Spacing,
    count_terms,
    is_capitalised,
    is_unspaced,
    spacing_of,
)
from tokenloupe.expansion.old_rows import old_rows
from tokenloupe.expansion.recipe import Recipe, Term
from tokenloupe.formats.checkpoints.adapter import AdapterCheckpoint
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
from tokenloupe.formats.writer.tensors import EDITABLE_DTYPES, UNQUANTISED, vocabulary_axis

_REPAIR = "Run Doctor on it, and expand the repaired copy."
_TOKEN_TABLE = re.compile(r"embed_tokens|lm_head|shared_head|word_embeddings|wte")


@dataclass(frozen=True, eq=False)
class Plan:
    recipe: Recipe  # with every term's variants decided
    checkpoint: Checkpoint
    edit: Edit

    @cached_property
    def terms(self) -> dict[str, Term]:
        """By the name that the edit knows them under."""
        return {term.text.strip(): term for term in reversed(self.recipe.terms)}

    @property
    def rows_before(self) -> int:
        return len(self.checkpoint.embedding)

    @property
    def rows_after(self) -> int:
        return rows_for(self.edit.tokenizer.size, self.rows_before, self.recipe.pad_to)

    @property
    def padding_ids(self) -> range:
        """New IDs that take over padding rows."""
        return range(self.edit.base.size, min(self.rows_before, self.edit.tokenizer.size))


def rows_for(tokens: int, rows_before: int, multiple: int) -> int:
    """A matrix is never shrunk."""
    return -(-max(tokens, rows_before) // multiple) * multiple


def make_plan(recipe: Recipe) -> Plan:
    """The last edit is kept, so that a change of method or seed costs nothing."""
    checkpoint, base = open_model(recipe.model)
    recipe = decide_variants(recipe, base)
    terms = tuple(Term(term.text, term.kind, term.variants) for term in recipe.terms)
    reserved = old_rows(checkpoint, base).reserved if recipe.reuse_reserved else ()
    return Plan(recipe, checkpoint, _edit(base, terms, recipe.whole_words, reserved))


@lru_cache(maxsize=1)
def _edit(base: Tokenizer, terms: tuple[Term, ...], whole_words: bool, reserved: tuple[int, ...]) -> Edit:
    return edit_tokenizer(base, terms, whole_words, reserved=reserved)


def decide_variants(recipe: Recipe, base: Tokenizer) -> Recipe:
    texts = {term.text.strip() for term in recipe.terms if term.variants is None and term.kind == "word"}
    found: dict[str, Occurrences] = {}
    spacing = spacing_of(base)
    if recipe.data and texts:
        usable = frozenset(text for text in texts if not problem_with(text))
        found = _counted(read_corpus(recipe.data), usable, spacing)
    terms = (with_variants(term, found.get(term.text.strip()), spacing) for term in recipe.terms)
    return replace(recipe, terms=tuple(terms))


@lru_cache(maxsize=1)
def _counted(corpus: Corpus, texts: frozenset[str], spacing: Spacing) -> dict[str, Occurrences]:
    return count_terms(corpus.text, texts, spacing)


def with_variants(term: Term, found: Occurrences | None, spacing: Spacing) -> Term:
    """With no corpus to go by, a capitalised word is taken to start lines."""
    if term.variants is not None:
        return term
    text = term.text.strip()
    starts_lines = found.calls_for_bare if found else spacing == "literal" and is_capitalised(text)
    return replace(
        term, variants=(text,) if term.kind == "word" and (starts_lines or is_unspaced(text)) else ()
    )


def vocabulary_tensors(checkpoint: Checkpoint) -> list[str]:
    roles = checkpoint.roles
    return [*roles.embeddings, *([roles.head] if roles.head else []), *roles.biases]


def open_model(model: str) -> tuple[Checkpoint, Tokenizer]:
    checkpoint = load_checkpoint(model)
    if isinstance(checkpoint, AdapterCheckpoint):
        fix = f"Merge it into its base first, or expand the base, {checkpoint.base.name}."
        raise InputError(model, "It is an adapter, which has no rows of its own to add to.", fix)
    if "gguf" in checkpoint.file_format.lower():
        fix = "Expand the Hugging Face checkpoint that it was made from, and convert the result."
        raise InputError(model, "A GGUF file cannot be written back.", fix)
    rows, base = len(checkpoint.embedding), load_tokenizer(model)
    if base.size > rows:
        raise InputError(model, f"Its tokenizer has {base.size:,} tokens, but it has {rows:,} rows.", _REPAIR)
    known = vocabulary_tensors(checkpoint)
    for name, tensor in checkpoint.tensors.items():
        if name in known and tensor.dtype not in EDITABLE_DTYPES:
            raise InputError(model, f"{name} is stored as {tensor.dtype}.", UNQUANTISED)
        if name in known and tensor.shape[vocabulary_axis(tensor.shape)] != rows:
            raise InputError(model, f"{name} does not have the embedding's {rows:,} rows.", _REPAIR)
        if name not in known and tensor.shape[:1] == (rows,) and _TOKEN_TABLE.search(name):
            cause = f"{name} also has a row per token, and its part in the model is unknown."
            raise InputError(model, cause, "Open a checkpoint with one plain embedding and head.")
    return checkpoint, base
