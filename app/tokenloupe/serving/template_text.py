"""Holding the text of a Modelfile's template against the markers and words of training."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tokenloupe.conversation.render import render_chat
from tokenloupe.conversation.samples import Sample
from tokenloupe.core import wording
from tokenloupe.core.display import show_text
from tokenloupe.core.errors import InputError
from tokenloupe.core.special_ids import is_control, wrapping
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.serving.go_template import is_go_template, own_text, possible_text, reads
from tokenloupe.serving.modelfile import Modelfile
from tokenloupe.serving.prompts import PROBE_TEXT, probes
from tokenloupe.serving.results import Fault, Lane, Lanes, Trained

# Shapes that only ever stand for control tokens, as `<think>` and `[INST]` do not.
_CONTROL = re.compile(r"<[|｜][^\s<>|｜]{1,40}[|｜]>|<(?:start|end)_of_\w{1,30}>|<[be]os>")
_QUESTION = {"role": "user", "content": "Probe0"}
_SYSTEM = {"role": "system", "content": "Probe1"}
_ANSWER = {"role": "assistant", "content": "Probe2"}


class TextCheck:
    """`gguf` is the vocabulary that Ollama would use, if it can be read."""

    def __init__(self, name: str, trained: Trained, modelfile: Modelfile, gguf: Tokenizer | None) -> None:
        self._name = name
        self._trained = trained
        self._tokenizer = trained.tokenizer
        self._modelfile = modelfile
        self._template = modelfile.template or ""
        self._text = possible_text(self._template)
        self._vocabulary = gguf or trained.tokenizer
        self._is_read = gguf is not None
        self._added_bos = wrapping(gguf)[0] if gguf else [self._tokenizer.role_id("bos")]
        own = " ".join(
            [*self._tokenizer.chat_templates.values(), trained.template.text if trained.template else ""]
        )
        self._foreign = [
            marker
            for marker in dict.fromkeys(_CONTROL.findall(own_text(self._template)))
            if self._vocabulary.backend.token_to_id(marker) is None and marker not in own
        ]

    def faults(self) -> list[Fault]:
        """Only the first fault of the template is told, as the later ones follow from it."""
        if self._modelfile.has("RENDERER"):
            return []
        first = next(self._template_faults(), None)
        return [first] if first else list(self._use_faults())

    def _template_faults(self) -> Iterator[Fault]:
        name, template = self._name, self._trained.template
        if self._modelfile.template is None:
            if template:
                sentence = (
                    f"{name} has no TEMPLATE. Depending on its version, Ollama then guesses one, "
                    "uses the GGUF's, or sends the bare text."
                )
                yield Fault("warning", "template", sentence)
            return
        if not is_go_template(self._template):
            why = (
                "is Jinja, which Ollama does not read" if "{%" in self._template else "never writes a message"
            )
            yield Fault("error", "template", f"The TEMPLATE of {name} {why}.")
        unknown = f"writes {wording.listed(self._foreign)}, which the model reads as plain text"
        if missing := self._missing([_QUESTION]):
            instead = f", and {unknown}" if self._foreign else ""
            sentence = f"{name} has another template: it never writes {self._listed(missing)}{instead}."
            yield Fault("error", "template", sentence)
        if template and template.answer_header.strip() not in self._text:
            header = show_text(template.answer_header.strip())
            # With all its parts there, the template may still put the header together in branches.
            parts = re.findall(r"<[^<>]*>|[^\s<>]+", template.answer_header)
            is_proven = self._foreign or not all(part in self._text for part in parts)
            sentence = f"{name} does not open an answer with “{header}”, as training did."
            yield Fault("error" if is_proven else "warning", "template", sentence)
        if self._foreign:
            yield Fault("warning", "template", f"{name} {unknown}.")
        if missing := self._missing([_QUESTION, _ANSWER, _QUESTION]):
            sentence = f"{name} never writes {self._listed(missing)}, which training has between turns."
            yield Fault("warning", "template", sentence)
        if template and template.answer_header.rstrip(" ") not in self._text:
            header = show_text(template.answer_header)
            yield Fault(
                "warning",
                "template",
                f"{name} opens an answer with other blanks or line ends than “{header}”.",
            )
        if self._is_read and self._added_bos:
            bos = self._vocabulary.piece(self._added_bos[0] or 0) or ""
            if own_text(self._template).startswith(bos) and self._prompt([_QUESTION]).count(bos) < 2:
                yield Fault("warning", "template", f"{name} writes {bos}, which Ollama adds too.")

    def _use_faults(self) -> Iterator[Fault]:
        """Differences that only some conversations meet."""
        name, chats, own = self._name, self._trained.chats, self._modelfile
        if any(chat.tools for chat in chats) and not reads(self._template, "Tools"):
            yield Fault(
                "warning", "tools", f"The data has tools, and the template of {name} never writes them."
            )
        has_system = any(chat.messages[0]["role"] == "system" for chat in chats)
        if has_system and not reads(self._template, "System", "Messages"):
            sentence = f"The template of {name} never writes the data's system prompt."
            yield Fault("warning", "template", sentence)
        if chats and not self._trained.has_chat_without_system:
            return
        default = self.default_system()
        if own.system and own.system.strip() != default and chats:
            yield Fault("warning", "system", f"{name} adds a SYSTEM prompt that the data does not have.")
        elif not own.system and default and default.splitlines()[0] not in self._text:
            sentence = (
                f"{name} leaves out the system prompt that the model's template gives a chat without one: "
                f"“{show_text(default[:80])}”."
            )
            yield Fault("warning" if chats else "info", "system", sentence)

    def _prompt(self, messages: list[dict[str, str]]) -> str:
        try:
            return render_chat(self._tokenizer, messages, add_generation_prompt=True)
        except InputError:
            return ""

    def _missing(self, messages: list[dict[str, str]]) -> list[int]:
        """The control tokens of that prompt which the Go template cannot write."""
        text, template = self._prompt(messages), self._trained.template
        header = template.answer_header if template else ""
        if header and header in text:  # what follows it, such as <think>, the model can write itself
            text = text[: text.rindex(header) + len(header)]
        ids = self._tokenizer.encode_ids([text])[0]
        ids = ids[1:] if ids[:1] == self._added_bos else ids
        controls = (item for item in dict.fromkeys(ids) if is_control(self._tokenizer, item))
        return [item for item in controls if (self._tokenizer.piece(item) or "").strip() not in self._text]

    def _listed(self, ids: list[int]) -> str:
        return wording.listed([self._tokenizer.label(item) for item in ids]).replace(" and ", " or ")

    def default_system(self) -> str:
        """What the chat template writes in the place of a system message that is not there."""
        before, found, after = self._prompt([_SYSTEM, _QUESTION]).partition(_SYSTEM["content"])
        plain = self._prompt([_QUESTION])
        fits = found and plain.startswith(before) and plain.endswith(after)
        return plain[len(before) : len(plain) - len(after)].strip() if fits else ""

    def lanes(self) -> Lanes:
        trained = self._trained
        samples = [*trained.samples[:1], *probes(trained, has_system=False)] if trained.template else []
        lanes = self._lanes(samples[0] if samples else None)
        return replace(lanes, on_probe=self._lanes(samples[1])) if lanes.is_data and samples[1:] else lanes

    def _lanes(self, sample: Sample | None) -> Lanes:
        tokenizer = self._tokenizer
        chat = sample.row.chat if sample else None
        text = (
            render_chat(tokenizer, chat.first(next(filter(None, chat.answer_places))), True)
            if chat
            else PROBE_TEXT
        )
        ids = tokenizer.encode_ids([text])[0]
        missing = self._missing([_QUESTION]) if self._template else []
        written = own_text(self._template)
        encoding = self._vocabulary.encode(written)
        spans = [match.span() for match in _CONTROL.finditer(written) if match[0] in self._foreign]
        starts = enumerate(encoding.starts.tolist())
        foreign = (place for place, at in starts if any(start <= at < stop for start, stop in spans))
        is_data = any(sample is each for each in self._trained.samples)
        which = "the data's first conversation" if is_data else "a test conversation"
        return Lanes(
            f"The first prompt of {which}, and the template's own text",
            text,
            Lane.of(tokenizer, ids, (place for place, item in enumerate(ids) if item in missing)),
            Lane.of(self._vocabulary, encoding.ids.tolist(), foreign),
            is_data,
            is_rendered=False,
        )
