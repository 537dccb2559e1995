"""Which tokenizer wins, and by how much: the cheapest of those that lose nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tokenloupe.core.wording import count, listed, percent

_LITTLE_LOSS = 0.1


@dataclass(frozen=True)
class Loss:
    share: float = 0  # of the characters
    only_whitespace: bool = False
    template: str = ""  # such as "leaves out the tools in 2 conversations"

    def __bool__(self) -> bool:
        return bool(self.share or self.template)

    @property
    def brief(self) -> str:
        """For a bar or a cell, such as "loses 4.2%"."""
        lost = f"loses {short_percent(self.share)}" if self.share else ""
        return ", ".join(filter(None, (lost, "drops parts" if self.template else "")))

    @property
    def clause(self) -> str:
        """To follow a tokenizer's name."""
        share = f"{percent(self.share)} of the text"
        lost = f"loses whitespace ({share})" if self.only_whitespace else f"loses {share}"
        template = f"its template {self.template}" if self.template else ""
        return " and ".join(filter(None, (lost if self.share else "", template))) or "loses nothing"


@dataclass(frozen=True)
class Standing:
    """One tokenizer's bar."""

    name: str
    index: int  # its place in the list that was compared
    value: float  # tokens, or money
    text: str  # the value as it is written
    gap: float | None  # against the winner: 0.25 is a quarter more. None if the winner's value is 0
    loss: str  # such as "loses 4.2%"; empty if it loses nothing
    is_winner: bool  # true of several in a tie

    @property
    def against_winner(self) -> str:
        if not self.gap:
            return ""
        return f"{'+' if self.gap > 0 else '−'}{short_percent(abs(self.gap))}"

    @property
    def caption(self) -> str:
        """All that is written at the end of the bar."""
        gap = f" ({self.against_winner})" if self.gap else ""
        return ", ".join(filter(None, (self.text + gap, self.loss)))


@dataclass(frozen=True)
class Decision:
    sentence: str
    winner: str  # where all lose text, the one that loses least
    runner_up: str | None  # the next that needs more; one that loses nothing, if there is one
    margin: float | None  # what the winner saves, as a share of the runner-up's value
    loses_nothing: bool
    bars: tuple[Standing, ...]  # cheapest first

    @property
    def winners(self) -> tuple[str, ...]:
        return tuple(bar.name for bar in self.bars if bar.is_winner)

    def bar_of(self, index: int) -> Standing:
        return next(bar for bar in self.bars if bar.index == index)


def short_percent(share: float) -> str:
    return percent(share).replace("under ", "<").replace("over ", ">")


def decide(
    names: Sequence[str],
    values: Sequence[float],
    losses: Sequence[Loss],
    where: str = "",
    money: Callable[[float], str] | None = None,
) -> Decision:
    """`values` are tokens, or with `money` monthly costs. `where` follows "wins", as " across 8 languages".

    A tokenizer that drops text looks cheap, so it never beats one that keeps it.
    """
    order = sorted(range(len(names)), key=values.__getitem__)

    def rank(index: int) -> tuple[bool, float, float]:
        return bool(losses[index].template), losses[index].share, values[index]

    best = min(order, key=rank)
    winners = [index for index in order if rank(index) == rank(best)]
    dearer = [index for index in order if values[index] > values[best]]
    rival = min(dearer, key=lambda index: bool(losses[index]), default=None)
    bars = {
        index: Standing(
            names[index],
            index,
            values[index],
            money(values[index]) if money else f"{values[index]:,}",
            values[index] / values[best] - 1 if values[best] else None,
            losses[index].brief,
            index in winners,
        )
        for index in order
    }
    wording = _Wording(list(bars.values()), losses, where, money)
    runner_up = None if rival is None else bars[rival]
    return Decision(
        " ".join(filter(None, (wording.winner(runner_up), wording.cheaper_but_lossy()))),
        names[best],
        runner_up.name if runner_up else None,
        1 - values[best] / runner_up.value if runner_up else None,
        not losses[best],
        tuple(bars.values()),
    )


class _Wording:
    def __init__(
        self, bars: list[Standing], losses: Sequence[Loss], where: str, money: Callable[[float], str] | None
    ) -> None:
        self._bars = bars
        self._losses = losses
        self._where = where
        self._money = money
        self._winners = [bar for bar in bars if bar.is_winner]
        self._best = self._winners[0]

    def winner(self, runner_up: Standing | None) -> str:
        best, loss = self._best, self._losses[self._best.index]
        who = listed([bar.name for bar in self._winners])
        is_tie = len(self._winners) > 1
        ending = f", but {loss.clause}." if loss else " and loses nothing."
        if len(self._winners) == len(self._bars):
            subject = f"{who} tie{self._where}: each" if is_tie else who
            return f"{subject} {self._amount(best)}{'' if is_tie else self._where}{ending}"
        saving = self._saving(best, runner_up) if runner_up else ""
        if loss:
            least = f"None keeps all the text{self._where}. {who} {'lose' if is_tie else 'loses'} least"
            subject = "each" if is_tie else "it"
            if saving:
                return f"{least}: {subject} {saving}{ending}"
            return f"{least}: {subject} {self._amount(best)}{ending}"
        lead = f"{who} tie{self._where}: each" if is_tie else f"{who} wins{self._where}: it"
        if saving:
            return f"{lead} {saving}{ending}"
        return f"{lead} loses nothing." if is_tie else f"{lead} is the only one that loses nothing."

    def cheaper_but_lossy(self) -> str:
        """Of several, the one that a user might really take: the cheapest that loses little."""
        others = [bar for bar in self._bars if not bar.is_winner and bar.value <= self._best.value]
        if not others:
            return ""
        bar = min(others, key=lambda bar: max(_LITTLE_LOSS, self._losses[bar.index].share))
        same = "costs the same" if self._money else "needs as many tokens"
        saving = self._saving(bar, self._best) if bar.value < self._best.value else same
        return f"{bar.name} {saving}, but {self._losses[bar.index].clause}."

    def _amount(self, bar: Standing) -> str:
        return f"costs {bar.text} a month" if self._money else f"needs {count(int(bar.value), 'token')}"

    def _saving(self, cheaper: Standing, dearer: Standing) -> str:
        share = percent(1 - cheaper.value / dearer.value)
        if self._money:
            return (
                f"costs {self._money(dearer.value - cheaper.value)} ({share}) less a month than {dearer.name}"
            )
        return f"needs {share} fewer tokens than {dearer.name}"
