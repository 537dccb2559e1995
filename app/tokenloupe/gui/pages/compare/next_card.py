"""What the model writes next under A and under B. Nothing else on the page loads the whole network."""

from functools import partial

from PySide6.QtWidgets import QWidget

from tokenloupe.compare.continuation import Continuation, continue_text, far_worse, other_model
from tokenloupe.compare.lanes import TextOptions
from tokenloupe.core.chat import Chat
from tokenloupe.core.display import isolate, shorten, show_text
from tokenloupe.core.names import short_names
from tokenloupe.core.wording import percent
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.text import ElidedLabel, Label, button, column, literal, row, set_tone, tip
from tokenloupe.sources import SIDES, Side

_TOP_SHOWN = 4
_TITLES = {"encoder": "How the model fills a mask", "encoder-decoder": "What the model answers"}
_BEHAVIOUR = "Score each token, and let two models answer side by side: M, and B's own if it has weights."
_BITS = (
    "How surprised the model is by your text, in bits for each byte of it; lower is better. "
    "Unlike loss per token, it compares fairly across tokenizers. "
    "For a masked model, each token is scored with the others in view."
)


class _Outcome(QWidget):
    def __init__(self, side: Side, session: Session) -> None:
        super().__init__()
        self._side = side
        self._session = session
        self.result = Continuation()
        letter = Label(side.upper(), "title")
        set_tone(letter, side)
        letter.setFixedWidth(20)
        self.written = ElidedLabel(role="mono")
        self.cost = Label(role="muted", tooltip=_BITS)
        self.top = [button("", partial(self._select, at), "quiet") for at in range(_TOP_SHOWN)]
        self._lead = Label("likeliest first:", "muted")
        self._note = ElidedLabel(role="muted")
        details = row(self._lead, *self.top, (self._note, 1), spacing=2)
        self.setLayout(row(letter, (column(row((self.written, 1), self.cost), details, spacing=0), 1)))

    def show_result(self, result: Continuation, worse: bool) -> None:
        self.result = result
        self.written.show_text(result.failure or show_text(result.text))
        set_tone(self.written, "bad" if result.failure else "")
        cost = result.bits_per_byte
        self.cost.setText("" if cost is None else f"{'✕ ' * worse}your text costs {cost:.2f} bits per byte")
        set_tone(self.cost, "bad" if worse else "")
        self._lead.setVisible(bool(result.top))
        self._note.show_text(result.note)
        for at, link in enumerate(self.top):
            link.setVisible(at < len(result.top))
            if at < len(result.top):
                token = result.top[at]
                link.setText(literal(f"{isolate(shorten(token.label, 14))}  {percent(token.probability)}"))
                link.setToolTip(tip(f"ID {token.id}"))

    def _select(self, at: int) -> None:
        self._session.select_token(self._side, self.result.top[at].id)


class NextCard(Card):
    def __init__(self, session: Session) -> None:
        super().__init__("What the model writes next")
        self._session = session
        self._options = TextOptions()
        self.job = Job(self, Lane.LONG)
        self.job.finished.connect(self._show)
        self.run_button = button("Run the model", self.run, "link")
        self.behaviour_button = button("Open on Behaviour →", self._find_other, "link", _BEHAVIOUR)
        self.header.addLayout(row(self.run_button, self.behaviour_button, spacing=0))
        self.chat: Chat | None = None  # what the text is, if it is a conversation
        self._finding = Job(self)
        self._finding.finished.connect(self._open_behaviour)
        self.status = JobStatus(self.job, "Starting")
        self.outcomes = {side: _Outcome(side, session) for side in SIDES}
        self.body.setContentsMargins(14, 6, 10, 6)
        self.body.setSpacing(2)
        for widget in (self.status, *self.outcomes.values()):
            self.body.addWidget(widget)
        self.reset(self._options)

    def reset(self, options: TextOptions) -> None:
        """The text or a source has changed, so what was written no longer follows from it."""
        self._options = options
        self.results: dict[Side, Continuation] = {}
        self.job.cancel()
        self._finding.cancel()
        self.status.hide()
        for outcome in self.outcomes.values():
            outcome.hide()
        model = self._session.model_summary
        self.title.setText(_TITLES.get(model.kind if model else "", "What the model writes next"))
        if model is None or not self._session.setup.tokenizers:
            hint = "needs a tokenizer"
        elif not model.has_head:
            hint = "this model has no output head, so it writes nothing"
        elif not self._session.text:
            hint = "needs a text"
        else:
            hint = ""
        self.run_button.setEnabled(not hint)
        self.behaviour_button.setVisible(not hint and model is not None and model.kind == "decoder")
        masked = "the last word, or a [MASK] that you type; " if model and model.kind == "encoder" else ""
        self.hint.show_text(hint or f"{masked}loads the whole network")

    def run(self) -> None:
        self.job.start(continue_text, self._session.setup, self._session.text, self._options)

    def _find_other(self) -> None:
        self._finding.start(other_model, self._session.setup)

    def _open_behaviour(self, against: str | None) -> None:
        if self.chat:
            self._session.open_on_behaviour(chat=self.chat, against=against)
        else:
            self._session.open_on_behaviour(text=self._session.text, against=against)
        if self.chat and self._options.templates:
            self._session.notify(
                "Behaviour uses each model's own chat template, not the one edited on Compare."
            )

    def _show(self, results: dict[Side, Continuation]) -> None:
        (name,) = short_names([self._session.model.source])
        self.hint.show_text(
            f"{name} writes both answers" if len(results) > 1 else "always taking the likeliest token"
        )
        self.results = results
        for side, result in results.items():
            self.outcomes[side].show_result(result, worse=side in far_worse(results))
            self.outcomes[side].show()
