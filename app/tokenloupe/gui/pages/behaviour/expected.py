"""What each model expected in the place of the chosen token. Every token there leads to its row."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QProgressBar, QScrollArea, QWidget

from tokenloupe.behaviour.lining_up import TOP
from tokenloupe.behaviour.results import Expected, Surprise, Track
from tokenloupe.behaviour.verdict import chance
from tokenloupe.core.display import isolate, shorten
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.text import ElidedLabel, Label, button, column, literal, row, set_tone, tip

_LONGEST_LABEL = 13


def describe(track: Track, place: int, token: str = "it") -> str:
    bits, stop = track.bits[place], track.stop[place]
    if np.isnan(stop):
        return "Not scored." if place else "Nothing predicts a first token."
    given = "" if np.isnan(bits) else f"Gave {token} {chance(2**-bits)} ({bits:.1f} bits)\n"
    return f"{given}Chance of stopping: {chance(stop)}"


class _Expectations(QWidget):
    def __init__(self, tone: str, on_chosen: Callable[[Expected], None]) -> None:
        super().__init__()
        self.expected: list[Expected] = []
        self.name = ElidedLabel(role="badge")
        set_tone(self.name, tone)
        self.detail = Label(role="muted", wrap=True)
        self.links = [button("", partial(self._choose, at), "token", "Show its row") for at in range(TOP)]
        self._bars = [QProgressBar(maximum=1000, textVisible=False) for _ in range(TOP)]
        self._chances = [Label(role="muted") for _ in range(TOP)]
        self._on_chosen = on_chosen
        grid = QGridLayout()
        grid.setVerticalSpacing(0)
        grid.setColumnStretch(1, 1)
        grid.setColumnMinimumWidth(0, 106)
        grid.setColumnMinimumWidth(2, 44)
        for at, (link, bar, label) in enumerate(zip(self.links, self._bars, self._chances, strict=True)):
            bar.setAccessibleName("Chance")
            bar.setMinimumWidth(20)
            set_tone(bar, tone)
            grid.addWidget(link, at, 0, Qt.AlignmentFlag.AlignLeft)
            grid.addWidget(bar, at, 1)
            grid.addWidget(label, at, 2, Qt.AlignmentFlag.AlignRight)
        self.setLayout(column(self.name, self.detail, grid, spacing=0))

    def _choose(self, at: int) -> None:
        self._on_chosen(self.expected[at])

    def show_place(self, track: Track, place: int, names_token: bool) -> None:
        self.expected = track.expected(place)
        self.name.show_text(track.name)
        token = isolate(shorten(track.label(place), _LONGEST_LABEL)) if names_token else "it"
        self.detail.setText(describe(track, place, token))
        for at, widgets in enumerate(zip(self.links, self._bars, self._chances, strict=True)):
            for widget in widgets:
                widget.setVisible(at < len(self.expected))
        for each, link, bar, label in zip(self.expected, self.links, self._bars, self._chances, strict=False):
            link.setText(literal(isolate(shorten(each.label, _LONGEST_LABEL))))
            link.setToolTip(tip(f"{isolate(each.label)}\nID {each.id}: show its row"))
            bar.setValue(round(1000 * each.chance))
            label.setText(chance(each.chance).replace("under ", "<").replace("over ", ">"))


class ExpectedCard(Card):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setAccessibleName("What each model expected")
        self._session = session
        self._result: Surprise | None = None
        self._open_row: Callable[[], None] = lambda: None
        self.heading = ElidedLabel(role="token")
        self.row_button = button("Row →", lambda: self._open_row(), "link", "Show this token's row")
        self.detail = ElidedLabel(role="muted")
        self.sides = [_Expectations(tone, partial(self._show_row, side)) for side, tone in enumerate("ba")]
        content = QWidget()
        content.setLayout(column(*self.sides, None, spacing=6))
        scroll = QScrollArea(widgetResizable=True)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll.setWidget(content)
        self.body.setContentsMargins(12, 6, 8, 6)
        self.body.addLayout(column(row((self.heading, 1), self.row_button), self.detail, spacing=0))
        self.body.addWidget(scroll, 1)
        self.setFixedWidth(264)

    def show_token(self, result: Surprise, side: int, place: int) -> None:
        self._result = result
        track = result.tracks[side]
        self.heading.show_text(isolate(track.label(place)))
        self._open_row = partial(self._show_row, side, Expected(int(track.ids[place]), track.label(place), 0))
        change = result.changes[result.regions.of(side, place)]
        apart = f"{change:.2f} bits per byte apart" if result.by_bytes else f"change {change:.2f} (KL)"
        facts = [
            "Expected here",
            "" if track.loss[place] else "no loss",
            apart * bool(result.other and change >= 0),
        ]
        self.detail.show_text(" · ".join(filter(None, facts)))
        for own, section in enumerate(self.sides):
            section.setVisible(own < len(result.tracks))
            if own < len(result.tracks):
                section.show_place(result.tracks[own], result.counterpart(side, place, own), result.by_bytes)

    def _show_row(self, side: int, token: Expected) -> None:
        """The side panel has the model's rows, which another vocabulary's IDs do not name."""
        if side and self._result and self._result.by_bytes:
            self._session.look_up(token.label)
        else:
            self._session.show_token(token.id, token.label)
