"""The premium that each language pays over English for the same content, why, and who wins."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tokenloupe.core import notes, progress
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.core.wording import count, listed, percent
from tokenloupe.corpus.batch import Batch
from tokenloupe.corpus.causes import SERIOUS_LOSS, Cause, find_causes, with_main_cause
from tokenloupe.corpus.decision import Decision, Loss, decide
from tokenloupe.corpus.language_names import language_name
from tokenloupe.corpus.names import names_of
from tokenloupe.corpus.parallel import Language, check_parallel, choose_languages, find_languages
from tokenloupe.corpus.pieces import Pieces
from tokenloupe.corpus.results import CorpusResult
from tokenloupe.corpus.tally import Tally
from tokenloupe.corpus.verdict import who_wins_where
from tokenloupe.sources import TokenizerSource

_EXAMPLE_CHARS = 400
_Measured = tuple[CorpusResult, tuple[Cause, ...]]


@dataclass(frozen=True)
class LanguageResult:
    """One language under each tokenizer."""

    code: str
    name: str
    example: str
    tokens: tuple[int, ...]
    premium: tuple[float, ...]
    lost_share: tuple[float, ...]  # of the characters; lost whitespace is not counted
    unknown_tokens: tuple[int, ...]
    bytes: int
    characters: int
    causes: tuple[tuple[Cause, ...], ...]  # they add up to `tokens`
    is_chosen: bool  # English is always measured, but counts in the decision only if it is chosen

    def premium_with_loss(self, index: int) -> str:
        return ", ".join(filter(None, (f"{self.premium[index]:.2f}×", Loss(self.lost_share[index]).brief)))

    def decision(self, names: Sequence[str]) -> Decision:
        return decide(names, self.tokens, list(map(Loss, self.lost_share)), f" on {self.name}")


@dataclass(frozen=True)
class LanguageComparison:
    tokenizers: tuple[str, ...]
    names: tuple[str, ...]
    folder: str
    sentences: int
    verdict: str
    decision: Decision  # on the chosen languages together
    winners: str  # who wins on which
    gini: tuple[float | None, ...]  # of tokens per sentence; None for a single language
    gini_per_byte: tuple[float | None, ...]
    languages: tuple[LanguageResult, ...]  # English first, then from the dearest
    available: tuple[str, ...]  # the codes of all that the folder has
    notes: tuple[str, ...] = ()

    @property
    def fairness(self) -> str:
        ginis = {bar.name: self.gini[bar.index] for bar in self.decision.bars if not bar.loss}
        known = {name: value for name, value in ginis.items() if value is not None}
        if len(known) < 2:
            return ""
        fairest = listed([name for name, value in known.items() if value == min(known.values())])
        among = " of those that lose nothing" if len(known) < len(self.names) else ""
        return f"Fairest{among}: {fairest} (Gini {min(known.values()):.3f})."

    def dearest_for(self, language: LanguageResult) -> int:
        """The tokenizer that it costs most, of those that keep it."""
        return max(range(len(self.names)), key=lambda at: (not language.lost_share[at], language.premium[at]))

    def why(self, language: LanguageResult, index: int) -> str:
        """What the language costs one tokenizer, and the cause of most of the difference from English."""
        name, english = self.names[index], self.languages[0]
        if (lost := language.lost_share[index]) >= SERIOUS_LOSS:
            return f"{name} loses {percent(lost)} of the {language.name} text, so its count is too low."
        if language.code == english.code:
            return f"{name} needs {count(english.tokens[index], 'token')} for English."
        premium = f"{name} needs {language.premium[index]:.2f}× its English tokens for {language.name}."
        if language.premium[index] < 1.05:
            return premium
        own, base = ([cause.tokens for cause in each.causes[index]] for each in (language, english))
        return with_main_cause(premium, own, base)


def gini(costs: Sequence[float]) -> float | None:
    """TokEval's Tokenizer Fairness Gini: the mean difference of all pairs, over twice the mean."""
    if len(costs) < 2 or not any(costs):
        return None
    weighted = sum((2 * rank + 1 - len(costs)) * cost for rank, cost in enumerate(sorted(costs)))
    return max(0, weighted / (len(costs) * sum(costs)))


@notes.kept_in_result
def compare_languages(
    sources: Sequence[TokenizerSource], folder: str, names: Sequence[str] = (), only: Sequence[str] = ()
) -> LanguageComparison:
    """`only` has the codes or English names of the languages to compare; without it, all are."""
    names = names_of(sources, names)
    available = find_languages(folder)
    chosen = choose_languages(available, only, folder)
    languages = list(dict.fromkeys([available[0], *chosen]))
    tokenizers = [source.open() for source in sources]
    pieces = [Pieces(tokenizer) for tokenizer in tokenizers]
    sentences = languages[0].read()[1]
    measured: list[tuple[Language, str, list[_Measured]]] = []
    # A language is encoded as one text, so each core takes a language.
    step = min(os.cpu_count() or 1, 8)
    for start in range(0, len(languages), step):
        group = languages[start : start + step]
        texts = [_read(language, sentences) for language in group]
        by_tokenizer = []
        for place, (tokenizer, known) in enumerate(zip(tokenizers, pieces, strict=True)):
            progress.report("Measuring languages", start + len(group) * place / len(sources), len(languages))
            by_tokenizer.append(_measure(tokenizer, known, texts))
        for language, text, *results in zip(group, texts, *by_tokenizer, strict=True):
            measured.append((language, text[:_EXAMPLE_CHARS], results))

    rows = [_row(*item, english=measured[0][2], is_chosen=item[0] in chosen) for item in measured]
    rows[1:] = sorted(rows[1:], key=lambda row: -sum(row.premium))
    counted = [row for row in rows if row.is_chosen]
    places = range(len(sources))
    decision = _decide(names, counted)
    comparison = LanguageComparison(
        tokenizers=tuple(source.source for source in sources),
        names=names,
        folder=folder,
        sentences=sentences,
        verdict=decision.sentence,
        decision=decision,
        winners="",
        gini=tuple(gini([row.tokens[at] for row in counted]) for at in places),
        gini_per_byte=tuple(gini([row.tokens[at] / max(1, row.bytes) for row in counted]) for at in places),
        languages=tuple(rows),
        available=tuple(language.code for language in available),
    )
    return languages_renamed(comparison, names)


def languages_renamed(comparison: LanguageComparison, names: Sequence[str]) -> LanguageComparison:
    rows = [row for row in comparison.languages if row.is_chosen]
    decision = _decide(names, rows)
    is_contest = len(names) > 1 and len(rows) > 1
    winners = who_wins_where([(row.name, row.decision(names)) for row in rows]) if is_contest else ""
    return replace(
        comparison, names=tuple(names), verdict=decision.sentence, decision=decision, winners=winners
    )


def _read(language: Language, english_sentences: int) -> str:
    text, sentences = language.read()
    check_parallel(language, sentences, english_sentences)
    return text


def _measure(tokenizer: Tokenizer, pieces: Pieces, texts: Sequence[str]) -> list[_Measured]:
    with tokenizer.guard():
        encodings = tokenizer.backend.encode_batch(texts, add_special_tokens=False)
    measured = []
    for text, encoding in zip(texts, encodings, strict=True):
        tally = Tally(tokenizer, pieces)
        tally.add(Batch([text]), [encoding])
        measured.append((tally.result(tokenizer.name, ""), find_causes(tokenizer, pieces, text, encoding)))
    return measured


def _row(
    language: Language, example: str, own: Sequence[_Measured], english: Sequence[_Measured], is_chosen: bool
) -> LanguageResult:
    results = [result for result, _ in own]
    return LanguageResult(
        language.code,
        language_name(language.code),
        example,
        tuple(result.tokens for result in results),
        tuple(
            result.tokens / max(1, base.tokens) for result, (base, _) in zip(results, english, strict=True)
        ),
        tuple((each.lost_characters - each.lost_whitespace) / max(1, each.characters) for each in results),
        tuple(result.unknown_tokens for result in results),
        results[0].bytes,
        results[0].characters,
        tuple(causes for _, causes in own),
        is_chosen,
    )


def _decide(names: Sequence[str], rows: Sequence[LanguageResult]) -> Decision:
    places = range(len(names))
    characters = max(1, sum(row.characters for row in rows))
    return decide(
        names,
        [sum(row.tokens[at] for row in rows) for at in places],
        [Loss(sum(row.lost_share[at] * row.characters for row in rows) / characters) for at in places],
        f" across {len(rows)} languages" if len(rows) > 1 else f" on {rows[0].name}",
    )
