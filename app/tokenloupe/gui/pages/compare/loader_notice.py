"""Says so when a tokenizer's files and transformers give different IDs for the text. Nothing waits for it."""

from PySide6.QtCore import QTimer

from tokenloupe.compare.comparison import loaders_disagree, prepare_transformers_version
from tokenloupe.compare.lanes import TextOptions
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import VerdictBar
from tokenloupe.sources import Loader, Side

_PAUSE_MS = 400


class LoaderNotice(VerdictBar):
    def __init__(self, session: Session, side: Side) -> None:
        super().__init__()
        self._session = session
        self._side = side
        self._slot = session.slots[side]
        self.label.setProperty("role", "")
        self.body.setContentsMargins(14, 3, 10, 3)
        self.hide()
        self._options = TextOptions()
        self._tried = ""
        self._ready = False
        self._building = Job(self, Lane.SOLO)
        self._checking = Job(self)
        self._building.finished.connect(self._built)
        self._checking.finished.connect(self._show)
        for job in (self._building, self._checking):
            job.failed.connect(self.hide)  # choosing that loader on the card tells why
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._check)
        self._slot.changed.connect(self._source_changed)

    def check_soon(self, options: TextOptions) -> None:
        self._options = options
        self._checking.cancel()
        if self._session.background_extras:
            self._pause.start()

    def withdraw(self) -> None:
        self._pause.stop()
        self._checking.cancel()
        self.hide()

    def _source_changed(self) -> None:
        if self._slot.status != "ready":
            self._tried = ""
            self._ready = False
            self._building.cancel()
            self._checking.cancel()
            self.hide()

    def _check(self) -> None:
        source = self._slot.source
        if self._slot.status != "ready":
            return
        if self._ready:
            text = self._session.text[:200_000]
            self._checking.start(loaders_disagree, self._side, source, text, self._options)
        elif self._tried != source:
            self._tried = source
            self._building.start(prepare_transformers_version, source)

    def _built(self) -> None:
        self._ready = True
        self._check()

    def _show(self, difference: str | None) -> None:
        other: Loader = "transformers" if self._slot.loader == "files" else "files"
        offer = "Show it as transformers loads it" if other == "transformers" else "Show it as the files say"
        self.say(
            f"{self._side.upper()}'s files and transformers disagree on this text: {difference}.",
            "info",
            (offer, lambda: self._session.open(self._side, self._slot.source, other)),
        )
        self.setVisible(difference is not None)
