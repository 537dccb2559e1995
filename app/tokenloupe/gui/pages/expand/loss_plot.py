"""The loss while training runs."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt

from tokenloupe.gui.theme import colours, theme
from tokenloupe.gui.widgets.plot import Plot
from tokenloupe.gui.widgets.text import tip
from tokenloupe.inference.training.steps import Curve

_SMOOTHING = 6


class LossPlot(Plot):
    def __init__(self) -> None:
        super().__init__("Loss", "Step", "Loss")
        self.setToolTip(
            tip("Lower is better. Loss is per token, so compare only the shapes of the two curves.")
        )
        self.curves: dict[str, Curve] = {}
        theme().changed.connect(self._draw)

    def restart(self) -> None:
        self.curves = {}
        self._draw()

    def add(self, curve: Curve) -> None:
        self.curves[curve.stage] = curve
        self.setXRange(1, max(2, curve.steps))
        self._draw()

    def _draw(self) -> None:
        self.clear()
        for is_control, curve in enumerate(self.curves.values()):
            colour, steps = (
                colours().muted if is_control else colours().b_edge,
                np.arange(len(curve.losses)) + 1,
            )
            smooth = [np.mean(curve.losses[max(0, step - _SMOOTHING) : step]) for step in steps]
            style = Qt.PenStyle.DashLine if is_control else Qt.PenStyle.SolidLine
            self.plot(steps, curve.losses, pen=pg.mkPen(colour + "44"))
            self.plot(steps, smooth, pen=pg.mkPen(colour, width=2, style=style))
