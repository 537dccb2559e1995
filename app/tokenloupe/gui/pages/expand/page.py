"""The Expand page: the overview, or the wizard in its place."""

from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QStackedWidget

from tokenloupe.expansion.recipe import Way
from tokenloupe.expansion.workflow import Workflow
from tokenloupe.gui.pages.base import Page
from tokenloupe.gui.pages.expand.overview import ExpandOverview
from tokenloupe.gui.pages.expand.slides import NOTHING_YET, proof_slides, wizard_slides
from tokenloupe.gui.pages.expand.steps.terms import TermsStep
from tokenloupe.gui.pages.expand.wizard import Wizard
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.text import column
from tokenloupe.report.slides.slide import Slide


class ExpandPage(Page):
    shown_sources = ("model",)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.state = Workflow()
        self.overview = ExpandOverview(session)
        self.wizard = Wizard(self.state, session)
        self.views = QStackedWidget()
        self.views.addWidget(self.overview)
        self.views.addWidget(self.wizard)
        self.setLayout(column(self.views))
        self.overview.start_requested.connect(self.open_way)
        self.overview.resume_requested.connect(lambda: self._show_wizard(self.wizard.index))
        self.wizard.closed.connect(self.close_wizard)

    @property
    def is_wizard_open(self) -> bool:
        return self.views.currentWidget() is self.wizard

    def open_way(self, way: Way) -> None:
        if self.session.setup.model in self.state.written:
            self.state.restore({})  # that batch is in this model now: begin the next
            self.wizard.restart()
        self._follow_model()
        self.wizard.choose(way)
        self._show_wizard(0)

    def open_transplant(self, tokenizer: str) -> None:
        self.open_way("transplant")
        self.state.tokenizer = tokenizer
        self.wizard.go_to(1)

    def open_wizard(self, terms: list[str]) -> None:
        """On its first step, with these terms after any that are already there."""
        self.open_way("terms")
        if terms and isinstance(step := self.wizard.step, TermsStep):
            step.add([term.strip() for term in terms])

    def close_wizard(self) -> None:
        self.wizard.step.leave()
        self.views.setCurrentWidget(self.overview)
        self.refresh()

    def _show_wizard(self, index: int) -> None:
        self.views.setCurrentWidget(self.wizard)
        self.wizard.go_to(index)

    def refresh(self) -> None:
        self._follow_model()
        self.overview.refresh()
        self.overview.resume_button.setVisible(self.wizard.index > 0)

    def _follow_model(self) -> None:
        """Opening a model that the wizard has written does not end the wizard."""
        model = self.session.setup.model
        if model and model != self.state.model and model not in self.state.written:
            self.state.bind(model)
            self.wizard.restart()

    def slides(self, quote_data: bool) -> list[Slide]:
        evaluated = [] if self.is_wizard_open else proof_slides(self.overview.evaluation, quote_data)
        return evaluated or wizard_slides(self.wizard, self.state, quote_data) or [NOTHING_YET]

    def accept_drop(self, path: Path) -> bool:
        return self.is_wizard_open and self.wizard.step.accept_drop(path)

    def save_state(self) -> dict[str, Any]:
        steps = {step.name: saved for step in self.wizard.views.values() if (saved := step.save_state())}
        overview = {
            "tab": self.overview.tabs.currentIndex(),
            "evaluation": self.overview.evaluation.save_state(),
        }
        return {"open": self.is_wizard_open, "choices": self.state.to_json(), "steps": steps} | overview

    def restore_state(self, state: dict[str, Any]) -> None:
        self.state.restore(state.get("choices", {}))
        for step in self.wizard.views.values():
            step.restore_state(state.get("steps", {}).get(step.name, {}))
        self.wizard.restart()
        self.overview.evaluation.restore_state(state.get("evaluation", {}))
        self.overview.tabs.setCurrentIndex(state.get("tab") == 1)
        self.views.setCurrentWidget(self.wizard if state.get("open") else self.overview)
        self.invalidate()
