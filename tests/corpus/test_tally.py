import pytest

from real import GPT2, ROBERTA, SMOL, model_folder
from tokenloupe.compare.samples import SAMPLES, sample_text
from tokenloupe.corpus.batch import Batch
from tokenloupe.corpus.tally import Tally
from tokenloupe.formats.loading import load_tokenizer


@pytest.mark.parametrize("repo", [GPT2, ROBERTA, SMOL])
@pytest.mark.parametrize("extra", ["", "a\x04b <mask> c"])
def test_offsets_from_token_sizes_count_as_the_librarys_do(repo, extra):
    documents = [*map(sample_text, SAMPLES), extra, "  é 🦜"]
    quick, plain = (Tally(load_tokenizer(model_folder(repo))) for _ in range(2))
    assert quick._is_verbatim
    plain._is_verbatim = False
    for tally in (quick, plain):
        tally.add(Batch(documents), tally.encode(documents))
    assert quick.result("", "") == plain.result("", "")
