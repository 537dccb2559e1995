"""Putting the same questions to the original and to the expanded model. Needs torch."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from tokenloupe.core.roles import ModelKind
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.expansion.meaning import results
from tokenloupe.expansion.meaning.prompts import Prompt, Prompter, Subject
from tokenloupe.expansion.meaning.results import Meaning
from tokenloupe.expansion.plan import Plan
from tokenloupe.inference import comparing
from tokenloupe.inference.mapped import widened_once
from tokenloupe.inference.network import running
from tokenloupe.inference.new_rows import NewRows, with_rows
from tokenloupe.inference.passes import Answering
from tokenloupe.inference.recording import Passage, Recording, align, record
from tokenloupe.inference.sampling import sample_ids, stop_ids
from tokenloupe.inference.scoring import start_id

ANSWER_TOKENS = 28
_UNRELATED = "the table"  # its last token stands in for a term, to show what losing it looks like


@dataclass(frozen=True)
class Exam:
    """A term's questions, with what the original made of them."""

    subject: Subject
    prompts: list[Prompt]
    answers: list[str]
    recordings: list[Recording]
    replies: list[Recording]  # an encoder-decoder's answers, apart from its input


class Examiner:
    """Asks both models about terms, and compares. `first_pieces` gives each new ID's first old piece."""

    def __init__(
        self, original: Any, old: Tokenizer, new: Tokenizer, kind: ModelKind, first_pieces: Mapping[int, int]
    ) -> None:
        self.original = original
        self.old = old
        self.new = new
        self.first_pieces = first_pieces
        self.kind = kind
        self.is_decoder = kind == "decoder"
        has_start = getattr(original.config, "decoder_start_token_id", None) is not None
        self._writes = self.is_decoder or (kind != "encoder" and has_start)
        self.prompter = Prompter(old, new, start_id(original, old) if self.is_decoder else None)

    def ask(self, subjects: Sequence[Subject], rows: NewRows) -> list[Meaning]:
        """For an expansion that is not written yet: `rows` are those of all new IDs, in their order."""
        exams = self.set_exams(subjects)
        with with_rows(self.original, list(self.first_pieces), rows):
            return self.mark(self.original, exams)

    def set_exams(self, subjects: Sequence[Subject]) -> list[Exam]:
        prompts = [self.prompter.questions(subject) for subject in subjects]
        every = [prompt for each in prompts for prompt in each]
        answers = self._answers(self.original, self.old, every)
        passages = [
            self.passage(p, a if self.is_decoder else "") for p, a in zip(every, answers, strict=True)
        ]
        recordings = record(self.original, passages, self.is_decoder)
        parts = zip(
            subjects, prompts, _regrouped(answers, prompts), _regrouped(recordings, prompts), strict=True
        )
        return [Exam(*part, self._replies(*part[1:3])) for part in parts]

    def _replies(self, prompts: Sequence[Prompt], answers: Sequence[str]) -> list[Recording]:
        if self.is_decoder or not self._writes:
            return []
        start = [self.original.config.decoder_start_token_id]
        return [
            record(
                _answering(self.original, self.old, prompt),
                [align(self.old, self.new, answer.strip(), start)],
                True,
            )[0]
            for prompt, answer in zip(prompts, answers, strict=True)
        ]

    def passage(self, prompt: Prompt, answer: str = "") -> Passage:
        return align(self.old, self.new, prompt.text + answer, prompt.lead, prompt.opening)

    def mark(self, expanded: Any, exams: Sequence[Exam]) -> list[Meaning]:
        prompts = [exam.prompts for exam in exams]
        recordings = [each for exam in exams for each in exam.recordings]
        answers = self._answers(expanded, self.new, [prompt for each in prompts for prompt in each])
        drifts: Sequence[Any]
        if self.is_decoder:
            drifts = comparing.prediction_drifts(expanded, recordings, self.first_pieces)
        else:
            stand_ins = dict.fromkeys(self.first_pieces, self.old.encode_ids([_UNRELATED])[0][-1])
            errors = (comparing.state_errors(expanded, recordings, each) for each in (None, stand_ins))
            drifts = list(zip(*errors, strict=True))
        parts = zip(exams, _regrouped(answers, prompts), _regrouped(drifts, prompts), strict=True)
        return [self._meaning(expanded, *part) for part in parts]

    def _meaning(self, expanded: Any, exam: Exam, answers: list[str], drifts: list[Any]) -> Meaning:
        subject = exam.subject
        form, token_id = next(iter(subject.forms.items()))
        label = self.new.label(token_id) if form.place == "piece" else subject.term
        if not exam.prompts:
            return Meaning(subject.term, "untried", label=label)
        about_term = sum(not prompt.relative for prompt in exam.prompts)  # these come first
        if self.is_decoder:
            # What follows a term in a question can be a toss-up, so one question alone proves little.
            reading = min(_after_term(subject, exam.recordings[at], drifts[at]) for at in range(about_term))
            measures = [(reading, results.DECODER_READING_LEVELS)]
            spoken = list(
                zip([len(prompt.text) for prompt in exam.prompts], exam.recordings, drifts, strict=True)
            )
        else:
            own, unrelated = np.sum(drifts, axis=0)
            reading = float(own / max(unrelated, 1e-12))
            measures, spoken = [(reading, results.ENCODER_READING_LEVELS)], []
            for prompt, reply in zip(exam.prompts, exam.replies, strict=False):
                network = _answering(expanded, self.new, prompt)
                spoken.append((0, reply, comparing.prediction_drifts(network, [reply], self.first_pieces)[0]))
        answering, worst, related = None, 0, []
        if spoken:
            words = (prompt.relative or subject.term for prompt in exam.prompts)
            parts = zip(words, exam.answers, answers, spoken, strict=True)
            along, misnaming = np.array([_along(word, old, new, *rest) for word, old, new, rest in parts]).T
            answering, worst = (
                float(along[:about_term].mean()),
                int(np.argmax((along + misnaming)[:about_term])),
            )
            measures += [
                (answering, results.ANSWER_LEVELS),
                (float(misnaming[:about_term].max()), results.NAMING_LEVELS),
            ]
            related = [
                (float(along[about_term:].max(initial=0)), results.RELATIVE_ANSWER_LEVELS),
                (float(misnaming[about_term:].max(initial=0)), results.RELATIVE_NAMING_LEVELS),
            ]
        status, badness = results.judge([*measures, *related])
        shown, relative = 0 if status == "kept" else worst, ""
        if status == "drifts" and results.judge(measures)[0] == "kept" and not subject.is_described:
            shown = about_term + int(np.argmax((along + misnaming)[about_term:]))
            relative = exam.prompts[shown].relative
        if subject.is_described:
            status, badness = "described", 0.0
        watched, is_drifting = set(subject.forms.values()), status in ("drifts", "lost")
        for place, pair in enumerate(zip(exam.answers, answers, strict=True)):
            old, new = self.new.encode_ids([" " + " ".join(answer.split()) for answer in pair])
            if self._writes and results.loops(old, new, watched, is_drifting):
                status, shown, relative = "loops", place, exam.prompts[place].relative
        question = self._mask_question(exam.prompts[shown]) or exam.prompts[shown].question
        before, after = exam.answers[shown].strip(), answers[shown].strip()
        return Meaning(
            subject.term,
            status,
            reading,
            answering,
            question,
            before,
            after,
            badness,
            label=label,
            relative=relative,
        )

    def _mask_question(self, prompt: Prompt) -> str:
        """For an encoder that can fill a mask."""
        has_head = self.kind == "encoder" and self.original.get_output_embeddings() is not None
        mask = self.old.role_token("mask") if has_head and self.old.role_id("mask") is not None else None
        return f"{prompt.text} It is a kind of {mask}." if mask else ""

    def _answers(self, network: Any, tokenizer: Tokenizer, prompts: Sequence[Prompt]) -> list[str]:
        if self._writes:
            return self.write(network, tokenizer, prompts)
        if not prompts or not self._mask_question(prompts[0]):
            return [""] * len(prompts)
        sequences = tokenizer.encode_ids(list(map(self._mask_question, prompts)), special_tokens=True)
        guesses = comparing.mask_guesses(network, sequences, self.old.role_id("mask") or 0)
        return [", ".join((tokenizer.text(i) or "").strip() for i in ids) for ids in guesses]

    def write(
        self, network: Any, tokenizer: Tokenizer, prompts: Sequence[Prompt], seed: int = 0, heat: float = 0
    ) -> list[str]:
        """What the network writes after each prompt; greedily, without `heat`."""
        written: dict[int, str] = {}
        for opening in dict.fromkeys(prompt.opening for prompt in prompts):
            chosen = [index for index, prompt in enumerate(prompts) if prompt.opening == opening]
            encoded = tokenizer.encode_ids([prompts[index].text for index in chosen], not self.is_decoder)
            sequences = [[*(prompts[i].lead or ()), *ids] for i, ids in zip(chosen, encoded, strict=True)]
            shared = opening if all(tuple(ids[: len(opening)]) == opening for ids in sequences) else ()
            own, stops = [ids[len(shared) :] for ids in sequences], stop_ids(self.original, self.old)
            answers = sample_ids(network, own, ANSWER_TOKENS, tokenizer.size, seed, heat, stops, shared)
            for index, ids in zip(chosen, answers, strict=True):
                written[index] = tokenizer.bytes_of(ids).decode(errors="ignore")
        return [written[index] for index in range(len(prompts))]


def _answering(network: Any, tokenizer: Tokenizer, prompt: Prompt) -> Answering:
    return Answering(network, tokenizer.encode_ids([prompt.text], special_tokens=True)[0])


def _after_term(subject: Subject, recording: Recording, drifts: np.ndarray) -> float:
    passage = recording.passage
    is_term = np.isin(np.array(passage.new)[passage.places], list(subject.forms.values()))
    return float(drifts[is_term].mean()) if is_term.any() else 0.0


def _along(
    term: str, before: str, after: str, start: int, recording: Recording, drifts: np.ndarray
) -> tuple[float, float]:
    """The mean drift along an answer from `start` on, and the sum where only the original names the term.

    An answer about another word can be as fluent as ever, and hardly move the mean.
    """
    passage, at = recording.passage, (before if start else before.strip()).lower().find(term.lower())
    is_left_out = at >= 0 and term.lower() not in after.lower()
    misnaming = drifts[passage.writing(start + at, start + at + len(term))].sum() if is_left_out else 0.0
    if is_left_out and not start:
        # An encoder-decoder that had copied the term and no longer does has failed, however small the KL.
        misnaming += results.NAMING_LEVELS[1] + 1e-3
    return drifts[passage.writing(start, math.inf)].mean(), misnaming


@contextmanager
def examining(plan: Plan) -> Iterator[Examiner]:
    edit = plan.edit
    with running(plan.recipe.model) as network, widened_once(network):
        first_pieces = {token.id: token.old_ids[0] for token in edit.tokens}
        yield Examiner(network, edit.base, edit.tokenizer, plan.checkpoint.kind, first_pieces)


def _regrouped(items: Sequence[Any], like: Sequence[Sequence[object]]) -> Iterator[list[Any]]:
    rest = iter(items)
    return (list(islice(rest, len(group))) for group in like)
