"""Every check, found by listing the `rules` package."""

import pkgutil
from functools import cache
from graphlib import TopologicalSorter
from importlib import import_module

from tokenloupe.checks import rules
from tokenloupe.checks.check import Check


@cache
def all_checks() -> dict[str, Check]:
    """By code, every cause before what can follow from it."""
    names = sorted(module.name for module in pkgutil.iter_modules(rules.__path__))
    found = [import_module(f"{rules.__name__}.{name}").CHECK for name in names]
    by_code: dict[str, Check] = {check.code: check for check in found}
    order = TopologicalSorter({check.code: check.follows for check in found}).static_order()
    return {code: by_code[code] for code in order}
