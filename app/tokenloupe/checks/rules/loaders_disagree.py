from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tokenloupe.checks.case import Case, optional
from tokenloupe.checks.check import Check, Cost, Problem, Symptom
from tokenloupe.checks.evidence import Line, Split, Token, contrast, quoting
from tokenloupe.checks.probes import PLAIN, TIDY, disagreements, probe_texts
from tokenloupe.core.display import shorten, show_text, show_token
from tokenloupe.core.errors import blame
from tokenloupe.core.special_ids import wrapping
from tokenloupe.formats.location import locate

_SENTENCEPIECE = ("tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "spm.model")


def find(case: Case) -> Problem | None:
    return _against_sentencepiece(case) or _against_transformers(case)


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
    pairs = [
        (text, ids, theirs)
        for text, ids, theirs in zip(texts, tokenizer.encode_ids(texts), processor.encode(texts), strict=True)
        if processor.unk_id() not in theirs and added.isdisjoint(ids)
    ]
    # fairseq puts a few tokens of its own first, and so moves every ID by the same small step.
    offsets = range(5) if tokenizer.piece(0) != processor.id_to_piece(0) else [0]
    differing = min(
        ([pair for pair in pairs if pair[1] != [item + offset for item in pair[2]]] for offset in offsets),
        key=len,
    )
    if not differing:
        return None
    text, ids, theirs = differing[0]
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
        "warning",
        f"tokenizer.json and {path.name} give other IDs for {len(differing)} of {len(pairs)} probe "
        f"texts, such as {_quoted(text)}.",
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
    if found := disagreements(tokenizer, auto, texts):
        text, ids, other_ids = found[0].text, found[0].ids, found[0].other_ids
        what = f"other IDs than the files for {len(found)} of {len(texts)} probe texts"
    elif wrapping(tokenizer) != wrapping(auto):
        text, what = PLAIN[1], "other special tokens around each text than the files"
        ids, other_ids = (each.encode_ids([text], special_tokens=True)[0] for each in (tokenizer, auto))
    else:
        return None
    sides = ("the files", tokenizer, ids), ("AutoTokenizer", auto, other_ids)
    split = contrast("One text, both loaders", text, *sides)
    split = quoting(split, f"{loader} gives {what}.", when=split.quote)
    return Problem(
        "warning",
        f"{loader} gives {what}, such as {_quoted(text)}." if found else f"{loader} gives {what}.",
        evidence=(replace(split, b_through_transformers=True),),
    )


def _quoted(text: str) -> str:
    return f"“{shorten(show_text(text), 40)}”"


CHECK = Check(
    code="loaders-disagree",
    title="Loaders give different IDs for one text",
    means="tokenizer.json, a SentencePiece model beside it and AutoTokenizer do not agree on probe texts. "
    "transformers 5 rebuilds the pipeline from the tokenizer's class, and ignores that in the file.",
    matters="A model that is trained through one loader and served through another sees different tokens.",
    fix='Train and serve with one loader. "tokenizer_class": "PreTrainedTokenizerFast" makes '
    "transformers follow the file.",
    spares="The fixed offset between the IDs of fairseq models, such as XLM-R, and their SentencePiece file.",
    find=find,
    symptoms=(Symptom.SERVED,),
    follows=("no-vocabulary", "ids-moved"),
    cost=Cost.TRANSFORMERS,
    applies=lambda case: not case.gguf,
)
