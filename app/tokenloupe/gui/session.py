"""What the pages share: three sources, a text and one selected token. Widgets only subscribe."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from tokenloupe.behaviour.inputs import SampleAt
from tokenloupe.compare.inspection import Selection
from tokenloupe.compare.rows import Assessment, assess
from tokenloupe.compare.samples import BUILT_IN_SOURCES, FIRST_SOURCES
from tokenloupe.core.chat import Chat
from tokenloupe.core.errors import Choice
from tokenloupe.gui.jobs import Job
from tokenloupe.gui.slot import Slot, SlotName
from tokenloupe.sources import Loader, ModelSummary, Setup, Side, TokenizerSource, holds_weights
from tokenloupe.workers.messages import Problem

if TYPE_CHECKING:
    from tokenloupe.conversation.settings import Loss
    from tokenloupe.formats.data import DataSource


class Session(QObject):
    setup_changed = Signal()  # a source became ready, or stopped being so
    assessment_changed = Signal()
    text_changed = Signal()
    selection_changed = Signal()
    page_requested = Signal(str)
    expansion_requested = Signal(object)  # a list of terms for the wizard
    transplant_requested = Signal(str)  # the tokenizer that the model is to take
    chat_requested = Signal(object)  # a `Chat` for Compare
    behaviour_requested = Signal(object, object, str)  # an `Input`, the other model (None keeps it), a tab
    diagnosis_requested = Signal(object, object, bool)  # as `open_on_doctor` takes them
    drop_opened = Signal(str)  # the name of the slot that took it
    notified = Signal(str)
    quote_data_changed = Signal(bool)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.a = Slot(self, "a")
        self.b = Slot(self, "b")
        self.model = Slot(self, "model")
        self.slots: dict[SlotName, Slot] = {"a": self.a, "b": self.b, "model": self.model}
        self.setup = Setup()  # the sources that are ready; pass it, or its parts, to jobs
        self.assessment: Assessment | None = None  # fit, and which tokenizer names the rows
        self.text = ""
        self.selection: Selection | None = None
        self.background_extras = True  # off for screenshots: start no work that nobody asked for
        self.quote_data = False  # in reports; never saved, so that no workspace can switch it on
        self._a_follows_model = False
        self._example: set[SlotName] = set()  # the slots that hold the example, and nothing of the user's
        self._dropped = ""
        self._sorting = Job(self)
        self._sorting.finished.connect(self._open_sorted)
        self._assessing = Job(self)
        self._assessing.finished.connect(self._assessed)
        self._assessing.failed.connect(self.blame_source)
        for slot in self.slots.values():
            slot.changed.connect(self._slot_changed)

    @property
    def model_summary(self) -> ModelSummary | None:
        return self.model.summary if isinstance(self.model.summary, ModelSummary) else None

    def tokenizer_choices(self) -> list[Choice]:
        """A and B, as entries for a source picker's menu."""
        slots = (slot for slot in (self.a, self.b) if slot.source)
        return [Choice(f"{slot.name.upper()}: {slot.source}", slot.source) for slot in slots]

    def open(self, name: SlotName, source: str, loader: Loader = "files") -> None:
        """Load a source; an empty string clears it. A source of the user's own closes the example."""
        slot = self.slots[name]
        if source != slot.source or loader == slot.loader:  # another loader only tries the example out
            self._example.discard(name)
            if source and all(source != self.slots[other].source for other in self._example):
                self.close_example()
        self._open(name, source, loader)

    def _open(self, name: SlotName, source: str, loader: Loader = "files") -> None:
        """An A that nobody chose follows the model."""
        if name == "a":
            self._a_follows_model = False
        elif name == "model" and source and (not self.a.source or self._a_follows_model):
            self.a.open(source)
            self._a_follows_model = True
        self.slots[name].open(source, loader)

    def open_all(self, sources: Mapping[str, str], loaders: Mapping[str, Loader] | None = None) -> None:
        self._example = set(self.slots) if sources in (FIRST_SOURCES, BUILT_IN_SOURCES) else set()
        for name, slot in self.slots.items():
            if sources.get(name) or slot.source:
                self._open(name, sources.get(name, ""), (loaders or {}).get(name, "files"))

    @property
    def shows_example(self) -> bool:
        return bool(self._example)

    def mark_as_example(self) -> None:
        """What a guided example has left open makes way for the user's own work too."""
        self._example = {name for name, slot in self.slots.items() if slot.source}

    def close_example(self) -> None:
        """Empty the cards that still hold an example. `open` does it by itself."""
        names = self._example
        self._example = set()
        for name in sorted(names):
            self._open(name, "")

    def open_dropped(self, source: str) -> None:
        """Weights become the model; a tokenizer alone becomes A if that is empty, and else B."""
        self._dropped = source
        self._sorting.start(holds_weights, source)

    def _open_sorted(self, is_model: bool) -> None:
        self.close_example()
        name: SlotName = "model" if is_model else "b" if self.a.source else "a"
        self.open(name, self._dropped)
        self.drop_opened.emit(name)

    def swap(self) -> None:
        a, b = (self.a.source, self.a.loader), (self.b.source, self.b.loader)
        if len(self._example & {"a", "b"}) == 1:
            self._example ^= {"a", "b"}
        self._open("a", *b)
        self._open("b", *a)

    def set_text(self, text: str) -> None:
        if text != self.text:
            self.text = text
            self.text_changed.emit()

    def set_quote_data(self, quote_data: bool) -> None:
        self.quote_data = quote_data
        self.quote_data_changed.emit(quote_data)

    def select(self, selection: Selection | None) -> None:
        self.selection = selection
        self.selection_changed.emit()

    def select_token(self, side: Side, token_id: int) -> None:
        self.select(Selection(a=token_id) if side == "a" else Selection(b=token_id, focus="b"))

    def select_row(self, row: int) -> None:
        self.select(Selection(row=row))

    def look_up(self, text: str) -> None:
        self.select(Selection(query=text))

    def show_token(self, token_id: int, label: str) -> None:
        """Show a token's row in the side panel, or look the token up if the model has no such row."""
        model = self.model_summary
        if model and 0 <= token_id < model.rows:
            self.select_row(token_id)
        else:
            self.look_up(label)

    def open_on_compare(self, text: str) -> None:
        self.set_text(text)
        self.page_requested.emit("compare")

    def open_chat_on_compare(self, chat: Chat, tokenizer: str) -> None:
        """Show a conversation on Compare. The tokenizer becomes A, unless a lane has it already."""
        if tokenizer not in (self.a.source, self.b.source):
            self.open("a", tokenizer)
        self.page_requested.emit("compare")  # first, so that the page exists
        self.chat_requested.emit(chat)

    def open_on_behaviour(
        self,
        *,
        text: str | None = None,
        chat: Chat | None = None,
        data: "DataSource | None" = None,
        place: int = 0,
        against: str | None = None,
        loss: "Loss | None" = None,
        tab: str = "tokens",
    ) -> None:
        """Run the session's model on a text, a conversation, or the row of `data` at `place`, from 0."""
        self.behaviour_requested.emit(SampleAt(data, place, loss) if data else chat or text, against, tab)

    def open_on_doctor(
        self, base: str | None = None, data: "DataSource | None" = None, run: bool = False
    ) -> None:
        self.diagnosis_requested.emit(base, data, run)

    def make_tokens(self, terms: list[str]) -> None:
        """Open the wizard with these terms."""
        self.expansion_requested.emit(terms)

    def notify(self, message: str) -> None:
        """A passing message at the foot of the window, such as "Saved report.html"."""
        self.notified.emit(message)

    def fail_source(self, problem: Problem) -> bool:
        """Show a problem on the card of the source that it names, if it names one."""
        for slot in self.slots.values():
            if slot.summary and problem.subject in (slot.source, *map(str, slot.summary.files)):
                slot.fail(problem)
                return True
        return False

    def blame_source(self, problem: Problem) -> None:
        """As `fail_source`, or else at the foot of the window."""
        if not self.fail_source(problem):
            self.notify(str(problem))

    def _slot_changed(self) -> None:
        if self._a_follows_model and self.a.status == "failed":
            self._open("a", "")  # nobody asked for it, and the model's card says what matters
            return
        a, b = (
            TokenizerSource(slot.source, slot.loader) if slot.summary else None for slot in (self.a, self.b)
        )
        setup = Setup(a, b, self.model.source if self.model.summary else None)
        if setup == self.setup:
            return
        self.setup = setup
        self.assessment = None
        self.select(None)
        self._assessing.cancel()
        self.assessment_changed.emit()
        self.setup_changed.emit()
        if setup.model:
            self._assessing.start(assess, setup)

    def _assessed(self, assessment: Assessment) -> None:
        self.assessment = assessment
        self.assessment_changed.emit()
