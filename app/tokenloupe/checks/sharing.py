"""A diagnosis for other people to read: all that it found, without the user's data."""

import re
from dataclasses import replace

from tokenloupe.checks.evidence import Evidence, FitCurve, Quote
from tokenloupe.checks.findings import Diagnosis, Finding
from tokenloupe.checks.seen import SeenSample
from tokenloupe.core.sharing import LEFT_OUT
from tokenloupe.core.wording import listed

# A template, or a library, can put the text that it failed on into its error.
_ERROR_DETAIL = re.compile(r"(The data cannot be rendered\.|It could not make sense).*?(?= \()")


def for_sharing(diagnosis: Diagnosis, quote_data: bool) -> Diagnosis:
    if quote_data:
        return diagnosis
    skipped = (
        replace(item, reason=f"{start[0]}.") if (start := _ERROR_DETAIL.match(item.reason)) else item
        for item in diagnosis.skipped
    )
    shared = replace(
        diagnosis,
        findings=tuple(map(_unquoted, diagnosis.findings)),
        skipped=tuple(skipped),
        seen=tuple(map(_outline, diagnosis.seen)),
    )
    return diagnosis if shared == diagnosis else replace(shared, notes=(*shared.notes, LEFT_OUT))


def sample_numbers(finding: Finding) -> str:
    """So that the owner of the data can look them up."""
    numbers = [f"{place + 1}" for place in finding.samples[:11]]
    noun = "samples" if len(numbers) > 1 else "sample"
    return f"In {noun} {listed(numbers, len(finding.samples), 10)}." if numbers else ""


def _outline(sample: SeenSample) -> SeenSample:
    """Its markers and its loss. Templates write parts of the data too, so all other tokens are blanked."""
    shown = [role not in ("text", "template") for role in sample.roles]
    return replace(
        sample,
        text="",
        chat=None,
        ids=tuple(item if is_shown else -1 for item, is_shown in zip(sample.ids, shown, strict=True)),
        labels=tuple(label * is_shown for label, is_shown in zip(sample.labels, shown, strict=True)),
        targets=dict.fromkeys(sample.targets, ""),
        rejected=sample.rejected and _outline(sample.rejected),
    )


def _quote(evidence: Evidence) -> Quote | None:
    return None if isinstance(evidence, FitCurve) else evidence.quote


def _unquoted(finding: Finding) -> Finding:
    if not (quotes := list(filter(None, map(_quote, finding.evidence)))):
        return finding
    return replace(
        finding,
        message=next((quote.message for quote in quotes if quote.message), finding.message),
        fix=next((quote.fix for quote in quotes if quote.fix), finding.fix),
        ids=(),
        evidence=tuple(item for item in finding.evidence if not _quote(item)),
    )
