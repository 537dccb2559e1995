"""Whose rules the trainer's view follows, and the choices that switch them."""

from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QWidget

from tokenloupe.conversation.settings import GIVEN, LOSSES, TRAINERS, Loss, Trainer, TrainerSettings
from tokenloupe.core.display import show_text
from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.text import Label, button, row, tip

_READ = "Read settings…"
_PURPOSE = "A training_args.bin, or an Axolotl or LLaMA-Factory YAML file, that is not in the model's folder."
_FILTERS = "Settings (training_args.bin *.bin *.yaml *.yml *.json);;All files (*)"


class RulesBar(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.file: str | None = None
        self.trainer_box = self._choice("Trainer", TRAINERS)
        self.loss_box = self._choice("Loss", LOSSES)
        self.file_button = button(_READ, self._choose_file, "link", _PURPOSE)
        trainer, loss = Label("Trainer", "muted"), Label("Loss", "muted")
        self.setLayout(row(trainer, self.trainer_box, loss, self.loss_box, self.file_button, None))

    def _choice(self, name: str, titles: dict[Any, str]) -> QComboBox:
        box = QComboBox()
        box.setAccessibleName(name)
        box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        box.addItem("Automatic", None)
        for key, title in titles.items():
            box.addItem(title, key)
        box.currentIndexChanged.connect(self.changed)
        return box

    @property
    def trainer(self) -> Trainer | None:
        return self.trainer_box.currentData()

    @property
    def loss(self) -> Loss | None:
        return self.loss_box.currentData()

    def show_settings(self, settings: TrainerSettings) -> None:
        """Fill in what Automatic stands for."""
        shown = (
            (self.trainer_box, "trainer", TRAINERS[settings.trainer]),
            (self.loss_box, "loss", LOSSES[settings.loss] if settings.loss else "the trainer's default"),
        )
        for box, setting, title in shown:
            origin = settings.origins.get(setting)
            how = "from the run" if origin else "assumed"
            box.setItemText(0, "Automatic" if origin == GIVEN else f"{title} ({how})")

    def set_file(self, path: str | None) -> None:
        self.file = path
        self.file_button.setText("Forget the settings file" if path else _READ)
        self.file_button.setToolTip(tip(show_text(path) if path else _PURPOSE))
        self.changed.emit()

    def _choose_file(self) -> None:
        if self.file:
            self.set_file(None)
        elif path := files.ask_open_file(self, "The run's settings", _FILTERS):
            self.set_file(str(path))

    def save_state(self) -> dict[str, Any]:
        return {"trainer": self.trainer, "loss": self.loss, "settings": self.file}

    def restore_state(self, state: dict[str, Any]) -> None:
        for box, key in ((self.trainer_box, "trainer"), (self.loss_box, "loss")):
            box.setCurrentIndex(max(0, box.findData(str(state.get(key)))))
        self.set_file(file if isinstance(file := state.get("settings"), str) else None)
