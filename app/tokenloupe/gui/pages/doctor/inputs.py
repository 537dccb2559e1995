"""What Doctor may be given besides the model."""

from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QGridLayout, QSpinBox

from tokenloupe.checks.findings import DoctorRequest
from tokenloupe.conversation.settings import GIVEN, TrainerSettings
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.data_picker import DataPicker
from tokenloupe.gui.widgets.frame import RowOrColumn
from tokenloupe.gui.widgets.source_picker import SourcePicker
from tokenloupe.gui.widgets.text import Label, column, row, tip

_LONGEST = 10_000_000
BASE_HINT = "the model that it was trained from (optional)"
_NO_LENGTH = "not set"
_BASE = "The model that the fine-tune started from."
_SERVING = "The tokenizer that your server or script uses, if it is another."


class Inputs(Card):
    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setAccessibleName("What Doctor examines")
        self.base = SourcePicker("Base", BASE_HINT, _BASE, suggest=session.tokenizer_choices)
        self.serving = SourcePicker(
            "Tokenizer",
            "its own, unless you serve it with another",
            _SERVING,
            for_tokenizer=True,
            suggest=session.tokenizer_choices,
        )
        base = Label("Base", "muted", tooltip=_BASE)
        serving = Label("Tokenizer", "muted", tooltip=_SERVING)
        self.max_length = QSpinBox()
        self.max_length.setRange(0, _LONGEST)
        self.max_length.setSpecialValueText(_NO_LENGTH)
        self.max_length.setMinimumWidth(150)
        self.max_length.setKeyboardTracking(False)
        self.max_length.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        self.max_length.setAccessibleName("Maximum length")
        length = Label("Max length", "muted", tooltip="The number of tokens at which training cuts a sample.")
        self.data = DataPicker()
        data = Label("Training data", "muted", tooltip="Chat, prompt and completion, text or IDs.")
        self.all_rows = QCheckBox("Check all rows")
        self.all_rows.setToolTip(tip("Rather than an even sample. It takes longer, and more memory."))
        self.all_rows.hide()
        self.body.setContentsMargins(14, 7, 14, 7)
        self.settings = row(self.all_rows, length, self.max_length, None)
        for label in (data, length):
            label.setFixedHeight(self.data.file_button.sizeHint().height())
        self.body.addWidget(
            RowOrColumn((row(column(data, None), (self.data, 1)), 1), column(self.settings, None))
        )
        self.models = Card()  # the window shows it beside the model's card
        self.models.setAccessibleName("Base and tokenizer")
        self.models.setParent(self)
        self.models.hide()
        self.models.body.setContentsMargins(14, 3, 8, 3)
        grid = QGridLayout()
        grid.setVerticalSpacing(2)
        for line, (label, picker) in enumerate(((base, self.base), (serving, self.serving))):
            grid.addWidget(label, line, 0)
            grid.addWidget(picker, line, 1)
        self.models.body.addLayout(grid)
        for signal in (
            self.base.chosen,
            self.serving.chosen,
            self.max_length.valueChanged,
            self.data.changed,
            self.all_rows.toggled,
        ):
            signal.connect(self.changed)

    def request(self, model: str) -> DoctorRequest:
        base, serving = self.base.source or None, self.serving.source or None
        max_length = self.max_length.value() or None
        return DoctorRequest(model, base, serving, self.data.source(), max_length, self.all_rows.isChecked())

    def show_settings(self, settings: TrainerSettings | None) -> None:
        """What holds while the user gives no length."""
        origin = settings.origins.get("max_length") if settings else GIVEN
        length = f"{settings.max_length:,}" if settings and settings.max_length else "none"
        how = "from the run" if origin else "assumed"
        self.max_length.setSpecialValueText(_NO_LENGTH if origin == GIVEN else f"{length} ({how})")

    def offer_all_rows(self, is_sampled: bool) -> None:
        self.all_rows.setVisible(is_sampled or self.all_rows.isChecked())

    def save_state(self) -> dict[str, Any]:
        return {
            "base": self.base.source,
            "tokenizer": self.serving.source,
            "max_length": self.max_length.value(),
            "data": self.data.save_state(),
        }

    def restore_state(self, state: dict[str, Any]) -> None:
        self.base.set_source(state.get("base"))
        self.serving.set_source(state.get("tokenizer"))
        length, data = state.get("max_length"), state.get("data")
        self.max_length.setValue(min(length, _LONGEST) if isinstance(length, int) and length > 0 else 0)
        self.data.restore_state(data if isinstance(data, dict) else {})
