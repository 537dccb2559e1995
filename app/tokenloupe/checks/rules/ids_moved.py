from collections import Counter
from collections.abc import Iterator

from tokenloupe.checks.case import Case, Reference, optional
from tokenloupe.checks.check import Check, Cost, Problem, Symptom, error_if
from tokenloupe.checks.draft import Draft
from tokenloupe.checks.evidence import table, token
from tokenloupe.checks.lineage import left_behind
from tokenloupe.checks.misfit import fit_of
from tokenloupe.checks.vocabularies import added_entries, outline, pieces
from tokenloupe.core import wording
from tokenloupe.core.display import show_token
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.core.wording import listed
from tokenloupe.formats.tokenizers.sidecars import content_of
from tokenloupe.formats.writer.vocabularies import listed_ids

Declared = Iterator[tuple[str, dict[str, int]]]


def find(case: Case) -> Problem | None:
    tokenizer = case.tokenizer
    moved = (_moved(case, reference) for reference in case.references)
    if problem := next(filter(None, moved), None):
        return problem
    # With as many IDs in use as there are strings, there is neither a duplicate nor a gap.
    strings = tokenizer.model_size
    is_dense = None not in map(tokenizer.backend.model.id_to_token, range(strings))
    return _duplicates(case, is_dense) or _conflicts(case) or (None if is_dense else _gaps(tokenizer))


def _moved(case: Case, reference: Reference) -> Problem | None:
    tokenizer, moved = case.tokenizer, reference.difference.moved
    stayed = left_behind(case, reference, sorted(moved))
    if stayed is None and _was_pruned_with_its_rows(case, reference):
        stayed = []
    # A string that was given a new row at the end has left its trained row behind, too.
    shadowing = [item for item, old in moved.items() if tokenizer.piece(old) == tokenizer.piece(item)]
    ids = sorted({*(moved if stayed is None else stayed), *shadowing})
    if not ids:
        return None
    rows = ((token(tokenizer, item), moved[item], item) for item in ids)
    proof = "and the rows cannot be compared" if stayed is None else "while the rows stayed where they were"
    return Problem(
        error_if(stayed is not None),
        f"{wording.count(len(ids), 'token has another ID', 'tokens have other IDs')} than in "
        f"{reference.name}, {proof}: {tokenizer.label(ids[0])} was {moved[ids[0]]:,} and is {ids[0]:,}.",
        ids[:1000],
        (table("Moved tokens", ["Token", "ID before", "ID now"], rows),),
        repair=(lambda draft: draft.restore_vocabulary(reference)) if stayed else None,
    )


def _was_pruned_with_its_rows(case: Case, reference: Reference) -> bool:
    """For a base without weights. Pruning moves many IDs, so the fit shows whether the rows went along."""
    difference = reference.difference
    if not difference.lost or len(difference.moved) < case.tokenizer.size / 20:
        return False
    return optional(lambda: fit_of(case.tokenizer, case.checkpoint.embedding).verdict) == "fits"


def _own_entries(tokenizer: Tokenizer) -> list[tuple[str, int]]:
    return [(entry["content"], entry["id"]) for entry in outline(tokenizer).get("added_tokens") or ()]


def _duplicates(case: Case, is_dense: bool) -> Problem | None:
    tokenizer = case.tokenizer
    names: dict[int, set[str]] = {}
    if not is_dense and isinstance(vocabulary := tokenizer.spec["model"].get("vocab"), dict):
        repeated = {item for item, times in Counter(vocabulary.values()).items() if times > 1}
        for piece, token_id in vocabulary.items():
            if token_id in repeated:
                names.setdefault(token_id, set()).add(piece)
    for token_id, added in tokenizer.added.items():
        if (piece := tokenizer.backend.model.id_to_token(token_id)) not in (None, added.content):
            names.setdefault(token_id, set()).update((piece, added.content))
    if not names:
        return None
    rows = [(item, listed(sorted(map(show_token, names[item])))) for item in sorted(names)]
    return Problem(
        "error",
        f"{wording.count(len(rows), 'ID is', 'IDs are')} given to more than one string: {rows[0][0]:,} "
        f"is {rows[0][1]}.",
        sorted(names),
        (table("IDs in use twice", ["ID", "Strings"], rows),),
    )


def _declarations(case: Case) -> Declared:
    """What each file says about IDs."""
    tokenizer, sources = case.tokenizer, case.sources
    yield f"{tokenizer.file_format}, as written", dict(_own_entries(tokenizer))
    if case.stored_tokenizer is not sources.examined or case.gguf or not tokenizer.files:
        return  # a repair has replaced the files
    location = sources.location if tokenizer.name == sources.model_source else None

    def read(name: str) -> dict:
        beside = tokenizer.files[0].with_name(name)
        path = optional(lambda: location.fetch(name)) if location else None
        path = path or (beside if beside.is_file() else None)
        return (optional(lambda: listed_ids(path)) or {}) if path else {}

    if tokenizer.file_format == "tokenizer.json" and tokenizer.files[0].name == "tokenizer.json":
        for name in ("vocab.json", "vocab.txt"):
            yield name, read(name)
    yield "added_tokens.json", read("added_tokens.json")
    decoder = read("tokenizer_config.json").get("added_tokens_decoder")
    entries = decoder.items() if isinstance(decoder, dict) else ()
    yield (
        "tokenizer_config.json",
        {content_of(entry) or "": int(key) for key, entry in entries if key.isdecimal()},
    )


def _conflicts(case: Case) -> Problem | None:
    tokenizer = case.tokenizer
    to_id = tokenizer.backend.token_to_id
    rows = list(
        dict.fromkeys(
            (token(tokenizer, loaded), loaded, claimed, name)
            for name, declared in _declarations(case)
            for piece, claimed in declared.items()
            if type(claimed) is int and piece and (loaded := to_id(piece)) not in (None, claimed)
        )
    )
    if not rows:
        return None
    first, loaded, claimed, name = rows[0]

    def repair(draft: Draft) -> None:
        draft.note(
            listed(sorted({row[3] for row in rows})), f"{first} is {claimed:,}", f"{first} is {loaded:,}"
        )
        draft.edit_tokenizer({"added_tokens": added_entries(draft.case.tokenizer)})

    # Where loading renumbered a token, the weights may know it by either ID.
    is_stale_copy = not any(row[3].endswith("as written") for row in rows)
    return Problem(
        "error",
        f"The files disagree on {wording.count(len({row[1] for row in rows}), 'token')}: "
        f"{first} is {claimed:,} in {name}, but {loaded:,} once loaded.",
        sorted({row[1] for row in rows})[:1000],
        (table("IDs as each file declares them", ["Token", "Once loaded", "Declared", "In"], rows),),
        repair=repair if is_stale_copy else None,
    )


def _gaps(tokenizer: Tokenizer) -> Problem | None:
    gaps = [token_id for token_id, piece in enumerate(pieces(tokenizer)) if piece is None]
    if not gaps:
        return None
    return Problem(
        "warning",
        f"{wording.count(len(gaps), 'ID has', 'IDs have')} no token "
        f"({listed([f'{item:,}' for item in gaps[:3]], len(gaps))}), so len(tokenizer) is too small for a "
        "resize, and the next added token can take an ID that is in use.",
        gaps[:1000],
        (table("Gaps", ["ID"], ([item] for item in gaps)),),
        fix="Fill each gap with a placeholder token, so that no ID moves.",
    )


CHECK = Check(
    code="ids-moved",
    title="Token IDs have moved",
    means="A string has another ID than in the base while its row stayed, two files give it different IDs, "
    "two strings share an ID, or the IDs have gaps.",
    matters="Which row a token reads then depends on the file that a loader happens to trust.",
    fix="Start from the base's tokenizer, add tokens at the end only, and save into an empty folder.",
    spares="Added-token entries that repeat an ID of the vocabulary, and rows that moved with their strings.",
    find=find,
    symptoms=(Symptom.GARBAGE, Symptom.IGNORED, Symptom.SERVED),
    follows=("wrong-tokenizer",),
    cost=Cost.ROWS,
    repairs="Restores the base's IDs, or rewrites stale side files from tokenizer.json.",
)
