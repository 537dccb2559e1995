"""What a month of such text would cost: a projection from the user's own price and volume."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tokenloupe.corpus.results import CorpusResult

VolumeUnit = Literal["documents", "words", "tokens"]  # tokens as the first tokenizer counts them


@dataclass(frozen=True)
class Cost:
    tokenizer: str
    price: float  # for a million tokens
    volume: float
    unit: VolumeUnit
    monthly_tokens: float
    monthly_cost: float
    difference: float  # from the first tokenizer's cost


def project_costs(
    results: Sequence[CorpusResult],
    prices: Sequence[float],
    volumes: Sequence[float],
    unit: VolumeUnit = "documents",
) -> list[Cost]:
    """Each tokenizer's cost, if a month's text is like the corpus."""
    in_corpus = getattr(results[0], unit)
    costs: list[Cost] = []
    for result, price, volume in zip(results, prices, volumes, strict=True):
        tokens = volume * result.tokens / in_corpus if in_corpus else 0.0
        cost = tokens * price / 1e6
        difference = cost - costs[0].monthly_cost if costs else 0.0
        costs.append(Cost(result.tokenizer, price, volume, unit, tokens, cost, difference))
    return costs
