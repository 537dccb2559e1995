"""The charts of lengths. Each carries its own title and key, so that a saved image stands alone."""

import html
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QSize, Qt

from tokenloupe.core.display import shorten, show_text
from tokenloupe.core.wording import percent
from tokenloupe.corpus.results import CorpusResult
from tokenloupe.gui.theme import colours, theme
from tokenloupe.gui.widgets.files import save_image
from tokenloupe.gui.widgets.plot import Plot
from tokenloupe.gui.widgets.text import tip

_DASHES = (Qt.PenStyle.SolidLine, Qt.PenStyle.DashLine, Qt.PenStyle.DotLine, Qt.PenStyle.DashDotLine)
_LONGEST_TOKEN = 12


def series_colour(index: int) -> str:
    return colours().series[index % len(colours().series)]


class Chart(Plot):
    def __init__(self, title: str, meaning: str, x_label: str = "", y_label: str = "") -> None:
        super().__init__(title, x_label, y_label)
        self.title = title
        self.subject = ""  # what was measured; a saved image says so in its title
        self.setToolTip(tip(meaning))
        self.setMinimumSize(200, 150)
        theme().changed.connect(self.redraw)

    def sizeHint(self) -> QSize:
        return self.minimumSize()  # or a scroll area would scroll rather than shrink it

    def redraw(self) -> None:
        self.clear()
        self.setTitle(
            f"<span style='font-size:13px'>{html.escape(self.title)}</span>",
            color=colours().text,
            bold=True,
            justify="left",
        )
        self.draw()

    def draw(self) -> None:
        raise NotImplementedError

    def save(self, path: Path) -> None:
        """At one size for slides, wherever the chart is and whether or not it has been on screen."""
        size, title = self.size(), self.title
        self.title = f"{title}: {show_text(self.subject)}" if self.subject else title
        self.resize(max(720, self.minimumWidth()), max(400, self.minimumHeight()))
        self.redraw()
        self.grab()  # delivers the resize, which a hidden widget would not get
        try:
            save_image(self, path, zoom=2)
        finally:
            self.title = title
            self.resize(size)
            self.redraw()


class _LineChart(Chart):
    def __init__(self, title: str, meaning: str, x_label: str, key_at: tuple[int, int]) -> None:
        super().__init__(title, meaning, x_label)
        self.results: Sequence[CorpusResult] = ()
        self.names: Sequence[str] = ()
        self._key = self.addLegend(offset=key_at, verSpacing=-7)
        self.showGrid(y=True, alpha=0.25)

    def show_results(self, names: Sequence[str], results: Sequence[CorpusResult]) -> None:
        self.names = names
        self.results = results
        self.redraw()

    def line(self, index: int, x: np.ndarray, y: np.ndarray, note: str = "", **options: object) -> None:
        self._key.setLabelTextColor(colours().text)
        self._key.setLabelTextSize("11px")
        pen = pg.mkPen(series_colour(index), width=2, style=_DASHES[index % len(_DASHES)])
        name = html.escape(shorten(show_text(self.names[index]), 22) + note)
        self.plot(x, y, pen=pen, name=name, **options)

    def scale_shares(self) -> None:
        """The three stand side by side, so all go to 100%."""
        self.getAxis("left").setTicks([[(share, percent(share)) for share in np.arange(0, 1.001, 0.25)]])
        self.setYRange(0, 1, padding=0.06)

    def scale_tokens(self, low: float, high: float) -> None:
        """The x axis holds log2 of a number of tokens."""
        step = max(1, int(np.ceil((high - low) / 5)))
        powers = range(int(np.ceil(low)), int(high) + 1, step)
        self.getAxis("bottom").setTicks([[(power, f"{2**power:,}") for power in powers]])
        self.setXRange(low, high, padding=0.04)


def _lengths(result: CorpusResult) -> tuple[np.ndarray, np.ndarray]:
    lengths, counts = np.array(result.document_lengths).T
    return np.log2(np.maximum(lengths, 1)), counts / result.documents


def _span(results: Sequence[CorpusResult]) -> tuple[float, float]:
    powers = np.concatenate([_lengths(result)[0] for result in results])
    return float(np.floor(powers.min())), float(np.floor(powers.max())) + 1


class DocumentLengthChart(_LineChart):
    def __init__(self) -> None:
        meaning = "The share of documents at each length. Further left is cheaper."
        super().__init__("Tokens per document", meaning, "tokens", (-1, 1))

    def draw(self) -> None:
        if not self.results:
            return
        low, high = _span(self.results)
        edges = np.linspace(low, high, 17)
        for index, result in enumerate(self.results):
            lengths, counts = np.array(result.document_lengths).T
            # A length n is spread over [n, n + 1), or the narrow bins on the left would be ragged.
            below = np.clip(2 ** edges[:, None] - np.maximum(lengths, 1), 0, 1) @ counts
            shares = np.diff(below) / result.documents
            self.line(index, edges, shares, stepMode="center")
        self.scale_shares()
        self.scale_tokens(low, high)


class TokenLengthChart(_LineChart):
    def __init__(self) -> None:
        meaning = (
            "The share of tokens at each length, spaces included. “<1” is unknown or part of a character."
        )
        super().__init__("Token lengths", meaning, "characters", (-1, 1))

    def draw(self) -> None:
        for index, result in enumerate(self.results):
            shares = np.zeros(_LONGEST_TOKEN + 1)
            for length, count in result.token_lengths:
                shares[min(length, _LONGEST_TOKEN)] += count / result.tokens
            self.line(index, np.arange(len(shares)), shares)
        names = {0: "<1", _LONGEST_TOKEN: f"{_LONGEST_TOKEN}+"}
        self.getAxis("bottom").setTicks(
            [[(at, names.get(at, str(at))) for at in range(0, _LONGEST_TOKEN + 1, 2)]]
        )
        self.setXRange(0, _LONGEST_TOKEN, padding=0.06)
        self.scale_shares()


class ContextChart(_LineChart):
    def __init__(self, context: Callable[[], int]) -> None:
        meaning = "The share of documents that fit in a context window of each size, without special tokens."
        super().__init__("Documents within the context", meaning, "context window, in tokens", (-1, -1))
        self._context = context

    def draw(self) -> None:
        if not self.results:
            return
        context = self._context()
        low, high = _span(self.results)
        chosen = float(np.log2(context))
        low, high = min(low, chosen), max(high, chosen)
        high += max(1, 0.12 * len(self.results) * (high - low))  # room for the key
        for index, result in enumerate(self.results):
            powers, shares = _lengths(result)
            every = slice(None, None, -max(1, len(powers) // 500))  # from the end, which must reach 100%
            powers, fitting = powers[every][::-1], np.cumsum(shares)[every][::-1]
            note = f": {percent(result.share_fitting(context))}"
            self.line(index, np.r_[low, powers, high], np.r_[0, fitting], note, stepMode="center")
        marker = pg.InfiniteLine(chosen, pen=pg.mkPen(colours().muted, style=Qt.PenStyle.DashLine))
        marker.setSpan(0.7, 1)
        self.addItem(marker)
        self.scale_shares()
        self.scale_tokens(low, high)

    def redraw(self) -> None:
        self.title = f"Documents within {self._context():,} tokens"
        super().redraw()
