"""tiktoken ranks: a line of base64 and a number per token. The family is recognised or asked for."""

import binascii
import hashlib
from collections.abc import Mapping
from pathlib import Path

from tokenloupe.core import progress, wording
from tokenloupe.core.directories import cache_directory
from tokenloupe.core.downloads import before_network_request
from tokenloupe.core.errors import Choice, InputError, blame
from tokenloupe.core.limits import MAX_VOCABULARY
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.atomic import write_text
from tokenloupe.formats.identify import DOWNLOAD_AGAIN
from tokenloupe.formats.location import Location, with_option
from tokenloupe.formats.text import read_text
from tokenloupe.formats.tokenizers.additions import check_size
from tokenloupe.formats.tokenizers.rank_families import FAMILIES, Family
from tokenloupe.formats.tokenizers.ranks import ranked_draft
from tokenloupe.formats.tokenizers.sidecars import Sidecars

_MAX_BYTES = 100_000_000


def read_ranks(path: Path) -> dict[int, bytes]:
    lines = read_text(path, _MAX_BYTES).splitlines()
    check_size(path, len(lines))
    ranks: dict[int, bytes] = {}
    for number, line in enumerate(lines, 1):
        if not (fields := line.split()):
            continue
        try:
            encoded, digits = fields
            # Whisper's file spells its one empty token "=".
            raw, rank = binascii.a2b_base64(encoded, strict_mode=True) if encoded != "=" else b"", int(digits)
        except ValueError:
            cause = f"It is cut short or damaged: line {number:,} ({line[:40]!r}) is not base64 and a rank."
            raise InputError(path, cause, DOWNLOAD_AGAIN) from None
        if rank in ranks or not 0 <= rank < MAX_VOCABULARY:
            wrong = (
                "is given twice" if rank in ranks else f"is not between 0 and the limit of {MAX_VOCABULARY:,}"
            )
            raise InputError(
                path, f"It is cut short or damaged: the rank on line {number:,} {wrong}.", DOWNLOAD_AGAIN
            )
        ranks[rank] = raw
    return ranks


def _lines(ranks: Mapping[int, bytes]) -> list[bytes]:
    """The file as its publisher would write it, whatever line ends and encoding it has since been given."""
    return [
        b"%s %d\n" % (binascii.b2a_base64(raw, newline=False), rank) for rank, raw in sorted(ranks.items())
    ]


def _starts_as(lines: list[bytes], family: Family) -> bool:
    if not family.sha256 or len(lines) < family.count:
        return False
    return hashlib.sha256(b"".join(lines[: family.count])).hexdigest().startswith(family.sha256)


def _choices(location: Location, names: list[str]) -> list[Choice]:
    return [Choice(FAMILIES[name].label, with_option(location.source, "family", name)) for name in names]


def _recognise(path: Path, location: Location, ranks: Mapping[int, bytes], sidecars: Sidecars) -> list[str]:
    """The families that these very ranks belong to."""
    lines = _lines(ranks)
    same_count = {name: family for name, family in FAMILIES.items() if family.count == len(lines)}
    found = [
        name
        for name, family in same_count.items()
        if _starts_as(lines, family) or (family.tokenizer_class and family.tokenizer_class == sidecars.family)
    ]
    if found:
        return found
    extended = [name for name, family in FAMILIES.items() if _starts_as(lines, family)]
    likely = [*same_count, *sorted(extended, key=lambda name: -FAMILIES[name].count)]
    raise InputError(
        path,
        f"It holds {wording.count(len(ranks), 'tiktoken rank')} of no family that tokenloupe "
        "recognises, and the file does not say how text is split or what the special tokens are.",
        "Choose the family that it comes from or, if it was cut short, download it again.",
        _choices(location, list(dict.fromkeys([*likely, *FAMILIES]))),
    )


def read_tiktoken(location: Location, path: Path, sidecars: Sidecars, name: str | None = None) -> Tokenizer:
    ranks, notes, others = read_ranks(path), [], []
    name = location.options.get("family", name)
    if name is None:
        name, *others = _recognise(path, location, ranks, sidecars)
        notes = [f"Recognised as {FAMILIES[name].label} by its ranks."]
    elif name not in FAMILIES:
        raise InputError(
            path, f"There is no family {name!r}.", "Choose one.", _choices(location, list(FAMILIES))
        )
    elif "family" in location.options:
        notes = [f"Read as {FAMILIES[name].label} by your choice; the file itself names no family."]
        others = [other for other in FAMILIES if other != name]
    family = FAMILIES[name]
    special = family.special
    fits_between = max(ranks, default=0) > min(special) and special.keys().isdisjoint(ranks)
    if len(ranks) != family.count and not fits_between:  # the special tokens follow the last rank
        special = dict(enumerate((special[i] for i in sorted(special)), max(ranks, default=0) + 1))
    draft = ranked_draft("tiktoken", path, ranks, special, family.pattern, sidecars)
    names = {token["content"] for token in draft.added}
    draft.config = {f"{role}_token": token for role, token in family.roles.items() if token in names}
    draft.before = "bos" if family.adds_bos else None
    draft.pipeline.normalizers = [{"type": "NFC"}] if family.composes else []
    draft.notes, draft.alternatives = notes, _choices(location, others)
    return draft.build(location.source, sidecars)


def read_encoding(location: Location, name: str) -> Tokenizer:
    """One of OpenAI's encodings. tiktoken keeps its download in a temporary folder, so we keep a copy."""
    path = cache_directory() / "encodings" / f"{name}.tiktoken"
    if not path.is_file() or not _starts_as(path.read_bytes().splitlines(keepends=True), FAMILIES[name]):
        before_network_request()
        progress.report(f"Downloading {name} from OpenAI")
        from tiktoken_ext.openai_public import ENCODING_CONSTRUCTORS

        fix = f"Check the network, or open a copy of {name}.tiktoken."
        with blame(name, "tiktoken could not download this encoding", fix):
            ranks = ENCODING_CONSTRUCTORS[name]()["mergeable_ranks"]
        write_text(path, b"".join(_lines({rank: raw for raw, rank in ranks.items()})).decode())
    return read_tiktoken(location, path, Sidecars(None), name)
