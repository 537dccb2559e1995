"""Training data as a trainer turns it into IDs and labels. The rules are TRL's; others are approximated."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from tokenloupe.conversation.answers import answer_spans, answers_in_ids
from tokenloupe.conversation.long_text import encode_long
from tokenloupe.conversation.pieces import Piece, locate_pieces
from tokenloupe.conversation.render import render, template_for
from tokenloupe.conversation.sandbox import Span
from tokenloupe.conversation.settings import TRAINERS, TrainerSettings
from tokenloupe.conversation.template import Template
from tokenloupe.core.alignment import shared_start
from tokenloupe.core.chat import IGNORED_LABEL, Chat
from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Encoding, Tokenizer
from tokenloupe.formats.data.rows import Row
from tokenloupe.inference.trl import training_template

SampleKind = Literal["text", "completion", "chat", "ids"]


@dataclass(frozen=True)
class Sample:
    """A whole sample, before the trainer cuts it to `kept`."""

    row: Row
    kind: SampleKind
    text: str  # as rendered
    ids: np.ndarray
    labels: np.ndarray  # IGNORED_LABEL where there is no loss
    content: np.ndarray  # true where a token comes from the data, not from the template or the post-processor
    answers: np.ndarray  # true in the assistant's turns or the completion, whether they carry loss or not
    prompt: str | None = None  # what the model is given when it is to write the completion or last answer
    prompt_length: int = 0  # of a row with a completion: the tokens that it shares with its prompt alone
    chat: Chat | None = None  # as the template got it
    pieces: Sequence[Piece] | None = ()  # of the chat; None if they could not be followed
    caveats: tuple[str, ...] = ()  # where the real trainer would do otherwise, or is approximated
    side: Literal["", "chosen", "rejected"] = ""
    kept: slice = field(default_factory=lambda: slice(None))
    appends_eos: bool = False  # whether the last token is the trainer's, not the data's
    place: int = 0  # of its row in the data

    @cached_property
    def loss(self) -> np.ndarray:
        return self.labels != IGNORED_LABEL


class SampleMaker:
    def __init__(self, tokenizer: Tokenizer, settings: TrainerSettings) -> None:
        self.tokenizer = tokenizer
        self.settings = settings
        self._is_trl = settings.trainer == "trl"

    def samples(self, row: Row, place: int = 0) -> list[Sample]:
        """One sample, or the chosen and the rejected one of a pair. `InputError` if the template fails."""
        if row.ids is not None:
            made = [self._from_ids(row)]
        elif row.rejected:
            pair = self._from_text(row, is_pair=True), self._from_text(row.rejected, is_pair=True)
            start = min(sample.prompt_length for sample in pair)
            chosen, rejected = (
                replace(
                    each, labels=_labels(each.ids, np.arange(len(each.ids)) >= start), prompt_length=start
                )
                for each in pair
            )
            made = [replace(chosen, side="chosen"), replace(rejected, side="rejected")]
        else:
            made = [self._from_text(row)]
        return [replace(sample, place=place, kept=self._kept(sample)) for sample in made]

    def _kept(self, sample: Sample) -> slice:
        limit, length = self.settings.cut_at, len(sample.ids)
        is_collated = sample.row.dialect == "batch" and self.settings.is_assumed("max_length")
        if not limit or length <= limit or is_collated:
            return slice(0, length)
        if self.settings.drops_long:
            return slice(0, 0)
        return slice(length - limit, length) if self.settings.keeps_end else slice(0, limit)

    @cached_property
    def _template(self) -> Template | None:
        try:
            return Template(self.tokenizer)
        except InputError:
            return None

    def _from_text(self, row: Row, is_pair: bool = False) -> Sample:
        if row.alpaca_chat and self.settings.trainer == "llama-factory" and self._template:
            row = replace(row, chat=row.alpaca_chat)
        if not row.chat:
            return self._from_plain(row)
        try:
            return self._from_chat(row, row.chat, is_pair)
        except InputError as error:
            raise InputError(row.file, f"Line {row.line:,}: {error.cause}", error.fix) from error

    def _from_plain(self, row: Row) -> Sample:
        tokenizer, settings, has_prompt = self.tokenizer, self.settings, row.completion is not None
        if has_prompt and settings.separate_target:
            source, target = (
                encode_long(tokenizer, part or "", True) for part in (row.prompt, row.completion)
            )
            ids, inserted = np.r_[source.ids, target.ids], np.r_[source.inserted, target.inserted]
            answers = np.arange(len(ids)) >= len(source.ids)
            return Sample(row, "completion", row.text, ids, _labels(ids, answers), ~inserted, answers)
        eos = settings.eos_token or tokenizer.role_token("eos") or ""
        text = row.text if settings.trainer == "transformers" or row.text.endswith(eos) else row.text + eos
        encoding = encode_long(tokenizer, text, special_tokens=True)
        ids, loss = encoding.ids, settings.loss_for(row)
        start = self._prompt_length(row.prompt or "", ids, special_tokens=True) if has_prompt else 0
        answers = np.arange(len(ids)) >= start
        caveats = []
        if self._is_trl and loss == "assistant":
            caveats.append("TRL refuses loss on the assistant's turns for data that is not conversations.")
        if row.dialect == "Alpaca":
            caveats.append("Alpaca rows are shown joined, without a system message, history or headings.")
        return Sample(
            row,
            "completion" if has_prompt else "text",
            text,
            ids,
            _labels(ids, answers | (loss == "all")),
            _within(encoding, [(0, len(row.text))]),
            answers,
            None if row.dialect == "implicit prompt" else row.prompt,
            start,
            caveats=tuple(caveats),
            appends_eos=text != row.text,
        )

    def _from_chat(self, row: Row, chat: Chat, is_pair: bool) -> Sample:
        tokenizer, settings, has_prompt = self.tokenizer, self.settings, row.prompt_messages is not None
        loss = "completion" if is_pair else settings.loss_for(row)
        prompt_messages, source, caveats = row.prompt_messages, None, []
        if self._is_trl and row.dialect == "ShareGPT" and (is_pair or loss == "assistant"):
            caveats.append("TRL refuses ShareGPT's shape with this loss; shown with the roles converted.")
        elif self._is_trl and row.as_written:  # TRL renames ShareGPT's keys, but not its roles
            if prompt_messages is not None:
                prompt_messages -= len(chat.messages) - len(row.as_written.messages)
            if len(chat.messages) > len(row.as_written.messages):
                caveats.append("TRL does not read the field “system”: put it among the messages.")
            chat = row.as_written
        if self._is_trl and row.dialect == "UltraFeedback":
            caveats.append(
                "TRL fails on a “prompt” that is text beside conversations; shown is the data without it."
            )
        if settings.in_parts or (self._template and self._template.wants_parts):
            chat = chat.in_parts()
        if self._is_trl and loss == "assistant":
            source = training_template(tokenizer.chat_template or template_for(tokenizer, chat))
            if source is None:
                caveats.append(
                    "TRL refuses loss on the assistant's turns with this template, which has no "
                    "{% generation %} marks; shown is the mask that was meant."
                )
        has_marks = source is not None
        source = source or template_for(tokenizer, chat)
        text, generated = render(tokenizer, chat, template=source)
        encoding = encode_long(tokenizer, text, special_tokens=False)
        ids, pieces = encoding.ids, locate_pieces(tokenizer, chat, text, source)
        spans = answer_spans(self._template, chat, text, encoding, pieces or ()) if self._template else {}
        asked = prompt_messages if has_prompt else max(chat.answer_places, default=0)
        prompt = render(tokenizer, chat.first(asked), True, source).text if asked else None
        start = self._prompt_length(prompt, ids, special_tokens=False) if has_prompt and prompt else 0
        answers = _within(encoding, spans.values())
        # The template may know another role for answers, as Gemma's knows "model".
        if self._template and not chat.answer_places:
            answers = answers_in_ids(self._template, ids)
        content = _within(encoding, [piece.span for piece in pieces or () if piece.span])
        is_completion = np.arange(len(ids)) >= start
        if loss == "assistant":
            mask = _within(encoding, generated) if has_marks else answers
            mask = mask & (is_completion | (not settings.masks_prompt))
        elif loss == "completion" and not has_prompt and not self._is_trl:
            mask = _within(encoding, [*spans.values()][-1:])
        else:
            mask = is_completion | (loss == "all")
            if loss == "completion" and not has_prompt:
                caveats.append("These rows have no completion of their own, so TRL puts loss on everything.")
        if not self._is_trl:
            mask = self._with_trained_parts(mask, ids, answers, content)
            name = TRAINERS[settings.trainer]
            caveats.append(f"{name} is approximated: the model's own template, and our reading of its turns.")
        labels = _labels(ids, mask)
        return Sample(
            row,
            "chat",
            text,
            ids,
            labels,
            content,
            answers & is_completion,
            prompt,
            start,
            chat,
            pieces,
            tuple(caveats),
        )

    def _with_trained_parts(
        self, mask: np.ndarray, ids: np.ndarray, answers: np.ndarray, content: np.ndarray
    ) -> np.ndarray:
        """Axolotl lets a run choose the roles that are trained, and whether the ends of turns are."""
        roles = self.settings.trained_roles
        if roles is not None:
            mask = (mask & ("assistant" in roles)) | (content & ~answers & ("user" in roles))
        if self._template and not self.settings.trains_turn_ends:
            mask = mask & ~np.isin(ids, self._template.turn_ends)
        return mask

    def _prompt_length(self, prompt: str, ids: np.ndarray, special_tokens: bool) -> int:
        return shared_start(encode_long(self.tokenizer, prompt, special_tokens).ids.tolist(), ids.tolist())

    def _from_ids(self, row: Row) -> Sample:
        tokenizer = self.tokenizer
        ids = np.array(row.ids, dtype=np.int64)
        labels = np.array(ids if row.labels is None else row.labels, dtype=np.int64)
        if len(labels) != len(ids) or (self.settings.separate_target and row.labels is not None):
            target = labels[labels != IGNORED_LABEL]
            labels, ids = np.r_[np.full(len(ids), IGNORED_LABEL), target], np.r_[ids, target]
        text = tokenizer.decode(ids[(ids >= 0) & (ids < tokenizer.size)].tolist())
        answers = answers_in_ids(self._template, ids) if self._template else np.zeros(len(ids), dtype=bool)
        return Sample(row, "ids", text, ids, labels, ~np.isin(ids, list(tokenizer.special_ids)), answers)


def chat_sample(tokenizer: Tokenizer, chat: Chat) -> Sample:
    """One conversation under the model's own template, whole, with loss on the assistant's turns."""
    maker = SampleMaker(tokenizer, TrainerSettings("transformers", "assistant"))
    return maker._from_chat(Row("", 1, "", chat), chat, is_pair=False)


def _labels(ids: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return np.where(mask, ids, IGNORED_LABEL)


def _within(encoding: Encoding, spans: Iterable[Span]) -> np.ndarray:
    """True for each token that overlaps one of the spans."""
    inside = np.zeros(len(encoding.ids), dtype=bool)
    for start, stop in spans:
        inside[np.searchsorted(encoding.ends, start, "right") : np.searchsorted(encoding.starts, stop)] = True
    return inside & ~encoding.inserted


def unpadded_length(sample: Sample, tokenizer: Tokenizer, stops: Sequence[int]) -> int:
    """The length without the padding and whitespace at the end. The first stop token there is kept."""
    ids, pad = sample.ids, tokenizer.role_id("pad")
    end = len(ids)
    while end:
        last = int(ids[end - 1])
        if last in stops and last != pad:
            if end < 2 or ids[end - 2] != last:
                break
        elif last != pad and (tokenizer.text(last) or "?").strip():
            break
        end -= 1
    if (
        pad in stops
        and (padded := np.flatnonzero(ids[end:] == pad)).size
        and not (end and ids[end - 1] in stops)
    ):
        return end + int(padded[0]) + 1
    return end
