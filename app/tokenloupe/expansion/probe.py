"""Asking the network what it makes of one new token: its early hidden state, and its next prediction."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.matrix import Matrix
from tokenloupe.core.neighbours import Nearest, nearest
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.expansion.corpus import read_corpus
from tokenloupe.expansion.initialisers import automatic_methods
from tokenloupe.expansion.occurrences import count_terms
from tokenloupe.expansion.plan import make_plan
from tokenloupe.expansion.preview import NEIGHBOURS, Neighbour, neighbours_of
from tokenloupe.expansion.recipe import Recipe, Start
from tokenloupe.expansion.rows import GIVEN, Rows, make_rows, starts_of

_MAX_WORDS = 20_000
_CARRIERS = ("This is about the", "They wrote a report on", "The main topic was")


@dataclass(frozen=True)
class Reaction:
    neighbours: tuple[Neighbour, ...]  # in the early hidden state
    shared: int  # how many of them the original pieces have too; this follows quality
    drift: float | None  # the KL in nats of the next prediction from the original; None for encoders


@dataclass(frozen=True)
class Probe:
    term: str
    original: tuple[Neighbour, ...]  # of the term read as today's pieces
    methods: dict[str, Reaction]
    words: int  # old tokens that were searched


def probe_term(recipe: Recipe, term: str, given: Rows | None = None) -> Probe:
    from tokenloupe.inference import scoring
    from tokenloupe.inference.early_states import early_states
    from tokenloupe.inference.network import shared_network
    from tokenloupe.inference.new_rows import with_rows

    plan, network = make_plan(recipe), shared_network(recipe.model)
    base, is_decoder = plan.edit.base, plan.checkpoint.kind == "decoder"
    token = plan.edit.token(plan.edit.term_ids[term])
    ids, states, centre = _word_states(recipe.model, plan.checkpoint, base)

    def neighbours(word: tuple[int, ...]) -> tuple[Neighbour, ...]:
        state = early_states(network, base, [word], is_decoder) - centre
        (found,) = nearest(states, state, NEIGHBOURS, allowed=~np.isin(ids, token.old_ids))
        return neighbours_of(base, Nearest(ids[found.ids], found.scores))

    # The token stands in for its pieces after each lead, so no other new token blurs the measure.
    leads = base.encode_ids(_leads(recipe, term))

    def predict(word: tuple[int, ...]) -> "scoring.Reading":
        spots = [(index, len(lead) + len(word) - 1) for index, lead in enumerate(leads)]
        return scoring.read(network, base, [[*lead, *word] for lead in leads], spots)

    (own,) = starts_of(plan, [token])
    starts = {method: Start(method) for method in automatic_methods()} | {own.method: own}
    candidates = {method: make_rows(plan, [token], [start]) for method, start in starts.items()}
    if given and token.piece in given.pieces:
        known = {token.piece: given.row(given.pieces.index(token.piece))}
        candidates[GIVEN] = make_rows(plan, [token], [own], known)
    original, before = neighbours(token.old_ids), predict(token.old_ids) if is_decoder else None
    reactions = {}
    for method, rows in candidates.items():
        with with_rows(network, base.size, rows):
            found = neighbours((base.size,))
            drift = float(scoring.drift(before, predict((base.size,))).mean()) if before else None
        shared = len({each.id for each in found} & {each.id for each in original})
        reactions[method] = Reaction(found, shared, drift)
    return Probe(term, original, reactions, len(ids))


def _leads(recipe: Recipe, term: str) -> list[str]:
    """What comes before the term in the corpus, or else a few neutral openings."""
    passages = (
        count_terms(read_corpus(recipe.data).text, [term], "literal")[term].passages if recipe.data else []
    )
    leads = [passage.partition(f" {term}")[0] for passage in passages if f" {term}" in passage]
    return leads or list(_CARRIERS)


@lru_cache(maxsize=1)
def _word_states(
    model: str, checkpoint: Checkpoint, base: Tokenizer
) -> tuple[np.ndarray, Matrix, np.ndarray]:
    """The IDs of whole words, their centred early states, and the centre. Of many, the rarest are kept."""
    from tokenloupe.inference.early_states import early_states
    from tokenloupe.inference.network import shared_network

    texts = ((i, raw.decode(errors="replace")) for i, raw in enumerate(base.all_bytes) if raw)
    words = [(i, text) for i, text in texts if len(text) > 3 and text[0] == " " and text[1:].isalpha()]
    if len(words) > _MAX_WORDS:
        words = [(i, text) for i, text in words if not text[1].isupper()][-_MAX_WORDS:]
    ids = np.array([i for i, _ in words] or range(min(base.size, _MAX_WORDS)))
    states = early_states(
        shared_network(model), base, [[i] for i in ids.tolist()], checkpoint.kind == "decoder"
    )
    centre = states.mean(axis=0)
    return ids, Matrix(states - centre), centre
