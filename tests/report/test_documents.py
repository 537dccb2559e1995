import math
from html.parser import HTMLParser

import pytest
from pypdf import PdfReader

from proof_cases import DATA, MODEL, evaluation
from tokenloupe.api.corpus import compare_languages, compare_on_corpus
from tokenloupe.api.doctor import diagnose
from tokenloupe.api.reports import write_comparison_report, write_report
from tokenloupe.core.errors import InputError
from tokenloupe.report import document as d
from tokenloupe.report.writing import write_document

OTHER = "example:other-tokenizer"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def squeezed(text):
    return "".join(text.split())


def texts(write, folder):
    """The HTML's text, then each PDF page's."""
    write(folder / "r.html"), write(folder / "r.pdf")
    page = Page(folder / "r.html")
    assert not page.tags & {"script", "img", "link", "a", "s"} and not page.attributes & {"src", "href"}
    return [
        squeezed(page.text),
        *(squeezed(each.extract_text()) for each in PdfReader(folder / "r.pdf").pages),
    ]


def test_tokens_stay_text_in_every_block(tmp_path):
    text, shown = '<img src=x><s>#panic()*$"\u202e\x00', '<img src=x><s>#panic()*$"<RLO><NUL>'
    blocks = (
        d.Paragraph(text),
        d.Bullets((text,)),
        d.Figures((d.Figure("1", text, text),)),
        d.TokenPicture((d.TokenLine("A", (d.Chip(text, "a", text, text),)),)),
        d.Table((d.Column(text, "token"),), ((text,),)),
        d.BarChart(text, (d.Bar(text, math.nan, text), d.Bar("\uffff", -1, ""))),
        d.LineChart(text, text, (d.Curve(text, ((0, 0),)),)),
    )
    document = d.Document("Title", text, d.Notice(text, "bad"), (d.section(text, *blocks),))
    html, *pages = texts(lambda path: write_document(document, path), tmp_path)
    assert html.count(squeezed(shown)) == "".join(pages).count(squeezed(shown)) == 18


@pytest.mark.parametrize("kind", ["trained", "bad"])
def test_the_first_page_has_the_verdict_pictures_and_numbers(kind, tmp_path):
    found = evaluation(kind)
    html, first, *rest = texts(lambda path: write_report(found, path, quote_data=True), tmp_path)
    picture = "".join(piece.label for piece in found.examples[0].after)
    for part in (found.verdict, picture, f"{found.saved:.1%}", *found.risks):
        assert squeezed(part) in first and squeezed(part) in html
    for part in (*found.not_measured, found.provenance["Manifest, SHA-256"], found.tokens[0].label):
        assert squeezed(part) in "".join(rest) and squeezed(part) in html
    assert ("Losswhiletraining" in html) == (kind == "trained") and squeezed(
        found.meanings[0].question
    ) in html


def test_doctor_corpus_and_compare_share_the_machinery(tmp_path):
    diagnosis = diagnose(MODEL, tokenizer=OTHER, quick=True)
    for result in (
        diagnosis,
        compare_on_corpus([MODEL, OTHER], DATA.path),
        compare_languages([MODEL, OTHER]),
    ):
        html, first, *_ = texts(lambda path, result=result: write_report(result, path), tmp_path)
        assert squeezed(result.verdict) in html and squeezed(result.verdict) in first
    text = "The hospital treated atherosclerosis. " * 200
    html, *pages = texts(
        lambda path: write_comparison_report(MODEL, OTHER, text, path, model=MODEL), tmp_path
    )
    assert "wrongrow" in pages[0] and "Thestartofthetext" in html and len(pages) < 10


def test_the_corpus_command_reports_its_costs(cli, tmp_path):
    options = ("--data", DATA.path, "--price", 2, "--volume", 1e6, "--report", tmp_path / "r.html", "--json")
    first, _ = cli("corpus", MODEL, OTHER, *options).json["results"]
    text = Page(tmp_path / "r.html").text
    assert f"{first['tokens']:,}" in text and f"{first['monthly_cost']:,.2f}" in text


def test_a_report_that_cannot_be_written_says_why(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot be written"):
        write_report(evaluation("trained"), tmp_path / "file" / "r.html")
