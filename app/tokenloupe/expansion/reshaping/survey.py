"""What reshaping does to a vocabulary and to text, as far as can be said without running the model."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from tokenloupe.core import notes
from tokenloupe.core.tokenizer import ROLES
from tokenloupe.core.wording import count, percent
from tokenloupe.expansion.contents import Growth, growth
from tokenloupe.expansion.corpus import even_sample, everyday_english, read_corpus
from tokenloupe.expansion.edit import Edit
from tokenloupe.expansion.edit.scripts import LIFTED_RUNTIMES
from tokenloupe.expansion.example import Example, find_example
from tokenloupe.expansion.meaning.verdict import Verdict
from tokenloupe.expansion.plan import Plan, make_plan, open_model
from tokenloupe.expansion.recipe import Recipe
from tokenloupe.expansion.reshaping.pruning import PruningCurve, curve_of
from tokenloupe.expansion.reshaping.results import gain_sentence, losses, verdict_on
from tokenloupe.expansion.reshaping.transplanting import pieces_in
from tokenloupe.formats.data import DataSource
from tokenloupe.saving.id_meanings import check_renumberable

_LISTED = 2000


@dataclass(frozen=True)
class TokenChange:
    label: str
    change: str  # new, dropped, or the role of a special token
    pieces: tuple[str, ...]  # what the other vocabulary has in its place
    uses: int  # in a sample of the text


@dataclass(frozen=True)
class Survey:
    growth: Growth
    kept: int  # tokens that keep their rows
    new: int
    dropped: int
    saved: float | None  # the share of tokens in the corpus, or without one in everyday text
    saved_in_general: float
    changes: tuple[TokenChange, ...]  # special tokens first, then the most used
    example: Example
    own_example: Example | None  # that quotes nothing of the corpus
    verdict: Verdict
    notes: tuple[str, ...]


def judged_on(plan: Plan) -> tuple[Sequence[str], str]:
    """The text that tells whether a reshaping pays, and its name in a sentence."""
    if plan.recipe.data:
        corpus = read_corpus(plan.recipe.data)
        return corpus.held_out or corpus.mining, "your text"
    return (everyday_english(), "everyday English") if plan.recipe.way != "language" else ((), "")


@notes.kept_in_result
def pruning_curve(model: str, data: DataSource) -> PruningCurve:
    checkpoint, base = open_model(model)
    check_renumberable(checkpoint)
    return curve_of(base, model, data)


def survey(recipe: Recipe) -> Survey:
    plan = make_plan(recipe)
    edit, grown, (texts, name) = plan.edit, growth(plan), judged_on(plan)
    saved, in_general = edit.share_saved(texts), edit.share_saved(everyday_english()) or 0.0
    faults = [*losses(recipe.way, saved, None, None, name), *(("warning", text) for text in edit.warnings)]
    sentences = [gain_sentence(recipe.way, saved, grown.share, name)]
    if recipe.way == "transplant":
        shared, others = 1 - len(edit.tokens) / edit.tokenizer.size, count(len(edit.tokens), "needs", "need")
        sentences = [f"{percent(shared)} of its tokens have a row already, and {others} one."]
    elif recipe.way == "language":
        is_same = edit.base.encode_ids(everyday_english()) == edit.tokenizer.encode_ids(everyday_english())
        sentences.append(f"Everyday English {'keeps its IDs' if is_same else 'is split differently too'}.")
    return Survey(
        grown,
        edit.tokenizer.size - len(edit.tokens),
        len(edit.tokens),
        len(edit.dropped_ids),
        saved,
        in_general,
        tuple(_changes(edit, [*even_sample(texts), *(everyday_english() if recipe.way == "prune" else ())])),
        find_example(edit, [*texts, *everyday_english()]),
        None if recipe.language else find_example(edit, everyday_english()),
        verdict_on(" ".join(sentences), None, faults),
        tuple(plan_notes(plan)),
    )


def _changes(edit: Edit, texts: Sequence[str]) -> Iterator[TokenChange]:
    old, new = edit.base, edit.tokenizer
    for role in ROLES:
        if (before := old.role_id(role)) is not None and (after := new.role_id(role)) not in (None, before):
            had = (old.label(before),) if edit.old_ids[after] == before else ()
            yield TokenChange(new.label(after or 0), f"{role.upper()}, now ID {after:,}", had, 0)
    old_uses, new_uses = (Counter(chain.from_iterable(each.encode_ids(texts))) for each in (old, new))
    tokens = [
        *((new_uses[t.id], t.id, True) for t in edit.tokens),
        *((old_uses[i], i, False) for i in edit.dropped_ids),
    ]
    for uses, token_id, is_new in islice(sorted(tokens, key=lambda token: -token[0]), _LISTED):
        if is_new:
            token = edit.token(token_id)
            yield TokenChange(token.label, "new", tuple(map(old.label, token.old_ids)), uses)
        else:
            yield TokenChange(
                old.label(token_id), "dropped", tuple(map(new.label, pieces_in(new, old, token_id))), uses
            )


def plan_notes(plan: Plan) -> Iterator[str]:
    """What to know before writing."""
    yield from plan.edit.notes
    if (language := plan.recipe.language) and language.lifted:
        yield LIFTED_RUNTIMES
    if (
        plan.recipe.way in ("language", "transplant")
        and plan.recipe.data
        and not read_corpus(plan.recipe.data).held_out
    ):
        yield "The corpus is too small to hold lines out, so it is measured on itself."
    if plan.edit.origins is not None:
        yield f"Dropped rows are not stored, so reverting will need the original: keep {plan.recipe.model}."
