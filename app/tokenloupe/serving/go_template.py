"""What the text of one of Ollama's Go templates shows. It is never run: only Ollama can say what it sends."""

import json
import re
from contextlib import suppress

_STRING = r'"(?:\\.|[^"\\\n])*+"|`[^`]*+`'
_ACTION = re.compile(rf'\{{\{{(-\s)?((?>/\*.*?\*/|{_STRING}|[^"`{{])*?)(\s-)?\}}\}}', re.DOTALL)
_FIELD = re.compile(r"(\$\w*)?(\.\w+)+")
_ROLES = ("user", "assistant", "system", "tool")
GAP = "…"  # stands for what the conversation fills in


def reads(template: str, *fields: str) -> bool:
    """Whether it uses one of these, such as "Prompt" or "Tools"."""
    used = re.compile(rf"\.({'|'.join(fields)})\b")
    return any(used.search(action[2]) for action in _ACTION.finditer(template))


def is_go_template(template: str) -> bool:
    return reads(template, "Prompt", "Messages", "Response")


def own_text(template: str, role: str = "user") -> str:
    """The text of all its branches, one after another, with `role` wherever it writes a message's role."""
    parts = []
    position = 0
    trims = False
    for action in _ACTION.finditer(template):
        before = template[position : action.start()]
        before = before.lstrip(" \t\r\n") if trims else before
        parts += [before.rstrip(" \t\r\n") if action[1] else before, _written(action[2].strip(), role)]
        position = action.end()
        trims = bool(action[3])
    return "".join(parts) + template[position:].lstrip(" \t\r\n" if trims else "")


def possible_text(template: str) -> str:
    """All the text that it could write: for each role, and the strings inside its actions too."""
    actions = (action[2] for action in _ACTION.finditer(template) if not action[2].lstrip().startswith("/*"))
    strings = (_unquoted(string) for action in actions for string in re.findall(_STRING, action))
    return GAP.join([*(own_text(template, role) for role in _ROLES), *strings])


def _written(action: str, role: str) -> str:
    if re.fullmatch(_STRING, action):
        return _unquoted(action)
    if _FIELD.fullmatch(action):
        return role if action.endswith(".Role") else GAP
    return ""


def _unquoted(string: str) -> str:
    with suppress(ValueError):  # Go has a few escapes that JSON lacks, and raw strings have none
        return json.loads(string, strict=False)
    return string[1:-1]
