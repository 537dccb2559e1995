"""What a model does: its surprise at each token, its answers, and its worst training samples."""

import os
from collections.abc import Sequence

from tokenloupe.behaviour.answers import MAX_NEW_TOKENS, Answer, Answers, answer
from tokenloupe.behaviour.inputs import Input, Request, SampleAt
from tokenloupe.behaviour.ranking import MAX_SAMPLES, Ranking, rank
from tokenloupe.behaviour.results import ScoredToken, Surprise
from tokenloupe.behaviour.scoring import score
from tokenloupe.conversation.settings import Loss
from tokenloupe.core.chat import Chat, Message
from tokenloupe.core.downloads import same_commits
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.data.chats import parse_chat
from tokenloupe.formats.loading import Source

__all__ = [
    "Answer",
    "Answers",
    "Ranking",
    "ScoredToken",
    "Surprise",
    "rank_samples",
    "surprise",
    "write_answers",
]

Messages = Chat | Sequence[Message]


@same_commits()
def surprise(
    model: Source,
    text: str | None = None,
    *,
    messages: Messages | None = None,
    data: Source | None = None,
    sample: int = 0,
    against: Source | None = None,
    loss: Loss | None = None,
    special_tokens: bool = False,
) -> Surprise:
    """The bits that each token costs the model, and how far its prediction lies from another model's.

    Give one of `text`, `messages`, or `data` with the place of a `sample`, from 0. `against` defaults to the
    model's base, if that is on this machine; "" runs the model alone.
    """
    return score(_request(model, _input(text, messages, data, sample, loss), against, special_tokens))


@same_commits()
def write_answers(
    model: Source,
    text: str | None = None,
    *,
    messages: Messages | None = None,
    data: Source | None = None,
    sample: int = 0,
    against: Source | None = None,
    special_tokens: bool = False,
    max_new_tokens: int = MAX_NEW_TOKENS,
) -> Answers:
    """What both models write, and why each ended. The arguments are those of `surprise`."""
    if max_new_tokens < 1:
        raise ValueError("max_new_tokens is at least 1")
    given = _input(text, messages, data, sample, None)
    return answer(_request(model, given, against, special_tokens), max_new_tokens)


@same_commits()
def rank_samples(
    model: Source,
    data: Source,
    *,
    against: Source | None = None,
    loss: Loss | None = None,
    limit: int = MAX_SAMPLES,
) -> Ranking:
    """The samples and tokens on which the model is worst, among `limit` rows drawn from all the data."""
    if limit < 1:
        raise ValueError("limit is at least 1")
    return rank(_request(model, SampleAt(DataSource.of(data), loss=loss), against), limit)


def _input(
    text: str | None, messages: Messages | None, data: Source | None, sample: int, loss: Loss | None
) -> Input:
    if sum(each is not None for each in (text, messages, data)) != 1:
        raise ValueError("give one of text, messages and data")
    if data is not None:
        return SampleAt(DataSource.of(data), sample, loss)
    if messages is None:
        return text or ""
    return messages if isinstance(messages, Chat) else parse_chat(Chat(tuple(messages)).as_json())


def _request(model: Source, given: Input, against: Source | None, special_tokens: bool = False) -> Request:
    return Request(os.fspath(model), given, None if against is None else os.fspath(against), special_tokens)
