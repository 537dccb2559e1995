import math

import pytest

from real import BERT, DISTILGPT2, GPT2, model_folder
from tokenloupe.corpus.on_model import score_models, time_model
from tokenloupe.formats.data import DataSource
from tokenloupe.sources import TokenizerSource

TEXTS = ["The doctor said to rest.", "Café prices rose."]


@pytest.fixture
def inputs(tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(TEXTS), encoding="utf-8")
    sources = [TokenizerSource(str(model_folder(repo))) for repo in (GPT2, BERT)]
    return sources, str(model_folder(DISTILGPT2)), DataSource(str(tmp_path / "a.txt"))


def loss_in_bits(network, ids, skipped=0):
    """By transformers' own loss."""
    import torch

    labels = [-100] * (skipped + 1) + ids[skipped + 1 :]
    with torch.no_grad():
        loss = network(torch.tensor([ids]), labels=torch.tensor([labels])).loss.item()
    return loss * (len(ids) - 1 - skipped) / math.log(2)


def test_bits_per_byte_use_only_a_model_that_fits(inputs):
    from tokenloupe.inference.network import shared_network

    sources, model, _ = inputs
    fitting, other = score_models(*inputs)
    bits = sum(
        loss_in_bits(shared_network(model), [50256, *ids]) for ids in sources[0].open().encode_ids(TEXTS)
    )
    assert fitting.model == model
    assert fitting.bits_per_byte == pytest.approx(bits / len("".join(TEXTS).encode()), rel=1e-4)
    assert other.bits_per_byte is None and "fits" in other.note


def test_windows_score_each_token_once(inputs, monkeypatch):
    from tokenloupe.inference import scoring
    from tokenloupe.inference.network import shared_network

    monkeypatch.setattr(scoring, "_LONGEST_PASS", 4)
    network, ids = shared_network(inputs[1]), [464, 6253, 531, 284, 1334, 13, 679]
    expected = loss_in_bits(network, [50256, *ids[:4]]) + loss_in_bits(network, ids[2:], skipped=1)
    assert scoring.read(network, inputs[0][0].open(), [ids]).bits[0] == pytest.approx(expected, rel=1e-4)


def test_latency_runs_every_token_even_past_the_last_row(inputs):
    from tokenloupe.inference.latency import measure_latencies
    from tokenloupe.inference.network import shared_network

    sources, model, _ = inputs
    for source, timing in zip(sources, time_model(*inputs), strict=True):
        assert timing.tokens == sum(map(len, source.open().encode_ids(TEXTS)))
        assert 0 < timing.fastest <= timing.seconds <= timing.slowest
    assert measure_latencies([(shared_network(model), [[250_000, 1], []])], rounds=1)[0].tokens == 2
