"""Any input as a training sample: IDs, and which of them carry loss."""

import random
from dataclasses import replace

import numpy as np

from tokenloupe.behaviour.inputs import Request, SampleAt
from tokenloupe.behaviour.models import Model, Pair
from tokenloupe.compare.comparison import check_text
from tokenloupe.conversation.long_text import encode_long
from tokenloupe.conversation.run_files import read_settings
from tokenloupe.conversation.samples import Sample, SampleMaker, chat_sample
from tokenloupe.conversation.training_data import placed_rows, with_run_field
from tokenloupe.core import notes, wording
from tokenloupe.core.chat import Chat
from tokenloupe.core.errors import InputError
from tokenloupe.core.special_ids import is_control, prefix_of
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.data import Row


def sample_of(pair: Pair, request: Request) -> tuple[Sample, str]:
    """The model's sample and, for a row of data, the rules by which it was prepared."""
    given, model = request.given, pair.model
    if isinstance(given, Chat):
        sample = chat_sample(with_template(model, pair.other), given)
        return (sample if sample.loss.any() else replace(sample, labels=sample.ids)), ""
    if isinstance(given, str):
        return text_sample(model, given, request.special_tokens), ""
    data = TrainingData(pair, given)
    row = data.row(given.place)
    sample = data.sample(row, given.place)
    notes.note(*sample.caveats)
    if row.rejected:
        notes.note("Of a preference pair, the chosen answer is shown.")
    if sample.kept != slice(0, len(sample.ids)):
        lost = len(sample.ids) - len(sample.ids[sample.kept])
        notes.note(f"The trainer cuts off {wording.count(lost, 'token')} of this sample; they are grey.")
    return sample, data.maker.settings.describe(row)


def text_sample(model: Model, text: str, special_tokens: bool) -> Sample:
    check_text(text)
    ids = encode_long(model.tokenizer, text, special_tokens).ids
    if not len(ids):
        raise InputError("The text", "It has no tokens.", "Give a few words or more.")
    if (bos := prefix_of(model.tokenizer)) not in (None, ids[0]):
        notes.note(
            f"{model.name}: It is used to {model.tokenizer.label(bos or 0)} before a text, "
            "and may do badly without special tokens."
        )
    return Sample(Row("", 1, text), "text", text, ids, ids, np.ones(len(ids), bool), np.zeros(len(ids), bool))


def with_template(model: Model, other: Model | None) -> Tokenizer:
    """The model's tokenizer; one without a chat template borrows the other model's."""
    own = model.tokenizer
    if own.chat_template or not (other and other.tokenizer.chat_template):
        return own
    notes.note(f"{model.name}: It has no chat template, so it reads {other.name}'s.")
    named = {key: value for key, value in other.tokenizer.config.items() if key.endswith("_token")}
    config = own.config | named | {"chat_template": other.tokenizer.chat_template}
    return Tokenizer(own.name, own.spec_json, config=config)


class TrainingData:
    """Rows as Doctor numbers them, prepared by the run's own settings."""

    def __init__(self, pair: Pair, given: SampleAt) -> None:
        settings = read_settings(pair.model.source).given(None, given.loss, None)
        self.source = with_run_field(given.data, settings)
        first = self.row(0)
        tokenizer = with_template(pair.model, pair.other) if first.chat else pair.model.tokenizer
        self.maker = SampleMaker(tokenizer, settings.for_data(first, guess_trainer=True))

    def row(self, wanted: int) -> Row:
        place = -1
        for place, row in placed_rows(self.source):
            if place == wanted:
                return row
        cause = f"It has {wording.count(place + 1, 'sample')}, so there is no sample {wanted + 1:,}."
        raise InputError(self.source.path, cause, "Choose another.")

    def some_rows(self, most: int) -> tuple[list[tuple[int, Row]], int]:
        """All rows if they are few, else the same random ones each time; and how many there are."""
        draw = random.Random(0)
        chosen: list[tuple[int, Row]] = []
        place = 0
        for place, row in placed_rows(self.source):
            if place < most:
                chosen.append((place, row))
            elif (slot := draw.randrange(place + 1)) < most:
                chosen[slot] = place, row
        return sorted(chosen, key=lambda each: each[0]), place + 1

    def sample(self, row: Row, place: int) -> Sample:
        return self.maker.samples(row, place)[0]


def kept_loss(sample: Sample) -> np.ndarray:
    """Tokens that the trainer cuts off carry no loss."""
    loss = np.zeros(len(sample.ids), dtype=bool)
    loss[sample.kept] = sample.loss[sample.kept]
    return loss


def answer_places(sample: Sample, tokenizer: Tokenizer) -> tuple[np.ndarray, np.ndarray]:
    """Where each answer starts, and where its stop token stands or is due. A plain text has no answer."""
    is_masked = sample.kind == "ids" and not sample.answers.any()
    inside = sample.loss if is_masked else sample.answers
    runs = np.flatnonzero(np.diff(inside, prepend=False, append=False)).reshape(-1, 2)
    runs = runs[runs[:, 0] > 0]
    ends = []
    for start, stop in runs.tolist():
        closing = stop
        for place in range(stop - 1, start - 1, -1):  # back over padding and blanks, to the first marker
            token_id = int(sample.ids[place])
            if not is_control(tokenizer, token_id) and (tokenizer.text(token_id) or "?").strip():
                break
            if is_control(tokenizer, token_id) and (closing == stop or token_id == sample.ids[closing]):
                closing = place
        ends.append(closing)
    return runs[:, 0], np.array(ends, dtype=np.int64)
