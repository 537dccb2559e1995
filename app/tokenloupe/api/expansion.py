"""Mining terms, and adding them to a model as tokens."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from tokenloupe.core.errors import InputError
from tokenloupe.expansion import mining
from tokenloupe.expansion.churn import Change, find_churn
from tokenloupe.expansion.contents import Growth, growth
from tokenloupe.expansion.corpus import read_corpus
from tokenloupe.expansion.export import export_plan
from tokenloupe.expansion.initialisers import INITIALISERS, automatic_methods
from tokenloupe.expansion.mining import Mined, Mode
from tokenloupe.expansion.plan import make_plan
from tokenloupe.expansion.preview import TokenPreview, preview_plan
from tokenloupe.expansion.proof.adapters import (
    AdapterKind,
    TrainedAdapter,
    adapter_folder,
    check_adaptable,
    train_adapter,
)
from tokenloupe.expansion.proof.build import Prepared, check_scriptable, prepare
from tokenloupe.expansion.proof.refinement import Settings as TrainingSettings
from tokenloupe.expansion.proof.refinement import Training, check_memory
from tokenloupe.expansion.recipe import DEFAULT_METHOD, Recipe, Skipped, Start, Term
from tokenloupe.expansion.review import share_saved
from tokenloupe.expansion.rows import initial_rows
from tokenloupe.expansion.terms_file import read_terms_file, write_terms_file
from tokenloupe.expansion.trial import LEAK_WARNING, Trial, run_trial
from tokenloupe.expansion.verify import Verification, verify
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.loading import Source
from tokenloupe.formats.writer import check_output, model_folder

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
    tokens: tuple[TokenPreview, ...]  # one for each term that was added
    skipped: tuple[Skipped, ...]
    rows_added: (
        int  # new IDs: terms, their variants and BPE's helper tokens, on reused padding rows or new ones
    )
    init: str
    seed: int
    growth: Growth
    saved: float | None  # the share of tokens, on lines of `data` that mining does not use
    changed_words: tuple[Change, ...]  # other words whose split changes, commonest first
    trial: Trial | None
    notes: tuple[str, ...]
    out: str | None
    verification: Verification | None
    training: Training | None = None
    adapter: TrainedAdapter | None = None


def mine_terms(
    model: Source,
    data: Source,
    n: int,
    *,
    mode: Mode = "words",
    field: str | None = None,
    out: Source | None = None,
) -> Mined:
    """The `n` terms of `data` that would save most tokens; with `out`, also written as a terms file.

    `mode` is "words" (with codes and identifiers), "phrases" (those too), or "continue", which goes on with
    the tokenizer's own BPE or Unigram training.
    """
    if out is not None and Path(out).resolve() == Path(data).resolve():
        raise InputError(out, "It is the corpus itself.", "Choose another file for the terms.")
    mined = mining.mine(os.fspath(model), DataSource(os.fspath(data), field), n, mode)
    if out is not None:
        write_terms_file(Path(out), [candidate.term for candidate in mined.candidates])
    return mined


def expand(
    model: Source,
    terms: Iterable[str | Term] | os.PathLike[str],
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
) -> Expansion:
    """Make each term one token. Without `out` nothing is written, and the result says what would be.

    `terms` is a list, or the `Path` of a terms file; `special` lists control markers. `init` defaults to the
    method that does best on `data`, or to "weighted" without it. With `whole_words`, a byte-level BPE
    tokenizer looks words up whole: one row each, and no other word changes, but some runtimes ignore it.

    `refine` trains the new rows on `data`. `adapter`, "lora" or "prefix", does so too, then goes on through
    PEFT into a folder beside `out`. `donor` is a model that already has some of the terms, to take rows from.
    `training_script` adds a script that trains the rows on a larger machine.
    """
    if isinstance(terms, str):
        raise TypeError("terms must be a list of terms or a pathlib.Path, not a string")
    if init is not None and init not in automatic_methods():
        raise InputError(
            init, "It is not an initialiser for all terms.", f"Use {', '.join(automatic_methods())}."
        )
    if not 0 <= seed < 2**63:
        raise InputError("The seed", f"It is {seed}.", "Use a whole number from 0 on.")
    listed = read_terms_file(Path(terms)) if isinstance(terms, os.PathLike) else terms
    wanted = [
        *(t if isinstance(t, Term) else Term(t) for t in listed),
        *(Term(t, "special") for t in special),
    ]
    source = None if data is None else DataSource(os.fspath(data), field)
    corpus = read_corpus(source) if source else None
    plan = make_plan(
        Recipe(os.fspath(model), tuple(wanted), init or DEFAULT_METHOD, seed, source, whole_words)
    )
    if out is not None:
        check_output(Path(out), model_folder(plan.recipe.model))
    settings = (
        refine if isinstance(refine, TrainingSettings) else TrainingSettings() if refine or adapter else None
    )
    if settings:
        _check_training(plan.recipe, settings, adapter, out)
    if training_script:
        check_scriptable(plan.recipe.model)
    trial, notes = None, []
    if source and init is None and plan.edit.tokens:
        try:
            trial = run_trial(plan.recipe)
            plan = replace(plan, recipe=replace(plan.recipe, method=trial.recommended))
        except InputError as error:
            notes.append(
                f"No trial was run, so “{INITIALISERS[DEFAULT_METHOD].title}” is used. {error.cause}"
            )
    donor = None if donor is None else os.fspath(donor)
    made = prepare(plan.recipe, donor, settings, training_script) if plan.edit.tokens else Prepared()
    notes += made.notes
    if plan.recipe.method == "random" and not settings:
        notes.append("Random rows can take over unrelated text. Train the model before using it.")
    if (
        trial
        and not settings
        and any(s.method == trial.recommended and (s.leak or 0) > LEAK_WARNING for s in trial.scores)
    ):
        notes.append("New tokens may turn up in unrelated text until their rows are trained.")
    if out is None:
        rows, folder = initial_rows(plan, made.rows), None
    else:
        plan, rows, _ = export_plan(
            plan.recipe, Path(out), rows=made.rows, extras=made.extras, attachments=made.attachments
        )
        folder = str(Path(out).expanduser().resolve())
    edit, adapted = plan.edit, None
    if adapter and settings and source and folder:
        beside = adapter_folder(Path(folder), adapter)
        try:
            adapted = train_adapter(plan.recipe.model, folder, source, adapter, settings, seed, beside)
        except InputError as error:
            kept = f"The expanded model is complete, in {folder}. {error.fix}"
            raise InputError("The adapter", error.cause, kept) from error
    return Expansion(
        preview_plan(plan, rows),
        edit.skipped,
        len(edit.tokens),
        plan.recipe.method,
        seed,
        growth(plan),
        share_saved(edit, corpus.trial) if corpus else None,
        find_churn(edit, corpus).changes[:_CHANGES_LISTED],
        trial,
        (*notes, *edit.notes),
        folder,
        verify(folder) if folder else None,
        made.refined.training if made.refined else None,
        adapted,
    )


def _check_training(
    recipe: Recipe, settings: TrainingSettings, adapter: str | None, out: Source | None
) -> None:
    """Before the minutes of work that it would spoil."""
    settings.check()
    if recipe.data is None:
        raise InputError("Training", "It needs a corpus.", "Give one (--data) in which the terms occur.")
    if adapter and out is None:
        raise InputError("The adapter", "It is trained on the written model.", "Give an output folder.")
    if adapter and out is not None:
        check_adaptable(recipe.model, adapter, adapter_folder(Path(out), adapter))
    check_memory(recipe.model)


def verify_expansion(model: Source) -> Verification:
    """Check an expanded model against its manifest, without the original and without loading the network."""
    return verify(os.fspath(model))
