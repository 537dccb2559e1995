import numpy as np
import pytest

from real import BERT, DISTILGPT2, ROBERTA, model_folder
from tokenloupe.core.fit import judge_fit
from tokenloupe.core.matrix import Matrix
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer


@pytest.fixture(scope="module")
def gpt2():
    return load_tokenizer(model_folder(DISTILGPT2)), load_checkpoint(model_folder(DISTILGPT2)).embedding


@pytest.mark.parametrize("other", [BERT, ROBERTA])
def test_another_familys_tokenizer_does_not_fit(gpt2, other):
    assert judge_fit(load_tokenizer(model_folder(other)), gpt2[1]).verdict == "does-not-fit"


def test_ids_shifted_by_one_do_not_fit(gpt2):
    assert judge_fit(gpt2[0], Matrix(gpt2[1].stored[1:])).verdict == "does-not-fit"


def test_a_shift_in_the_last_percent_is_found_there(gpt2):
    rows = gpt2[1].stored.copy()
    rows[-520:] = np.roll(rows[-520:], 1, axis=0)
    fit = judge_fit(gpt2[0], Matrix(rows))
    assert fit.verdict == "partly"
    assert [part.stop for part in fit.ranges if part.fails] == [len(rows)]


@pytest.mark.parametrize("width", [8, 32, 256])
def test_untrained_weights_cannot_tell(gpt2, width):
    noise = np.random.default_rng(width).normal(0, 0.02, (gpt2[0].size, width)).astype(np.float32)
    assert judge_fit(gpt2[0], Matrix(noise)).verdict == "cannot-tell"


def test_too_few_pairs_cannot_tell(gpt2):
    assert judge_fit(gpt2[0], Matrix(gpt2[1].stored[:256])).verdict == "cannot-tell"
