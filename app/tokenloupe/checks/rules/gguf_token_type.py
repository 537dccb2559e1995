import re

from tokenloupe.checks.case import Case, Needs, optional
from tokenloupe.checks.check import Check, Problem, Symptom
from tokenloupe.checks.evidence import table, token
from tokenloupe.checks.sentences import named, verb
from tokenloupe.conversation.template import Template

_NORMAL = 1
_TAG = re.compile(r"<[^\s<>]{2,40}>|\[/?[A-Z_]{3,40}\]")


def find(case: Case) -> Problem | None:
    tokenizer, base = case.tokenizer, case.sources.base_tokenizer
    template = case.usable_template or (optional(lambda: Template(base)) if base else None)
    if template is None:
        raise Needs("It needs a chat template, in the file or in the base (--base).")
    metadata = case.gguf
    tokens, types = metadata.get("tokenizer.ggml.tokens", []), metadata.get("tokenizer.ggml.token_type")
    markers = set(_TAG.findall(f"{template.text} {template.tokenizer.chat_template}"))
    ids = [
        token_id
        for token_id, piece in enumerate(tokens)
        if piece in markers and (types is None or token_id >= len(types) or types[token_id] == _NORMAL)
    ]
    if not ids:
        return None
    return Problem(
        "error",
        f"The template's {named(tokenizer, ids)} {verb(ids, 'is', 'are')} typed NORMAL, so "
        "llama.cpp reads and prints such markers as plain text.",
        ids,
        (
            table(
                "Markers", ["Token", "ID", "Type"], ((token(tokenizer, item), item, "NORMAL") for item in ids)
            ),
        ),
    )


CHECK = Check(
    code="gguf-token-type",
    title="A chat marker is typed as ordinary text in the GGUF",
    means="A marker of the chat template is in the GGUF's vocabulary with the type NORMAL instead of "
    "CONTROL.",
    matters="llama.cpp splits it in prompts and prints it in answers, so chats go wrong only once converted.",
    fix="Mark it as a special added token in the source tokenizer, and convert again with a current "
    "llama.cpp.",
    spares="Tags typed USER_DEFINED, which are matched whole and meant to be printed.",
    find=find,
    symptoms=(Symptom.SERVED, Symptom.NEVER_STOPS),
    applies=lambda case: bool(case.gguf),
)
