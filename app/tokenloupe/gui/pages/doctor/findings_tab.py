"""The findings by severity, consequences under their cause, and the chosen one in full."""

import re
from functools import cache

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QColor, QIcon, QPainter, QPixmap
from PySide6.QtWidgets import QComboBox, QScrollArea, QTreeWidget, QTreeWidgetItem, QWidget

from tokenloupe.checks.catalogue import all_checks
from tokenloupe.checks.check import Cost, Symptom
from tokenloupe.checks.findings import Diagnosis, Finding
from tokenloupe.core import wording
from tokenloupe.core.display import show_text
from tokenloupe.gui.pages.doctor.evidence_view import evidence_view
from tokenloupe.gui.session import Session
from tokenloupe.gui.theme import Colours, colours, font, theme
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.text import Item, Label, button, column, row, set_tone, tip

_OPTION = re.compile(r" \(--[a-z-]+\)")  # the command line's name for a field above
_OUTCOMES = {"passed": "Ruled out", "skipped": "Not checked"}
_KEY = Qt.ItemDataRole.UserRole
# A sign, a colour, and what it means.
_MARKS = {
    "error": ("✕", "bad", "Error: the files prove that the model reads, writes or loads wrongly."),
    "warning": ("▲", "warning", "Warning: a hazard that depends on how the model is used."),
    "info": ("ℹ", "a_edge", "Info: worth knowing."),
    "skipped": ("–", "muted", "The check could not run."),
    "passed": ("✓", "good", "The check found nothing."),
}


class FindingsTab(QWidget):
    samples_requested = Signal(object)  # a `Finding`
    behaviour_requested = Signal(object)
    repair_requested = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._diagnosis: Diagnosis | None = None
        self._picked = ""  # what the user chose; until then the worst finding is shown
        self._shown: object = ()  # what the detail was made from
        self.symptom = QComboBox()
        self.symptom.setAccessibleName("Symptom")
        self.symptom.setToolTip(tip("Show only the checks that can explain what you see."))
        self.symptom.addItem("Any symptom", "")
        for symptom in Symptom:
            self.symptom.addItem(symptom.value.capitalize(), symptom.value)
        self.symptom.currentIndexChanged.connect(self._fill)
        self.tree = QTreeWidget()
        self.tree.setAccessibleName("Findings")
        self.tree.setHeaderHidden(True)
        self.tree.setIndentation(14)
        self.tree.currentItemChanged.connect(self._chosen)
        self.detail = QScrollArea()
        self.detail.setWidgetResizable(True)
        self.detail.setAccessibleName("The chosen finding")
        self.detail.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        listing, detail = Card(), Card()
        listing.body.setContentsMargins(8, 8, 8, 8)
        listing.body.addWidget(self.symptom)
        listing.body.addWidget(self.tree, 1)
        listing.setMaximumWidth(390)
        detail.body.addWidget(self.detail)
        self.setLayout(row((listing, 4), (detail, 7)))
        theme().changed.connect(self._fill)

    def show_diagnosis(self, diagnosis: Diagnosis | None) -> None:
        self._diagnosis = diagnosis
        self._picked = self._picked if diagnosis else ""
        self._fill()

    def pick(self, code: str) -> None:
        self._picked = code
        self.symptom.setCurrentIndex(0)
        self._fill()

    def _explains(self, code: str) -> bool:
        wanted = self.symptom.currentData()
        return not wanted or wanted in all_checks()[code].symptoms

    def _fill(self) -> None:
        self._show(self._list())

    def _list(self) -> str:
        """Returns the key of the current item."""
        diagnosis = self._diagnosis
        items: dict[str, QTreeWidgetItem] = {}
        self.tree.blockSignals(True)
        self.tree.clear()
        if diagnosis:
            relevant = [finding for finding in diagnosis.findings if self._explains(finding.code)]
            wanted = {code for finding in relevant for code in (finding.code, finding.caused_by)}
            for finding in diagnosis.findings:
                if finding.code in wanted:
                    parent = items.get(finding.caused_by or "")
                    items[finding.code] = self._add(parent, finding.severity, finding.title, finding.code)
            self.tree.expandAll()
            skipped = [item.code for item in diagnosis.skipped]
            for mark, codes, words in (
                ("skipped", skipped, "could not run"),
                ("passed", diagnosis.passed, "passed"),
            ):
                if codes := sorted(filter(self._explains, codes)):
                    group = items[mark] = self._add(
                        None, mark, f"{wording.count(len(codes), 'check')} {words}", mark
                    )
                    items |= {
                        code: self._add(group, mark, f"{_OUTCOMES[mark]}: {_fault(code)}", code)
                        for code in codes
                    }
                    group.setExpanded(not wanted and mark == "passed")
        first = "passed" if next(iter(items), "") == "skipped" else next(iter(items), "")
        current = items.get(self._picked) or items.get(first) or items.get("skipped")
        if current:
            self.tree.setCurrentItem(current)
        self.tree.blockSignals(False)
        return current.data(0, _KEY) if current else ""

    def _add(self, parent: QTreeWidgetItem | None, mark: str, text: str, key: str) -> QTreeWidgetItem:
        item = QTreeWidgetItem(parent or self.tree.invisibleRootItem(), [text])
        item.setIcon(0, _icon(mark, colours()))
        item.setData(0, _KEY, key)
        item.setData(0, Qt.ItemDataRole.AccessibleTextRole, f"{mark}: {text}")
        item.setToolTip(0, tip(f"{text}\n{_MARKS[mark][2]}"))
        item.setSizeHint(0, QSize(0, 27))
        return item

    def _chosen(self, item: QTreeWidgetItem | None) -> None:
        self._picked = item.data(0, _KEY) if item else ""
        self._show(self._picked)

    def _show(self, key: str) -> None:
        diagnosis = self._diagnosis
        finding = next((each for each in diagnosis.findings if each.code == key), None) if diagnosis else None
        other = diagnosis and (key, self.symptom.currentIndex(), *_outcome(diagnosis))
        if (finding or other) == self._shown:
            return  # later results must not move what is being read
        if finding:
            parts = self._finding(finding)
        else:
            parts = self._other(diagnosis, key) if diagnosis else [Label("No findings to show yet.", "muted")]
        page = QWidget()
        page.setLayout(column(*parts, None, spacing=10))
        self.detail.setWidget(page)
        self._shown = finding or other

    def _finding(self, finding: Finding) -> list[Item]:
        check = all_checks()[finding.code]
        sign, tone, meaning = _MARKS[finding.severity]
        badge = Label(f"{sign} {finding.severity.capitalize()}", "badge", tooltip=meaning)
        set_tone(badge, "a" if finding.severity == "info" else tone)
        cause = f" · follows from {finding.caused_by}" if finding.caused_by else ""
        actions = []
        if finding.repairable:
            actions.append(button("Repair…", self.repair_requested.emit, "primary"))
        if finding.samples:
            text = f"Show the {wording.count(len(finding.samples), 'sample')}"
            actions.append(button(text, lambda: self.samples_requested.emit(finding)))
        if check.cost == Cost.RUN:
            actions.append(button("See it token by token →", lambda: self.behaviour_requested.emit(finding)))
        fix = finding.fix
        if check.retrain and not finding.repairable and finding.severity == "error":
            fix += " If the model was trained with this fault, only training it again helps."
        return [
            column(
                row(badge, Label(finding.code + cause, "muted"), None),
                Label(finding.title, "heading", wrap=True),
                spacing=2,
            ),
            Label(show_text(finding.message), wrap=True),
            _paragraph("Fix", fix),  # before the evidence, which may fill the card
            *([row(*actions, None)] if actions else []),
            *(evidence_view(self._session, evidence) for evidence in finding.evidence[:1]),
            _paragraph("Why it matters", check.matters),
            *(evidence_view(self._session, evidence) for evidence in finding.evidence[1:]),
        ]

    def _other(self, diagnosis: Diagnosis, key: str) -> list[Item]:
        reasons = {item.code: _OPTION.sub("", item.reason) for item in diagnosis.skipped}
        if check := all_checks().get(key):
            mark = "skipped" if key in reasons else "passed"
            outcome = f"It could not run. {reasons[key]}" if key in reasons else "It found nothing."
            return [
                column(
                    Label(key, "muted"),
                    Label(f"{_OUTCOMES[mark]}: {_fault(key)}", "heading", wrap=True),
                    spacing=2,
                ),
                Label(show_text(outcome), wrap=True),
                _paragraph("What it looks for", check.means),
                _paragraph("Why it matters", check.matters),
                _paragraph("What it leaves alone", check.spares),
            ]
        by_reason: dict[str, list[str]] = {}
        for code, reason in reasons.items():
            if self._explains(code):
                by_reason.setdefault(reason, []).append(code)
        is_clear = not any(self._explains(finding.code) for finding in diagnosis.findings)
        heading = "Checks that could not run" if key == "skipped" else "Checks that passed"
        if is_clear and not diagnosis.pending and not diagnosis.unreadable and key != "skipped":
            heading = (
                "Nothing found explains this symptom"
                if self.symptom.currentData()
                else "Nothing wrong was found"
            )
        needs = [_paragraph(", ".join(codes), reason) for reason, codes in by_reason.items()]
        return [
            Label(heading, "heading", wrap=True),
            *(
                Label(show_text(wording.without_flags(str(text))), wrap=True)
                for text in (*diagnosis.unreadable, *diagnosis.notes)
            ),
            Label(
                "Give Doctor more, above, and it can check more:"
                if needs
                else "Choose a check to see what it looks for.",
                "muted",
                wrap=True,
            ),
            *needs,
        ]


def _outcome(diagnosis: Diagnosis) -> tuple[object, ...]:
    """All that is shown of it while no finding is chosen."""
    codes = [finding.code for finding in diagnosis.findings]
    return codes, diagnosis.skipped, bool(diagnosis.pending), diagnosis.unreadable, diagnosis.notes


def _fault(code: str) -> str:
    title = all_checks()[code].title
    return title[0].lower() + title[1:]


def _paragraph(heading: str, text: str) -> QWidget:
    block = QWidget()
    block.setLayout(column(Label(heading, "badge", wrap=True), Label(show_text(text), wrap=True), spacing=2))
    return block


@cache
def _icon(mark: str, scheme: Colours) -> QIcon:
    sign, colour, _ = _MARKS[mark]
    picture = QPixmap(48, 48)
    picture.fill(Qt.GlobalColor.transparent)
    face = font(bold=True)
    face.setPixelSize(40)
    with QPainter(picture) as painter:
        painter.setFont(face)
        painter.setPen(QColor(getattr(scheme, colour)))
        painter.drawText(picture.rect(), Qt.AlignmentFlag.AlignCenter, "i" if mark == "info" else sign)
    icon = QIcon(picture)
    icon.addPixmap(picture, QIcon.Mode.Selected)
    return icon
