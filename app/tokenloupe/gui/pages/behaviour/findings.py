"""Opening one of Doctor's findings about behaviour on the input that showed it."""

from tokenloupe.behaviour.symptoms import input_behind
from tokenloupe.checks.evidence import Split
from tokenloupe.checks.findings import DoctorRequest, Finding
from tokenloupe.gui.session import Session

TABS_BY_CODE = {
    "does-not-stop": "tokens",
    "empty-answers": "answers",
    "repeats": "answers",
    "same-as-base": "tokens",
}


def open_finding(session: Session, finding: Finding, request: DoctorRequest) -> None:
    """For a finding whose code is in `TABS_BY_CODE`."""
    tab = TABS_BY_CODE[finding.code]
    if request.data and finding.samples:
        session.open_on_behaviour(
            data=request.data, place=finding.samples[0], against=request.base, loss=request.loss, tab=tab
        )
        return
    given = input_behind(next((each.text for each in finding.evidence if isinstance(each, Split)), ""))
    if isinstance(given, str):
        session.open_on_behaviour(text=given, against=request.base, tab=tab)
    else:
        session.open_on_behaviour(chat=given, against=request.base, tab=tab)
