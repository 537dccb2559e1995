from tokenloupe.checks.case import Case
from tokenloupe.checks.check import Check, Problem, Symptom, error_if
from tokenloupe.checks.evidence import example, line, table, token
from tokenloupe.checks.sentences import named
from tokenloupe.core.tokenizer import Tokenizer

_CONTEXTS = {"a letter": "word", "a space": "word ", "a newline": "word\n"}
_FLAGS = ("single_word", "lstrip", "rstrip", "normalized")


def find(case: Case) -> Problem | None:
    tokenizer = case.tokenizer
    keeps_newlines = "\n" in tokenizer.decode(tokenizer.encode_ids(["word\nword"])[0])
    faults = {
        token_id: fault
        for token_id, added in sorted(tokenizer.added.items())
        if _matters(case, token_id, added.content) and (fault := _fault(tokenizer, token_id, keeps_newlines))
    }
    if not faults:
        return None
    template = case.usable_template
    first = next(iter(faults))
    what, text = faults[first]
    rows = (
        (
            token(tokenizer, item),
            item,
            fault[0],
            ", ".join(flag for flag in _FLAGS if getattr(tokenizer.added[item], flag)),
        )
        for item, fault in faults.items()
    )
    encoded = line("as tokenized", tokenizer, tokenizer.encode_ids([text])[0])
    missed = [item for item, fault in faults.items() if "missed" in fault[0]]
    is_lost = template and any(
        template.exchange.text.count(tokenizer.added[item].content) > template.exchange.ids.count(item)
        for item in missed
    )
    others = f" Also at fault: {named(tokenizer, list(faults)[1:])}." if len(faults) > 1 else ""
    return Problem(
        error_if(is_lost),
        f"The added token {tokenizer.label(first)} {what}.{others}",
        faults,
        (
            example("An example", tokenizer, text, encoded),
            table("Added tokens", ["Token", "ID", "Fault", "Flags"], rows),
        ),
    )


def _matters(case: Case, token_id: int, content: str) -> bool:
    """The mask is meant to take its space, and the base's own quirks matter only once they are used."""
    tokenizer, base = case.tokenizer, case.base_reference
    added = tokenizer.added[token_id]
    if not content.strip() or "mask" in content.lower() or not any(getattr(added, flag) for flag in _FLAGS):
        return False
    old = base and base.tokenizer.added.get(base.difference.moved.get(token_id, token_id))
    inherited = old and repr(old) == repr(added)
    template = case.usable_template
    return not inherited or token_id in case.data_ids or bool(template and content in template.text)


def _fault(tokenizer: Tokenizer, token_id: int, keeps_newlines: bool) -> tuple[str, str] | None:
    added = tokenizer.added[token_id]
    content = added.content
    # A word is not expected inside another word; a marker is expected anywhere.
    is_word = content.strip()[0].isalnum() and not added.special
    contexts = {"a space": "word" if content[0].isspace() else "word "} if is_word else _CONTEXTS
    texts = [f"{before}{content}" for before in contexts.values()]
    for name, text, ids in zip(contexts, texts, tokenizer.encode_ids(texts), strict=True):
        if token_id not in ids:
            return f"is missed after {name}", text
    for side, text in (("before", f"word\n{content}"), ("after", f"{content}\nword")):
        strips = added.lstrip if side == "before" else added.rstrip
        if strips and keeps_newlines and "\n" not in tokenizer.decode(tokenizer.encode_ids([text])[0]):
            return f"eats the whitespace {side} it", text
    return None


CHECK = Check(
    code="added-token-flags",
    title="An added token is missed, or eats whitespace",
    means="Because of single_word, normalized, lstrip or rstrip, an added token is not recognised "
    "after a letter, a space or a newline, or swallows the whitespace beside it.",
    matters="The same marker is one token here and several there, and spaces or line ends vanish from "
    "the text.",
    fix="Add markers as an AddedToken with normalized, single_word, lstrip and rstrip all false.",
    spares="Mask tokens, tokens made of whitespace, and whole words that are not matched inside other words.",
    find=find,
    symptoms=(Symptom.IGNORED, Symptom.NEVER_STOPS),
)
