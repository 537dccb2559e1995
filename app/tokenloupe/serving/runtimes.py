"""Giving the same texts to each program that may serve a model, and comparing its IDs with training's."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Literal

import tokenizers

from tokenloupe.core import progress, wording
from tokenloupe.core.errors import InputError, blame
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.formats.tokenizers.finding import USUAL_NAMES
from tokenloupe.formats.tokenizers.sniffing import sniff
from tokenloupe.formats.writer import model_folder
from tokenloupe.serving.llama_cpp import LlamaCpp

Status = Literal["same", "differs", "not-checked"]
# The place of the first text that a program reads otherwise than a tokenizer, with both lists of IDs.
Difference = tuple[int, list[int], list[int]]
Compare = Callable[[Tokenizer, Sequence[str]], Iterator[Difference]]
Opener = Callable[[str], AbstractContextManager[Compare]]

LLAMA_CPP = "llama.cpp"
_MOST_INHERITED = 8  # differences that are looked at before the rest are taken to be the original's too


class NotChecked(Exception):
    """A runtime could not be checked. The message says why, as the end of a sentence."""


@dataclass(frozen=True)
class Runtime:
    name: str
    status: Status
    texts: int = 0  # that were compared
    reason: str = ""  # why it was not checked, or cannot load the model
    text: str | None = None  # on which it differs
    expected: tuple[int, ...] = ()
    found: tuple[int, ...] = ()
    is_inherited: bool = False  # it differs on that text for the original too

    @property
    def is_fault(self) -> bool:
        return self.status == "differs" and not self.is_inherited

    @property
    def summary(self) -> str:
        if self.status == "same":
            return f"same IDs, on {wording.count(self.texts, 'text')}"
        if self.status == "not-checked":
            return f"not checked, because {self.reason}"
        if self.text is None:
            return f"differs: {self.reason}"
        return f"differs{', as for the original' * self.is_inherited}, on this text: “{self.text}”"


def check_runtimes(
    model: str, trained: Tokenizer, texts: Sequence[str], original: str, llama_cpp: LlamaCpp | None
) -> tuple[Runtime, ...]:
    """`trained` gives the IDs that the rows of `model`, a copy of `original`, were made for."""
    openers: dict[str, Opener] = {
        "tokenizers": _tokenizers,
        "transformers": _transformers,
        "SentencePiece": _sentencepiece,
        LLAMA_CPP: partial(_converted, llama_cpp),
    }
    return tuple(
        check_runtime(name, opener, model, trained, texts, original) for name, opener in openers.items()
    )


def check_runtime(
    name: str, opener: Opener, model: str, trained: Tokenizer, texts: Sequence[str], original: str = ""
) -> Runtime:
    progress.report(f"Checking the IDs in {name}")
    try:
        with opener(model) as compare:
            found = list(islice(compare(trained, texts), _MOST_INHERITED if original else 1))
    except NotChecked as reason:
        return Runtime(name, "not-checked", reason=str(reason))
    except InputError as error:
        if original and _old_differences(opener, original, texts[:1]) is None:
            return Runtime(name, "not-checked", reason=f"it cannot read the original either. {error.cause}")
        return Runtime(name, "differs", reason=error.cause)
    if not found:
        return Runtime(name, "same", len(texts))
    old = None
    if original:
        old_texts = [_with_old_markers(texts[at], trained, load_tokenizer(original)) for at, _, _ in found]
        old = _old_differences(opener, original, old_texts)
    place = next((place for place in range(len(found)) if place not in (old or ())), None)
    at, expected, ids = found[place or 0]
    return Runtime(name, "differs", len(texts), "", texts[at], tuple(expected), tuple(ids), place is None)


def _with_old_markers(text: str, new: Tokenizer, old: Tokenizer) -> str:
    """To see whether a program treats the original's own markers in the same way."""
    stand_in = old.role_token("eos") or old.role_token("sep") or ""
    for token_id in new.special_ids:
        if (marker := new.piece(token_id) or "") != old.piece(token_id):
            text = text.replace(marker, stand_in)
    return text


def _old_differences(opener: Opener, original: str, texts: Sequence[str]) -> set[int] | None:
    """None if the program cannot read the original."""
    try:
        with opener(original) as compare:
            tokenizer = load_tokenizer(original)
            return {at for at, text in enumerate(texts) if any(compare(tokenizer, [text]))}
    except NotChecked:
        return set()
    except InputError:
        return None


def one_by_one(encode: Callable[[list[str]], list[list[int]]]) -> Compare:
    def compare(tokenizer: Tokenizer, texts: Sequence[str]) -> Iterator[Difference]:
        pairs = enumerate(zip(tokenizer.encode_ids(texts), encode(list(texts)), strict=True))
        return ((at, expected, found) for at, (expected, found) in pairs if expected != found)

    return compare


@contextmanager
def _tokenizers(model: str) -> Iterator[Compare]:
    if not (path := model_folder(model) / "tokenizer.json").is_file():
        raise NotChecked("the model has no tokenizer.json")
    with blame(path, "tokenizers cannot load it", ""):
        loaded = tokenizers.Tokenizer.from_file(str(path))
    loaded.no_truncation()
    loaded.no_padding()
    yield one_by_one(
        lambda texts: [each.ids for each in loaded.encode_batch(texts, add_special_tokens=False)]
    )


@contextmanager
def _transformers(model: str) -> Iterator[Compare]:
    from tokenloupe.inference.auto_tokenizer import load_auto_tokenizer

    yield one_by_one(load_auto_tokenizer(model).encode_ids)


@contextmanager
def _sentencepiece(model: str) -> Iterator[Compare]:
    from sentencepiece import SentencePieceProcessor

    paths = (model_folder(model) / name for name in USUAL_NAMES)
    if not (path := next((p for p in paths if p.is_file() and sniff(p) == "sentencepiece"), None)):
        raise NotChecked("the model has no SentencePiece file")
    with blame(path, "SentencePiece cannot load it", ""):
        loaded = SentencePieceProcessor(model_file=str(path))

    def compare(tokenizer: Tokenizer, texts: Sequence[str]) -> Iterator[Difference]:
        # XLM-R and its kin add one to SentencePiece's IDs. Markers are split off before it gets a text.
        middle = loaded.vocab_size() // 2
        shift = (tokenizer.backend.token_to_id(loaded.id_to_piece(middle)) or middle) - middle
        unknown = {loaded.unk_id(): tokenizer.unknown_id or 0}
        found = one_by_one(
            lambda texts: [[unknown.get(i, i + shift) for i in ids] for ids in loaded.encode(texts)]
        )
        markers = tokenizer.special_ids - {tokenizer.unknown_id}
        return (each for each in found(tokenizer, texts) if markers.isdisjoint(each[1]))

    yield compare


@contextmanager
def _converted(llama_cpp: LlamaCpp | None, model: str) -> Iterator[Compare]:
    if llama_cpp is None:
        raise NotChecked("no checkout of llama.cpp was given")
    with (
        tempfile.TemporaryDirectory() as folder,
        in_llama_cpp(llama_cpp, str(Path(folder, "ids.gguf"))) as compare,
    ):
        llama_cpp.convert(model_folder(model), Path(folder, "ids.gguf"), "--vocab-only")
        yield compare


@contextmanager
def in_llama_cpp(llama_cpp: LlamaCpp, gguf: str) -> Iterator[Compare]:
    """Each call loads the vocabulary, so the texts go in together, and are halved to find a difference."""
    if llama_cpp.tokenize_program is None:
        raise NotChecked("llama-tokenize is neither built in the checkout nor on the PATH")

    def compare(tokenizer: Tokenizer, texts: Sequence[str], first: int = 0) -> Iterator[Difference]:
        joined = "\n".join(texts)
        expected, found = tokenizer.encode_ids([joined])[0], llama_cpp.tokenize(Path(gguf), joined)
        if expected != found and len(texts) == 1:
            yield first, expected, found
        elif expected != found:
            half = len(texts) // 2
            yield from compare(tokenizer, texts[:half], first)
            yield from compare(tokenizer, texts[half:], first + half)

    yield compare
