from tokenloupe.checks.case import Case
from tokenloupe.checks.check import Check, Problem, Symptom, error_if
from tokenloupe.checks.evidence import table, token
from tokenloupe.core.display import show_token


def find(case: Case) -> Problem | None:
    tokenizer, wrong = case.tokenizer, {}
    spelling = tokenizer.spelling
    marks = [mark for mark in (spelling.space_mark, spelling.continuation, spelling.word_end) if mark]

    def bare(text: str) -> str:
        for mark in marks:
            text = text.replace(mark, "")
        return "".join(text.split())

    for token_id, added in sorted(tokenizer.added.items()):
        content, decoded = added.content, tokenizer.decode([token_id])
        is_byte = content.startswith("<0x") or (len(content) == 1 and not _is_new(case, token_id))
        if not is_byte and bare(decoded) not in (bare(content), bare(tokenizer.normalise(content))):
            wrong[token_id] = decoded
    if not wrong:
        return None
    first = next(iter(wrong))
    others = (
        f" {len(wrong) - 1:,} more added {'tokens decode' if len(wrong) > 2 else 'token decodes'} wrongly."
        if len(wrong) > 1
        else ""
    )
    rows = ((token(tokenizer, item), item, show_token(decoded)) for item, decoded in wrong.items())
    return Problem(
        error_if(case.generates),
        f"The added token {tokenizer.label(first)} decodes to {show_token(wrong[first])}.{others}",
        wrong,
        (table("What comes back", ["Token", "ID", "Decodes to"], rows),),
        case.samples_with(list(wrong)),
    )


def _is_new(case: Case, token_id: int) -> bool:
    """Some published vocabularies list single bytes among their added tokens."""
    base = case.base_reference
    return (
        base.difference.moved.get(token_id, token_id) not in base.tokenizer.added
        if base
        else case.tokenizer.added[token_id].content in _data_text(case)
    )


def _data_text(case: Case) -> str:
    return "".join(row.text for row in case.sources.rows)


CHECK = Check(
    code="added-token-decodes-wrong",
    title="An added token decodes to other text",
    means="Decoding an added token does not give its text back. A byte-level decoder reads the é of an added "
    "“Ménière” as one raw byte.",
    matters="Whenever the model writes the token, the answer holds damaged characters.",
    fix="Add such words as merges in the byte alphabet, as the Expand page does, not with add_tokens.",
    spares="Tokens of the base that stand for part of a character, and changes of case by an uncased "
    "tokenizer.",
    find=find,
    symptoms=(Symptom.GARBAGE, Symptom.IGNORED),
)
