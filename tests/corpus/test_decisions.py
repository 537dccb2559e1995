"""Who wins, on a corpus, its parts and across languages; and why."""

import json
import re
import unicodedata
from collections import Counter
from itertools import product
from xml.etree import ElementTree

import pyarrow.parquet
import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

from real import BERT_UNCASED, FLAN, GPT2, PYTHIA, SMOL, model_folder
from tokenloupe.api.corpus import compare_costs, compare_languages, compare_on_corpus, measure_corpus
from tokenloupe.core.errors import InputError
from tokenloupe.core.floor import measure_floor
from tokenloupe.corpus import batch, parts
from tokenloupe.corpus.decision import Loss, decide
from tokenloupe.corpus.detection import CODE as IS_CODE
from tokenloupe.corpus.detection import detect_language
from tokenloupe.corpus.languages import gini
from tokenloupe.corpus.names import names_of
from tokenloupe.corpus.samples import CODE, GENERAL, PARALLEL
from tokenloupe.formats.data import read_documents
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.report.charts import chart_svg
from tokenloupe.report.corpus import corpus_report
from tokenloupe.report.document import BarChart
from tokenloupe.report.html import to_html
from tokenloupe.sources import TokenizerSource

NAMES = ("ant", "bee", "cat", "dog")


def sentences(code):
    return list(read_documents(PARALLEL.data.of(f"{PARALLEL.data.path}/{code}.txt")))


def write(path, rows):
    path.write_text("\n".join(json.dumps(row if isinstance(row, dict) else {"text": row}) for row in rows))
    return path


@pytest.fixture
def pair():
    return [model_folder(GPT2), model_folder(FLAN)]


@pytest.mark.parametrize(
    ("counts", "said"),
    [
        ([(100, 0)], "ant needs 100 tokens and loses nothing."),
        ([(100, 0), (77, 0)], "bee wins: it needs 23% fewer tokens than ant and loses nothing."),
        ([(100, 0), (100, 0)], "ant and bee tie: each needs 100 tokens and loses nothing."),
        (
            [(100, 0), (79, 0.042)],
            "ant wins: it is the only one that loses nothing. "
            "bee needs 21% fewer tokens than ant, but loses 4.2% of the text.",
        ),
        (
            [(100, 0), (13, 0.94), (80, 0), (60, 0.01)],
            "cat wins: it needs 20% fewer tokens than ant and loses nothing. "
            "dog needs 25% fewer tokens than cat, but loses 1.0% of the text.",
        ),
        (
            [(50, 0), (50, 0), (60, 0.1), (100, 0)],
            "ant and bee tie: each needs 50% fewer tokens than dog and loses nothing.",
        ),
        (
            [(100, 0.3), (50, 0.02)],
            "None keeps all the text. bee loses least: it needs 50% fewer tokens than ant, "
            "but loses 2.0% of the text.",
        ),
    ],
)
def test_the_sentence_names_the_winner_and_hides_no_loss(counts, said):
    tokens, losses = zip(*counts, strict=True)
    assert decide(NAMES[: len(counts)], tokens, list(map(Loss, losses))).sentence == said


@settings(max_examples=150, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from([0, 0, 1e-6, 0.5])), min_size=1, max_size=4))
def test_a_loss_never_wins_and_the_order_does_not_matter(counts):
    tokens, losses = zip(*counts, strict=True)
    names = NAMES[: len(counts)]
    decision = decide(names, tokens, list(map(Loss, losses)))
    backwards = decide(names[::-1], tokens[::-1], list(map(Loss, losses[::-1])))
    assert counts[names.index(decision.winner)][::-1] == min(each[::-1] for each in counts)
    assert (set(decision.winners), decision.margin) == (set(backwards.winners), backwards.margin)
    assert [bar.value for bar in decision.bars] == sorted(tokens)
    assert decision.winner in decision.sentence and decision.loses_nothing == (0 in losses)


@pytest.mark.parametrize(
    ("form", "text", "lost"),
    [
        ("NFC", unicodedata.normalize("NFD", "café 한국어") + " \u095bरा", 0),
        ("NFD", "café 한국어", 0),
        ("NFKC", "你好，ＡＢ ﬁne\xa0ｶ น้ำ…", 0),
        ("NFKC", "10² ﬁne 1½", 2),
    ],
)
def test_an_equivalent_form_is_no_loss(tmp_path, form, text, lost):
    plain = tokenizers.Tokenizer.from_file(str(load_tokenizer("example:model").files[0]))
    plain.normalizer = getattr(tokenizers.normalizers, form)()
    plain.save(str(tmp_path / "tokenizer.json"))
    assert plain.decode(plain.encode(text).ids) != text
    (result,) = measure_corpus(
        tmp_path / "tokenizer.json", write(tmp_path / "a.jsonl", ["a", text, "\u0301"])
    )
    assert result.lost_characters == lost


def test_a_stripped_accent_is_one_lost_character(tmp_path):
    (result,) = measure_corpus(model_folder(BERT_UNCASED), write(tmp_path / "a.jsonl", ["cafe\u0301"]))
    assert result.lost_characters == 1


def test_each_part_equals_a_corpus_of_its_own(tmp_path, pair, monkeypatch):
    monkeypatch.setattr(batch, "_BATCH_CHARS", 300)
    texts = {"German": sentences("deu_Latn"), "Hindi": sentences("hin_Deva")}
    texts["Code"] = list(read_documents(CODE.data))[:2]
    (folder := tmp_path / "all").mkdir()
    alone = {name: measure_corpus(pair, write(folder / f"{name}.jsonl", own)) for name, own in texts.items()}
    rows = [{"text": text, "Meta": {"kind": name}} for name, own in texts.items() for text in own]
    rows.sort(key=lambda row: len(row["text"]) % 7)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "a.parquet")
    mixed = write(tmp_path / "a.jsonl", rows)
    for data, by in (
        (folder, None),
        (mixed, "language"),
        (mixed, "meta.kind"),
        (tmp_path / "a.parquet", "Meta.kind"),
    ):
        breakdown = compare_on_corpus(pair, data, by=by, names=["gpt2", "flan"], words=False).breakdown
        assert {
            part.name.removesuffix(".jsonl"): (part.tokens, part.lost_share) for part in breakdown.parts
        } == {
            name: (tuple(each.tokens for each in results), tuple(each.lost_share for each in results))
            for name, results in alone.items()
        }
        assert re.search(r"flan wins on German\S* \(by \d+%\)", breakdown.verdict)
        assert re.search(r"gpt2 wins on [^;]*Hindi", breakdown.verdict)
    with pytest.raises(InputError, match=r"no column “team”.*Meta\.kind"):
        compare_on_corpus(pair, mixed, by="team")


def test_many_values_add_up_and_stay_out_of_a_report(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "_TRACKED", 50)
    rows = [{"text": "word " * (at % 9), "client": f"secret{at}"} for at in range(80)] + [
        {"text": "a b " * 99}
    ]
    found = compare_on_corpus(["example:model"], write(tmp_path / "a.jsonl", rows[::-1]), by="client")
    first, *_, rest = found.breakdown.parts
    assert (first.name, rest.name) == ("(no value)", "All others")
    assert sum(part.tokens[0] for part in found.breakdown.parts) == found.results[0].tokens
    assert "secret" not in to_html(corpus_report([found]))
    assert "secret" in to_html(corpus_report([found], quote_data=True))


def test_code_is_told_from_prose():
    assert set(map(detect_language, read_documents(CODE.data))) == {IS_CODE}
    assert IS_CODE not in map(detect_language, read_documents(PARALLEL.data))
    assert set(map(detect_language, read_documents(GENERAL.data))) == {"English"}


def test_the_causes_add_up_and_match_a_count_by_hand():
    found = compare_languages(model_folder(GPT2), only=["hi", "Turkish", "jpn_Jpan"])
    gpt2 = load_tokenizer(model_folder(GPT2))
    for language in found.languages:
        text = " ".join(sentences(language.code))
        floor, broken, missing = language.causes[0]
        begins_inside = Counter(
            0x80 <= gpt2.token_bytes(each)[0] < 0xC0 for each in gpt2.encode_ids([text])[0]
        )
        assert (floor.tokens, broken.tokens) == (measure_floor(gpt2, [text]).pre_tokens, begins_inside[True])
        assert floor.tokens + broken.tokens + missing.tokens == language.tokens[0]
        for cause in (broken, missing):
            assert cause.example in text and cause.example.encode() in gpt2.bytes_of(cause.ids)
    by_name = {language.name: language for language in found.languages}
    assert all(len(cause.pieces) > 1 for cause in by_name["Hindi"].causes[0])
    assert found.why(by_name["Hindi"], 0).endswith("broken characters.")
    assert found.why(by_name["Turkish"], 0).endswith("missing words.")


def test_gini_is_tokeval_s_on_the_chosen_languages(pair):
    found = compare_languages(pair, only=["deu", "fra", "fin"])
    chosen = found.languages[1:]
    assert found.decision.bar_of(0).value == sum(each.tokens[0] for each in chosen)
    for value, unit in (
        (found.gini[0], lambda _: found.sentences),
        (found.gini_per_byte[0], lambda e: e.bytes),
    ):
        costs = [each.tokens[0] / unit(each) for each in chosen]
        differences = sum(abs(one - other) for one, other in product(costs, costs))
        assert value == pytest.approx(differences / (2 * 3**2 * sum(costs) / 3))
    assert (gini([2, 2]), gini([1, 3]), gini([5])) == (0, 0.25, None)
    with pytest.raises(InputError, match="no language “Klingon”"):
        compare_languages(pair, only="Klingon")


def test_charts_of_languages_share_a_scale(pair):
    found = compare_languages(pair, only=["ben", "deu", "fra"])
    blocks = [block for each in corpus_report([], found).sections for block in each.blocks]
    scales = []
    for chart in (block for block in blocks if isinstance(block, BarChart) and block.key):
        boxes = ElementTree.fromstring(chart_svg(chart)).findall("{*}rect")[len(chart.key) :]
        length = sum(float(box.get("width")) for box in boxes if box.get("y") == boxes[0].get("y"))
        scales.append(length / chart.bars[0].value)
    assert len(scales) == 3 and max(scales) < 1.02 * min(scales)


def test_numbers_and_indentation():
    sources = [model_folder(repo) for repo in (GPT2, SMOL, PYTHIA, FLAN)]
    gpt2, smol, pythia, flan = compare_on_corpus(sources, CODE.data, words=False).habits
    assert smol[0].finding == "One token per digit" and gpt2[0].labels == ("123", "45", "67")
    assert gpt2[1].finding.startswith("8 spaces add 7 tokens") and flan[1].finding == "Indentation is lost"
    assert pythia[1].finding.startswith("8 spaces add 1 token;")


def test_cost_goes_by_price_but_not_to_a_lossy_one(pair):
    found = compare_on_corpus([pair[0], *pair], CODE.data, names=["dear", "cheap", "flan"], words=False)
    monthly = found.results[0].tokens / found.results[0].documents
    decision = compare_costs(found, [4, 1, 0.1], 1e6, currency="€")
    assert decision.sentence.startswith(f"cheap wins at your prices: it costs €{3 * monthly:,.2f} (75%) less")
    assert "flan costs" in decision.sentence and "but loses" in decision.sentence
    with pytest.raises(InputError, match="once for each"):
        compare_costs(found, [1, 2], 1)


def test_names_are_short_and_never_the_same():
    sources = [TokenizerSource(each) for each in ("m/tokenizer.json", "q.gguf", "org/x", "org/x")]
    assert names_of(sources) == ("m", "q", "x", "x (2)")
    assert names_of(sources, ["a", "a", " ", "b"]) == ("a", "a (2)", "x", "b")
    with pytest.raises(InputError, match="one for each"):
        names_of(sources, ["a"])


def test_why_a_language_of_ones_own_corpus_costs_more(pair, tmp_path):
    texts = {"hi": sentences("hin_Deva")[:4], "en": sentences("eng_Latn")[:4]}
    rows = [{"text": text, "lang": code, "team": code} for code in texts for text in texts[code]]
    data = write(tmp_path / "own.jsonl", rows)
    found = compare_on_corpus(pair, data)
    hindi = next(part for part in found.breakdown.parts if part.name == "hi")
    oracle = tokenizers.Tokenizer.from_file(f"{pair[0]}/tokenizer.json")
    encoding = oracle.encode(" ".join(texts["hi"]))
    floor, broken, missing = hindi.causes[0]
    assert hindi.title == "Hindi" and "Hindi" in found.breakdown.verdict
    assert floor.tokens == len(set(encoding.word_ids))
    assert floor.tokens + broken.tokens + missing.tokens == len(encoding)
    assert floor.pieces[0] in to_html(corpus_report([found], quote_data=True))
    shared = to_html(corpus_report([found]))
    assert "Broken characters" in shared and not re.search(r"[\u0900-\u097f]", shared)
    assert not any(part.causes for part in compare_on_corpus(pair, data, by="team").breakdown.parts)
