import json
import math

import numpy as np
from PySide6.QtCore import QPointF, Qt

from tiny_checkpoints import plain_tensors, write_model, write_tokenizer


def test_layers_and_loss(qtbot, window, settle, tmp_path):
    tensors = plain_tensors(layers=3)
    base = write_tokenizer(write_model(tmp_path / "base", tensors))
    for layer, factor in ((1, 1.5), (2, 1.25)):
        tensors[f"model.layers.{layer}.mlp.weight"] *= np.float32(factor)
    tuned = write_tokenizer(write_model(tmp_path / "tuned", tensors))
    history = [{"step": 1, "loss": 2.0}, {"step": 2, "loss": math.nan}]
    (tuned / "trainer_state.json").write_text(json.dumps({"log_history": history}))
    window.session.open("model", str(tuned))
    page = window.show_page("doctor")
    page.show_tab("changes")
    settle()
    tab = page.changes
    assert tab.loss_chart.isVisible() and "from step 2 on" in tab.loss_verdict.text()
    assert not tab.layer_chart.isVisible()
    tab.before.field.setText(str(base))
    qtbot.keyClick(tab.before.field, Qt.Key.Key_Return)
    settle()
    assert tab.summary.text().startswith("2 layers changed, model.layers.1 most, by 50%.")
    assert [tab.weights.model().index(row, 1).data().strip("\u2066\u2068\u2069") for row in (0, 1)] == [
        "50%",
        "25%",
    ]
    chart = tab.layer_chart
    point = chart.mapFromScene(chart.getViewBox().mapViewToScene(QPointF(2.5, 0.1)))
    qtbot.mouseClick(chart.viewport(), Qt.MouseButton.LeftButton, pos=point)
    assert [weight.name for weight, _ in tab.weights.items] == ["model.layers.2.mlp.weight"]
    qtbot.mouseClick(tab.all_layers, Qt.MouseButton.LeftButton)
    assert len(tab.weights.items) == 2
