from itertools import combinations

import numpy as np
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QColor
from safetensors.numpy import load_file, save_file

from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.gui.pages.embeddings.plotting.token_plot import TokenPlot
from vocabulary_models import EMBEDDING, MODEL, OTHER, with_rows

LEFT = Qt.MouseButton.LeftButton
HOSPITAL = load_tokenizer(MODEL).find(" hospital")


def on_screen(plot, point):
    x, y = plot.cloud.frame().pixels(*plot.cloud.xy[point])
    return plot.mapFromScene(plot.view.mapToScene(QPointF(float(x), float(y))))


def drag(qtbot, plot, corners, modifier=Qt.KeyboardModifier.NoModifier):
    qtbot.mousePress(plot.viewport(), LEFT, modifier, corners[0])
    for corner in corners[1:]:
        qtbot.wait(15)  # pyqtgraph drops moves that come faster than it repaints
        qtbot.mouseMove(plot.viewport(), corner)
    qtbot.mouseRelease(plot.viewport(), LEFT, modifier, corners[-1])


def test_every_row_is_a_point_and_the_text_is_linked(page, window, settle):
    tab, a, b = page.map, load_tokenizer(MODEL), load_tokenizer(OTHER)
    assert len(tab.plot.cloud.xy) == 6144
    assert "different rows" in tab.verdict.label.text()
    assert "full vectors" in tab.note.text()
    assert [HOSPITAL, b.find("hospital")] in tab.plot.cloud.look.links[0].pairs.tolist()
    window.session.open("b", MODEL)
    window.session.set_text(" dog")
    settle()
    assert "same rows" in tab.verdict.label.text()
    assert [mark.point for mark in tab.plot.cloud.look.marks] == [a.find(" dog")]


def test_labels_never_overlap_as_the_user_zooms_and_pans(page, qtbot):
    plot = page.map.plot
    whole = plot.view.viewRect()
    for key in (Qt.Key.Key_Plus, Qt.Key.Key_Left, Qt.Key.Key_Plus, Qt.Key.Key_Plus, Qt.Key.Key_Plus):
        qtbot.keyClick(plot, key)
        plot.grab()
        boxes = [label.box for label in plot.cloud.labels]
        assert len(boxes) > 20
        assert not any(one.intersects(other) for one, other in combinations(boxes, 2))
    assert plot.view.viewRect().width() < whole.width() / 3
    qtbot.keyClick(plot, Qt.Key.Key_Home)
    assert plot.view.viewRect() == whole


def test_a_search_lists_rows_and_a_click_selects_one(page, window, qtbot):
    tab = page.map
    qtbot.keyClicks(tab.search.field, "HOSPIT")
    qtbot.wait(20)
    assert HOSPITAL in tab.rows.table.items
    assert np.flatnonzero(tab.plot.cloud.look.emphasis).tolist() == sorted(tab.rows.table.items)
    qtbot.mouseClick(tab.plot.viewport(), LEFT, pos=on_screen(tab.plot, HOSPITAL))
    assert window.session.selection.row == HOSPITAL
    qtbot.mouseClick(tab.rows.clear_button, LEFT)
    assert tab.plot.cloud.look.emphasis is None


def test_the_lasso_lists_the_points_inside_it_and_a_plain_drag_pans(page, qtbot):
    plot = page.map.plot
    centre = on_screen(plot, HOSPITAL)
    corners = [centre + QPoint(*step) for step in ((-40, -40), (40, -40), (40, 40), (-40, 40))]
    x, y = plot.cloud.frame().pixels(*plot.cloud.xy.T)
    reach = np.maximum(abs(x - x[HOSPITAL]), abs(y - y[HOSPITAL]))
    drag(qtbot, plot, corners, Qt.KeyboardModifier.ShiftModifier)
    inside = set(page.map.rows.table.items.tolist())
    assert set(np.flatnonzero(reach < 38).tolist()) <= inside <= set(np.flatnonzero(reach < 42).tolist())
    before = on_screen(plot, HOSPITAL)
    drag(qtbot, plot, [before, before + QPoint(30, 0), before + QPoint(60, 0)])
    assert abs((on_screen(plot, HOSPITAL) - before).x() - 60) <= 1


def test_a_drag_pans_by_the_present_scale_even_if_it_has_not_been_painted(page, qtbot):
    """A busy machine delivers the mouse's events before the paint that a new range calls for."""
    plot = page.map.plot
    plot.grab()
    plot.setUpdatesEnabled(False)
    plot.view.scaleBy((0.1, 0.1))
    start, before = plot.viewport().rect().center(), on_screen(plot, HOSPITAL)
    drag(qtbot, plot, [start, start + QPoint(30, 0), start + QPoint(60, 0)])
    assert abs((on_screen(plot, HOSPITAL) - before).x() - 60) <= 1


def test_the_legend_follows_the_colouring_and_picks_out_its_points(page, qtbot):
    tab = page.map
    entries = {entry.text(): entry for entry in tab.legend.buttons.values()}
    qtbot.mouseClick(entries["Added, special"], LEFT)
    assert np.flatnonzero(tab.plot.cloud.look.emphasis).tolist() == [0, 1, 2]
    tab.options["colour"].choose("script")
    assert next(iter(tab.legend.buttons.values())).text() == "Latin"
    tab.options["colour"].choose("norm")
    norms, groups = tab.projection.value.norms, tab.plot.cloud.look.groups
    assert norms[groups == 0].max() <= norms[groups == 1].min()


def test_a_point_is_painted_where_it_belongs_before_and_after_a_pan(window, qtbot):
    plot = TokenPlot("Three points")
    qtbot.addWidget(plot)
    plot.show()
    plot.set_points(np.array([[0.0, 0], [4, 7], [10, 10], [np.nan, 1]]))
    plot.restyle(groups=np.array([0, 1, 0, 0]), palette=("#0000ff", "#ff0000"))
    for step in (0, 0.4, 0.4, -5):
        plot.view.translateBy(x=step, y=step / 4)
        colour = QColor(plot.viewport().grab().toImage().pixel(on_screen(plot, 1)))
        assert colour.red() > 200 > 80 > colour.blue()


def test_tsne_comes_on_request_and_can_be_cancelled(page, window, settle, qtbot, tmp_path):
    tab = page.map
    tab.options["layout"].choose("tsne")
    qtbot.mouseClick(tab.tsne_status.cancel_button, LEFT)
    assert tab.options["layout"].key == "pca"
    assert tab.plot.cloud.xy is tab.projection.value.coordinates
    window.session.open("model", with_rows(tmp_path / "small", lambda rows: rows[:300]))
    assert len(tab.plot.cloud.xy) == 0
    settle()
    tab.options["layout"].choose("tsne")
    settle()
    assert tab.plot.cloud.xy is tab.tsne.value.coordinates
    assert "nearest rows are among" in tab.note.text()
    assert "no row" in tab.verdict.label.text()


def test_an_untied_head_has_a_map_of_its_own_even_if_it_missed_a_resize(page, window, settle, tmp_path):
    folder = tmp_path / "untied"
    with_rows(folder, lambda rows: rows)
    tensors = load_file(folder / "model.safetensors")
    save_file(tensors | {"lm_head.weight": 2 * tensors[EMBEDDING][:6000]}, folder / "model.safetensors")
    tab = page.map
    assert not tab.options["matrix"].isVisible()
    window.session.open("model", str(folder))
    settle()
    norms = tab.projection.value.norms
    assert tab.options["matrix"].isVisible()
    tab.options["matrix"].choose("output")
    settle()
    tab.plot.grab()
    assert np.allclose(tab.projection.value.norms, 2 * norms[:6000])
    assert tab.plot.cloud.look.label(HOSPITAL) == "·hospital"
