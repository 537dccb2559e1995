"""A short run of training for all new rows: on the corpus, or else on what the original writes."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.core.wording import duration
from tokenloupe.corpus.samples import GENERAL
from tokenloupe.expansion.corpus import read_corpus
from tokenloupe.expansion.order import Order
from tokenloupe.expansion.passages import random_passages, within
from tokenloupe.expansion.plan import Plan
from tokenloupe.expansion.reading.cost import seconds_per_token
from tokenloupe.expansion.reshaping import starts
from tokenloupe.expansion.rows import GIVEN, Rows
from tokenloupe.expansion.training import Settings, Training, check_memory
from tokenloupe.formats.data import read_documents

TOKENS = {"language": 40_000, "transplant": 16_000}

_FEWEST_TOKENS = 200
_PASSAGE_TOKENS = 96
_BYTES_A_TOKEN = 12  # at most, on average
_MOST_EPOCHS = 3  # over a small corpus
_TRAINING_PASSES, _WRITING_PASSES = 3.5, 2  # what a token costs, in forward passes
_WRITTEN_TOKENS = 48  # many short texts hold more different words than a few long ones
_WRITTEN_AT_ONCE = 128
_EVERYDAY_SHARE = 0.06  # of a language's passages, so that its tokens stay out of other text


def short_run(plan: Plan, order: Order, start: Rows, donated: starts.Donated) -> tuple[Rows, Training] | None:
    """None if the time budget is too short."""
    from tokenloupe.inference.mapped import widened_once
    from tokenloupe.inference.network import running
    from tokenloupe.inference.training.blends import BlendedRows, train_blends
    from tokenloupe.inference.training.steps import schedule

    recipe, edit, started = plan.recipe, plan.edit, time.monotonic()
    settings = order.refine or Settings(epochs=1)
    corpus = read_corpus(recipe.data) if recipe.data else None
    pace = seconds_per_token(plan.checkpoint) * (_TRAINING_PASSES + (0 if corpus else _WRITING_PASSES))
    tokens = int(min(TOKENS[recipe.way] * settings.epochs, 60 * order.minutes / pace))
    if tokens < _FEWEST_TOKENS:
        return None
    row_bytes = sum(table.nbytes for table in (start.embedding, start.head) if table is not None)
    check_memory(plan.checkpoint, 2 * starts.GUESSES * row_bytes)
    progress.announce(f"Training the new rows on {tokens:,} tokens, in about {duration(tokens * pace)}.")
    stages = progress.Stages(3 if corpus else 4)
    with running(recipe.model) as network, widened_once(network):
        stages.begin(0 if corpus else 1)
        texts = corpus.training if corpus else _own_texts(network, edit.base, tokens, recipe.seed)
        stages.begin(3)
        sequences = _sequences(plan, texts, tokens)
        steps = schedule(list(map(len, sequences)), _MOST_EPOCHS, recipe.seed)
        steps = within(steps, lambda step: sum(len(sequences[index]) for index in step), tokens)
        blends = starts.blends_of(plan, start, donated, texts)
        rows = BlendedRows(network, edit.base.size, start, blends, edit.dropped_ids, sequences)
        losses = train_blends(rows, sequences, steps, settings.rate, recipe.seed)
    values: dict[str, Any] = {key: rows.result(key) for key in ("embedding", "head", "bias")}
    return replace(start, methods=(GIVEN,) * len(start.methods), **values), Training(
        "rows",
        settings,
        len(sequences),
        network.device.type,
        round(time.monotonic() - started, 1),
        tuple(round(loss, 4) for loss in losses),
        (),
        is_split=not corpus or bool(corpus.held_out),
    )


def _sequences(plan: Plan, texts: Sequence[str], tokens: int) -> list[list[int]]:
    """While it trains, the network keeps its old IDs, and the new tokens follow them."""
    edit = plan.edit
    encoded = edit.tokenizer.encode_ids(random_passages(texts, _BYTES_A_TOKEN * tokens, plan.recipe.seed))
    parts = [ids[at : at + _PASSAGE_TOKENS] for ids in encoded for at in range(0, len(ids), _PASSAGE_TOKENS)]
    if plan.recipe.language:
        everyday = edit.tokenizer.encode_ids(list(read_documents(GENERAL.data)))
        parts += everyday[: round(_EVERYDAY_SHARE * len(parts))]
    working = edit.old_ids.copy()
    working[list(edit.places)] = edit.base.size + np.arange(len(edit.tokens))
    return [working[[plan.opening_id, *ids]].tolist() for ids in parts]


def _own_texts(network: Any, tokenizer: Tokenizer, tokens: int, seed: int) -> list[str]:
    """What the original writes unprompted. To learn to predict it is to distil the original."""
    from tokenloupe.inference.sampling import sample_ids, stop_ids
    from tokenloupe.inference.scoring import start_id

    count, stops, texts = -(-tokens // _WRITTEN_TOKENS), stop_ids(network, tokenizer), list[str]()
    for first in range(0, count, _WRITTEN_AT_ONCE):
        progress.report("Letting the original write", first, count)
        prompts = [[start_id(network, tokenizer)]] * min(_WRITTEN_AT_ONCE, count - first)
        written = sample_ids(network, prompts, _WRITTEN_TOKENS, tokenizer.size, seed + first, 1.0, stops)
        texts += [tokenizer.decode(ids) for ids in written]
    if not any(map(str.strip, texts)):
        raise InputError(
            tokenizer.name, "It writes nothing unprompted.", "Give a corpus to train on (--data)."
        )
    return texts
