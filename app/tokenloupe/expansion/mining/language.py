"""A language's pieces, learnt on its script and no other, and the most that they can save."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.display import show_token
from tokenloupe.core.floor import measure_floor
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.expansion.corpus import Corpus, even_sample
from tokenloupe.expansion.edit import VocabularyEdit, edit_tokenizer
from tokenloupe.expansion.edit.scripts import LATIN, main_scripts, marks_of, script_of
from tokenloupe.expansion.mining.candidates import Candidate, Limit, Mined, corpus_tokens
from tokenloupe.expansion.mining.continued import continue_training, pre_tokens
from tokenloupe.expansion.mining.pairs import Pair, PairMerger
from tokenloupe.expansion.recipe import Language, Term

_WORTH_LIFTING = 0.05  # of the tokens; for less, llama.cpp is not given up
_FEW_CUTS = 0.02
_ROWS_COMPARED, _NEARLY = 2000, 0.99
_MEASURED_CHARS = 30_000
_DAMPING = (
    0.85  # a pair that stands in five words carries over to new text better than one word said five times
)
_SCALE = 100  # of the damped counts, which must be whole
_LONGEST_WORD = 192  # bytes
_BUDGETS_MEASURED = (0, 10, 30, 100, 300, 1000, 2000, 4000, 8000, 16_000, 32_000)


def mine_language(base: Tokenizer, corpus: Corpus, rows: int, lifts: bool) -> Mined:
    """No initialiser is chosen on trial lines here, so those are mined too."""
    corpus = replace(corpus, mining=corpus.training)
    limit = _limit(base, corpus)
    is_lifted = lifts and limit.lifted is not None
    language = Language(tuple(filter(marks_of, limit.scripts)) if is_lifted else ())
    start = VocabularyEdit(base, language=language).build()
    is_wanted = _is_in_script(base, corpus, limit.scripts)
    found = tuple(each for each in continue_training(start, corpus, rows, is_wanted) if each.rows <= rows)
    tokens = corpus_tokens(base, corpus)
    mined = Mined(found, tokens, len(corpus.mining), len(corpus.held_out), (), language, limit)
    if base.family == "byte-level BPE" and not base.spelling.word_end and LATIN not in limit.scripts:
        pieces, merges = _train_afresh(start, corpus, rows, is_wanted)
        afresh = replace(mined, candidates=tuple(pieces), language=replace(language, merges=merges))
        # A tokenizer that knows the script well has better merges than a corpus of this size can give.
        theirs, ours = (_saved(base, each.up_to(_ROWS_COMPARED), corpus.mining) for each in (mined, afresh))
        mined = afresh if ours > _NEARLY * theirs else mined
    savings = np.diff(np.rint(tokens * _shares_saved(base, corpus, mined))).astype(int).tolist()
    pairs = zip(mined.candidates, savings, strict=True)
    return replace(mined, candidates=tuple(replace(each, saving=saving) for each, saving in pairs))


def _limit(base: Tokenizer, corpus: Corpus) -> Limit:
    sample = even_sample(corpus.mining)
    scripts, floor = main_scripts(sample), measure_floor(base, sample)
    today = 1 - floor.pre_tokens / max(1, floor.tokens)
    if floor.cut_words <= _FEW_CUTS * floor.tokens:
        return Limit(today, None, (), scripts)
    lifted = VocabularyEdit(base, language=Language(scripts)).build()
    after = 1 - measure_floor(lifted, sample).pre_tokens / floor.tokens
    return Limit(today, after if after > today + _WORTH_LIFTING else None, floor.example, scripts)


def _is_in_script(base: Tokenizer, corpus: Corpus, scripts: tuple[str, ...]) -> Callable[[str], bool]:
    """Whether a piece can occur only in these scripts. Two bytes of a character tell its script."""
    if LATIN in scripts:
        return bool
    starts = {char.encode()[:2] for char in set(corpus.text) if script_of(char) in scripts}

    def has_start(piece: str) -> bool:
        raw = base.spelling.to_bytes(piece)
        return any(raw[at : at + 2] in starts for at in range(len(raw) - 1))

    return has_start


def _train_afresh(
    base: Tokenizer, corpus: Corpus, rows: int, is_wanted: Callable[[str], bool]
) -> tuple[list[Candidate], tuple[Pair, ...]]:
    """BPE from single bytes. A piece that the vocabulary has already costs no row."""

    def join(left: str, right: str) -> str | None:
        raw = base.spelling.to_bytes(left + right)
        is_whole = raw.decode(errors="ignore").encode() == raw
        begins_character = raw[0] >= 0xE0 and raw.decode(errors="replace") == "\ufffd"
        is_spelt = all(base.backend.token_to_id(byte) is not None for byte in left + right)
        return (
            left + right if (is_whole or begins_character) and is_spelt and is_wanted(left + right) else None
        )

    counts = pre_tokens(base, corpus)
    words = {tuple(w[:_LONGEST_WORD]): round(_SCALE * n**_DAMPING) for w, n in counts.items() if is_wanted(w)}
    found, merges = dict[str, Candidate](), list[Pair]()
    for pair, piece, count in PairMerger(words, join).merges(min_count=_SCALE + 1):
        progress.report("Training the tokenizer", len(found), rows)
        if len(found) == rows:
            break
        merges.append(pair)
        if base.backend.token_to_id(piece) is None and piece not in found:
            label = show_token(base.spelling.to_bytes(piece))
            split = tuple(base.label(token.id) for token in base.backend.model.tokenize(piece))
            found[piece] = Candidate(
                Term(piece, "piece"), label, split, round(count / _SCALE), 0, len(found) + 1
            )
    return list(found.values()), tuple(merges)


def _shares_saved(base: Tokenizer, corpus: Corpus, mined: Mined) -> np.ndarray:
    """With the first 0, 1, 2… pieces. A few budgets are measured, on held-out lines if there are any."""
    rows = [0, *(each.rows for each in mined.candidates)]
    budgets = [budget for budget in _BUDGETS_MEASURED if budget < rows[-1]] + rows[-1:]
    saved = []
    for done, budget in enumerate(budgets):
        progress.report("Measuring what each budget saves", done, len(budgets))
        saved.append(_saved(base, mined.up_to(budget), corpus.held_out or corpus.mining))
    return np.interp(np.log1p(rows), np.log1p(budgets), saved)


def _saved(base: Tokenizer, mined: Mined, documents: Sequence[str]) -> float:
    with progress.quietly():
        edit = edit_tokenizer(base, [each.term for each in mined.candidates], language=mined.language)
    return edit.share_saved(even_sample(documents, _MEASURED_CHARS)) or 0
