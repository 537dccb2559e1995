import re

from tokenloupe.checks.case import Case, Needs
from tokenloupe.checks.check import Check, Problem, Symptom, error_if
from tokenloupe.checks.evidence import example, line, quoting
from tokenloupe.checks.markers import markers_in
from tokenloupe.core import wording
from tokenloupe.core.display import show_token
from tokenloupe.core.wording import listed

# Naming these gives nothing of the data away.
_WELL_KNOWN = re.compile(
    r"<\|(im_(start|end|sep)|endoftext|(begin|end)_of_text|(start|end)_header_id|eo[tm]_id|system|user|assistant"
    r"|end)\|>|<(start|end)_of_turn>|<[be]os>|</s>"
)


def find(case: Case) -> Problem | None:
    tokenizer, template, rows = case.tokenizer, case.usable_template, case.sources.rows
    if not template and not rows:
        raise Needs("It needs a chat template, or a sample of the training data (--data).")
    in_template = markers_in(case, template.text) if template else []
    texts = [row.text for row in rows]
    in_data = [marker for marker in markers_in(case, "\n".join(texts)) if marker not in in_template]
    in_data += ["</s>"] if any(text.rstrip().endswith("</s>") for text in texts) else []
    markers = list(dict.fromkeys(in_template + in_data))
    splits_all = tokenizer.config.get("split_special_tokens") is True
    split = {
        marker: ids
        for marker, ids in zip(markers, tokenizer.encode_ids(markers), strict=True)
        if (own := tokenizer.backend.token_to_id(marker)) not in ids
        or (splits_all and own in tokenizer.special_ids)
    }
    if not split:
        return None
    first = next(iter(split))
    where = "the chat template" if first in in_template else "the data"
    how = f"{show_token(first)} becomes {wording.count(len(split[first]), 'ordinary token')}"
    fix = ""
    if splits_all:
        how, fix = (
            "split_special_tokens is set, so transformers reads them as text",
            "Remove split_special_tokens from tokenizer_config.json.",
        )
    ends_turn = any(
        (template and marker in template.closing_text)
        or sum(text.rstrip().endswith(marker) for text in texts) > len(texts) / 2
        for marker in split
    )
    was_token = any(
        each.tokenizer.backend.token_to_id(marker) is not None for each in case.references for marker in split
    )
    lines = tuple(
        line(show_token(marker), tokenizer, ids, range(len(ids))) for marker, ids in list(split.items())[:6]
    )
    tokenizers = (tokenizer, *(each.tokenizer for each in case.references))
    public = [
        show_token(marker)
        for marker in split
        if marker in in_template
        or _WELL_KNOWN.fullmatch(marker)
        or any(each.backend.token_to_id(marker) is not None for each in tokenizers)
    ]
    private = len(split) - len(public)
    unquoted = listed([*public, f"{wording.count(private, 'marker')} of the data's own"])
    shown = example("The markers as tokenized", tokenizer, " ".join(split), *lines)
    return Problem(
        error_if(ends_turn or was_token or splits_all),
        f"{listed([show_token(marker) for marker in split])} in {where} "
        f"{'is not a token' if len(split) == 1 else 'are not tokens'}: {how}.",
        evidence=(quoting(shown, f"Read as ordinary tokens: {unquoted}.", when=private),),
        rows=[
            place for place, text in enumerate(texts) if any(marker in text for marker in list(split)[:20])
        ],
        fix=fix,
    )


CHECK = Check(
    code="marker-splits",
    title="A chat marker is split into ordinary tokens",
    means="A marker such as `<|im_end|>` in the template or the data is not in the vocabulary as an "
    "added token.",
    matters="Generation cannot stop on it, the model misspells it, and it shows up in answers.",
    fix="Use the template made for this tokenizer, or add the markers with add_special_tokens, resize "
    "and train them.",
    spares="Tags that are plain text by design, such as `[INST]` in Llama 2 or `<think>`, and HTML in "
    "the data.",
    find=find,
    symptoms=(Symptom.NEVER_STOPS, Symptom.IGNORED),
    follows=("wrong-tokenizer", "gguf-token-type"),
    retrain=True,
)
