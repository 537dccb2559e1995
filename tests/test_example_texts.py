"""What the examples bring to the screen: each token, the row that it hits, and that row's neighbours."""

import pytest

import real
from offensive import offensive
from tokenloupe.behaviour.answers import answer
from tokenloupe.behaviour.inputs import Request
from tokenloupe.behaviour.scoring import score
from tokenloupe.compare.continuation import continue_text
from tokenloupe.compare.inspection import PANEL_NEIGHBOURS, view_rows
from tokenloupe.compare.lanes import TextOptions
from tokenloupe.compare.rows import RowNames
from tokenloupe.compare.samples import (
    BUILT_IN_SOURCES,
    DEBUGGING_TEXT,
    EXPANDING_TEXT,
    FIRST_SOURCES,
    SAMPLES,
    sample_text,
)
from tokenloupe.examples import broken_fine_tune
from tokenloupe.sources import SIDES, Setup, TokenizerSource
from tokenloupe.vocabulary.untrained import score_rows

FIRST_STARTS = pytest.mark.parametrize("sources", [FIRST_SOURCES, BUILT_IN_SOURCES], ids=["hub", "offline"])


def setup_of(sources):
    for source in set(sources.values()).intersection(real.MODELS):
        real.model_folder(source)
    return Setup(*(TokenizerSource(sources.get(side, sources["a"])) for side in SIDES), sources["model"])


def shown(sources, text):
    names = RowNames(setup_of(sources))
    own = [(each, token) for each in names.tokenizers.values() for token in each.encode_ids([text])[0]]
    rows = view_rows(
        names, names.checkpoint.embedding, [token for _, token in own], PANEL_NEIGHBOURS, "cosine"
    )
    labels = [each.label for row in rows.values() for each in (row, *row.neighbours)]
    return labels + [tokenizer.label(token) for tokenizer, token in own]


def test_a_harmless_word_can_fetch_an_offensive_row():
    assert offensive(shown(FIRST_SOURCES, "one sentence"))


@FIRST_STARTS
def test_the_sample_texts(sources):
    found = {title: offensive(shown(sources, sample_text(title))) for title in SAMPLES}
    assert not any(found.values()), found


@FIRST_STARTS
def test_the_first_starts_continuations_and_untrained_tokens(sources):
    setup = setup_of(sources)
    written = continue_text(setup, sample_text("Prose"), TextOptions()).values()
    texts = [text for each in written for text in (each.text, *(token.label for token in each.top))]
    suspects = [token.label for token in score_rows(setup.model, setup.a).result.tokens]
    assert written and suspects and not offensive(texts + suspects)


def test_the_broken_fine_tune():
    real.model_folder(real.DISTILGPT2)
    sources = broken_fine_tune().sources
    request = Request(sources["model"], DEBUGGING_TEXT, sources["b"])
    expected = [label for track in score(request).tracks for _, label in track.spellings.values()]
    answers = [each.text for each in answer(request, 12).answers]
    assert not offensive(shown(sources, DEBUGGING_TEXT) + expected + answers)


@pytest.mark.parametrize("model", [real.SMOL_INSTRUCT, real.DISTILGPT2, BUILT_IN_SOURCES["model"]])
def test_the_note_to_expand(model):
    assert not offensive(shown({"a": model, "model": model}, EXPANDING_TEXT))
