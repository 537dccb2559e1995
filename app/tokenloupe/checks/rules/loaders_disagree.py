from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tokenloupe.checks.case import Case, optional
from tokenloupe.checks.check import Check, Cost, Problem, Symptom
from tokenloupe.checks.evidence import Line, Split, Token, contrast, quoting
from tokenloupe.checks.probes import (
    PLAIN,
    TIDY,
    UNTIDY,
    Disagreement,
    disagreements,
    disproof,
    flags_against_file,
    only_regroups_spaces,
    probe_texts,
)
from tokenloupe.core.display import shorten, show_text, show_token
from tokenloupe.core.errors import blame
from tokenloupe.core.special_ids import wrapping
from tokenloupe.formats.location import locate

_SENTENCEPIECE = ("tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "spm.model")


def find(case: Case) -> Problem | None:
    found = []
    for compare in (_between_versions, _against_sentencepiece, _against_transformers):
        if (problem := compare(case)) and problem.severity != "info":
            return problem
        found.append(problem)
    return next(filter(None, found), None)


def _between_versions(case: Case) -> Problem | None:
    tokenizer = case.tokenizer
    if not (flags := flags_against_file(tokenizer)):
        return None
    role, flag = next(iter(flags.items()))
    special = tokenizer.role_id(role) or 0
    ids = tokenizer.encode_ids([PLAIN[1]], special_tokens=True)[0]
    old_ids = [item for item in ids if item != special]
    if flag:
        old_ids = [special, *ids] if role == "bos" else [*ids, special]
    adder, other = ("4", "5") if flag else ("5", "4")
    sides = ("transformers 5", tokenizer, ids), ("transformers 4", tokenizer, old_ids)
    return Problem(
        "warning",
        f"add_{role}_token is {str(flag).lower()}, which transformers 4 obeys and 5 ignores "
        "for tokenizer.json's "
        f"post-processor: version {adder} adds {tokenizer.label(special)} to every text, "
        f"and {other} does not.",
        [special],
        (contrast("One text, both versions", PLAIN[1], *sides),),
        fix=f"Make them agree: pass add_{role}_token to from_pretrained with the value that "
        "you want, and save "
        "the tokenizer again.",
    )


def _against_sentencepiece(case: Case) -> Problem | None:
    tokenizer = case.tokenizer
    if tokenizer.file_format != "tokenizer.json":
        return None
    location = locate(tokenizer.name)
    paths = (optional(partial(location.fetch, name)) for name in _SENTENCEPIECE)
    path = next(filter(None, paths), None)
    processor = path and optional(lambda: _open_sentencepiece(path))
    if not path or not processor:
        return None
    texts = [*PLAIN, *TIDY]
    added = {item for item in tokenizer.added if item not in tokenizer.special_ids}

    def differs(texts: list[str], offset: int) -> list[Disagreement]:
        encoded = zip(texts, tokenizer.encode_ids(texts), processor.encode(texts), strict=True)
        return [
            Disagreement(text, ids, theirs)
            for text, ids, theirs in encoded
            if processor.unk_id() not in theirs
            and added.isdisjoint(ids)
            and ids != [item + offset for item in theirs]
        ]

    # fairseq puts a few tokens of its own first, and so moves every ID by the same small step.
    offsets = range(5) if tokenizer.piece(0) != processor.id_to_piece(0) else [0]
    offset = min(offsets, key=lambda step: len(differs(texts, step)))
    if not (differing := differs(texts, offset)):
        return None
    harmless = disproof(case, differing, partial(differs, offset=offset))
    text, ids, theirs = differing[0].text, differing[0].ids, differing[0].other_ids
    lines = (
        Line("tokenizer.json", tuple(Token(item, tokenizer.label(item)) for item in ids[:20])),
        Line(
            path.name,
            tuple(
                Token(item, show_token(processor.id_to_piece(item).replace("▁", " "))) for item in theirs[:20]
            ),
        ),
    )
    return Problem(
        "info" if harmless else "warning",
        f"tokenizer.json and {path.name} give other IDs for {len(differing)} of {len(texts)} probe "
        f"texts, such as {_quoted(text)}.{harmless}",
        evidence=(Split("One text, both files", text, lines, tokenizer.name, str(path)),),
        fix=f"Delete {path.name} if it is stale; converters such as llama.cpp's prefer it to tokenizer.json.",
    )


def _open_sentencepiece(path: Path) -> Any:
    import sentencepiece

    with blame(path, "It is not a SentencePiece model", "Ignore it."):
        return sentencepiece.SentencePieceProcessor(model_file=str(path))


def _against_transformers(case: Case) -> Problem | None:
    from tokenloupe.inference.auto_tokenizer import load_auto_tokenizer

    tokenizer, texts = case.tokenizer, probe_texts(case)
    auto = load_auto_tokenizer(tokenizer.name)
    loader = f"AutoTokenizer ({auto.file_format.rpartition(' ')[2]})"

    def differs(texts: list[str]) -> list[Disagreement]:
        """Without runs of whitespace that are only grouped otherwise, as they are in stock models."""
        found = disagreements(tokenizer, auto, texts)
        return [item for item in found if item.text in PLAIN or not only_regroups_spaces(tokenizer, item)]

    found = disagreements(tokenizer, auto, texts)
    serious = [item for item in differs(texts) if item.text not in UNTIDY]
    harmless = ""
    if not serious and wrapping(tokenizer) != wrapping(auto):
        text, what = PLAIN[1], "other special tokens around each text than the files"
        ids, other_ids = (each.encode_ids([text], special_tokens=True)[0] for each in (tokenizer, auto))
        such_as = ""
    elif found:
        first = (serious or found)[0]
        text, ids, other_ids = first.text, first.ids, first.other_ids
        what = f"other IDs than the files for {len(found)} of {len(texts)} probe texts"
        such_as = f", such as {_quoted(text)}"
        harmless = (
            disproof(case, serious, differs) if serious else " Only odd spacing and rare characters differ."
        )
    else:
        return None
    sides = ("the files", tokenizer, ids), ("AutoTokenizer", auto, other_ids)
    split = contrast("One text, both loaders", text, *sides)
    split = quoting(split, f"{loader} gives {what}.{harmless}", when=split.quote)
    return Problem(
        "info" if harmless else "warning",
        f"{loader} gives {what}{such_as}.{harmless}",
        evidence=(replace(split, b_through_transformers=True),),
    )


def _quoted(text: str) -> str:
    return f"“{shorten(show_text(text), 40)}”"


CHECK = Check(
    code="loaders-disagree",
    title="Loaders give different IDs for one text",
    means="tokenizer.json, a SentencePiece model beside it and AutoTokenizer do not agree on probe texts. "
    "transformers 5 rebuilds the pipeline from the tokenizer's class, and ignores that in the file. "
    "It also ignores add_bos_token and add_eos_token, which transformers 4 obeys for "
    "Llama's class and its kin.",
    matters="A model that is trained through one loader and served through another sees different tokens.",
    fix='Train and serve with one loader. "tokenizer_class": "PreTrainedTokenizerFast" makes '
    "transformers follow the file.",
    spares="The fixed offset between the IDs of fairseq models, such as XLM-R, and their SentencePiece file. "
    "It is only information when just odd spacing or rare characters differ, or when your "
    "data is not touched.",
    find=find,
    symptoms=(Symptom.SERVED,),
    follows=("no-vocabulary", "ids-moved", "eos-on-prompt", "bos-missing"),
    cost=Cost.TRANSFORMERS,
    applies=lambda case: not case.gguf,
)
