"""Reading an Ollama Modelfile, and making one that sends the model what its chat template would.

Ollama's templates are Go's, so ours is put together from the text that the Jinja template puts round
the messages of a few small conversations.
"""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tokenloupe.conversation.render import render_chat
from tokenloupe.conversation.template import Template
from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer

_COMMAND = re.compile(
    r"\s*(from|license|template|system|adapter|draft|renderer|parser|requires|(?:parameter|message)[ \t]+\w+)"
    r"[ \t]+(.*)",
    re.IGNORECASE | re.DOTALL,
)
_CONTENT = re.compile(r"Probe\d+")
_TEMPLATE = """\
{{- if .System }}{{ %(before_system)s }}{{ .System }}{{ %(after_system)s }}
{{- else }}{{ %(opening)s }}{{ end }}
{{- range $i, $_ := .Messages }}
{{- $last := eq (len (slice $.Messages $i)) 1 }}
{{- if eq .Role "user" }}{{ .Content }}{{ if $last }}{{ %(ending)s }}{{ else }}{{ %(after_user)s }}{{ end }}
{{- else if eq .Role "assistant" }}{{ .Content }}{{ if not $last }}{{ %(after_answer)s }}{{ end }}
{{- end }}
{{- end }}"""


@dataclass(frozen=True)
class Modelfile:
    origin: str  # FROM: a file, a folder or another Ollama model
    template: str | None = None
    stops: tuple[str, ...] = ()
    system: str = ""
    others: tuple[tuple[str, str], ...] = ()  # each further command with its value, such as "PARAMETER top_k"
    notes: tuple[str, ...] = ()  # of one that we made: where it sends other text than the chat template

    def has(self, command: str) -> bool:
        return any(name.startswith(command) for name, _ in self.others)

    @property
    def text(self) -> str:
        lines = [f"FROM {_quoted(self.origin)}"]
        if self.template is not None:
            lines.append(f'TEMPLATE """{self.template}"""')
        if self.system:
            lines.append(f"SYSTEM {_quoted(self.system)}")
        lines += [f"PARAMETER stop {_quoted(text, always=True)}" for text in self.stops]
        lines += [f"{name} {_quoted(value)}" for name, value in self.others]
        return "\n".join(lines) + "\n"


def _quoted(value: str, always: bool = False) -> str:
    """A Modelfile has no escapes: a backslash is a backslash."""
    if '"' in value or "\n" in value:
        return f'"""{value}"""'
    return f'"{value}"' if always or " " in value else value


def parse_modelfile(text: str, subject: object) -> Modelfile:
    """By Ollama's rules: a value in quotes goes on until a line ends with them, and keeps its line ends."""
    fix = "See whether `ollama create` accepts it."
    commands: list[tuple[str, str]] = []
    lines = enumerate(text.split("\n"), 1)
    for number, line in lines:
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if not (command := _COMMAND.fullmatch(line)):
            raise InputError(subject, f"Line {number} is not a command of a Modelfile.", fix)
        parts = [command[2]]
        quote = next((mark for mark in ('"""', '"') if parts[0].startswith(mark)), "")
        last = parts[0].removeprefix(quote)
        while not last.rstrip().endswith(quote):
            if not (following := next(lines, None)):
                raise InputError(subject, f"The quotes that open on line {number} are never closed.", fix)
            last = following[1]
            parts.append(last)
        name, *key = command[1].split()
        value = "\n".join(parts).strip().removeprefix(quote).removesuffix(quote)
        commands.append((" ".join([name.upper(), *key]), value))
    origin = next((command for command in commands if command[0] == "FROM"), None)
    if origin is None:
        raise InputError(subject, "It has no FROM line.", "Name the GGUF file: FROM ./model.gguf")
    commands.remove(origin)
    latest = dict(commands)
    return Modelfile(
        origin[1],
        latest.get("TEMPLATE"),
        tuple(value for name, value in commands if name == "PARAMETER stop"),
        latest.get("SYSTEM", ""),
        tuple(each for each in commands if each[0] not in ("TEMPLATE", "SYSTEM", "PARAMETER stop")),
    )


def make_modelfile(gguf_name: str, tokenizer: Tokenizer, stops: Iterable[int], added_bos: str) -> Modelfile:
    """`added_bos` is what the server itself puts before a prompt, and so must not be in the template."""
    template, notes = _template(tokenizer, added_bos) if tokenizer.chat_template else ("{{ .Prompt }}", [])
    texts = filter(None, (tokenizer.text(i) for i in dict.fromkeys([*stops, *_end_of_turn(tokenizer)])))
    return Modelfile(f"./{gguf_name}", template, tuple(filter(str.isprintable, texts)), notes=tuple(notes))


def _end_of_turn(tokenizer: Tokenizer) -> list[int]:
    try:
        template = Template(tokenizer)
    except InputError:
        return []
    return template.terminators[:1] or template.turn_openers


def _template(tokenizer: Tokenizer, added_bos: str) -> tuple[str, list[str]]:
    def gaps(*roles: str) -> list[str] | None:
        """The text before, between and after the messages; None unless it has each once, in order."""
        messages = [{"role": role, "content": f"Probe{at}"} for at, role in enumerate(roles)]
        try:
            text = render_chat(tokenizer, messages, add_generation_prompt=True).removeprefix(added_bos)
        except InputError:
            return None
        return _CONTENT.split(text) if _CONTENT.findall(text) == [m["content"] for m in messages] else None

    turn = "assistant", "user"
    if not (single := gaps("user")):
        return "{{ .Prompt }}", ["The chat template does not render a question, so the Modelfile has none."]
    opening, ending = single
    after_user, after_answer = (gaps("user", *turn) or ["", ending, ""])[1:3]
    # Without a system role, as in Gemma 2, its text goes before the first question.
    before_system, after_system = (gaps("system", "user") or [opening, "\n\n"])[:2]
    later = [after_user, after_answer] * 2 + [ending]
    cases: Sequence[tuple[str, list[str] | None, list[str]]] = (
        ("several turns", gaps("user", *turn, *turn), [opening, *later]),
        ("a system message", gaps("system", "user", *turn, *turn), [before_system, after_system, *later]),
    )
    notes = [
        f"With {case}, the Modelfile's template differs from the chat template. Compare them before serving."
        for case, wanted, sent in cases
        if wanted != sent
    ]
    names = ("opening", "before_system", "after_system", "after_user", "after_answer", "ending")
    values = (opening, before_system, after_system, after_user, after_answer, ending)
    quoted = {name: json.dumps(value, ensure_ascii=False) for name, value in zip(names, values, strict=True)}
    return _TEMPLATE % quoted, notes
