"""Two tokenizers on one text, as a report."""

from tokenloupe.compare.comparison import Comparison, compare_text
from tokenloupe.compare.id_lanes import compare_ids
from tokenloupe.compare.lanes import TextOptions, Token
from tokenloupe.core.alignment import DROPPED
from tokenloupe.core.display import shorten, show_text, show_token
from tokenloupe.report.document import (
    Bullets,
    Chip,
    Column,
    Document,
    Figure,
    Figures,
    Notice,
    Paragraph,
    Section,
    Table,
    TokenLine,
    TokenPicture,
    section,
)
from tokenloupe.sources import Setup, Side

_TOKENS_SHOWN, _TOKENS_A_LINE, _WRONG_LISTED = 480, 12, 40
_DECODED_SHOWN = 20_000
_KEY = "Filled: the split differs. The number is the ID. ✕ names the token whose row the model would read."


def comparison_report(setup: Setup, text: str, options: TextOptions) -> Document:
    found = compare_text(setup, text, options)
    text = found.conversation.text if found.conversation else text
    lanes = found.lanes
    tokens = {
        side: [lane.token(i, text) for i in range(min(len(lane), _TOKENS_SHOWN))]
        for side, lane in lanes.items()
    }
    is_cut = any(len(lane) > _TOKENS_SHOWN for lane in lanes.values())
    if is_cut:
        end = min(listed[-1].end for side, listed in tokens.items() if len(lanes[side]) > _TOKENS_SHOWN)
        tokens = {side: [token for token in listed if token.end <= end] for side, listed in tokens.items()}
    figures = []
    for side, lane in lanes.items():
        wrong = lane.count_verdict("wrong") + lane.count_verdict("out-of-range")
        figures.append(
            Figure(f"{lane.token_count:,}", f"tokens with {setup.names[side]}", f"Lane {side.upper()}")
        )
        if found.assessment:
            unsure = lane.count_verdict("unknown")
            note = f"{unsure:,} cannot be told" if unsure else "All could be checked"
            figures.append(
                Figure(
                    f"{wrong:,}",
                    f"wrong rows with {setup.names[side]}",
                    note,
                    "bad" if wrong else "" if unsure else "good",
                )
            )
    misread = {
        (side.upper(), token.label, str(token.id), _holds(token)): None
        for side, listed in tokens.items()
        for token in listed
        if _holds(token)
    }
    columns = (
        Column("Side", share=0.3),
        Column("Token", "token"),
        Column("ID", "number", 0.5),
        Column("The model reads", "token"),
    )
    uses = found.conversation.uses if found.conversation else {}
    edits = [
        f"{setup.names[side]}'s chat template was edited." for side, use in uses.items() if use.is_edited
    ]
    caveats = [note for source in setup.tokenizers.values() for note in source.open().notes]
    sections = (
        section("", Figures(tuple(sorted(figures, key=lambda figure: figure.caption)))),
        section("The start of the text" if is_cut else "The text", Paragraph(_KEY, True), *_pictures(tokens)),
        section("Wrong rows", Table(columns, tuple(misread)[:_WRONG_LISTED])),
        section("Notes", Bullets((*found.notes, *edits, *caveats))),
    )
    return _document("Tokenizer comparison", setup, found, sections)


def decoding_report(setup: Setup, text: str) -> Document:
    found = compare_ids(setup, text)
    assert found.decoded is not None
    sections = [
        section(
            f"Under {setup.names[side]}",
            Paragraph(shorten(show_text(reading.text), _DECODED_SHOWN)),
            Notice(reading.range_sentence(setup.names[side]), "warning") if reading.without_token else None,
            Bullets(tuple(map(str, reading.mismatches[:_WRONG_LISTED]))),
        )
        for side, reading in found.decoded.readings.items()
    ]
    return _document("Decoded IDs", setup, found, (*sections, section("Notes", Bullets(found.notes))))


def _document(title: str, setup: Setup, found: Comparison, sections: tuple[Section, ...]) -> Document:
    sources = [f"{side.upper()}: {lane.name}." for side, lane in found.lanes.items()]
    subtitle = " ".join([*sources, *([f"Model: {setup.model}."] if setup.model else [])])
    return Document(title, subtitle, Notice(found.verdict.sentence, found.verdict.tone), sections)


def _holds(token: Token) -> str:
    if token.row == "out-of-range":
        return "<none>"
    return (show_token(token.row_holds) if token.row_holds else "<another>") if token.row == "wrong" else ""


def _pictures(tokens: dict[Side, list[Token]]) -> list[TokenPicture]:
    """Cut where both have a boundary, so that each pair of lines shows the same words."""
    ends = set.intersection(*({token.end for token in listed} for listed in tokens.values()))
    first, cuts, since = next(iter(tokens.values())), [-1], 0
    for token in first:
        since += 1
        if since >= _TOKENS_A_LINE and token.end in ends and token.end > cuts[-1]:
            cuts.append(token.end)
            since = 0
    spans = [[(token.start, token.end) for token in listed] for listed in tokens.values()]

    def chip(side: Side, token: Token) -> Chip:
        differs = len({each.count((token.start, token.end)) for each in spans}) > 1
        note, alarm = "dropped" if token.id == DROPPED else str(token.id), _holds(token)
        return Chip(
            shorten(token.label, 40),
            side if differs else "",
            note,
            f"✕ {shorten(alarm, 16)}" if alarm else "",
        )

    pictures = [
        [
            TokenLine(side.upper(), tuple(chip(side, t) for t in listed if low < t.end <= high))
            for side, listed in tokens.items()
        ]
        for low, high in zip(cuts, [*cuts[1:], float("inf")], strict=True)
    ]
    return [TokenPicture(tuple(lines)) for lines in pictures if any(line.chips for line in lines)]
