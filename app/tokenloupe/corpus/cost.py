"""What a month of such text would cost: a projection from the user's own price and volume."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from tokenloupe.core.errors import InputError
from tokenloupe.corpus.decision import Decision, decide
from tokenloupe.corpus.results import CorpusResult
from tokenloupe.corpus.verdict import loss_of

DEFAULT_CURRENCY = "$"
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
    currency: str  # a symbol or a code; nothing is converted


def project_costs(
    results: Sequence[CorpusResult],
    prices: float | Sequence[float],
    volumes: float | Sequence[float],
    unit: VolumeUnit = "documents",
    currency: str = DEFAULT_CURRENCY,
) -> list[MonthlyCost]:
    """Each tokenizer's cost, if a month's text is like the corpus."""
    in_corpus = getattr(results[0], unit)
    costs: list[MonthlyCost] = []
    rates = (for_each(len(results), rate) for rate in (prices, volumes))
    for result, price, volume in zip(results, *rates, strict=True):
        tokens = volume * result.tokens / in_corpus if in_corpus else 0.0
        cost = tokens * price / 1e6
        difference = cost - costs[0].monthly_cost if costs else 0.0
        costs.append(MonthlyCost(result.tokenizer, price, volume, unit, tokens, cost, difference, currency))
    return costs


def for_each(tokenizers: int, rate: float | Sequence[float]) -> list[float]:
    values = list(rate) if isinstance(rate, Sequence) else [rate]
    if len(values) not in (1, tokenizers) or not all(0 <= value < math.inf for value in values):
        cause = "It needs a price and a volume, neither below zero."
        raise InputError("The cost", cause, "Give each once, or once for each tokenizer.")
    return values * (tokenizers // len(values))


def money(amount: float, currency: str = "", exact: bool = False) -> str:
    """Such as "$1,200.00" or "CHF 1,200.00". `exact` keeps a price's fractions of a cent."""
    digits = 4 if 0 < abs(amount) < 0.1 or (exact and round(amount, 2) != amount) else 2
    gap = " " if currency[-1:].isalpha() else ""
    return f"{'-' * (amount < 0)}{currency}{gap}{abs(amount):,.{digits}f}"


def cost_decision(
    names: Sequence[str], results: Sequence[CorpusResult], costs: Sequence[MonthlyCost]
) -> Decision:
    return decide(
        names,
        [cost.monthly_cost for cost in costs],
        list(map(loss_of, results)),
        " at your prices",
        partial(money, currency=costs[0].currency),
    )
