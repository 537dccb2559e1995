"""The cards of A, B and the model: where a source is chosen, and where its state is told."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QInputDialog, QMenu, QProgressBar, QWidget

from tokenloupe.compare.rows import Candidate
from tokenloupe.core import wording
from tokenloupe.core.display import show_text
from tokenloupe.core.errors import Choice
from tokenloupe.core.fit import MATCH_WORDS
from tokenloupe.core.progress import Progress
from tokenloupe.formats.location import BUILT_IN, with_option
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.session import Session
from tokenloupe.gui.settings import remember_source
from tokenloupe.gui.slot import Slot, SlotName
from tokenloupe.gui.theme import theme
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.job_status import show_on_bar
from tokenloupe.gui.widgets.source_picker import SourcePicker
from tokenloupe.gui.widgets.text import ElidedLabel, Label, button, column, row, set_tone, tip
from tokenloupe.sources import Loader

_TITLES = {"a": "Tokenizer A", "b": "Tokenizer B", "model": "Model"}
_BADGES = {
    "fits": ("✓", "good"),
    "partly": ("!", "warning"),
    "does-not-fit": ("✕", "bad"),
    "cannot-tell": ("?", ""),
}
_LOADERS: dict[Loader, str] = {
    "files": "Read as the files say",
    "transformers": "Read as transformers loads it",
}


class SourceCard(Card):
    def __init__(self, session: Session, slot: Slot) -> None:
        super().__init__()
        self._session = session
        self._slot = slot
        self._is_beside_model = True
        title = _TITLES[slot.name]
        self.setAccessibleName(title)
        self.setAcceptDrops(True)
        self._letter = Label(slot.name[0].upper(), "slot", tooltip=title)
        self._letter.setAlignment(Qt.AlignmentFlag.AlignCenter)
        set_tone(self._letter, slot.name)
        self.picker = SourcePicker(
            title,
            f"{title}: Hub ID, folder or file",
            for_tokenizer=slot.name != "model",
            suggest=self._suggestions,
        )
        self.picker.field.setProperty("role", "source")
        self.picker.field.returnPressed.connect(self.picker.field.clearFocus)
        self.picker.chosen.connect(self.open)
        self.picker.menu_opening.connect(self._extend_menu)
        self.detail = ElidedLabel(role="muted")
        self.badge = Label(role="badge")
        self.note = ElidedLabel(role="muted")
        set_tone(self.note, "warning")
        self.message = Label(role="muted", wrap=True)
        self.action_button = button("", self._act, "link")
        self._bar = QProgressBar()
        self._bar.setTextVisible(False)
        lines = column(
            self.picker,
            row((self.detail, 1), (self.message, 1), self.badge, self.action_button, spacing=4),
            self.note,
            self._bar,
            spacing=1,
        )
        self.body.setContentsMargins(10, 7, 8, 7)
        self.body.addLayout(row(self._letter, (lines, 1), spacing=10))
        self.body.addStretch()
        self._updating = Job(self, Lane.SOLO)
        self._updating.finished.connect(self._updated)
        slot.changed.connect(self._show_slot)
        slot.job.progressed.connect(self._show_progress)
        session.assessment_changed.connect(self._show_badge)
        theme().changed.connect(self._show_slot)
        self._show_slot()

    def open(self, source: str) -> None:
        self._session.open(self._slot.name, source)

    def place_beside_model(self, is_beside: bool) -> None:
        """The badge is about the model, so a page that shows no model shows none."""
        self._is_beside_model = is_beside
        self._show_badge()

    def start_typing(self) -> None:
        self.picker.field.setFocus()
        self.picker.field.selectAll()

    def _show_slot(self) -> None:
        slot, summary = self._slot, self._slot.summary
        self._letter.setFixedSize(32, 32)
        self.picker.show_source(slot.source)
        message, tone, action = "", "warning", ""
        if slot.problem:
            named = slot.problem.subject not in ("", slot.source)
            message = str(slot.problem) if named else f"{slot.problem.cause} {slot.problem.fix}"
            tone, action = "bad", "Choose ▾" if self._needs_choice else "Retry"
        elif slot.changed_on_disk:
            message, action = "Its files have changed on disk.", "Reload"
        elif summary:
            through = " · via transformers" if slot.loader == "transformers" else ""
            facts = [summary.headline, f"Read from {summary.file_format}", *summary.notes]
            facts += [f"Revision {summary.revision}"] if summary.revision else []
            self.note.show_text(f"ⓘ {' '.join(summary.notes)}")
            caveat = " · built in" if slot.source.startswith(BUILT_IN) else ""
            self.detail.show_text(summary.headline + caveat + through, "\n".join(facts))
            if self._session.background_extras:
                remember_source(slot.source)
        elif slot.source:
            action = "Cancel"
            self.detail.show_text("Loading…")
        else:
            self.detail.show_text("Type one, drop one here, or pick from ▾")
        self.message.setText(show_text(message))
        set_tone(self.message, tone)
        self.message.setVisible(bool(message))
        self.detail.setVisible(not message)
        self.note.setVisible(bool(summary and summary.notes))
        self.action_button.setText(action)
        self.action_button.setVisible(bool(action))
        self._bar.hide()
        self._show_badge()

    def _show_badge(self) -> None:
        assessment = self._session.assessment
        whose: Candidate = "own" if self._slot.name == "model" else self._slot.name
        fit = assessment.fits.get(whose) if assessment else None
        text, tone = "", ""
        if fit and whose != "own":
            sign, tone = _BADGES[fit.verdict]
            text = f"{sign} {MATCH_WORDS[fit.verdict]}"
        if assessment and whose == "own" and assessment.alarm:
            text, tone = "✕ wrong tokenizer", "bad"
        elif (
            assessment
            and fit
            and fit.verdict != "does-not-fit"
            and (missing := assessment.without_row[whose])
        ):
            text, tone = f"! no row for {wording.count(missing, 'ID')}", "warning"
        self.badge.setText(text)
        self.badge.setToolTip(tip(f"Judged from the weights alone. {fit.reason}" if fit else ""))
        set_tone(self.badge, tone)
        self.badge.setVisible(bool(text) and self._is_beside_model and not self._slot.changed_on_disk)

    def _show_progress(self, step: Progress) -> None:
        # The sizes come first: a narrow card cuts the line's end.
        sizes = f"{wording.size(step.done)} of {wording.size(step.total)} · {step.message}"
        self.detail.show_text(show_text(sizes if step.unit and step.total else wording.progress(step)))
        show_on_bar(self._bar, step)
        self._bar.show()

    @property
    def _needs_choice(self) -> bool:
        """Trying again cannot help: the file is ambiguous, has moved, or lacks its base."""
        problem = self._slot.problem
        return bool(problem and (problem.choices or problem.kind in ("NoSuchPath", "BaseMissing")))

    def _act(self) -> None:
        if self._slot.status == "loading":
            self._slot.cancel()
        elif self._needs_choice:
            self.picker.menu.popup(self.action_button.mapToGlobal(self.action_button.rect().bottomLeft()))
        else:
            self._slot.reload()

    def _suggestions(self) -> list[Choice]:
        slot = self._slot
        choices = slot.problem.choices if slot.problem else slot.summary.alternatives if slot.summary else ()
        if slot.name != "model" and (model := self._session.model.source):
            return [*choices, Choice("The model's own tokenizer", model)]
        return list(choices)

    def _extend_menu(self, menu: QMenu) -> None:
        from tokenloupe.formats.cache import update_model

        slot = self._slot
        if not slot.source:
            return
        if slot.name != "model":
            for loader, title in _LOADERS.items():
                action = menu.addAction(title, partial(self._session.open, slot.name, slot.source, loader))
                action.setCheckable(True)
                action.setChecked(slot.loader == loader)
        elif "adapter" in slot.summary.file_format if slot.summary else self._needs_choice:
            menu.addAction("Use another base model…", self._choose_base)
        menu.addSeparator()
        menu.addAction("Reload", slot.reload)
        if slot.summary and slot.summary.revision:
            menu.addAction(
                "Check the Hub for a newer version", lambda: self._updating.start(update_model, slot.source)
            )

    def _updated(self, changed: bool) -> None:
        source = self._slot.source
        self._session.notify(f"Opening the newer {source}." if changed else f"{source} is up to date.")
        for slot in self._session.slots.values():
            if changed and slot.source == source:
                slot.reload()

    def _choose_base(self) -> None:
        base, accepted = QInputDialog.getText(self, "Base model", "The base's Hub ID or folder:")
        if accepted and base.strip():
            self.open(with_option(self._slot.source, "base", base.strip()))

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        self.picker.dragEnterEvent(event)

    def dropEvent(self, event: QDropEvent) -> None:
        self.picker.dropEvent(event)


class SourceBar(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.cards = {name: SourceCard(session, slot) for name, slot in session.slots.items()}
        self.swap_button = button("⇄", session.swap, "quiet", "Swap A and B")
        a, b, model = self.cards.values()
        self._own_card: QWidget | None = None
        self._row = row((row((a, 1), self.swap_button, (b, 1), spacing=1), 2), (model, 1))
        self.setLayout(self._row)

    def show_cards(self, names: tuple[SlotName, ...], own_card: QWidget | None) -> None:
        """Show the cards that a page declares, and no others."""
        for name, card in self.cards.items():
            card.setVisible(name in names)
            card.place_beside_model("model" in names)
        self.swap_button.setVisible("a" in names and "b" in names)
        self._row.setStretch(0, ("a" in names) + ("b" in names))
        if self._own_card and self._own_card is not own_card:
            self._own_card.hide()
        self._own_card = own_card
        if own_card:
            if own_card.parent() is not self:
                self._row.addWidget(own_card, 1)
            own_card.show()
        self.setVisible(bool(names or own_card))
