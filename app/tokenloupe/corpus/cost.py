"""What a month of such text would cost: a projection from the user's own price and volume."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tokenloupe.core.wording import percent
from tokenloupe.corpus.results import CorpusResult
from tokenloupe.corpus.verdict import SERIOUS_LOSS, template_loss, visible_loss

VolumeUnit = Literal["documents", "words", "tokens"]  # tokens as the first tokenizer counts them


@dataclass(frozen=True)
class MonthlyCost:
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
) -> list[MonthlyCost]:
    """Each tokenizer's cost, if a month's text is like the corpus."""
    in_corpus = getattr(results[0], unit)
    costs: list[MonthlyCost] = []
    for result, price, volume in zip(results, prices, volumes, strict=True):
        tokens = volume * result.tokens / in_corpus if in_corpus else 0.0
        cost = tokens * price / 1e6
        difference = cost - costs[0].monthly_cost if costs else 0.0
        costs.append(MonthlyCost(result.tokenizer, price, volume, unit, tokens, cost, difference))
    return costs


def money(amount: float, signed: bool = False) -> str:
    """In whatever currency the prices are in."""
    digits = 4 if 0 < abs(amount) < 0.1 else 2
    return f"{amount:{'+' if signed else ''},.{digits}f}"


def cost_verdict(names: Sequence[str], results: Sequence[CorpusResult], costs: Sequence[MonthlyCost]) -> str:
    first = costs[0].monthly_cost
    if len(costs) == 1:
        return f"At your price and volume, {names[0]} would cost {money(first)} a month."
    other = min(range(1, len(costs)), key=lambda index: costs[index].monthly_cost)
    gap = costs[other].difference
    if gap == 0:
        both = f"{names[0]} and {names[other]}"
        return f"At your prices and volume, {both} would both cost {money(first)} a month."
    share = f" ({percent(abs(gap) / first)})" if first else ""
    change = f"{money(abs(gap))}{share} {'less' if gap < 0 else 'more'}"
    cheaper = other if gap < 0 else 0
    lost = visible_loss(results[cheaper])
    caveat = f", but {names[cheaper]} loses {percent(lost)} of the text" if lost >= SERIOUS_LOSS else ""
    if results[cheaper].dropping_documents:
        caveat += f"{' and' if caveat else ', but'} {names[cheaper]}'s {template_loss(results[cheaper])}"
    return f"At your prices and volume, {names[other]} would cost {change} a month than {names[0]}{caveat}."
