"""The painter under strain: nothing is cut, and whatever has to be is reported."""

import re

import pytest
from pypdf import PdfReader
from PySide6.QtCore import QSizeF

from tokenloupe.core.errors import InputError
from tokenloupe.gui.slides.canvas import Style, fit
from tokenloupe.gui.slides.painting import cut_texts, save_pdf
from tokenloupe.report.document import Figure
from tokenloupe.report.slides.slide import (
    Bar,
    Bars,
    Card,
    Cards,
    Cell,
    Grid,
    Lane,
    Montage,
    Slide,
    Star,
    Token,
    Tokens,
)

NAME = "Meta-Llama-3.1-70B-Instruct-medical-sft-run_2026-10-14-checkpoint-128000"
LABELS = ("·अस्पताल", "·المستشفى", "·החולים", "医院", "<|im_end|>", "=" * 80, "<b>", "1234567")
LANE = Lane(NAME, tuple(Token(label, "a") for label in LABELS), "1,234,567 tokens")
ANSWERS = Cards((Card("Original", "and so on " * 200, is_quote=True),) * 2, "A question")
PICTURES = {
    "tokens": Tokens((LANE, LANE), "A title"),
    "bars": Bars(tuple(Bar(NAME, 10**at, "123,456,789", "bad", "+1,234%, loses 4.2%") for at in range(6))),
    "grid": Grid(
        ("", *[NAME[:30]] * 6), ((Cell("Chinese (Simplified)"), *[Cell("12.34×", "b", heat=1)] * 6),) * 6
    ),
    "cards": Cards((Card(NAME, "What to do. " * 12, "bad"),) * 3),
    "montage": Montage(
        Tokens((Lane("Before", LANE.tokens[:3], "3 tokens"),) * 2), Star("x" * 40, LABELS), ANSWERS
    ),
}


def crowded(picture):
    figures = () if isinstance(picture, Montage) else (Figure("1,234,567 of 7,654,321", f"with {NAME}"),) * 3
    return Slide(
        "", f"{NAME} needs 21% fewer tokens than {NAME}.", picture, figures, "bad", "", f"{NAME} · {NAME}"
    )


@pytest.mark.parametrize("kind", PICTURES)
def test_long_names_and_other_scripts_fit(qapp, kind):
    assert cut_texts(crowded(PICTURES[kind])) == []


def test_what_cannot_fit_is_reported(qapp):
    assert cut_texts(Slide("", "word " * 500)) == ["word " * 500]
    assert cut_texts(Slide("", "Many.", Tokens((Lane("A", LANE.tokens * 40, "9 tokens"),)))) == [
        "the tokens of A"
    ]


def test_a_text_never_ends_inside_a_number(qapp):
    for width in range(120, 400, 7):
        shortened = fit("it saves 1,234,567 " * 9, Style(20), QSizeF(width, 30))
        assert shortened.is_cut and set(re.findall(r"\d[\d,]*", shortened.text)) <= {"1,234,567"}


def test_a_slide_has_at_most_three_numbers():
    with pytest.raises(ValueError, match="at most 3"):
        Slide("", "Four.", figures=(Figure("1", ""),) * 4)


def test_the_pdf_is_wide_and_its_text_is_text(qapp, tmp_path):
    save_pdf([crowded(picture) for picture in PICTURES.values()], tmp_path / "deck.pdf")
    pages = PdfReader(tmp_path / "deck.pdf").pages
    assert [(page.mediabox.width, page.mediabox.height) for page in pages] == [(960, 540)] * len(PICTURES)
    assert "<b>" in pages[0].extract_text() and pages[1].extract_text().count("123,456,789") == 6
    with pytest.raises(InputError, match="cannot be written"):
        save_pdf([Slide("", "One.")], tmp_path / "deck.pdf" / "inside.pdf")
