"""All that decides what an export writes. Like a recipe, it is plain values."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from tokenloupe.core.errors import InputError
from tokenloupe.expansion.manifest import Decision
from tokenloupe.expansion.recipe import Recipe
from tokenloupe.expansion.training import Settings

DEFAULT_BUDGET, REFINING_BUDGET = 10.0, 30.0  # minutes
_LARGEST_MULTIPLE = 65_536


def check_budget(minutes: float) -> None:
    if not 0 <= minutes < math.inf:
        raise InputError("The time budget", f"It is {minutes}.", "Give a number of minutes from 0 on.")


@dataclass(frozen=True)
class Order:
    recipe: Recipe
    distils: bool = True  # terms that start by reading and still drift are distilled briefly
    refine: Settings | None = None  # every term is distilled, however it starts
    budget: float | None = None  # minutes for asking the model and for distilling; None for the default
    donor: str = ""
    with_script: bool = False
    decisions: Mapping[str, Decision] = field(default_factory=dict)

    @property
    def minutes(self) -> float:
        if self.budget is not None:
            return self.budget
        return REFINING_BUDGET if self.refine else DEFAULT_BUDGET

    @property
    def accepted(self) -> Recipe:
        """The recipe without the terms that a person rejected."""
        rejected = {term for term, decision in self.decisions.items() if decision.verdict == "rejected"}
        return replace(
            self.recipe, terms=tuple(t for t in self.recipe.terms if t.text.strip() not in rejected)
        )

    def check(self) -> None:
        if self.refine:
            self.refine.check()
        check_budget(self.minutes)
        if not 0 <= self.recipe.seed < 2**63:
            raise InputError("The seed", f"It is {self.recipe.seed}.", "Use a whole number from 0 on.")
        if not 1 <= self.recipe.pad_to <= _LARGEST_MULTIPLE:
            fix = f"Use a number from 1 to {_LARGEST_MULTIPLE:,}, such as 64."
            raise InputError("The multiple to pad to", f"It is {self.recipe.pad_to}.", fix)
