"""Teaching a few terms' rows what the original does, on texts that it writes about them. Needs torch."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tokenloupe.core import progress
from tokenloupe.corpus.samples import GENERAL
from tokenloupe.expansion.corpus import read_corpus
from tokenloupe.expansion.meaning.examiner import Examiner
from tokenloupe.expansion.meaning.prompts import Subject
from tokenloupe.expansion.plan import Plan
from tokenloupe.expansion.rows import Rows
from tokenloupe.expansion.training import Settings, Training
from tokenloupe.formats.data import read_documents
from tokenloupe.inference.recording import Recording, record
from tokenloupe.inference.scoring import start_id
from tokenloupe.inference.training.lessons import GeneralText, decoder_loss, encoder_loss
from tokenloupe.inference.training.steps import optimise
from tokenloupe.inference.training.trainable import TrainableRows

_HEAT = 0.7
_OWN_TEXTS = 16  # that the model writes unprompted, in its own languages
_GENERAL_TOKENS = 24  # of each everyday line


class Distiller:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._seed = plan.recipe.seed
        self._general: GeneralText | None = None

    def distil(
        self, examiner: Examiner, subjects: Sequence[Subject], start: Rows, settings: Settings
    ) -> tuple[Rows, Training]:
        """All rows, with those of these terms, their variants and their helpers trained."""
        started, edit, network = time.monotonic(), self._plan.edit, examiner.original
        with progress.quietly():
            texts = [own for own in self._texts(examiner, subjects, settings.passages) if own]
            if examiner.is_decoder and not self._general:
                self._general = self._read_general(examiner)
        terms, general = {subject.term for subject in subjects}, self._general
        trained = [place for place, token in enumerate(edit.tokens) if token.term in terms]
        rows = TrainableRows(
            network, edit.base.size, list(edit.places), start, trained, general.damping if general else None
        )
        # Each step has one text of every term, so that a term's training hardly depends on its company.
        longest, draw = max(map(len, texts), default=0), np.random.default_rng(self._seed)
        steps = [[int(turn)] for _ in range(settings.epochs) for turn in draw.permutation(longest)]

        def loss(turns: list[int]) -> object:
            batch = [own[turns[0] % len(own)] for own in texts]
            return (
                decoder_loss(rows, batch, examiner.first_pieces, general)
                if general
                else encoder_loss(rows, batch)
            )

        losses = optimise(rows.groups(settings.rate), steps, loss, "Distilling") if steps else ()
        data = self._plan.recipe.data
        training = Training(
            "rows",
            settings,
            sum(map(len, texts)),
            network.device.type,
            round(time.monotonic() - started, 1),
            tuple(round(loss, 4) for loss in losses),
            (),
            unseen=tuple(subject.term for subject in subjects if data and not subject.passages),
            is_split=not (data and any(s.passages for s in subjects)) or bool(read_corpus(data).held_out),
        )
        values: dict[str, Any] = {key: rows.result(key) for key in ("embedding", "head", "bias")}
        return replace(start, **values), training

    def _read_general(self, examiner: Examiner) -> GeneralText:
        network, base = examiner.original, examiner.old
        own = examiner.write(network, base, [examiner.prompter.plain("")] * _OWN_TEXTS, self._seed, 1.0)
        start, texts = start_id(network, base), [*read_documents(GENERAL.data), *own]
        return GeneralText(
            network, base.size, [[start, *ids[:_GENERAL_TOKENS]] for ids in base.encode_ids(texts)]
        )

    def _texts(self, examiner: Examiner, subjects: Sequence[Subject], count: int) -> list[list[Recording]]:
        """For each term, texts that the original writes, then passages of the corpus."""
        network = examiner.original
        prompts = [examiner.prompter.practice(subject, count) for subject in subjects]
        every = [prompt for own in prompts for prompt in own]
        answers = iter(
            examiner.write(network, examiner.old, every, self._seed, _HEAT)
            if examiner.is_decoder
            else [""] * len(every)
        )
        texts = []
        for subject, own in zip(subjects, prompts, strict=True):
            passages = [examiner.passage(prompt, next(answers)) for prompt in own]
            passages += [examiner.passage(examiner.prompter.plain(text)) for text in subject.passages]
            texts.append(record(network, passages, examiner.is_decoder))
        return texts
