"""The original against its expansion, on text that neither mining nor training saw."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tokenloupe.core import notes, progress
from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer, check_encodable
from tokenloupe.expansion.corpus import MIN_DOCUMENTS_TO_SPLIT, everyday_english, general_text, read_corpus
from tokenloupe.expansion.evaluation import trained
from tokenloupe.expansion.evaluation.results import Evaluation, ModelResult, Retrieval, TokenResult
from tokenloupe.expansion.evaluation.statistics import paired_change, ratio_interval
from tokenloupe.expansion.evaluation.verdict import judged
from tokenloupe.expansion.old_rows import old_rows
from tokenloupe.expansion.order import DEFAULT_BUDGET
from tokenloupe.expansion.pair import Continued, Pair, open_pair
from tokenloupe.expansion.passages import cut
from tokenloupe.expansion.reshaping.results import UNTAUGHT
from tokenloupe.expansion.reshaping.transplanting import cautions
from tokenloupe.expansion.watch import Lists, concerns_of, saved_lists
from tokenloupe.formats.data import DataSource, read_documents

if TYPE_CHECKING:
    from tokenloupe.expansion.evaluation.readings import Reader, Readings

_TIMED_DOCUMENTS, _TIMED_BYTES = 4, 500
_TOP_RESULTS = 10
_KEPT_ENOUGH, _MOVED_LITTLE = 0.95, 0.02


@dataclass(frozen=True)
class EvaluationRequest:
    base: str
    expanded: str
    data: DataSource
    hold_out: bool = False  # use only the tenth of the data that tokenloupe never mines or trains on
    limit: int | None = None  # documents, drawn at random
    prompts: tuple[str, ...] = ()
    general: DataSource | None = None
    seed: int = 0
    lists: Lists | None = None
    budget: float = DEFAULT_BUDGET  # minutes for asking about the terms


def held_out_documents(request: EvaluationRequest) -> list[str]:
    data = request.data
    documents = list(read_corpus(data).held_out if request.hold_out else read_documents(data))
    if request.hold_out and not documents:
        cause = (
            f"It has too little text to hold any out: that takes {MIN_DOCUMENTS_TO_SPLIT} distinct documents."
        )
        raise InputError(
            data.path, cause, "Choose a larger corpus, or a second file that was not trained on."
        )
    if not any(text.strip() for text in documents):
        raise InputError(data.path, "It holds no text.", "Choose another file or field.")
    if request.limit and len(documents) > request.limit:
        name, used = Path(data.path).name, f"{request.limit:,} of {len(documents):,} documents"
        notes.note(f"{name}: A random sample of {used} is measured.")
        chosen = np.random.default_rng(request.seed).permutation(len(documents))[: request.limit]
        documents = [documents[index] for index in sorted(chosen)]
    return documents


@notes.kept_in_result
def evaluate(request: EvaluationRequest) -> Evaluation:
    pair, documents, seed = (
        open_pair(request.base, request.expanded),
        held_out_documents(request),
        request.seed,
    )
    general = (
        held_out_documents(EvaluationRequest("", "", request.general, limit=300))
        if request.general
        else (general_text() if pair.way == "terms" else everyday_english())
    )
    prompts = [prompt for prompt in request.prompts if prompt.strip()]
    check_encodable("".join(prompts))
    trainings, lists = trained.trainings_of(pair), request.lists or saved_lists()

    from tokenloupe.expansion.evaluation.answers import ask_about_terms
    from tokenloupe.expansion.evaluation.readings import Reader
    from tokenloupe.inference import scoring

    reader = Reader(pair, documents, general, prompts, seed)
    stages = progress.Stages(10)
    stages.begin(6)
    before, after, latencies, expanded = _run_both(reader)
    stages.begin(3)
    uses = Counter(token_id for ids in pair.new.encode_ids(documents) for token_id in ids)
    meanings = (
        ask_about_terms(pair, expanded, reader.shuffled, uses, request.budget) if pair.way == "terms" else ()
    )
    del expanded
    stages.begin(1)
    control = trained.control_network(pair) if before.costs is not None else None
    control_costs = reader.costs(control, pair.old, "Running the control") if control else None
    sizes = np.array([len(text.encode()) for text in documents])
    old_tokens = sum(map(len, pair.old.encode_ids(documents)))
    new_tokens, drift, drifts = uses.total(), None, dict[int, float]()
    if before.predictions is not None and (encoded := reader.spots[0]).new_spots:
        values = scoring.drift(before.predictions, after.predictions)
        is_fair = np.array([text < reader.spots[1] for text, _ in encoded.new_spots])
        drift = float(values[is_fair].mean() if is_fair.any() else values.mean())
        drifts = dict(scoring.drift_by_token(encoded, values))

    def side(source: str, tokens: int, costs: np.ndarray | None, latency: Any = None) -> ModelResult:
        made = ModelResult(source, tokens)
        if latency:
            made = replace(made, seconds=latency.seconds, seconds_range=(latency.fastest, latency.slowest))
        if costs is not None and reader.kind == "decoder":
            interval = ratio_interval(costs, sizes, seed)
            return replace(made, bits_per_byte=float(costs.sum() / sizes.sum()), interval=interval)
        if costs is not None:
            return replace(made, masked_loss=float(costs.sum() / sum(len(mask[2]) for mask in reader.masks)))
        return made

    def change(costs: np.ndarray | None) -> Any:
        return None if costs is None or before.costs is None else paired_change(costs, before.costs, seed)

    harm = replace(
        pair.churn(general), samples=_continued(pair, reader.openings, before.samples, after.samples)
    )
    if before.general_bits and after.general_bits is not None:
        harm = replace(harm, leak=after.leak, bits_change=after.general_bits / before.general_bits - 1)
    parameters, added_bytes = pair.growth()
    digest = hashlib.sha256("\0".join(documents).encode()).hexdigest()
    when = datetime.now(UTC).isoformat(timespec="seconds")
    run = {"Evaluated text, SHA-256": digest, "Evaluation seed": str(seed), "Device": latencies[0].device}
    evaluation = Evaluation(
        base=side(pair.base, old_tokens, before.costs, latencies[0]),
        expanded=side(pair.expanded, new_tokens, after.costs, latencies[1]),
        control=None if control_costs is None else side("control", old_tokens, control_costs),
        data=Path(request.data.path).name,
        documents=len(documents),
        bytes=int(sizes.sum()),
        held_out_by_tokenloupe=request.hold_out,
        new_tokens=int((pair.old_ids < 0).sum()) if pair.is_renumbered else len(pair.new_ids),
        saved=1 - new_tokens / max(1, old_tokens) if old_tokens else 0.0,
        context_gained=old_tokens / new_tokens - 1 if new_tokens else 0.0,
        added_parameters=parameters,
        added_bytes=added_bytes,
        quality=change(after.costs),
        control_quality=change(control_costs),
        drift=drift,
        tokens=_tokens(pair, uses, drifts, lists),
        meanings=tuple(sorted(meanings, key=lambda meaning: meaning.rank)),
        examples=pair.examples(reader.shuffled),
        has_own_prompts=bool(prompts),
        prompts=_continued(pair, reader.prompts, before.answers, after.answers),
        harm=harm,
        retrieval=retrieval_of(before.vectors, after.vectors),
        trainings=trainings,
        not_measured=(),
        corpora=tuple(each.path for each in (request.data, request.general) if each),
        random_terms=trained.random_terms(pair),
        way=pair.way,
        growth=parameters / pair.before.parameters,
        cautions=tuple(_cautions(pair, request)),
        provenance=pair.provenance() | run | {"Evaluated on": when},
    )
    return judged(replace(evaluation, not_measured=tuple(_not_measured(evaluation, pair, request, uses))))


def _run_both(reader: "Reader") -> tuple["Readings", "Readings", list[Any], Any]:
    """Also gives the latencies, and the expanded network."""
    from tokenloupe.inference import judging
    from tokenloupe.inference.latency import measure_latencies

    pair = reader.pair
    # Short documents are joined, or the time would be mostly that of starting a pass.
    timed = list(cut(" ".join(text[:4000] for text in reader.shuffled[:200]), _TIMED_BYTES))[
        :_TIMED_DOCUMENTS
    ]
    stages = progress.Stages(2)
    stages.begin(1)
    runs = [(judging.open_network(pair.base), pair.old.encode_ids(timed))]
    before, latencies = reader.read(runs[0][0], is_expanded=False), []
    if not judging.has_room_for_another(runs[0][0]):
        latencies = measure_latencies([runs.pop()])
    stages.begin(1)
    runs.append((judging.open_network(pair.expanded), pair.new.encode_ids(timed)))
    return (
        before,
        reader.read(runs[-1][0], is_expanded=True),
        latencies + measure_latencies(runs),
        runs[-1][0],
    )


def _continued(
    pair: Pair, prompts: Sequence[str], before: list[list[int]], after: list[list[int]]
) -> tuple[Continued, ...]:
    def text(tokenizer: Tokenizer, ids: list[int]) -> str:
        return tokenizer.bytes_of(ids).decode(errors="replace").rstrip()

    return tuple(
        Continued(
            prompt,
            text(pair.old, old),
            text(pair.new, new),
            tuple(pair.new.label(i) for i in new if i in pair.new_ids),
        )
        for prompt, old, new in zip(prompts, before, after, strict=False)
    )


def _tokens(
    pair: Pair, uses: Counter[int], drifts: Mapping[int, float], lists: Lists
) -> tuple[TokenResult, ...]:
    """Without the helper tokens that never occur."""
    records = {token.id: token for batch in pair.batches for token in batch.tokens}
    decisions = {term: decision for batch in pair.batches for term, decision in batch.decisions.items()}
    ids = [i for i in pair.new_ids if uses[i] or i not in records or records[i].role != "helper"]
    ids = sorted(ids, key=lambda i: (-drifts.get(i, -1.0), -uses[i]))
    pieces = [pair.pieces(i) for i in ids]
    if not ids:
        return ()
    rows = np.nan_to_num(pair.after.embedding.rows(ids))
    found = concerns_of(old_rows(pair.before, pair.old), rows, pieces, lists)
    return tuple(
        TokenResult(
            i,
            pair.new.label(i),
            tuple(map(pair.old.label, own)),
            uses[i],
            drifts.get(i),
            tuple(label for _, label in neighbours),
            concerns,
            decisions.get(records[i].term) if i in records else None,
        )
        for i, own, (neighbours, concerns) in zip(ids, pieces, found, strict=True)
    )


def retrieval_of(before: np.ndarray | None, after: np.ndarray | None) -> Retrieval | None:
    """Each document is also a query for the others."""
    if before is None or after is None or len(before) < 3:
        return None
    top = max(1, min(_TOP_RESULTS, len(before) // 5))

    def results(queries: np.ndarray, index: np.ndarray) -> list[set[int]]:
        scores = queries[:1000] @ index.T
        np.fill_diagonal(scores, -np.inf)
        return [set(row) for row in np.argpartition(-scores, top - 1)[:, :top].tolist()]

    original, moved = results(before, before), np.maximum(0, 1 - np.vecdot(before, after))
    kept, reindexed = (
        float(np.mean([len(a & b) / top for a, b in zip(original, results(after, index), strict=True)]))
        for index in (before, after)
    )
    is_fine = kept >= _KEPT_ENOUGH and moved.mean() <= _MOVED_LITTLE
    return Retrieval(
        float(moved.mean()), float(moved.max()), top, kept, reindexed, "no need" if is_fine else "re-index"
    )


def _cautions(pair: Pair, request: EvaluationRequest) -> Iterator[str]:
    if pair.way == "transplant":
        yield from cautions(pair.old, pair.new)
    if pair.way == "language" and not trained.is_trained_since(pair):
        yield UNTAUGHT
    is_own_corpus = Path(request.data.path).name in (batch.data for batch in pair.batches)
    if is_own_corpus and (pair.way == "prune" or not request.hold_out):
        yield "It was made from this very corpus: evaluate on other text too."


def _not_measured(
    found: Evaluation, pair: Pair, request: EvaluationRequest, uses: Counter[int]
) -> Iterator[str]:
    yield "How well the model does your task. Its answers are held against the original's, not the truth."
    yield "Safety and bias. The watch list raises questions; it does not answer them."
    yield "Speed on your servers. It was timed on this machine, reading text rather than writing it."
    if not request.general:
        yield "Harm in other languages, code or chat. The general text is a short sample of English prose."
    if not request.hold_out:
        yield "Whether this text was kept out of mining and training. Whoever chose it vouches for that."
    if unused := sum(not uses[token.id] for token in found.tokens):
        yield f"{unused:,} of the new tokens, which this text never uses."
    if pair.before.kind != "decoder":
        yield "Bits per byte, drift, leak and continuations, which need a model that continues text."
    if trained.is_trained_since(pair):
        yield "A control for training done outside tokenloupe. A gain may be due to that training alone."
    elif (
        any(training.control_losses for training in found.trainings)
        and found.control is None
        and found.quality
    ):
        yield "A control: its file is missing, so a gain may be due to the training, not to the tokens."
