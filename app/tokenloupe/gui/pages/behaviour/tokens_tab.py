"""Token by token: the coloured text, and beside it what was expected at the chosen token."""

from typing import cast

from PySide6.QtGui import QKeySequence, QShortcut

from tokenloupe.behaviour.inputs import Request
from tokenloupe.behaviour.results import Measure, Surprise
from tokenloupe.behaviour.scoring import score
from tokenloupe.gui.pages.behaviour.expected import ExpectedCard
from tokenloupe.gui.pages.behaviour.strip import Strip
from tokenloupe.gui.pages.behaviour.view import View
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.switch import Switch
from tokenloupe.gui.widgets.text import ElidedLabel, button, row

_MEASURES = {
    "surprise": ("Surprise", "How unlikely each model found the token."),
    "change": ("Change", "How far the two predictions lie apart."),
    "stop": ("Stop", "The chance of a stop token in this token's place."),
}
_KEYS = {"surprise": "more surprised", "change": "changed more (KL)", "stop": "likelier to stop there"}
_KEYS_BY_BYTES = _KEYS | {"surprise": "more bits per byte", "change": "further apart in bits per byte"}


class TokensTab(View):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.strip = Strip()
        self.expected = ExpectedCard(session)
        self.expected.hide()
        self.measure = Switch(_MEASURES)
        self.key = ElidedLabel(role="muted")
        self.worst_button = button("Next worst ›", self.step, "link", "F3; Shift+F3 goes back")
        self._is_measure_chosen = False  # by the user; until then the verdict chooses
        self._walked: tuple[int, int] | None = None  # where the last step led; from elsewhere it starts anew
        card = Card()
        card.setAccessibleName("Token by token")
        card.body.addLayout(row(self.measure, (self.key, 1), self.worst_button))
        card.body.addWidget(self.strip, 1)
        self.setLayout(row((card, 1), self.expected))
        self.measure.changed.connect(self._measure_changed)
        for each in self.measure.buttons.values():
            each.clicked.connect(self._keep_measure)
        self.strip.chosen.connect(self._show_expected)
        QShortcut(QKeySequence("F3"), self, self.step)
        QShortcut(QKeySequence("Shift+F3"), self, lambda: self.step(-1))

    def start(self, request: Request) -> None:
        self.job.start(score, request)

    def _measure_changed(self) -> None:
        self._walked = None
        self.show_result(self.strip.result)

    def _keep_measure(self) -> None:
        self._is_measure_chosen = True

    @property
    def chosen_measure(self) -> str | None:
        return self.measure.value if self._is_measure_chosen else None

    def choose_measure(self, measure: object) -> None:
        self._is_measure_chosen = measure is not None
        self.measure.choose(measure)

    def show_result(self, result: Surprise | None) -> None:
        if result and self.measure.value == "change" and not result.other:
            self.measure.choose("surprise")
        self.strip.show_result(result, cast(Measure, self.measure.value))
        self.measure.buttons["change"].setEnabled(not result or result.other is not None)
        self.worst_button.setEnabled(result is not None)
        key = (_KEYS_BY_BYTES if result and result.by_bytes else _KEYS)[self.measure.value]
        grey = " Grey carries no loss." * bool(result and not result.model.loss.all())
        self.key.show_text(f"Stronger colour, longer bar: {key}.{grey}" if result else "")
        self._show_expected()

    def judge(self, result: Surprise) -> tuple[str, str]:
        """It also points at what the verdict is about, unless the user has looked elsewhere."""
        verdict = result.verdict
        if not self._is_measure_chosen:
            self.measure.choose(verdict.measure)
        if self.strip.current is None and verdict.place is not None:
            self.strip.choose(0, verdict.place)
        elif self.strip.current is None:
            self.step()
        return verdict.sentence, verdict.tone

    def step(self, by: int = 1) -> None:
        """To the token that is next in order of the measure."""
        result, current = self.strip.result, self.strip.current
        order = result.worst_first(cast(Measure, self.measure.value)).tolist() if result else []
        if order:
            is_walking = current is not None and current == self._walked and current[1] in order
            at = order.index(current[1]) + by if current and is_walking else 0
            self._walked = 0, order[at % len(order)]
            self.strip.choose(*self._walked)

    def _show_expected(self) -> None:
        result, current = self.strip.result, self.strip.current
        self.expected.setVisible(bool(result and current))
        if result and current:
            self.expected.show_token(result, *current)
