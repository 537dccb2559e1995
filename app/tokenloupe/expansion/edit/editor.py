"""From terms to an edited tokenizer, skipping each term for which a guarantee would fail."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer, check_encodable
from tokenloupe.expansion.corpus import even_sample
from tokenloupe.expansion.edit.draft import AlreadyOneToken, VocabularyEdit
from tokenloupe.expansion.edit.forms import Form, Refused
from tokenloupe.expansion.edit.guarantees import broken_guarantees
from tokenloupe.expansion.recipe import MAX_TERM_CHARS, MAX_TERMS, Language, Skipped, Term

_SAMPLE_CHARS = 300_000

Role = Literal["term", "variant", "helper"]
SecondOpinion = Callable[[Tokenizer, Mapping[Form, int]], Mapping[Form, str]]


@dataclass(frozen=True)
class NewToken:
    """One new ID. A helper is a step on the way to a term: BPE joins two tokens at a time."""

    id: int
    piece: str  # as the vocabulary spells it
    label: str
    role: Role
    term: str  # the term that it was added for
    old_ids: tuple[int, ...]  # the tokens that it replaces


@dataclass(frozen=True, eq=False)
class Edit:
    base: Tokenizer
    tokenizer: Tokenizer
    tokens: tuple[NewToken, ...]  # by ID from `base.size` on, then those that take over reserved IDs
    forms: Mapping[str, Mapping[Form, int]]  # for each added term: its own form, then its variants
    skipped: tuple[Skipped, ...]
    dropped_variants: Mapping[Form, str]
    notes: tuple[str, ...]
    # Only where the vocabulary is renumbered:
    origins: np.ndarray | None = None  # for each ID, the old ID whose rows it takes, or -1
    successors: Mapping[int, tuple[int, ...]] = field(default_factory=dict)  # of the IDs that configs name
    warnings: tuple[str, ...] = ()  # what the model may not take well

    def token(self, token_id: int) -> NewToken:
        return self.tokens[self.places[token_id]]

    def share_saved(self, documents: Sequence[str]) -> float | None:
        sample = even_sample(documents, _SAMPLE_CHARS)
        before, after = (sum(map(len, each.encode_ids(sample))) for each in (self.base, self.tokenizer))
        return 1 - after / before if before else None

    @cached_property
    def places(self) -> dict[int, int]:
        """For each new ID, its place among `tokens`, and so among the new rows."""
        return {token.id: place for place, token in enumerate(self.tokens)}

    @property
    def term_tokens(self) -> list[NewToken]:
        return [self.token(token_id) for token_id in self.term_ids.values()]

    @property
    def renamed_ids(self) -> list[int]:
        """The reserved tokens that markers take over."""
        return [t.id for t in self.tokens if t.id < self.base.size] if self.origins is None else []

    @cached_property
    def dropped_ids(self) -> list[int]:
        """The old IDs whose rows no token takes."""
        return np.setdiff1d(np.arange(self.base.size), self.old_ids).tolist()

    @cached_property
    def old_ids(self) -> np.ndarray:
        """`origins`, for any edit."""
        if self.origins is not None:
            return self.origins
        ids = np.arange(self.tokenizer.size)
        ids[list(self.places)] = -1
        return ids

    @cached_property
    def term_ids(self) -> dict[str, int]:
        return {term: next(iter(forms.values())) for term, forms in self.forms.items()}


def own_form(term: Term) -> Form:
    return Form(term.text.strip(), "spaced" if term.kind == "word" else term.kind)


def problem_with(text: str) -> str | None:
    """Why this text can be no term, whatever the tokenizer."""
    try:
        check_encodable(text)
    except InputError:
        return "It is not valid Unicode."
    if not text.strip():
        return "It is blank."
    if len(text) > MAX_TERM_CHARS:
        return f"It is longer than {MAX_TERM_CHARS} characters."
    return "It runs over more than one line." if "\n" in text.strip() or "\r" in text.strip() else None


def edit_tokenizer(
    base: Tokenizer,
    terms: Sequence[Term],
    whole_words: bool = False,
    second_opinion: SecondOpinion | None = None,
    reserved: Sequence[int] = (),
    language: Language | None = None,
) -> Edit:
    """`second_opinion` checks the result another way; what it finds is treated as a failed guarantee.

    Markers take over the `reserved` IDs before they are given new ones.
    """
    if len(terms) > MAX_TERMS:
        raise InputError("The terms", f"There are more than {MAX_TERMS:,}.", "Add them in smaller batches.")
    as_added: set[Form] = set()
    refused: dict[Form, str] = {}
    while True:
        with base.guard():
            edit = _attempt(VocabularyEdit(base, whole_words, reserved, language), terms, as_added, refused)
        ids = {form: token_id for forms in edit.forms.values() for form, token_id in forms.items()}
        broken = broken_guarantees(edit.tokenizer, ids) or (
            second_opinion(edit.tokenizer, ids) if second_opinion and ids else {}
        )
        if not broken:
            return edit
        # An added token is matched first and whole, so it may succeed where a piece did not.
        for form, reason in broken.items():
            if form.place == "spaced" and form not in as_added and ids[form] not in edit.tokenizer.added:
                as_added.add(form)
            else:
                refused[form] = reason


def _attempt(
    draft: VocabularyEdit, terms: Sequence[Term], as_added: set[Form], refused: Mapping[Form, str]
) -> Edit:
    base = draft.base
    pieces: dict[str, dict[Form, str]] = {}
    owners: dict[str, tuple[Role, str]] = {}
    skipped: list[Skipped] = []
    dropped: dict[Form, str] = {}

    def add(form: Form, role: Role, term: str) -> str:
        if reason := problem_with(form.text) or refused.get(form):
            raise Refused(reason)
        rows = len(draft.model.new)
        piece = draft.add(form, form in as_added)
        taken_as, owner = owners.get(piece, ("helper", term))
        if taken_as == "term" and role == "term":
            raise Refused(f"The normaliser makes it the same token as “{owner}”.")
        if taken_as == "helper" or role == "term":
            owners[piece] = role, term
        for _, helper in zip(range(len(draft.model.new) - rows), reversed(draft.model.new), strict=False):
            owners.setdefault(helper, ("helper", term))
        return piece

    seen: set[str] = set()
    for number, term in enumerate(terms):
        if number % 500 == 0:
            progress.report("Adding the terms", number, len(terms))
        form = own_form(term)
        try:
            if form.text and form.text in seen:
                raise Refused("It is listed more than once.")
            seen.add(form.text)
            pieces[form.text] = {form: add(form, "term", form.text)}
        except Refused as refusal:
            skipped.append(Skipped(term.text, str(refusal)))
            continue
        for variant in map(Form.parse, term.variants or ()):
            try:
                if (piece := add(variant, "variant", form.text)) not in pieces[form.text].values():
                    pieces[form.text][variant] = piece
            except Refused as refusal:
                if not isinstance(refusal, AlreadyOneToken):
                    dropped[variant] = str(refusal)

    tokenizer = draft.build() if draft.rows else base
    origins, ids = draft.origins, draft.ids
    tokens = tuple(NewToken(i, p, tokenizer.label(i), *owners[p], origins[p]) for p, i in ids.items())
    forms = {term: {form: ids[piece] for form, piece in found.items()} for term, found in pieces.items()}
    return Edit(base, tokenizer, tokens, forms, tuple(skipped), dropped, draft.notes)
