"""Step 1 for a transplant: the tokenizer to take."""

from typing import Any

from tokenloupe.core.display import show_text
from tokenloupe.core.names import short_names
from tokenloupe.expansion.workflow import Workflow
from tokenloupe.formats.data import DataSource
from tokenloupe.gui.pages.expand.controls import tick_box
from tokenloupe.gui.pages.expand.steps.base import FirstStep
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.data_picker import DataPicker
from tokenloupe.gui.widgets.source_picker import SourcePicker
from tokenloupe.gui.widgets.text import Label, column

_HOW = (
    "Tokens that both have keep their rows. The model reads each of the others in its own pieces, to start "
    "its row. Special tokens are matched by their role, and the chat template is carried over."
)
_TRAINING = "The new rows are trained briefly: on this corpus, or without one on text that the model writes."


class TransplantStep(FirstStep):
    way = "transplant"
    title = "Tokenizer"
    offer = "Take another tokenizer…"
    summary = "Make the model read another family's IDs, to distil it, merge it or draft for it."

    def __init__(self, state: Workflow, session: Session) -> None:
        super().__init__(state, session)
        self.source = SourcePicker(
            "The tokenizer to take",
            "Hub ID, folder or file, then Enter",
            for_tokenizer=True,
            suggest=session.tokenizer_choices,
        )
        self.uses_weights = tick_box(
            "Use its model's weights too, if it has any", "They give the new rows a better start"
        )
        self.picker = DataPicker()
        tokenizer, corpus = Card("The tokenizer to take"), Card("Your text", "Optional")
        tokenizer.body.addLayout(column(self.source, self.uses_weights, Label(_HOW, "muted", wrap=True)))
        corpus.body.addLayout(column(self.picker, Label(_TRAINING, "muted", wrap=True)))
        self.lay_out(tokenizer, corpus, None)
        self.source.chosen.connect(self._chosen)
        self.uses_weights.clicked.connect(self._chosen)
        self.picker.changed.connect(self._data_chosen)

    def enter(self) -> None:
        state = self.state
        self.take_data(self.picker.source())
        self.source.show_source(state.tokenizer)
        self.uses_weights.setChecked(state.uses_weights)
        if not state.model:
            self.verdict.say("Choose a model at the top first.", "info")
        elif state.tokenizer:
            model, tokenizer = short_names([state.model, state.tokenizer])
            self.verdict.say(show_text(f"A copy of {model} will read the IDs of {tokenizer}."))
        else:
            self.verdict.say("Which tokenizer should the model take? It needs no weights.")
        self.changed.emit()

    def _chosen(self) -> None:
        self.state.tokenizer = self.source.source
        self.state.uses_weights = self.uses_weights.isChecked()
        self.enter()

    def _data_chosen(self, data: DataSource | None) -> None:
        self.take_data(data)
        self.changed.emit()

    def save_state(self) -> dict[str, Any]:
        return {"data": self.picker.save_state()} if self.picker.source() else {}

    def restore_state(self, saved: dict[str, Any]) -> None:
        self.picker.restore_state(saved.get("data", {}))
