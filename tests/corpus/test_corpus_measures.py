"""The array code against slow and obvious twins, and against published values."""

import csv
import json
import re
from collections import Counter
from dataclasses import replace
from importlib.resources import files
from unicodedata import normalize

import numpy as np
import pytest
import tokenizers

from real import BERT_UNCASED, FLAN, GPT2, ROBERTA, XLMR, model_folder, shared_data
from tokenloupe.api.corpus import compare_languages, compare_on_corpus, measure_corpus
from tokenloupe.core import progress
from tokenloupe.core.errors import Cancelled, InputError
from tokenloupe.core.names import short_names
from tokenloupe.corpus import batch, words
from tokenloupe.corpus.cost import project_costs
from tokenloupe.corpus.samples import CLINICAL, CODE, GENERAL, PARALLEL
from tokenloupe.corpus.tally import renyi_efficiency
from tokenloupe.formats.data import read_documents

ODD = ["", " ", "🦜 parrot", "two  spaces\tand\xa0more ", "ﬁne ＡＢ", "a\x00b", "\n\nx\n", "{}"]
TEXTS = [*read_documents(CODE.data), *list(read_documents(PARALLEL.data))[::5], *ODD]


def write(path, texts):
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return path


def reference(repo):
    return tokenizers.Tokenizer.from_file(str(model_folder(repo) / "tokenizer.json"))


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(batch, "_BATCH_CHARS", 400)


@pytest.mark.parametrize(("repo", "unknown"), [(GPT2, None), (FLAN, 2), (BERT_UNCASED, 100)])
def test_every_measure_matches_a_count_by_hand(tmp_path, small_batches, repo, unknown):
    plain = reference(repo)
    if repo == BERT_UNCASED:
        plain.decoder.cleanup = False  # tidying " ." into "." is a guess, not something the IDs hold
    encodings = [plain.encode(text, add_special_tokens=False) for text in TEXTS]
    ids = [token for encoding in encodings for token in encoding.ids]
    lost = whole = 0
    for text, encoding in zip(TEXTS, encodings, strict=True):
        before, after = (Counter(normalize("NFKC", each)) for each in (text, plain.decode(encoding.ids)))
        lost += min(len(text), (before - after).total())
        tokens = [
            (token, span)
            for token, span in zip(encoding.ids, encoding.offsets, strict=True)
            if plain.decode([token], skip_special_tokens=False).strip()
        ]
        for word in re.finditer(r"\S+", text):
            inside = [token for token, (start, end) in tokens if start < word.end() and end > word.start()]
            whole += len(inside) == 1 and inside != [unknown]

    (result,) = measure_corpus(model_folder(repo), write(tmp_path / "a.jsonl", TEXTS))
    assert (result.documents, result.tokens, result.unknown_tokens) == (
        len(TEXTS),
        len(ids),
        ids.count(unknown),
    )
    assert result.bytes == sum(len(text.encode()) for text in TEXTS)
    assert result.words == sum(len(text.split()) for text in TEXTS)
    assert (result.whole_words, result.lost_characters) == (whole, lost)
    assert result.byte_tokens == sum("\ufffd" in plain.decode([token]) for token in ids)
    assert dict(result.document_lengths) == Counter(map(len, encodings))
    assert result.share_fitting(20) == sum(len(each) <= 20 for each in encodings) / len(TEXTS)
    assert sum(count for _, count in result.token_lengths) == len(ids)
    assert result.vocabulary_used == len(set(ids))


def test_byte_fallback_loses_nothing(tmp_path):
    sentencepiece = pytest.importorskip("sentencepiece")
    model = files("mistral_common") / "data" / "tokenizer.model.v1"
    plain = sentencepiece.SentencePieceProcessor(str(model))
    ids = [token for each in plain.encode(TEXTS) for token in each]
    (result,) = measure_corpus(model, write(tmp_path / "a.jsonl", TEXTS))
    assert (result.tokens, result.lost_characters) == (len(ids), 0)
    assert result.byte_tokens == sum(map(plain.is_byte, ids)) > 0


def test_renyi_efficiency_has_its_published_value():
    assert renyi_efficiency(np.array([3, 2, 0, 1, 1]), 4) == pytest.approx(0.8265064834)
    assert renyi_efficiency(np.array([5]), 1) is None


def test_fertility_is_counted_in_context_and_flagged_without_spaces():
    (english,) = measure_corpus(model_folder(GPT2), shared_data("flores/eng_Latn.dev"))
    assert english.fertility == pytest.approx(1.23, abs=0.01) and not english.unspaced
    japanese = compare_on_corpus([model_folder(FLAN)], shared_data("flores/jpn_Jpan.dev"))
    assert japanese.results[0].unspaced and "without spaces" in japanese.notes[0]
    assert japanese.results[0].lost_share > 0.9


def test_flores_counts_are_the_published_ones():
    columns = {"GPT-2": GPT2, "RoBERTa": ROBERTA, "XLM-RoBERTa": XLMR, "FlanT5": FLAN}
    with shared_data("flores/published-token-counts.csv").open(encoding="utf-8") as file:
        published = {row["code"]: tuple(int(row[name]) for name in columns) for row in csv.DictReader(file)}
    comparison = compare_languages([model_folder(repo) for repo in columns.values()], shared_data("flores"))
    rows = {row.code: row for row in comparison.languages}
    assert {code: row.tokens for code, row in rows.items()} == published
    assert (
        rows["jpn_Jpan"].premium[3] == pytest.approx(0.13, abs=0.005) and rows["jpn_Jpan"].lost_share[3] > 0.9
    )


def test_parallel_folders(tmp_path):
    gpt2 = model_folder(GPT2)
    sample = compare_languages(gpt2)
    assert len(sample.languages) == 22 and sample.languages[0].premium == (1.0,)
    with pytest.raises(InputError, match="no English file"):
        compare_languages(gpt2, tmp_path)
    (tmp_path / "dev").mkdir()
    (tmp_path / "dev/tur_Latn.dev").write_text("bir\n")
    with pytest.raises(InputError, match="no English"):
        compare_languages(gpt2, tmp_path)
    (tmp_path / "dev/eng_Latn.dev").write_text("one\ntwo\n")
    with pytest.raises(InputError, match=r"tur_Latn\.dev: It has 1 sentence where English has 2"):
        compare_languages(gpt2, tmp_path)


def test_words_and_documents_that_differ_most(small_batches):
    a, b = reference(GPT2), reference(FLAN)
    texts = list(read_documents(CLINICAL.data))
    comparison = compare_on_corpus([model_folder(GPT2), model_folder(FLAN)], CLINICAL.data.path)

    def size(tokenizer, text):
        return len(tokenizer.encode(text, add_special_tokens=False))

    gaps = [abs(size(a, text) - size(b, text)) for text in texts]
    worst = sorted(range(len(texts)), key=lambda index: -gaps[index])[:100]
    assert [(each.number - 1, each.text) for each in comparison.differing_documents] == [
        (at, texts[at]) for at in worst
    ]
    counts = Counter(re.findall(r"[A-Za-z]+", " ".join(texts)))
    costs = sorted(
        (count * abs(size(a, " " + word) - size(b, word)) for word, count in counts.items()), reverse=True
    )
    assert [
        word.count * abs(word.tokens(0) - word.tokens(1)) for word in comparison.differing_words
    ] == costs[:100]
    top = comparison.fragmented_words[0][0]
    assert top.text == max(counts, key=lambda word: counts[word] * (size(a, " " + word) - 1))
    assert list(top.splits[0].ids) == a.encode(" " + top.text).ids


def test_frequent_words_outlive_pruning(monkeypatch):
    monkeypatch.setattr(words, "_KEPT_WORDS", 50)
    counter = words.WordCounter()
    for step in range(100):
        counter.add("(often), often " + " ".join(f"{step}-{index}" for index in range(20)))
    assert counter.frequent() == [("often", 200)] and not counter.is_exact and len(counter._counts) <= 100


def test_a_document_without_spaces_is_not_kept_as_a_word():
    counter = words.WordCounter()
    counter.add("東京、" * 50 + "語" * 50)
    assert counter.frequent() == [("東京", 50)] and list(counter._counts) == ["東京"]


def test_progress_and_cancel(small_batches):
    steps = []
    with progress.listen(steps.append, is_cancelled=lambda: len(steps) > 3), pytest.raises(Cancelled):
        measure_corpus(model_folder(GPT2), CLINICAL.data.path)
    assert len(steps) == 4 and steps[-1].total > 0


def test_cost():
    (real,) = measure_corpus("example:model", GENERAL.data.path)
    results = [replace(real, documents=10, tokens=tokens) for tokens in (1000, 500)]
    costs = project_costs(results, [2, 3], 1e6)
    assert [(cost.monthly_cost, cost.difference) for cost in costs] == [(200, 0), (150, -50)]
    assert project_costs(results, 2, 1e6, "tokens")[1].monthly_tokens == 5e5


def test_names_stay_apart():
    sources = ["org/gpt2", "/a/run/final", "/b/run/final/", "C:\\m\\tokenizer.json", "org/gpt2"]
    assert short_names(sources) == ("gpt2", "a/run/final", "b/run/final", "m/tokenizer.json", "gpt2")


def test_a_tokenizer_of_whole_words(tmp_path):
    plain = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0, "red": 1, "fox": 2}, "?"))
    plain.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    plain.save(str(tmp_path / "tokenizer.json"))
    (result,) = measure_corpus(tmp_path / "tokenizer.json", write(tmp_path / "a.jsonl", ["red fox", "cat"]))
    assert (result.tokens, result.unknown_tokens, result.whole_words, result.lost_characters) == (3, 1, 2, 3)
