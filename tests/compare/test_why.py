import pytest

from real import BERT, BERT_UNCASED, GPT2, PYTHIA, ROBERTA, SMOL, model_folder
from tokenloupe.compare.samples import sample_text
from tokenloupe.compare.why import explain
from tokenloupe.sources import Setup, TokenizerSource


def setup(a, b):
    return Setup(*(TokenizerSource(str(model_folder(repo))) for repo in (a, b)))


@pytest.mark.parametrize(
    ("a", "b", "text", "special", "stage"),
    [
        (GPT2, BERT, "[SEP]", False, "Added tokens"),
        (BERT, BERT_UNCASED, "Hospital", False, "Normaliser"),
        (GPT2, SMOL, "2024", False, "Pre-tokenizer"),
        (GPT2, PYTHIA, " atherosclerosis", False, "Model"),
        (GPT2, BERT, " hospital", False, "IDs"),
        (GPT2, ROBERTA, "", True, "Post-processor"),
        (GPT2, GPT2, "hospital", True, None),
    ],
)
def test_the_first_stage_at_which_they_part(a, b, text, special, stage):
    assert explain(setup(a, b), text, 0, len(text), special).parts_at == stage


def test_replayed_merges_end_in_the_librarys_tokens():
    pair = setup(GPT2, PYTHIA)
    for word in filter(str.isalpha, sample_text("Medical terms").split()):
        for pipeline in explain(pair, f"a {word} b", 2, 3, False).pipelines.values():
            (tokens,) = (stage.output for stage in pipeline.stages if stage.name == "Model")
            assert pipeline.merges[-1].result == tokens
