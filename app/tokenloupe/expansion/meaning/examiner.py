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


class Examiner:
    """`first_pieces` gives each new ID's first old piece."""

    def __init__(
        self, original: Any, old: Tokenizer, new: Tokenizer, kind: ModelKind, first_pieces: Mapping[int, int]
    ) -> None:
        self.original, self.old, self.new, self.first_pieces = original, old, new, first_pieces
        self.kind, self.is_decoder = kind, kind == "decoder"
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
        return [Exam(*part) for part in parts]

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
        return [self._meaning(*part) for part in parts]

    def _meaning(self, exam: Exam, answers: list[str], drifts: list[Any]) -> Meaning:
        subject = exam.subject
        if not exam.prompts:
            return Meaning(subject.term, "untried")
        answering, shown = None, 0
        if self.is_decoder:
            parts = zip(exam.prompts, exam.answers, exam.recordings, drifts, strict=True)
            after_term, along, misnaming = np.array([self._split_drifts(subject, *part) for part in parts]).T
            # What follows a term in a question can be a toss-up, so one question alone proves little.
            reading, answering = float(after_term.min()), float(along.mean())
            # An answer about another word can be as fluent as ever, and hardly move the mean.
            misnaming *= [subject.term.casefold() not in answer.casefold() for answer in answers]
            measures = [(reading, results.DECODER_READING_LEVELS), (answering, results.ANSWER_LEVELS)]
            measures.append((float(misnaming.max()), results.NAMING_LEVELS))
        else:
            own, unrelated = np.sum(drifts, axis=0)
            reading = float(own / max(unrelated, 1e-12))
            measures = [(reading, results.ENCODER_READING_LEVELS)]
        status, badness = results.judge(measures)
        if self.is_decoder and status != "kept":
            shown = int(np.argmax(along + misnaming))
        if subject.is_described:
            status, badness = "described", 0.0
        watched, is_drifting = set(subject.forms.values()), status in ("drifts", "lost")
        for place, pair in enumerate(zip(exam.answers, answers, strict=True)):
            old, new = self.new.encode_ids([" " + " ".join(answer.split()) for answer in pair])
            if self._writes and results.loops(old, new, watched, is_drifting):
                status, shown = "loops", place
        question = self._mask_question(exam.prompts[shown]) or exam.prompts[shown].question
        before, after = exam.answers[shown].strip(), answers[shown].strip()
        return Meaning(subject.term, status, reading, answering, question, before, after, badness)

    def _split_drifts(
        self, subject: Subject, prompt: Prompt, answer: str, recording: Recording, drifts: np.ndarray
    ) -> tuple[float, float, float]:
        """The mean drift just after the term and along the answer, and the sum where that names the term."""
        passage = recording.passage
        is_term = np.isin(np.array(passage.new)[passage.places], list(subject.forms.values()))
        is_answer, is_naming = (
            passage.writing(len(prompt.text), math.inf),
            _naming(subject, prompt, answer, passage),
        )
        after_term = drifts[is_term].mean() if is_term.any() else 0.0
        return after_term, drifts[is_answer].mean(), drifts[is_naming].sum()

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
                written[index] = b"".join(tokenizer.token_bytes(i) or b"" for i in ids).decode(
                    errors="ignore"
                )
        return [written[index] for index in range(len(prompts))]


def _naming(subject: Subject, prompt: Prompt, answer: str, passage: Passage) -> np.ndarray:
    """The places at which an answer first spells the term, in any case."""
    if (at := answer.lower().find(subject.term.lower())) < 0:
        return np.zeros(len(passage.places), bool)
    return passage.writing(len(prompt.text) + at, len(prompt.text) + at + len(subject.term))


@contextmanager
def examining(plan: Plan) -> Iterator[Examiner]:
    edit = plan.edit
    with running(plan.recipe.model) as network, widened_once(network):
        first_pieces = {token.id: token.old_ids[0] for token in edit.tokens}
        yield Examiner(network, edit.base, edit.tokenizer, plan.checkpoint.kind, first_pieces)


def _regrouped(items: Sequence[Any], like: Sequence[Sequence[object]]) -> Iterator[list[Any]]:
    rest = iter(items)
    return (list(islice(rest, len(group))) for group in like)
