"""What each term is today, what adding it saves, and what else it changes."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from tokenloupe.core.display import show_token
from tokenloupe.core.fit import judge_fit
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.core.wording import count
from tokenloupe.expansion.churn import Churn, Resplit, find_churn
from tokenloupe.expansion.contents import Growth, growth
from tokenloupe.expansion.corpus import Corpus, read_corpus
from tokenloupe.expansion.edit import Edit, Form, own_form, problem_with
from tokenloupe.expansion.edit.forms import old_splits
from tokenloupe.expansion.example import Example, find_example
from tokenloupe.expansion.occurrences import Occurrences, count_terms, spacing_of
from tokenloupe.expansion.old_rows import old_rows
from tokenloupe.expansion.plan import decide_variants, make_plan, open_model
from tokenloupe.expansion.recipe import Recipe, Term
from tokenloupe.expansion.variants import spellings

_CHANGES_LISTED = 2000


@dataclass(frozen=True)
class Variant:
    written: str  # with its leading space, if it has one
    kind: str
    tokens: int  # today
    count: int | None  # None without a corpus


@dataclass(frozen=True)
class TermReview:
    term: Term  # with its variants decided
    label: str
    status: Literal["added", "skipped", "left out"]
    id: int | None
    split: tuple[tuple[int, str], ...]  # today's IDs and labels
    count: int | None
    saving: int | None  # tokens, in the mined lines
    rows: int  # its own, its variants' and the helpers that it needed first
    warning: str  # why it is skipped, or what else it changes
    variants: tuple[Variant, ...]  # on offer
    passages: tuple[str, ...]
    changes: tuple[Resplit, ...]


@dataclass(frozen=True)
class Review:
    terms: tuple[TermReview, ...]
    growth: Growth
    saved: float | None  # the share of tokens, measured on lines that mining did not see, if there are any
    changes: tuple[Resplit, ...]
    general_words: int
    general_changed: int
    notes: tuple[str, ...]
    example: Example
    offers_whole_words: bool  # whether `Recipe.whole_words` applies to this tokenizer
    reserved: int  # untrained tokens that the recipe's markers could take over


@dataclass(frozen=True)
class _Survey:
    split: list[int]
    found: Occurrences
    variants: tuple[Variant, ...]


def review(recipe: Recipe, left_out: Collection[str] = ()) -> Review:
    """Terms named in `left_out` are described, but not added."""
    checkpoint, base = open_model(recipe.model)
    corpus = read_corpus(recipe.data) if recipe.data else None
    surveys = _survey(base, corpus, tuple(map(own_form, recipe.terms)))
    terms = decide_variants(recipe, base).terms
    plan = make_plan(replace(recipe, terms=tuple(term for term in terms if term.text not in left_out)))
    edit = plan.edit
    churn = find_churn(edit, corpus)
    caused = defaultdict(list)
    for change in churn.changes:
        for text in change.terms:
            caused[text].append(change)
    rows, reasons = (
        Counter(token.term for token in edit.tokens),
        {s.term: s.reason for s in edit.skipped[::-1]},
    )
    reviews, seen = [], set()
    for term, survey in zip(terms, surveys, strict=True):
        text = term.text.strip()
        described = _describe(base, term, survey, churn if corpus else None, edit.term_ids.get(text))
        if term.text in left_out:
            described = replace(described, status="left out")
        elif text not in edit.forms or text in seen:
            reason = "It is listed more than once." if text and text in seen else reasons[term.text]
            described = replace(described, status="skipped", warning=reason, saving=None, variants=())
        else:
            changes = tuple(caused[text][:20])
            warning = _warning(edit, term, caused[text])
            described = replace(
                described, id=edit.term_ids[text], rows=rows[text], warning=warning, changes=changes
            )
        seen.add(text)
        reviews.append(described)
    notes = edit.notes
    if judge_fit(base, checkpoint.embedding).verdict in ("does-not-fit", "partly"):
        notes += (
            "The model's tokenizer does not match its weights, so new rows would start from wrong ones.",
        )
    saved = edit.share_saved(corpus.trial) if corpus else None
    return Review(
        tuple(reviews),
        growth(plan),
        saved,
        churn.changes[:_CHANGES_LISTED],
        churn.general_words,
        churn.general_changed,
        notes,
        find_example(edit, corpus.mining if corpus else ()),
        base.family == "byte-level BPE",
        len(old_rows(checkpoint, base).reserved) if any(term.kind == "special" for term in terms) else 0,
    )


def _describe(
    base: Tokenizer, term: Term, survey: _Survey, churn: Churn | None, new_id: int | None
) -> TermReview:
    chosen = [variant for variant in survey.variants if variant.written in (term.variants or ())]
    own = survey.found.spaced + (survey.found.bare if term.kind == "special" else 0)
    if term.kind == "piece" and churn and new_id is not None:
        own = churn.uses[new_id]
    total = own + sum(variant.count or 0 for variant in chosen)
    saving = own * max(0, len(survey.split) - 1) + sum((v.count or 0) * (v.tokens - 1) for v in chosen)
    label = show_token(base.spelling.to_bytes(term.text)) if term.kind == "piece" else term.text
    split = tuple((token_id, base.label(token_id)) for token_id in survey.split)
    return TermReview(
        term,
        label,
        status="added",
        id=None,
        split=split,
        count=total if churn else None,
        saving=saving if churn else None,
        rows=0,
        warning="",
        variants=survey.variants,
        passages=tuple(survey.found.passages),
        changes=(),
    )


def _warning(edit: Edit, term: Term, changes: list[Resplit]) -> str:
    text, parts = term.text.strip(), []
    token = edit.token(edit.term_ids[text])
    if changes and term.kind != "piece":
        examples = ", ".join(f"“{change.text}”" for change in changes[:2])
        more = f" and {count(len(changes) - 2, 'other word')}" if len(changes) > 2 else ""
        parts.append(f"Changes {examples}{more}.")
    elif term.kind == "word" and (added := edit.tokenizer.added.get(token.id)) and not added.single_word:
        parts.append("It also matches at the start of a longer word.")
    if term.kind == "word" and (read := edit.base.normalise(text).replace("▁", " ")).split() != text.split():
        parts.append(f"The normaliser turns it into “{' '.join(read.split())}”.")
    if edit.base.unknown_id in token.old_ids:
        parts.append("Part of it is unknown today, so its pieces make a poor start.")
    for written in term.variants or ():
        if reason := edit.dropped_variants.get(Form.parse(written)):
            parts.append(f"{show_token(written)} is left out: {reason}")
    return " ".join(parts)


@lru_cache(maxsize=1)
def _survey(base: Tokenizer, corpus: Corpus | None, forms: tuple[Form, ...]) -> list[_Survey]:
    """All that does not depend on which terms are ticked."""
    spacing = spacing_of(base)
    usable = list(dict.fromkeys(form for form in forms if not problem_with(form.text)))
    offers: dict[Form, dict[Form, str]] = {form: {} for form in usable}
    for form in usable:
        for text, kind in spellings(form.text).items() if form.place == "spaced" else ():
            if kind:
                offers[form][Form(text)] = kind
            if spacing != "ignored":
                offers[form][Form(text, "bare")] = f"{kind}, no space" if kind else "no space"
    every = list(dict.fromkeys([*usable, *(variant for found in offers.values() for variant in found)]))
    splits = dict(zip(every, old_splits(base, every), strict=True))
    found = (
        count_terms(corpus.text, {form.text for form in every if form.place != "piece"}, spacing)
        if corpus
        else {}
    )

    def survey(form: Form) -> _Survey:
        if form not in offers:
            return _Survey([], Occurrences(), ())
        own = found.get(form.text, Occurrences())
        own, variants, seen = replace(own), [], [splits[form]]
        for variant, kind in offers[form].items():
            counts = found.get(variant.text, Occurrences())
            uses = counts.spaced if variant.place == "spaced" else counts.bare
            if splits[variant] == splits[form] and variant.text != form.text:
                own.spaced += uses  # the normaliser makes it the same token
            elif splits[variant] not in seen and (
                len(splits[variant]) > 1 or base.unknown_id in splits[variant]
            ):
                seen.append(splits[variant])
                variants.append(
                    Variant(variant.written, kind, len(splits[variant]), uses if corpus else None)
                )
        return _Survey(splits[form], own, tuple(variants))

    return list(map(survey, forms))
