import re

from tokenloupe.checks.case import Case
from tokenloupe.checks.check import Check, Cost, Problem, Symptom, error_if
from tokenloupe.checks.evidence import contrast, quoting
from tokenloupe.checks.sentences import share
from tokenloupe.core.alignment import shared_start
from tokenloupe.core.display import show_token
from tokenloupe.core.tokenizer import Tokenizer

# The plain-text headings that people search for to find where an answer starts.
_HEADING = re.compile(
    r"#{2,3} ?(?:Response|Assistant|Answer|Output):|\[/INST\]|\b(?:ASSISTANT|Assistant):|<\|assistant\|>"
)
_CONTEXT = 1000  # characters on either side; text further off does not change a token


def find(case: Case) -> Problem | None:
    tokenizer, template = case.tokenizer, case.usable_template
    samples = case.any_samples if template else case.samples
    if samples:
        pairs = {
            place: _around_end(sample.prompt, sample.text)
            for place, sample in enumerate(samples)
            if sample.prompt
        }
        texts = {place: sample.text for place, sample in enumerate(samples) if sample.kind != "ids"}
    else:
        assert template is not None
        asked = template.rendered[1]
        pairs, texts = {0: (asked.text, template.exchange.text)} if asked else {}, {0: template.exchange.text}
    return _not_a_prefix(tokenizer, pairs, bool(samples)) or _heading_varies(tokenizer, texts, bool(samples))


def _around_end(prompt: str, text: str) -> tuple[str, str]:
    start = max(0, len(prompt) - _CONTEXT) if text.startswith(prompt) else 0
    return prompt[start:], text[start : len(prompt) + _CONTEXT]


def _not_a_prefix(tokenizer: Tokenizer, pairs: dict[int, tuple[str, str]], in_data: bool) -> Problem | None:
    prompts, wholes = (tokenizer.encode_ids([pair[side] for pair in pairs.values()]) for side in (0, 1))
    broken = {
        place: (prompt, whole)
        for place, prompt, whole in zip(pairs, prompts, wholes, strict=True)
        if whole[: len(prompt)] != prompt
    }
    if not broken:
        return None
    place, (prompt, whole) = next(iter(broken.items()))
    prompt_text, text = pairs[place]
    at = min(shared_start(prompt, whole), len(whole) - 1)
    is_merged = text.startswith(prompt_text)
    who = f"In {share(list(broken), len(pairs)).lower()}" if in_data else "With this chat template"
    sides = ("the prompt alone", tokenizer, prompt), ("prompt and answer", tokenizer, whole[: at + 2])
    fault = f"{who}, the prompt's IDs are not the start of prompt plus answer"
    return Problem(
        error_if(in_data and is_merged and len(broken) > len(pairs) / 2),
        f"{fault}: alone it has "
        f"{tokenizer.label(prompt[at])} where training sees {tokenizer.label(whole[at])}.",
        [prompt[at]],
        (quoting(contrast("Where the answer starts", text, *sides), f"{fault}.", when=in_data),),
        broken if in_data else (),
        fix=""
        if is_merged
        else "Make the template's generation prompt the same text that precedes an answer in training.",
    )


def _heading_varies(tokenizer: Tokenizer, texts: dict[int, str], in_data: bool) -> Problem | None:
    headings = {place: match for place, text in texts.items() if (match := _HEADING.search(text))}
    distinct = list({match[0] for match in headings.values()})
    on_their_own = dict(zip(distinct, tokenizer.encode_ids(distinct), strict=True))
    broken = {}
    for place, match in headings.items():
        first = max(0, match.start() - _CONTEXT // 10)
        alone = on_their_own[match[0]]
        encoding = tokenizer.encode(texts[place][first : match.end() + _CONTEXT // 10])
        is_inside = (encoding.ends + first > match.start()) & (encoding.starts + first < match.end())
        inside = encoding.ids[is_inside].tolist()
        if inside != alone and tokenizer.backend.token_to_id(match[0]) not in inside:
            broken[place] = match[0], alone, inside
    if not broken:
        return None
    place, (heading, alone, inside) = next(iter(broken.items()))
    where = f"in {share(list(broken), len(texts)).lower()}" if in_data else "in the chat template"
    sides = ("on its own", tokenizer, alone), ("in context", tokenizer, inside)
    # The heading is one of ours, but its tokens in context can reach into the text around it.
    unquoted_fix = "Search for the IDs that it has in context, or make it a special token."
    return Problem(
        "warning",
        f"{show_token(heading)} has other IDs {where} than on its own, so a collator that searches for "
        "it finds no answer.",
        inside,
        (quoting(contrast("The heading", texts[place], *sides), fix=unquoted_fix, when=in_data),),
        broken if in_data else (),
        fix=f"Search for the IDs that it has in context ({', '.join(map(str, inside))}), or make it a "
        "special token.",
    )


CHECK = Check(
    code="response-boundary",
    title="The prompt and the answer merge into other tokens",
    means="The prompt's IDs are not the first IDs of prompt plus answer, or a heading such as `### "
    "Response:` has other IDs inside a sample than on its own.",
    matters="The loss mask slips or misses the answer, and when served the prompt ends in a token that never "
    "came before an answer.",
    fix="End the prompt on a token boundary: move its trailing space to the start of the answer.",
    spares="Markers that are single tokens, and encoder-decoders, whose answer is encoded separately.",
    find=find,
    symptoms=(Symptom.GARBAGE, Symptom.SERVED),
    follows=("marker-splits",),
    cost=Cost.DATA,
    applies=lambda case: case.generates and case.kind == "decoder",
    retrain=True,
)
