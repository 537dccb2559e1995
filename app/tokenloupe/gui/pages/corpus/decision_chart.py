"""The chart that leads the Corpus page."""

from tokenloupe.corpus.decision import Decision
from tokenloupe.gui.widgets.bars import Bar, Bars


class DecisionChart(Bars):
    """The winner in colour, the others in grey, and those that lose text hollow."""

    def __init__(
        self, decision: Decision | None = None, title: str = "Tokens", largest_type: int = 15
    ) -> None:
        super().__init__(title, largest_type)
        self.show_decision(decision)

    def show_decision(self, decision: Decision | None) -> None:
        self.subject = decision.sentence if decision else ""
        self.show_bars(
            [
                Bar("✓ " * bar.is_winner + bar.name, bar.value, bar.caption, bar.is_winner, bool(bar.loss))
                for bar in (decision.bars if decision else ())
            ]
        )
