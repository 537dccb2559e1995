import re

import numpy as np
import pytest

import real
from tokenloupe.core.alignment import code_points
from tokenloupe.core.scripts import is_unspaced, unspaced_mask, unspaced_ranges


@pytest.mark.parametrize("language", ["arb_Arab", "deu_Latn", "hin_Deva", "jpn_Jpan", "rus_Cyrl", "zho_Hans"])
def test_a_language_is_unspaced_if_its_real_text_has_hardly_any_spaces(language):
    text = real.shared_data(f"flores/{language}.dev").read_text(encoding="utf-8")
    assert (unspaced_mask()[code_points(text)].mean() > 0.5) == (text.count(" ") < 0.05 * len(text))


def test_the_three_forms_of_the_list_agree():
    unspaced, spaced = "糖々﨑𠮷𰻞ひカｶーｰไລខမབ", "한aяა١é"
    for character in unspaced + spaced:
        in_re = re.match(f"[{unspaced_ranges()}]", character)
        answers = [is_unspaced(character), bool(in_re), unspaced_mask()[ord(character)]]
        assert np.array_equal(answers, [character in unspaced] * 3), character
