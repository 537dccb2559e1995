"""Churn: words that are not terms, but that the new tokenizer would split differently."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from tokenloupe.core import progress
from tokenloupe.expansion.corpus import Corpus, general_text, split_corpus
from tokenloupe.expansion.edit import Edit
from tokenloupe.expansion.occurrences import counts_as_spaced, ends_word, find_terms, spacing_of

_MAX_WORDS = 100_000
_BATCH = 10_000


@dataclass(frozen=True)
class Resplit:
    text: str
    before: tuple[str, ...]  # labels
    after: tuple[str, ...]
    terms: tuple[str, ...]  # that cause it
    count: int
    is_general: bool  # found in the general text, as opposed to only in the corpus


@dataclass(frozen=True)
class Churn:
    changes: tuple[Resplit, ...]  # those in general text first, then by count
    general_words: int
    general_changed: int  # occurrences, not distinct words
    uses: Counter[int]  # how often each new ID stands within the corpus's words


def find_churn(edit: Edit, corpus: Corpus | None) -> Churn:
    general = split_corpus(general_text())
    in_general = _words(edit, general)
    in_corpus = _words(edit, corpus) if corpus else Counter[str]()
    words = list(dict.fromkeys([*in_general, *(word for word, _ in in_corpus.most_common(_MAX_WORDS))]))
    changes: dict[tuple[str, ...], Resplit] = {}
    uses: Counter[int] = Counter()
    general_changed = 0
    for first in range(0, len(words), _BATCH):
        progress.report("Looking for other words that change", first, len(words))
        batch = words[first : first + _BATCH]
        for word, old, new in zip(
            batch, edit.base.encode_ids(batch), edit.tokenizer.encode_ids(batch), strict=True
        ):
            if old == new:
                continue
            for token_id in new:
                uses[token_id] += in_corpus[word]
            old, new = _trimmed(edit, old), _trimmed(edit, new)
            if _is_only_terms(edit, word):
                continue
            general_changed += in_general[word]
            before, after = tuple(map(edit.base.label, old)), tuple(map(edit.tokenizer.label, new))
            known = changes.get(after)
            terms = tuple(dict.fromkeys(edit.token(i).term for i in new if i >= edit.base.size))
            count = in_general[word] + in_corpus[word] + (known.count if known else 0)
            is_general = word in in_general or bool(known and known.is_general)
            changes[after] = Resplit(word.strip(" .,;:()[]\"'!?"), before, after, terms, count, is_general)
    ranked = sorted(changes.values(), key=lambda change: (not change.is_general, -change.count))
    return Churn(tuple(ranked), general.chunks.total(), general_changed, uses)


def _words(edit: Edit, corpus: Corpus) -> Counter[str]:
    """What stands between spaces, written so that it is tokenized as it is there; and new phrases too."""
    spacing, words = spacing_of(edit.base), Counter[str]()

    def written(before: str, word: str) -> str:
        return ". " + word if counts_as_spaced(before, spacing) else word

    for chunk, count in corpus.chunks.items():
        words[written(chunk[0], chunk[1:])] += count
    text, spelt = corpus.text, ((edit.tokenizer.text(token.id) or "").strip() for token in edit.tokens)
    for match in find_terms(text, (phrase for phrase in spelt if " " in phrase)):
        rest = "" if ends_word(text, match.end()) else text[match.end() : match.end() + 40].split()[0]
        words[written(text[match.start() - 1 : match.start()] or "\n", match[0] + rest)] += 1
    return words


def _trimmed(edit: Edit, ids: list[int]) -> list[int]:
    """Without the punctuation round a word."""
    kept = [at for at, i in enumerate(ids) if i >= edit.base.size or _has_letters(edit, [i])]
    return ids[kept[0] : kept[-1] + 1] if kept else ids


def _has_letters(edit: Edit, ids: Iterable[int]) -> bool:
    raw = edit.tokenizer.bytes_of(ids)
    return any(char.isalnum() or char == "\ufffd" for char in raw.decode(errors="replace"))


def _is_only_terms(edit: Edit, word: str) -> bool:
    """Whether every new token in it is a term that stands whole: the change that was asked for."""
    encoding = edit.tokenizer.encode(word)
    spans = zip(encoding.ids.tolist(), encoding.starts.tolist(), encoding.ends.tolist(), strict=True)
    new = [(edit.token(i), start, end) for i, start, end in spans if i >= edit.base.size]
    return bool(new) and all(
        token.role != "helper" and ends_word(word, end) and (start == 0 or ends_word(word, start))
        for token, start, end in new
    )
