"""Asking a running Ollama, llama-server or vLLM for the tokens that it makes of a conversation."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from tokenloupe.core import wording
from tokenloupe.core.chat import REASONING_FIELDS, Chat, Message, content_text
from tokenloupe.core.errors import Choice, InputError, blame
from tokenloupe.core.special_ids import id_list
from tokenloupe.serving.connection import Connection, Refused
from tokenloupe.serving.modelfile import Modelfile, parse_modelfile
from tokenloupe.serving.ollama_store import full_name
from tokenloupe.serving.served import Served

_GREETING = Chat(({"role": "user", "content": "Hello"},))
_ODD_ANSWER = "It does not answer as its API says"
_UPDATE = "Update the server, or check that the address is its own and not a gateway's."
# Ollama has no endpoint that tokenizes, but it returns the IDs of a prompt with its answer. This template
# passes the prompt on as it is, and every text contains the empty stop, so the answer is empty.
_VERBATIM = (
    "{{ range $i, $_ := .Messages }}{{ if eq (len (slice $.Messages $i)) 1 }}{{ .Content }}{{ end }}{{ end }}"
)
_NO_ANSWER = {"num_predict": 1, "stop": [""]}


@dataclass(frozen=True)
class Server:
    name: str
    prompt: Callable[[Chat], list[int]]  # the IDs that the model gets when it is to answer
    stop_ids: tuple[int, ...] | None = None  # None if it does not say
    modelfile: Modelfile | None = None  # as Ollama shows it
    runs: Served | None = None  # the one of the user's files that it was found to serve
    context: int | None = None  # the tokens that one conversation may have


def connect(address: str, files: Sequence[Served], model: str | None = None) -> Server:
    """Of a server with several models: the one called `model`, else the one that was made from `files`."""
    link = Connection(address)
    for path, key, start in (
        ("/props", "default_generation_settings", _llama_server),
        ("/api/version", "version", _ollama),
        ("/version", "version", _vllm),
    ):
        try:
            about = link.ask(path)
        except Refused:
            continue
        if key in about:
            with blame(link.name, _ODD_ANSWER, _UPDATE):
                server = start(link, about, files, model)
                server.prompt(_GREETING)  # so that a model that cannot load is not taken for a bad template
            return replace(server, prompt=_blaming(link.name, server.prompt))
    fix = "Type the address of one of those, such as localhost:11434 for Ollama."
    raise InputError(link.name, "It answers, but is not Ollama, llama-server or vLLM.", fix)


def _blaming(name: str, prompt: Callable[[Chat], list[int]]) -> Callable[[Chat], list[int]]:
    def ask(chat: Chat) -> list[int]:
        with blame(name, _ODD_ANSWER, _UPDATE):
            return [int(token_id) for token_id in prompt(chat)]

    return ask


def _llama_server(
    link: Connection, about: dict[str, Any], files: Sequence[Served], model: str | None
) -> Server:
    named = {"model": model} if model else {}  # for one that routes to several

    def prompt(chat: Chat) -> list[int]:
        text = link.ask("/apply-template", named | _openai_request(chat))["prompt"]
        request = {"content": text, "add_special": True, "parse_special": True}
        return link.ask("/tokenize", named | request)["tokens"]

    # To ignore the end of a text, it forbids every token that it would stop on, and lists them.
    settings = link.ask("/completion", named | {"prompt": "a", "n_predict": 0, "ignore_eos": True})
    forbidden = settings.get("generation_settings", {}).get("logit_bias", ())
    stops = id_list([entry["token"] for entry in forbidden]) or None
    loaded = PureWindowsPath(about.get("model_path", "")).name  # which takes either kind of slash
    runs = (each for each in files if not each.modelfile and Path(each.vocabulary or "?").name == loaded)
    context = int((about["default_generation_settings"] or {}).get("n_ctx") or 0)
    return Server(f"llama-server at {link.name}", prompt, stops, runs=next(runs, None), context=context)


def _vllm(link: Connection, about: dict[str, Any], files: Sequence[Served], model: str | None) -> Server:
    listed = link.ask("/v1/models")["data"]
    contexts = {entry["id"]: entry.get("max_model_len") for entry in listed}
    model = model or listed[0]["id"]
    chosen = {"model": model, "add_generation_prompt": True}
    return Server(
        f"vLLM at {link.name}",
        lambda chat: link.ask("/tokenize", chosen | _openai_request(chat))["tokens"],
        context=int(contexts.get(model) or 0),
    )


def _ollama(link: Connection, about: dict[str, Any], files: Sequence[Served], model: str | None) -> Server:
    name, shown, runs = _ollama_model(link, files, model)
    facts = shown.get("model_info") or {}

    common = {"model": name, "stream": False, "options": _NO_ANSWER}

    def generate(text: str) -> dict[str, Any]:
        return link.ask("/api/generate", common | {"template": _VERBATIM, "prompt": text})

    # The IDs come without the BOS that the runner adds, but the count of a prompt that fits has it.
    short = generate("a")
    adds_bos = short.get("prompt_eval_count") == len(short["context"]) + 1
    bos = [facts.get("tokenizer.ggml.bos_token_id", 1)] * adds_bos

    def prompt(chat: Chat) -> list[int]:
        request = common | {"messages": [_message(message, for_ollama=True) for message in chat.messages]}
        request |= {"tools": chat.tools, "truncate": False, "_debug_render_only": True}
        if "enable_thinking" in chat.arguments and "thinking" in shown.get("capabilities", ()):
            request["think"] = bool(chat.arguments["enable_thinking"])
        if not (debug := link.ask("/api/chat", request).get("_debug_info")):
            raise InputError(link.name, "This Ollama is too old to show its prompts.", "Update it.")
        return bos + generate(text)["context"] if (text := debug.get("rendered_template")) else []

    stops = tuple(i for key in ("id", "ids") for i in id_list(facts.get(f"tokenizer.ggml.eos_token_{key}")))
    modelfile = parse_modelfile(shown["modelfile"], name)
    # Only a loaded model tells its context, which may come from num_ctx or from the server's settings.
    loaded = {entry["name"]: entry.get("context_length") for entry in link.ask("/api/ps")["models"]}
    context = int(loaded.get(name) or 0)
    return Server(f"Ollama's {name} at {link.name}", prompt, stops, modelfile, runs, context)


def _ollama_model(
    link: Connection, files: Sequence[Served], model: str | None
) -> tuple[str, dict[str, Any], Served | None]:
    """Never a cloud model: Ollama would pass the conversation on to another host."""
    listed = link.ask("/api/tags")["models"]
    sizes = {entry["name"]: entry.get("size", 0) for entry in listed if not entry.get("remote_host")}
    if model:
        for name in sizes:
            if full_name(name) == full_name(model):
                runs = next((each for each in files if each.source == model), None)
                return name, link.ask("/api/show", {"model": name}), runs
    elif made := [each for each in files if each.modelfile and each.modelfile.template is not None]:
        for name, size in sizes.items():
            shown = link.ask("/api/show", {"model": name})
            for each in made:
                if _is_made_from(each, shown, size):
                    return name, shown, each
        cause = f"None of its models has the template, system prompt and stops of {made[0].name}."
        raise InputError(link.name, cause, f"Run `ollama create NAME -f {made[0].source}`, and ask again.")
    elif len(sizes) == 1:
        (name,) = sizes
        return name, link.ask("/api/show", {"model": name}), None
    has = f"Ollama has {wording.listed(list(sizes), most=5) or 'no model of its own'}."
    cause = f"No model there is called {model}. {has}" if model and sizes else has
    choices = [Choice(name, name) for name in sizes]
    raise InputError(link.name, cause, "Give the model's name as what is served (--served).", choices)


def _is_made_from(served: Served, shown: dict[str, Any], size: int) -> bool:
    own = served.modelfile
    if not own or shown.get("template") != own.template or shown.get("system", "") != own.system:
        return False
    weights = Path(served.vocabulary or "")
    # A model's size is that of its files together, so it tells the same template on other weights apart.
    is_alone = weights.is_file() and not (own.has("FROM") or own.has("ADAPTER"))
    if is_alone and abs(size - weights.stat().st_size) > 1_000_000:
        return False
    return not own.stops or set(own.stops) == set(parse_modelfile(shown["modelfile"], served.name).stops)


def _openai_request(chat: Chat) -> dict[str, Any]:
    request = {
        "messages": [_message(message, for_ollama=False) for message in chat.messages],
        "tools": chat.tools,
        "chat_template_kwargs": dict(chat.arguments),
    }
    return {key: value for key, value in request.items() if value}


def _message(message: Message, for_ollama: bool) -> dict[str, Any]:
    """As a client would send it. Only text goes, so that a server never fetches a picture's address."""
    sent = {key: message[key] for key in ("role", "name", "tool_call_id") if message.get(key)}
    sent["content"] = content_text(message)
    if reasoning := next(filter(None, map(message.get, REASONING_FIELDS)), None):
        sent["thinking" if for_ollama else "reasoning_content"] = reasoning
    for place, call in enumerate(message.get("tool_calls") or ()):
        function = call.get("function", call)
        arguments = function.get("arguments") or {}
        if for_ollama and isinstance(arguments, str):
            with suppress(ValueError):
                arguments = json.loads(arguments)
        elif not for_ollama and not isinstance(arguments, str):
            arguments = json.dumps(arguments, ensure_ascii=False)
        function = {"name": function.get("name"), "arguments": arguments}
        whole = {"id": call.get("id") or f"call{place:05}", "type": "function", "function": function}
        sent.setdefault("tool_calls", []).append(whole)
    return sent
