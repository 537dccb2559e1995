"""A pyqtgraph plot that follows the theme. Importing pyqtgraph is slow: keep this off the launch path."""

import html

import pyqtgraph as pg
from PySide6.QtGui import QContextMenuEvent, QWheelEvent

from tokenloupe.gui.theme import colours, font, theme
from tokenloupe.gui.widgets.files import view_menu

pg.setConfigOptions(antialias=True, imageAxisOrder="row-major")


class _Axis(pg.AxisItem):
    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        """An ID reads 100,000, where pyqtgraph would write 1e+05."""
        if spacing >= 1 and all(value % 1 == 0 and abs(value) < 1e9 for value in values):
            return [f"{round(value):,}" for value in values]
        return super().tickStrings(values, scale, spacing)


class Plot(pg.PlotWidget):
    """Redraw your items on `theme().changed`. Titles and legends are HTML: escape users' text for them."""

    def __init__(self, name: str, x_label: str = "", y_label: str = "", zoomable: bool = False) -> None:
        super().__init__(enableMenu=False, axisItems={side: _Axis(side) for side in ("left", "bottom")})
        self.setAccessibleName(name)
        self._axis_labels = {"bottom": x_label, "left": y_label}
        self._zoomable = zoomable
        self.setMouseEnabled(zoomable, zoomable)
        self.hideButtons()
        self._follow_theme()
        theme().changed.connect(self._follow_theme)

    def set_axis_labels(self, x_label: str, y_label: str) -> None:
        self._axis_labels = {"bottom": x_label, "left": y_label}
        self._follow_theme()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self._zoomable:
            self.getViewBox().updateMatrix()  # or the zoom would centre by the scale of the last paint
            super().wheelEvent(event)
        else:
            event.ignore()  # a scroll area around the plot takes it

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        view_menu(self).popup(event.globalPos())

    def _follow_theme(self) -> None:
        self.setBackground(colours().card)
        for side, text in self._axis_labels.items():
            axis = self.getAxis(side)
            axis.enableAutoSIPrefix(False)
            axis.setPen(colours().border)
            axis.setTextPen(colours().muted)
            axis.setTickFont(font(11))
            if text:
                axis.setLabel(html.escape(text), color=colours().muted)
