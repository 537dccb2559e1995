"""Panning and zooming the map of XLM-R's 250,002 rows, against a bare pyqtgraph scatter of them."""

import math
import os
import time
from collections.abc import Callable

import numpy as np
from harness import Line

MODEL = "FacebookAI/xlm-roberta-base"
SIZE = 1200, 640
FRAMES, BASELINE_FRAMES = 60, 6
PAN_PIXELS = 25  # per frame: a fast drag, which leaves the picture that the map keeps several times


def _pan(plot, frame: int) -> None:
    """Round a circle, so that the points stay in view."""
    view, angle = plot.getViewBox(), 2 * math.pi * frame / FRAMES
    across, up = view.viewPixelSize()
    view.translateBy(x=PAN_PIXELS * across * math.cos(angle), y=PAN_PIXELS * up * math.sin(angle))


def _zoom(plot, frame: int) -> None:
    factor = 0.97 if frame % 6 < 3 else 1 / 0.97
    plot.getViewBox().scaleBy((factor, factor))


def _mean_frame(plot, move: Callable[..., None], frames: int) -> float:
    started = time.perf_counter()
    for frame in range(frames):
        move(plot, frame)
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
        times.append([_mean_frame(plot, move, frames) for move in (_zoom, _pan)])
        plot.close()
    (zoom, pan), (bare_zoom, bare_pan) = times
    baseline = "a bare pyqtgraph scatter in one colour, without labels"
    return [
        Line("Panning a 250,000-point map, mean frame", pan, baseline, bare_pan, 1 / 5),
        Line("Zooming it, mean frame", zoom, baseline, bare_zoom, 1),
    ]
