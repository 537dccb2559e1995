"""What the model is asked about a term. The questions that judge a row are never those that train it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile

from tokenloupe.conversation.render import render_chat
from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.expansion.edit import Form

CHAT_QUESTIONS = ("What is {}?", "Give me one fact about {}.")
PLAIN_QUESTIONS = ("The term {} refers to", "The main thing to know about {} is")
_RELATIVES_ASKED, _RELATIVES_TAUGHT = 2, 6
_CHAT_PRACTICE = (
    "Explain {} briefly.",
    "How does {} work?",
    "Where would I come across {}?",
    "Why does {} matter?",
    "What are the main features of {}?",
    "Is {} common?",
    "Who should know about {}, and why?",
    "What is {} similar to?",
    "Write a sentence with {} in it.",
    "What problems come with {}?",
    "Describe {} to a beginner.",
    "What do people use {} for?",
    "What are the parts of {}?",
    "What is the history of {}?",
    "How do I deal with {}?",
    "List three things to do with {}.",
    "Where does {} come from?",
    "How can I recognise {}?",
    "Is {} good or bad?",
    "What kinds of {} are there?",
    "Which field does {} belong to?",
    "Can you give an example of {}?",
)
_PLAIN_PRACTICE = (
    "In short, {}",
    "Q: What does {} mean?\nA:",
    "We looked at {}",
    "An example of {}",
    "Today's topic is {}.",
    "It was {}",
    "A report on the {}",
    "Unlike {},",
    "They asked about {}, and",
    "Notes on {}:",
    "With {}",
    "There is no {}",
)
SENTENCES = ("This page is about {} and what it means.", "She had never heard of {} before last week.")
_PRACTICE_SENTENCES = (
    "The {} was mentioned twice in the report.",
    "What is {}?",
    "{}",
    "We know a great deal about {}, but not everything.",
    "A history of {} and related things",
    "It is often confused with {}.",
    "They say that {} is a common example.",
    "No sign of {} was found on the left.",
    "He gave a short talk on {} in the morning.",
    "Is {} the right word here?",
    "Both {} and the others are listed below.",
    "You can use {} for this.",
)


@dataclass(frozen=True)
class Subject:
    """A term to ask about."""

    term: str
    forms: Mapping[Form, int]  # its own first
    is_described: bool = False
    passages: Sequence[str] = ()  # of the user's corpus
    # Other words, each with the term's token that it holds. Invented ones train, and do not judge.
    relatives: Mapping[str, int] = field(default_factory=dict)
    invented: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Prompt:
    question: str  # as a person reads it
    text: str  # as the model reads it
    lead: tuple[int, ...] | None  # the IDs before it; None for an encoder's own special tokens
    opening: tuple[int, ...] = ()  # the IDs that it shares with all prompts of its kind
    relative: str = ""  # the word that it is about, if not the term


class Prompter:
    """`start` is the ID before a decoder's document, and None for an encoder."""

    def __init__(self, old: Tokenizer, new: Tokenizer, start: int | None) -> None:
        self._old = old
        self._new = new
        self._start = start

    @cached_property
    def _chat_opening(self) -> tuple[int, ...] | None:
        """None without a template that works."""
        with suppress(InputError):
            first, second = self._old.encode_ids([self._rendered("One"), self._rendered("Two")])
            if self._start is not None and first != second:
                shared = takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))
                return tuple(token_id for token_id, _ in shared)[:-1]
        return None

    def _rendered(self, question: str) -> str:
        return render_chat(self._old, [{"role": "user", "content": question}], add_generation_prompt=True)

    def plain(self, text: str) -> Prompt:
        return Prompt(text, text, None if self._start is None else (self._start,))

    def questions(self, subject: Subject) -> list[Prompt]:
        """None if no wording makes the tokenizer use the term's token, as with a part of a character."""
        is_chat = self._chat_opening is not None
        frames = SENTENCES if self._start is None else CHAT_QUESTIONS if is_chat else PLAIN_QUESTIONS
        own = next(iter(subject.forms.items()))
        found = [prompt for frame in frames for prompt in self._holding(frame, *own, is_chat)]
        found = found or [self.plain(text) for text in subject.passages[:1]]
        for word, token_id in list(subject.relatives.items())[:_RELATIVES_ASKED] if found else ():
            found += [
                replace(p, relative=word) for p in self._holding(frames[0], Form(word), token_id, is_chat)
            ]
        return found

    def practice(self, subject: Subject, count: int) -> list[Prompt]:
        """Two in three go through the chat template, and every form of the term has its turn.

        A third as many again are about its relatives, without which its helpers would never be trained.
        """
        forms, found = list(subject.forms.items()), []
        words = [*subject.relatives.items(), *subject.invented.items()]
        relatives = [(Form(word), token_id) for word, token_id in words[:_RELATIVES_TAUGHT]]
        used = [0, 0]  # frames without the template, and with it
        for turn in range(count + count // 3 * bool(relatives)):
            is_chat = self._chat_opening is not None and turn % 3 < 2
            frames = (
                _PRACTICE_SENTENCES if self._start is None else _CHAT_PRACTICE if is_chat else _PLAIN_PRACTICE
            )
            frame = frames[used[is_chat] % len(frames)]
            used[is_chat] += 1
            form = forms[1 + turn // 4 % (len(forms) - 1)] if turn % 4 == 3 and len(forms) > 1 else forms[0]
            form = form if turn < count else relatives[(turn - count) % len(relatives)]
            found += self._holding(frame, *form, is_chat)
        return found

    def _holding(self, frame: str, form: Form, token_id: int, is_chat: bool) -> list[Prompt]:
        """The frame, filled in the first way that gives the token."""
        text = (self._new.text(token_id) or "").strip() if form.place == "piece" else form.text
        spaced, bare = frame.replace("{}", text), frame.replace(" {}", "\n{}").replace("{}", text)
        for question in (spaced, bare, frame.replace("{}", f"({text})")):
            if token_id in self._new.encode_ids([question])[0]:
                if is_chat:
                    return [Prompt(question, self._rendered(question), (), self._chat_opening or ())]
                return [self.plain(question)]
        return []
