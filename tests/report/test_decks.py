"""What the slides say, against the results that they are made from."""

from dataclasses import replace

import pytest

from doctor_workshop import Workshop
from proof_cases import evaluation
from tokenloupe.compare.comparison import compare_text
from tokenloupe.compare.lanes import TextOptions
from tokenloupe.compare.samples import BUILT_IN_SOURCES
from tokenloupe.corpus.measure import compare_on_corpus
from tokenloupe.expansion.pair import Piece, SplitExample
from tokenloupe.formats.data import DataSource
from tokenloupe.report.slides.comparison import comparison_slides
from tokenloupe.report.slides.corpus import corpus_slides
from tokenloupe.report.slides.expansion import evaluation_slides
from tokenloupe.report.slides.slide import lead
from tokenloupe.sources import Setup, TokenizerSource

A, B = (TokenizerSource(BUILT_IN_SOURCES[side]) for side in "ab")


def compared(text, setup):
    return comparison_slides(compare_text(setup, text, TextOptions()), text, setup)


def test_a_long_text_shows_its_most_different_line_and_counts_all():
    text = "the people of the world\n" * 200 + "so 医院 said\n" + "the people of the world\n" * 200
    (slide,) = compared(text, Setup(A, B))
    counts = [len(side.open().encode_ids([text])[0]) for side in (A, B)]
    assert [figure.value for figure in slide.figures] == [f"{each:,}" for each in counts]
    assert [token.label for token in slide.picture.lanes[1].tokens if token.ink == "bad"] == ["[UNK]"] * 2
    assert slide.tone == "warning" and "loses text in 2 places" in slide.sentence + slide.detail


@pytest.mark.parametrize("text", [" ", "\n\n", "a", "x" * 5000, "🦜" * 500, "\u202e<b>\x00"])
def test_odd_texts_make_slides_of_a_bounded_size(text):
    for slide in compared(text, Setup(A, B, A.source)):
        assert slide.sentence and all(len(lane.tokens) <= 70 for lane in slide.picture.lanes)


def test_only_a_misreading_is_bad():
    tones = [compared("the people", Setup(side, None, A.source))[1].tone for side in (A, B)]
    assert tones == ["good", "bad"]


def test_a_bad_expansion_reads_bad():
    slides = {slide.key: slide for slide in evaluation_slides(evaluation("bad"), True)}
    assert slides["proof"].sentence.startswith("Do not use") and "but" in slides["term"].sentence
    assert [slides[key].tone for key in ("saving", "proof", "risks")] == ["bad"] * 3
    assert slides["term"].tone == evaluation("bad").meanings[0].tone != "good"
    assert "bad" in [figure.tone for figure in slides["proof"].figures]


def test_an_evaluation_quotes_the_users_documents_only_when_asked():
    secret = (Piece(1, "zqzq", True),)
    found = replace(evaluation("mean"), corpora=("notes.txt",), examples=(SplitExample(secret, secret),))
    found = replace(found, meanings=tuple(replace(each, question="zqzq") for each in found.meanings))
    assert "zqzq" in repr(evaluation_slides(found, True)) and "zqzq" not in repr(
        evaluation_slides(found, False)
    )


def test_the_winner_is_marked_a_loss_is_said_and_a_columns_values_stay_private(tmp_path):
    rows = [{"text": "the people of 医院", "client": "zqzq"}, {"text": "the world", "client": "xqxq"}] * 3
    data = DataSource(str(Workshop(tmp_path).data(rows)))
    found = compare_on_corpus([B, A], data, (), False, "client")
    winner, parts = corpus_slides(found, None, True)
    bars = {bar.label.removeprefix("✓ "): bar for bar in winner.picture.bars}
    assert (bars[A.source].ink, bars[B.source].ink) == ("good", "warning") and "loses" in bars[B.source].note
    assert "zqzq" in repr(parts) and "zqzq" not in repr(corpus_slides(found, None, False))


def test_a_verdict_is_not_split_inside_a_quotation():
    assert lead("“St. Louis” costs 1.5 more. So on. And on.") == (
        "“St. Louis” costs 1.5 more.",
        "So on. And on.",
    )
