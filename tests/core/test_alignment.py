from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from real import BERT, BERT_UNCASED, GPT2, PYTHIA, ROBERTA, SMOL, T5, model_folder
from tokenloupe.api.compare import compare_tokenizers
from tokenloupe.compare.dropped import encode_with_dropped
from tokenloupe.core.alignment import DROPPED, KINDS, align, bare_size
from tokenloupe.formats.loading import load_tokenizer

AWKWARD = [
    " ",
    "  ",
    "\n",
    "\r\n",
    "\t",
    "the",
    " hospital",
    "2024",
    "🦜",
    "e\u0301",
    "\u200b",
    "医院",
    "ﬁ",
    "[SEP]",
]
TEXTS = st.lists(st.one_of(st.sampled_from(AWKWARD), st.text(max_size=3)), max_size=12).map("".join)


def slow_regions(text, tokenizers, encodings):
    """Token counts and kind of each region, by trying every cut."""

    def owned(at):
        before_word = 0 < at < len(text) and text[at - 1] == " " and not text[at].isspace()
        return at - before_word

    lanes = []
    for tokenizer, encoding in zip(tokenizers, encodings, strict=True):
        lane, low, high = [], 0, 0
        for at, start, end, put in zip(
            encoding.ids, encoding.starts, encoding.ends, encoding.inserted, strict=True
        ):
            low = max(low, owned(start) + (0 if put else 0.5))
            high = max(high, owned(end), low + 0.5)
            lane.append((low, high, int(at), bare_size(tokenizer.token_bytes(at) or b"")))
        lanes.append(lane)
    steps = [step / 2 for step in range(2 * len(text) + 4)]
    cuts = [cut for cut in steps if not any(low < cut < high for lane in lanes for low, high, *_ in lane)]
    regions = []
    for left, right in pairwise(cuts):
        a, b = ([token for token in lane if left <= token[0] < right] for lane in lanes)
        if not a and not b:
            continue
        alike = (
            len(a) == len(b)
            and not text[int(min(a[0][0], b[0][0])) : int(max(a[0][0], b[0][0]))].strip()
            and a[-1][1] == b[-1][1]
            and [token[2] == DROPPED for token in a] == [token[2] == DROPPED for token in b]
            and (len(a) == 1 or [token[3] for token in a] == [token[3] for token in b])
        )
        same_ids = [token[2] for token in a] == [token[2] for token in b]
        regions.append((len(a), len(b), "split" if not alike else "same" if same_ids else "other-id"))
    return regions


@pytest.mark.parametrize("pair", [(GPT2, BERT), (ROBERTA, T5), (PYTHIA, SMOL), (BERT_UNCASED, T5)])
@settings(max_examples=120)
@given(text=TEXTS, special=st.booleans())
def test_alignment_equals_the_slow_reference(pair, text, special):
    tokenizers = [load_tokenizer(model_folder(repo)) for repo in pair]
    encodings = [encode_with_dropped(tokenizer, text, special) for tokenizer in tokenizers]
    sizes = [
        np.array([bare_size(tokenizer.token_bytes(at) or b"") for at in encoding.ids])
        for tokenizer, encoding in zip(tokenizers, encodings, strict=True)
    ]
    found = align(text, *encodings, *sizes)
    kinds = [KINDS[kind] for kind in found.kinds]
    fast = list(zip(np.diff(found.a_edges), np.diff(found.b_edges), kinds, strict=True))
    assert fast == slow_regions(text, tokenizers, encodings)


@settings(max_examples=100)
@given(text=TEXTS, special=st.booleans())
def test_regions_tile_the_text_and_a_tokenizer_agrees_with_itself(text, special):
    bert, t5 = model_folder(BERT), model_folder(T5)
    regions = compare_tokenizers(bert, t5, text, special_tokens=special).regions
    assert "".join(text[region.start : region.end] for region in regions) == text
    assert all(region.start < region.end for region in regions)
    assert {region.kind for region in compare_tokenizers(t5, t5, text).regions} <= {"same"}


@settings(max_examples=100)
@given(text=TEXTS)
def test_roberta_splits_as_gpt2_does_although_it_trims_offsets(text):
    regions = compare_tokenizers(model_folder(GPT2), model_folder(ROBERTA), text).regions
    assert "split" not in {region.kind for region in regions}


def test_who_owns_the_space_is_no_difference():
    text = "the hospital treated atherosclerosis"
    regions = compare_tokenizers(model_folder(GPT2), model_folder(BERT), text).regions
    assert [(text[region.start : region.end], region.kind) for region in regions] == [
        ("the", "other-id"),
        (" hospital", "other-id"),
        (" treated", "other-id"),
        (" atheros", "split"),
        ("clerosis", "split"),
    ]


def test_dropped_text_is_reported_but_a_composed_accent_is_not():
    result = compare_tokenizers(model_folder(BERT), model_folder(PYTHIA), "a \u200b cafe\u0301")
    assert result.a.dropped == [(2, 3)]
    assert result.b.dropped == []
