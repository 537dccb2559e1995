import pytest

from real import BERT, GPT2, SMOL, model_folder
from tokenloupe.core.floor import measure_floor
from tokenloupe.formats.loading import load_tokenizer

TEXTS = ["हिन्दी भाषा और हिन्दी", "It's 2024,  isn't it?", "", "Türkiye'de 東京 ❤️", "สวัสดีครับ"]


@pytest.mark.parametrize("repo", [GPT2, SMOL, BERT])
def test_the_floor_is_the_number_of_pre_tokens(repo):
    tokenizer = load_tokenizer(model_folder(repo))
    split = tokenizer.backend.pre_tokenizer.pre_tokenize_str
    floor = measure_floor(tokenizer, iter(TEXTS))
    assert floor.pre_tokens == sum(len(split(tokenizer.normalise(text))) for text in TEXTS)
    assert floor.tokens == sum(map(len, tokenizer.encode_ids(TEXTS))) > floor.pre_tokens


def test_cuts_at_vowel_signs_are_found_with_an_example():
    gpt2 = load_tokenizer(model_folder(GPT2))
    floor = measure_floor(gpt2, TEXTS)
    assert (floor.cut_words, floor.example_word, floor.example) == (4, "हिन्दी", tuple("हिन्दी"))
    assert not measure_floor(gpt2, TEXTS[1:4]).cuts_at_marks
    assert not measure_floor(load_tokenizer(model_folder(BERT)), TEXTS).cuts_at_marks
