"""Going on with the tokenizer's own training, which finds parts of words as well as whole ones."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping

from tokenloupe.core import progress
from tokenloupe.core.display import show_token
from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.expansion.corpus import Corpus
from tokenloupe.expansion.edit import Form, Refused, VocabularyEdit, problem_with
from tokenloupe.expansion.edit.forms import model_words
from tokenloupe.expansion.mining.candidates import Candidate
from tokenloupe.expansion.mining.pairs import PairMerger
from tokenloupe.expansion.occurrences import counts_as_spaced, spacing_of
from tokenloupe.expansion.recipe import MAX_TERM_CHARS, Term

Run = tuple[str, ...]
Found = tuple[str, int, int]  # a piece, how often it stands, and the tokens that it saves

_MAX_CHUNKS = 60_000
_MAX_RUN = 48
_MAX_PIECES_JOINED = 8
_SEEDS_PER_PIECE = 8
_KEPT_PER_ROUND = 0.7


def continue_training(
    base: Tokenizer, corpus: Corpus, limit: int, is_wanted: Callable[[str], bool] = bool
) -> list[Candidate]:
    if base.algorithm not in ("BPE", "Unigram"):
        cause = f"A {base.algorithm} tokenizer keeps no merges or scores to go on from."
        raise InputError(base.name, cause, "Mine words instead.")
    runs, draft, chosen = _runs(base, corpus), VocabularyEdit(base), list[Candidate]()

    def is_new(piece: str) -> bool:
        usable = len(piece) <= MAX_TERM_CHARS and piece == piece.strip() and not problem_with(piece)
        return usable and base.backend.token_to_id(piece) is None and is_wanted(piece)

    found = _bpe(base, runs, is_new) if base.algorithm == "BPE" else _unigram(runs, limit, is_new)
    for piece, count, saving in found:
        progress.report("Training the tokenizer", len(chosen), limit)
        rows, form = draft.rows, Form(piece, "piece")
        try:
            draft.add(form)
        except Refused:
            continue
        if draft.rows > rows:
            label, split = (
                show_token(base.spelling.to_bytes(piece)),
                tuple(map(base.label, draft.old_ids(form))),
            )
            chosen.append(Candidate(Term(piece, "piece"), label, split, count, saving, draft.rows))
        if len(chosen) == limit:
            break
    return chosen


def pre_tokens(base: Tokenizer, corpus: Corpus) -> Counter[str]:
    """The strings of the corpus that reach the tokenizer's model."""
    words: Counter[str] = Counter()
    spacing = spacing_of(base)
    for number, (chunk, count) in enumerate(corpus.chunks.most_common(_MAX_CHUNKS)):
        if number % 2000 == 0:
            progress.report("Splitting the corpus", number, min(_MAX_CHUNKS, len(corpus.chunks)))
        form = Form(chunk[1:], "spaced" if counts_as_spaced(chunk[0], spacing) else "bare")
        for word in model_words(base, form):
            words[word] += count
    return words


def _runs(base: Tokenizer, corpus: Corpus) -> Counter[Run]:
    """The corpus as the model splits it today, cut at unknown characters and fallback bytes."""
    runs: Counter[Run] = Counter()
    for word, count in pre_tokens(base, corpus).items():
        run: list[str] = []
        for token in base.backend.model.tokenize(word):
            is_stand_in = token.id == base.unknown_id or (
                token.value.startswith("<0x") and token.value not in word
            )
            if is_stand_in or len(run) == _MAX_RUN:
                runs[tuple(run)] += count
                run = []
            if not is_stand_in:
                run.append(token.value)
        runs[tuple(run)] += count
    return Counter({run: count for run, count in runs.items() if len(run) > 1})


def _bpe(base: Tokenizer, runs: Mapping[Run, int], is_new: Callable[[str], bool]) -> Iterator[Found]:
    def join(left: str, right: str) -> str | None:
        piece = left + right.removeprefix(base.spelling.continuation)
        return piece if is_new(piece) else None

    return ((piece, count, count) for _, piece, count in PairMerger(runs, join).merges())


def _unigram(runs: Mapping[Run, int], limit: int, is_new: Callable[[str], bool]) -> Iterator[Found]:
    """As Unigram trains: seed too many pieces, then segment and prune the least missed, in rounds."""
    seeds: Counter[Run] = Counter()
    for run, count in runs.items():
        for first in range(len(run) - 1):
            for stop in range(first + 2, min(len(run), first + _MAX_PIECES_JOINED) + 1):
                seeds[run[first:stop]] += count
    ranked = sorted(
        (s for s, count in seeds.items() if count > 1), key=lambda s: (-seeds[s] * (len(s) - 1), s)
    )
    kept = {seed for seed in ranked[: _SEEDS_PER_PIECE * limit + 100] if is_new("".join(seed))}
    while True:
        progress.report("Pruning pieces")
        used: Counter[Run] = Counter()
        for run, count in runs.items():
            for part in _segment(run, kept):
                used[part] += count
        kept = {part for part in used if len(part) > 1}
        if len(kept) <= limit:
            break
        missed = {part: used[part] * (len(_segment(part, kept, whole=False)) - 1) for part in kept}
        ranked = sorted(kept, key=lambda part: (-missed[part], part))
        kept = set(ranked[: max(limit, int(len(kept) * _KEPT_PER_ROUND))])
    for part in sorted(kept, key=lambda part: (-used[part] * (len(part) - 1), part)):
        yield "".join(part), used[part], used[part] * (len(part) - 1)


def _segment(run: Run, pieces: Collection[Run], whole: bool = True) -> list[Run]:
    """Viterbi, with the preference for long pieces that their scores will have."""
    best: list[tuple[int, list[Run]]] = [(0, [])]
    for stop in range(1, len(run) + 1):
        score, path = best[-1][0], [*best[-1][1], run[stop - 1 : stop]]
        for first in range(max(0, stop - _MAX_PIECES_JOINED), stop - 1):
            if (part := run[first:stop]) in pieces and (whole or len(part) < len(run)):
                gained = best[first][0] + sum(map(len, part)) ** 2
                if gained > score:
                    score, path = gained, [*best[first][1], part]
        best.append((score, path))
    return best[-1][1]
