"""An Ollama Modelfile that sends the model what its chat template would.

Ollama's templates are Go's, so this one is put together from the text that the Jinja template puts round
the messages of a few small conversations.
"""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tokenloupe.conversation.render import render_chat
from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer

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
    text: str
    notes: tuple[str, ...]  # the conversations for which it sends other text than the chat template


def make_modelfile(gguf_name: str, tokenizer: Tokenizer, stops: Iterable[int], added_bos: str) -> Modelfile:
    """`added_bos` is what the server itself puts before a prompt, and so must not be in the template."""
    template, notes = _template(tokenizer, added_bos) if tokenizer.chat_template else ("{{ .Prompt }}", [])
    texts = filter(None, (tokenizer.text(i) for i in dict.fromkeys([*stops, *_end_of_turn(tokenizer)])))
    lines = [
        f'FROM "./{gguf_name}"' if " " in gguf_name else f"FROM ./{gguf_name}",
        f'TEMPLATE """{template}"""',
        *(f'PARAMETER stop "{text}"' for text in texts if text.isprintable() and '"' not in text),
    ]
    return Modelfile("\n".join(lines) + "\n", tuple(notes))


def _end_of_turn(tokenizer: Tokenizer) -> list[int]:
    messages = [{"role": "user", "content": "Probe0"}, {"role": "assistant", "content": "Probe1"}]
    try:
        closing = render_chat(tokenizer, messages).partition("Probe1")[2]
    except InputError:
        return []
    return [i for i in tokenizer.encode_ids([closing])[0] if i in tokenizer.special_ids][:1]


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
