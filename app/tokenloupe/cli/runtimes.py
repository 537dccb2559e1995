"""The table of runtimes that `expand` and `gguf` end with."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tokenloupe.cli.output import print_table, styled

if TYPE_CHECKING:
    from tokenloupe.serving.runtimes import Runtime

_STYLES = {"same": "green", "differs": "yellow", "not-checked": "dim"}


def print_runtimes(runtimes: Sequence["Runtime"]) -> None:
    if runtimes:
        rows = ((each.name, styled(each.summary, _STYLES[each.status])) for each in runtimes)
        print_table(("Read by", "Against the IDs of training"), rows)
