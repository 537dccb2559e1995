"""A whole slide, on any paint device, and a deck as a PDF."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QBuffer, QMarginsF, QRectF, QSizeF
from PySide6.QtGui import QColor, QImage, QPageSize, QPainter, QPdfWriter

from tokenloupe.checks.evidence import FitCurve, Rows
from tokenloupe.formats.atomic import atomic_file
from tokenloupe.formats.overwriting import note_output
from tokenloupe.gui.slides.canvas import CENTRE, RIGHT, Canvas, Paragraph, Style, fit, ink_colour, ink_name
from tokenloupe.gui.slides.charts import paint_bars, paint_fit, paint_rows
from tokenloupe.gui.slides.panels import paint_cards, paint_grid
from tokenloupe.gui.slides.tokens import paint_star, paint_tokens
from tokenloupe.gui.theme import colours
from tokenloupe.report.document import MARKS, Figure
from tokenloupe.report.slides.slide import Bars, Cards, Grid, Montage, Slide, Star, Tokens

if TYPE_CHECKING:
    from tokenloupe.report.slides.slide import Picture

SIZE = QSizeF(1280, 720)  # everything is laid out at this size, and then scaled
_BODY = QRectF(72, 46, 1136, 604)
_FOOT = QRectF(72, 670, 1136, 34)
_FIGURES_HEIGHT = 112
_MARK = 46
_PDF_DPI = 96


def paint_slide(painter: QPainter, slide: Slide, place: str = "") -> list[str]:
    """Fills `SIZE`; `place` is such as "3 of 5". Returns each text that could not be shown whole."""
    canvas = Canvas(painter)
    painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.TextAntialiasing)
    painter.fillRect(QRectF(0, 0, SIZE.width(), SIZE.height()), QColor(colours().card))
    if slide.tone:
        painter.fillRect(QRectF(0, 0, SIZE.width(), 10), QColor(ink_colour(slide.tone)))
    room = QRectF(_BODY)
    if slide.figures:
        room.setBottom(room.bottom() - _FIGURES_HEIGHT - 20)
        _paint_figures(canvas, slide.figures)
    if slide.picture is None:
        room.setTop(room.top() + room.height() * 0.25)
    room.setTop(_paint_words(canvas, room, slide) + 22)
    if slide.picture is not None:
        _paint_picture(canvas, room, slide.picture)
    canvas.write(_FOOT.adjusted(0, 0, -130, 0), slide.subject, Style(16, "muted", smallest=12))
    canvas.write(_FOOT, place, Style(16, "muted", align=RIGHT))
    return canvas.cuts


def cut_texts(slide: Slide) -> list[str]:
    """What the slide cannot show whole. It is the same at every size of the screen."""
    image = QImage(SIZE.toSize(), QImage.Format.Format_RGB32)
    with QPainter(image) as painter:
        return paint_slide(painter, slide)


def save_pdf(slides: Sequence[Slide], path: Path) -> None:
    """One slide a page, with real text. Raises `InputError` when the file cannot be written."""
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(buffer)
    writer.setCreator("tokenloupe")
    writer.setTitle(slides[0].sentence)
    writer.setResolution(_PDF_DPI)
    writer.setPageSize(QPageSize(SIZE / _PDF_DPI, QPageSize.Unit.Inch))
    writer.setPageMargins(QMarginsF())
    with QPainter(writer) as painter:
        for number, slide in enumerate(slides, 1):
            if number > 1:
                writer.newPage()
            paint_slide(painter, slide, f"{number} of {len(slides)}")
    with atomic_file(path) as draft:
        draft.write_bytes(buffer.data().data())
    note_output(path)


def _paint_words(canvas: Canvas, room: QRectF, slide: Slide) -> float:
    """The sentence and its detail. Returns where they end."""
    box = room.adjusted(_MARK + 16 if slide.tone else 0, 0, 0, 0)
    colour = "bad" if slide.tone == "bad" else "muted" if slide.state == "working" else "text"
    style = Style(40, colour, bold=True, smallest=30)
    box.setHeight(104)
    if fit(slide.sentence, style, box.size()).is_cut or slide.picture is None:
        style = Style(30 if slide.picture else 44, colour, bold=True, smallest=20)
        box.setHeight(120 if slide.picture else 180)
    words = fit(slide.sentence, replace(style, smallest=34), QSizeF(box.width(), 58))  # on one line
    if words.is_cut:
        words = _balanced(fit(slide.sentence, style, box.size()), box.width())
    if words.is_cut:
        canvas.cuts.append(slide.sentence)
    canvas.draw(box.topLeft(), words)
    if slide.tone:
        pixels = words.style.pixels
        mark = QRectF(room.left(), room.top() + 0.64 * pixels - _MARK / 2, _MARK, _MARK)
        canvas.panel(mark, ink_colour(slide.tone), radius=_MARK / 2)
        canvas.write(mark, MARKS[slide.tone], Style(28, "card", bold=True, align=CENTRE))
    bottom = box.top() + words.size.height()
    if slide.detail:
        box = QRectF(box.left(), bottom + 8, box.width(), 82 if slide.picture else 130)
        bottom = box.top() + canvas.write(box, slide.detail, Style(21, "muted"), at_top=True).height()
    return bottom


def _balanced(words: Paragraph, width: float) -> Paragraph:
    """As narrow as it can be without a further line, so that no word is left alone on the last."""
    best = words
    while words.layout.lineCount() > 1 and not words.is_cut:
        width -= 24
        narrower = Paragraph(words.text, words.style, width)
        if narrower.size.height() > words.size.height() or narrower.breaks_word:
            break
        best = narrower
    return best


def _paint_figures(canvas: Canvas, figures: Sequence[Figure]) -> None:
    width = _BODY.width() / max(2, len(figures))
    for at, figure in enumerate(figures):
        box = QRectF(_BODY.left() + at * width, _BODY.bottom() - _FIGURES_HEIGHT, width, _FIGURES_HEIGHT)
        rule = ink_colour(figure.tone) if figure.tone else colours().border
        canvas.panel(QRectF(box.left(), box.top() + 8, 5, box.height() - 12), rule, radius=2)
        box.adjust(22, 0, -16, 0)
        value = f"{MARKS[figure.tone]} {figure.value}" if figure.tone in ("warning", "bad") else figure.value
        canvas.write(box.adjusted(0, 0, 0, -50), value, Style(48, ink_name(figure.tone), bold=True))
        canvas.write(box.adjusted(0, 60, 0, 0), figure.caption, Style(20, "muted", smallest=13), at_top=True)


def _paint_picture(canvas: Canvas, box: QRectF, picture: "Picture") -> None:
    title = fit(picture.title, Style(21, "muted"), QSizeF(box.width(), 54))
    above = title.size.height() + 14 if picture.title else 0
    canvas.highest = box.bottom()
    _PAINTERS[type(picture)](canvas, box.adjusted(0, above, 0, 0), picture)
    if picture.title:  # it stays with a picture that is smaller than its box
        top = box.top() if isinstance(picture, Star) else max(box.top(), canvas.highest - above)
        canvas.write(QRectF(box.left(), top, box.width(), 54), picture.title, title.style, at_top=True)


def _paint_montage(canvas: Canvas, box: QRectF, montage: Montage) -> None:
    above = min(128, box.height() * 0.3)
    _paint_picture(canvas, QRectF(box.left(), box.top(), box.width(), above), montage.top)
    below = box.adjusted(0, above + 24, 0, 0)
    _paint_picture(canvas, below.adjusted(0, 0, -0.56 * box.width(), 0), montage.left)
    _paint_picture(canvas, below.adjusted(0.47 * box.width(), 0, 0, 0), montage.right)


_PAINTERS: dict[type, Callable[[Canvas, QRectF, Any], None]] = {
    Tokens: paint_tokens,
    Star: paint_star,
    Bars: paint_bars,
    FitCurve: paint_fit,
    Rows: paint_rows,
    Cards: paint_cards,
    Grid: paint_grid,
    Montage: _paint_montage,
}
