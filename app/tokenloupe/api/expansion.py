"""Mining terms, and adding them to a model as tokens."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from tokenloupe.core import notes
from tokenloupe.core.downloads import same_commits
from tokenloupe.core.errors import InputError
from tokenloupe.expansion import mining, workflow
from tokenloupe.expansion.adapters import (
    AdapterKind,
    TrainedAdapter,
    adapter_folder,
    check_adaptable,
    train_adapter,
)
from tokenloupe.expansion.churn import Resplit, find_churn
from tokenloupe.expansion.contents import Growth, growth
from tokenloupe.expansion.corpus import read_corpus
from tokenloupe.expansion.initialisers import check_automatic
from tokenloupe.expansion.meaning.results import Meaning, Tone
from tokenloupe.expansion.mining import Mined, Mode
from tokenloupe.expansion.order import Order
from tokenloupe.expansion.plan import make_plan
from tokenloupe.expansion.preview import TokenPreview, preview_all
from tokenloupe.expansion.recipe import DEFAULT_METHOD, Recipe, Skipped, Start, Term
from tokenloupe.expansion.reshaping.results import Measured
from tokenloupe.expansion.reshaping.survey import plan_notes
from tokenloupe.expansion.terms_file import TermList, check_terms_path, read_terms_file, write_terms_file
from tokenloupe.expansion.training import Settings as TrainingSettings
from tokenloupe.expansion.training import Training
from tokenloupe.expansion.trial import Trial, run_trial
from tokenloupe.expansion.verify import Verification, verify
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.loading import Source
from tokenloupe.formats.writer import LeftOut
from tokenloupe.serving.runtimes import Runtime

__all__ = [
    "Expansion",
    "Mined",
    "Start",
    "Term",
    "TrainingSettings",
    "Verification",
    "expand",
    "mine_terms",
    "verify_expansion",
]

_CHANGES_LISTED = 200


@dataclass(frozen=True)
class Expansion:
    verdict: str
    tone: Tone  # good only if the model was asked about every term, and kept their meaning
    meanings: tuple[Meaning, ...]  # one for each term that is not a marker
    tokens: tuple[TokenPreview, ...]  # one for each term that was added
    skipped: tuple[Skipped, ...]
    rows_added: (
        int  # new IDs: terms, their variants and BPE's helper tokens, on reused padding rows or new ones
    )
    init: str
    seed: int
    growth: Growth
    saved: float | None  # the share of tokens, on lines of `data` that mining does not use
    changed_words: tuple[Resplit, ...]  # other words whose split changes, commonest first
    trial: Trial | None
    notes: tuple[str, ...]
    out: str | None
    verification: Verification | None
    left_out: tuple[LeftOut, ...]  # files beside the model that the copy does not get
    runtimes: tuple[Runtime, ...]  # whether each program gives the IDs of training; empty in a dry run
    training: Training | None = None
    adapter: TrainedAdapter | None = None
    stages: tuple[
        Measured, ...
    ] = ()  # of a language: bits per byte before, at each start, and after training


@same_commits()
def mine_terms(
    model: Source,
    data: Source,
    n: int,
    *,
    mode: Mode = "words",
    field: str | None = None,
    out: Source | None = None,
    lift: bool = True,
) -> Mined:
    """The `n` terms of `data` that would save most tokens; with `out`, also written as a terms file.

    `mode` is "words" (with codes and identifiers), "phrases" (those too), or "continue", which goes on with
    the tokenizer's own BPE or Unigram training. With "language", `n` counts rows, and `lift` stops the
    pre-tokenizer from cutting that script's words at their marks. Give `expand` the whole result.
    """
    if out is not None:
        check_terms_path(Path(out), (model, data))
    mined = mining.mine(os.fspath(model), DataSource.of(data, field), n, mode, lift)
    if out is not None:
        write_terms_file(Path(out), [candidate.term for candidate in mined.candidates], mined.language)
    return mined


@notes.kept_in_result
@same_commits()
def expand(
    model: Source,
    terms: Iterable[str | Term] | os.PathLike[str] | Mined,
    *,
    out: Source | None = None,
    special: Iterable[str] = (),
    init: str | None = None,
    data: Source | None = None,
    field: str | None = None,
    seed: int = 0,
    whole_words: bool = False,
    refine: bool | TrainingSettings = False,
    adapter: AdapterKind | None = None,
    donor: Source | None = None,
    training_script: bool = False,
    meanings: Mapping[str, str] | None = None,
    reuse_reserved: bool = False,
    pad_to: int = 1,
    budget: float | None = None,
    ask: bool = False,
    trial: bool = False,
    llama_cpp: Source | None = None,
) -> Expansion:
    """Make each term one token. Without `out` nothing is written, and the result says what would be.

    `terms` is a list, the `Path` of a terms file, or what was mined; `special` lists control markers.
    `meanings` gives a synonym or a sentence for some of them. By default, rows start from the model's own
    reading, the model is asked about every term, and those that drift are distilled, within `budget` minutes.
    A named `init` is used as it is. Without `out` nothing is trained, and the model is asked only with `ask`.

    A language's pieces are not asked about one by one: they are trained on `data`, and measured together.

    With `whole_words`, a byte-level BPE tokenizer looks words up whole: one row each, and no other word
    changes, but some runtimes ignore it. With `reuse_reserved`, markers take over reserved, untrained tokens.
    `pad_to` makes the number of rows a multiple. `trial` compares the initialisers on `data`.

    `refine` distils every term, for longer. `adapter`, "lora" or "prefix", does so too, then goes on through
    PEFT into a folder beside `out`. `donor` is a model that already has some of the terms, to take rows from.
    `training_script` adds a script that trains the rows on a larger machine. `llama_cpp` is a checkout of
    llama.cpp, in which the written model's IDs are checked too.
    """
    if isinstance(terms, str):
        raise TypeError("terms must be a list of terms or a pathlib.Path, not a string")
    check_automatic(init or DEFAULT_METHOD)
    listed = _listed(terms)
    wanted = [*listed.terms, *(Term(t, "special") for t in special)]
    source = None if data is None else DataSource.of(data, field)
    corpus = read_corpus(source) if source else None
    recipe = Recipe(
        os.fspath(model),
        _described(wanted, meanings or {}),
        init or DEFAULT_METHOD,
        seed,
        source,
        whole_words,
        reuse_reserved,
        pad_to,
        reshape=listed.language,
    )
    settings = (
        refine if isinstance(refine, TrainingSettings) else TrainingSettings() if refine or adapter else None
    )
    order = Order(recipe, init is None, settings, budget, os.fspath(donor or ""), training_script)
    order.check()
    if adapter:
        _check_adapter(recipe, adapter, out)
    scores = run_trial(recipe) if trial else None
    if out is None:
        exported, made = None, workflow.preview(order, until="ask" if ask else "start")
        plan = make_plan(order.accepted)
    else:
        plan, checkout = workflow.plan_for(order, Path(out)), Path(llama_cpp) if llama_cpp else None
        exported = workflow.write_planned(plan, order, Path(out), llama_cpp=checkout)
        made = exported.prepared
    verdict, edit = exported.verdict if exported else made.verdict, plan.edit
    return Expansion(
        verdict.sentence,
        verdict.tone,
        tuple(made.meanings.values()),
        preview_all(made),
        edit.skipped,
        len(edit.tokens),
        recipe.method,
        seed,
        growth(plan),
        made.outcome.saved if made.outcome else edit.share_saved(corpus.trial) if corpus else None,
        find_churn(edit, None if listed.language else corpus).changes[:_CHANGES_LISTED],
        scores,
        (*made.notes, *plan_notes(plan)),
        exported.out if exported else None,
        exported.verification if exported else None,
        exported.left_out if exported else workflow.left_out_by(plan),
        exported.runtimes if exported else (),
        made.training,
        _adapt(order, exported.out, adapter) if adapter and exported else None,
        made.outcome.stages if made.outcome else (),
    )


def _listed(terms: Iterable[str | Term] | os.PathLike[str] | Mined) -> TermList:
    if isinstance(terms, os.PathLike):
        return read_terms_file(terms)
    if isinstance(terms, Mined):
        return TermList(tuple(candidate.term for candidate in terms.candidates), terms.language)
    return TermList(tuple(term if isinstance(term, Term) else Term(term) for term in terms))


def _described(terms: list[Term], meanings: Mapping[str, str]) -> tuple[Term, ...]:
    if strays := sorted(set(meanings) - {term.text.strip() for term in terms}):
        raise InputError(
            strays[0], "It is given a meaning, but is not among the terms.", "Check its spelling."
        )
    return tuple(replace(term, meaning=meanings.get(term.text.strip(), term.meaning)) for term in terms)


def _check_adapter(recipe: Recipe, kind: str, out: Source | None) -> None:
    """Before the minutes of work that it would spoil."""
    if recipe.data is None:
        raise InputError("The adapter", "It needs a corpus.", "Give one (--data) in which the terms occur.")
    if out is None:
        raise InputError("The adapter", "It is trained on the written model.", "Give an output folder.")
    check_adaptable(recipe.model, kind, adapter_folder(Path(out), kind))


def _adapt(order: Order, folder: str, kind: AdapterKind) -> TrainedAdapter:
    recipe, beside = order.recipe, adapter_folder(Path(folder), kind)
    assert recipe.data and order.refine
    try:
        return train_adapter(recipe.model, folder, recipe.data, kind, order.refine, recipe.seed, beside)
    except InputError as error:
        kept = f"The expanded model is complete, in {folder}. {error.fix}"
        raise InputError("The adapter", error.cause, kept) from error


def verify_expansion(model: Source) -> Verification:
    """Check an expanded model against its manifest, without the original and without loading the network."""
    return verify(os.fspath(model))
