"""Conversations counted through each tokenizer's template, against `apply_chat_template`."""

import json
import shutil
from collections import Counter

import pytest
import transformers

from doctor_workshop import CHATML, Workshop, chats, edit_json
from tiny_families import TOKENIZER
from tokenloupe.api.corpus import compare_costs, compare_on_corpus, measure_corpus
from tokenloupe.core.errors import InputError

STRICT = (
    "{% if messages[0].role == 'system' %}{{ raise_exception('no ' ~ messages[0].content) }}{% endif %}"
    "{{ tools | tojson }}{% for m in messages %}[{{ m.role }}] {{ m.content }}{{ eos_token }}{% endfor %}"
)
TOOLS = [{"type": "function", "function": {"name": "add", "parameters": {}}}]
SYSTEM = {"messages": [{"role": "system", "content": "secret"}, {"role": "user", "content": "Hi"}]}


@pytest.fixture
def shop(tmp_path):
    return Workshop(tmp_path)


def templated(shop, template):
    folder = shutil.copytree(
        TOKENIZER, shop.path(), ignore=shutil.ignore_patterns("*.jinja", "*.safetensors")
    )
    return edit_json(folder / "tokenizer_config.json", chat_template=template)


def test_counts_equal_transformers(shop, cli):
    folders, rows = (
        [templated(shop, CHATML), templated(shop, STRICT)],
        [*chats(), chats()[0] | {"tools": TOOLS}],
    )
    data = shop.data(rows)
    comparison = compare_on_corpus(folders, data, chat_template=True)
    printed = cli("corpus", *folders, "--data", data, "--chat-template", "--json").json
    for folder, result, row in zip(folders, comparison.results, printed["results"], strict=True):
        words = transformers.AutoTokenizer.from_pretrained(folder)
        lengths = [
            len(words.apply_chat_template(r["messages"], tools=r.get("tools")).input_ids) for r in rows
        ]
        assert dict(result.document_lengths) == Counter(lengths) and not result.lost_characters
        assert (row["tokens"], row["templated_documents"]) == (sum(lengths), len(rows))
    assert "chat template: 13 conversations" in comparison.verdict
    assert "assistant" not in {word.text for word in comparison.fragmented_words[0]}


def test_a_failing_row_is_left_out_for_all_and_said(shop):
    folders = [templated(shop, CHATML), templated(shop, STRICT)]
    sound = measure_corpus(folders, shop.data(chats()), chat_template=True)
    results = measure_corpus(folders, shop.data([*chats(), SYSTEM]), chat_template=True)
    assert [result.tokens for result in results] == [result.tokens for result in sound]
    said = json.dumps(results[0].notes)
    assert "1 conversation, first at line 13" in said and "secret" not in said
    with pytest.raises(InputError, match="No conversation in it can be rendered"):
        measure_corpus(folders, shop.data([SYSTEM]), chat_template=True)


def test_plain_text_is_never_passed_off_as_a_chat(shop):
    bare = templated(shop, None)
    with pytest.raises(InputError, match="no chat template") as caught:
        measure_corpus([templated(shop, CHATML), bare], shop.data(chats()), chat_template=True)
    assert caught.value.subject == str(bare)
    (result,) = measure_corpus(bare, shop.data([{"text": "A text."}]), chat_template=True)
    assert not result.templated_documents and "holds no conversations" in result.notes[-1]


def test_a_template_that_drops_the_tools_is_not_simply_cheaper(shop):
    folders = [templated(shop, CHATML), templated(shop, "{{ (tools | tojson) * 9 }}" + CHATML)]
    rows = [{"text": "Left alone"} | row for row in (chats()[0], *[chats()[0] | {"tools": TOOLS}] * 2)]
    found = compare_on_corpus(folders, shop.data(rows), chat_template=True)
    assert [(each.templated_documents, each.dropping_documents) for each in found.results] == [(3, 2), (3, 0)]
    loss = "template leaves out the tools in 2 conversations"
    assert loss in found.verdict and found.decision.winner == found.names[1]
    assert loss in compare_costs(found, 1, 9).sentence
