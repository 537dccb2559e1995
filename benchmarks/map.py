"""Zooming the map of XLM-R's 250,002 rows, against a bare pyqtgraph scatter of them."""

import os
import time

import numpy as np
from harness import Line

MODEL = "FacebookAI/xlm-roberta-base"
SIZE = 1200, 640
FRAMES, BASELINE_FRAMES = 60, 6


def _mean_frame(plot, frames: int) -> float:
    """A zoom draws every point anew; a pan mostly slides the last picture."""
    started = time.perf_counter()
    for frame in range(frames):
        factor = 0.97 if frame % 6 < 3 else 1 / 0.97
        plot.getViewBox().scaleBy((factor, factor))
        plot.viewport().repaint()
    return (time.perf_counter() - started) / frames


def measure() -> list[Line]:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    import pyqtgraph as pg

    from tokenloupe.gui.pages.embeddings.colouring import by_script
    from tokenloupe.gui.pages.embeddings.plotting.token_plot import TokenPlot
    from tokenloupe.sources import TokenizerSource
    from tokenloupe.vocabulary.naming import name_rows
    from tokenloupe.vocabulary.projection import map_rows

    application = pg.mkQApp()
    xy = map_rows(MODEL).coordinates
    traits = name_rows(TokenizerSource(MODEL), len(xy))
    grouping = by_script(traits.scripts)
    ours = TokenPlot("Map")
    ours.set_points(xy)
    ours.restyle(
        groups=grouping.groups,
        palette=grouping.palette,
        label=traits.texts.label,
        label_ranks=traits.label_ranks,
    )
    bare = pg.PlotWidget()
    bare.addItem(pg.ScatterPlotItem(pos=xy.astype(np.float64), size=2, pen=None, antialias=False))
    times = []
    for plot, frames in ((ours, FRAMES), (bare, BASELINE_FRAMES)):
        plot.hideAxis("left")
        plot.hideAxis("bottom")
        plot.resize(*SIZE)
        plot.show()
        application.processEvents()
        plot.viewport().repaint()
        times.append(_mean_frame(plot, frames))
        plot.close()
    return [Line("Zooming a 250,000-point map, per frame", times[0], "a bare pyqtgraph scatter", times[1], 1)]
