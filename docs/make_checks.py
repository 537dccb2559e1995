"""Write docs/checks.md from the checks themselves: `python docs/make_checks.py`."""

import re
from pathlib import Path

from tokenloupe.checks.catalogue import all_checks
from tokenloupe.checks.check import Check, Symptom

INTRODUCTION = """\
# Doctor's checks

<!-- Made by docs/make_checks.py from app/tokenloupe/checks/rules. Edit those, not this page. -->

An **error** means that the files prove the model reads, writes or loads wrongly. A **warning** is a hazard
that depends on use. **Info** is only worth knowing. [Doctor](doctor.md) explains how to run the checks and
how to add one.

A token is *in use* if the chat template, the stop set or your data produces it, or if the fine-tune added it.
The *stop set* is `eos_token_id` in generation_config.json, or else in config.json.
"""


def _link(code: str) -> str:
    return f"[`{code}`](#{code})"


def _prose(text: str) -> str:
    """Names from code are set as code."""
    parts = text.split("`")
    parts[::2] = [
        re.sub(r"\*?[\w.]*\w*_\w+(?:\.\w+)*(?:\([\w()]*\))?(?:=\w+)?", r"`\g<0>`", part)
        for part in parts[::2]
    ]
    return "`".join(parts)


def _section(check: Check) -> str:
    facts = {
        "Why it matters": _prose(check.matters),
        "Fix": _prose(check.fix),
        "Not flagged": _prose(check.spares),
        "`repair`": _prose(check.repairs),
        "Can follow from": ", ".join(map(_link, check.follows)),
    }
    lines = "\n".join(f"- **{name}:** {text}" for name, text in facts.items() if text)
    return f"## {check.code}\n\n**{check.title}.** {_prose(check.means)}\n\n{lines}\n"


def page() -> str:
    checks = [check for _, check in sorted(all_checks().items())]
    by_symptom = "".join(
        f"| {symptom.capitalize()} | "
        f"{', '.join(_link(check.code) for check in checks if symptom in check.symptoms)} |\n"
        for symptom in Symptom
    )
    return "\n".join([INTRODUCTION, f"| Symptom | Checks |\n|---|---|\n{by_symptom}", *map(_section, checks)])


if __name__ == "__main__":
    Path(__file__).with_name("checks.md").write_text(page(), encoding="utf-8", newline="\n")
