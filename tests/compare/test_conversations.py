"""Conversations in the two lanes."""

import json
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pytest

from real import GPT2, SMOL_INSTRUCT, model_folder
from tokenloupe import InputError, compare_tokenizers
from tokenloupe.compare.comparison import compare_text
from tokenloupe.compare.json_strings import json_strings
from tokenloupe.compare.lanes import TextOptions
from tokenloupe.core.alignment import DROPPED, SPLIT
from tokenloupe.sources import Setup, TokenizerSource

CALL = {"type": "function", "id": "call00001", "function": {"name": "look_up", "arguments": {"city": "Lima"}}}
TOOL = {"name": "look_up", "description": "Finds", "parameters": {"type": "object", "properties": {}}}
ROW = {
    "messages": [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "user"},
        {"role": "assistant", "content": "", "reasoning_content": "I must ask.", "tool_calls": [CALL]},
        {"role": "tool", "name": "look_up", "tool_call_id": "call00001", "content": "19 degrees"},
        {"role": "assistant", "content": "<think>\nSo warm.\n</think>\n\nIt is warm 🦜"},
        {"role": "user", "content": "<b>Thanks</b>"},
    ],
    "tools": [{"type": "function", "function": TOOL}],
    "chat_template_kwargs": {"enable_thinking": False},
}
CHATML = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"


def published(name):
    return Path(distribution("trl").locate_file(f"trl/chat_templates/{name}.jinja")).read_text("utf-8")


def compared(text, second=SMOL_INSTRUCT, **templates):
    sources = (TokenizerSource(str(model_folder(each))) for each in (SMOL_INSTRUCT, second))
    return compare_text(Setup(*sources), text, TextOptions(chat_template=True, templates=templates))


def spans(found, side, wanted):
    encoding = found.lanes[side].encoding
    places = np.flatnonzero(wanted(encoding))
    return [found.conversation.text[encoding.starts[at] : encoding.ends[at]] for at in places]


@pytest.mark.parametrize("name", ["qwen3", "qwen2_5", "llama3_1", "gptoss", "glm4moe"])
def test_ids_equal_transformers_and_the_lanes_meet_on_the_messages(name):
    from transformers import AutoTokenizer

    folder, template = model_folder(SMOL_INSTRUCT), published(name)
    messages = [
        {**each, "thinking": each["reasoning_content"]} if "tool_calls" in each else each
        for each in ROW["messages"]
    ]
    expected = AutoTokenizer.from_pretrained(folder).apply_chat_template(
        messages,
        ROW["tools"],
        chat_template=template,
        add_generation_prompt=True,
        tokenize=False,
        enable_thinking=False,
    )
    result = compare_tokenizers(folder, folder, ROW, templates={"b": template})
    assert result.b.rendered == expected
    assert [token.id for token in result.b.tokens] == TokenizerSource(str(folder)).open().encode_ids(
        [expected]
    )[0]
    for word in ("user", " warm", "Thanks"):
        at = result.transcript.rindex(word)
        for side in (result.a, result.b):
            assert [token.text for token in side.tokens if token.start == at < token.end] == [word]
        assert [region.kind for region in result.regions if region.start == at] == ["same"]


def test_what_a_template_drops_is_said_and_shown():
    found = compared(json.dumps(ROW))
    assert found.verdict.tone == "warning" and found.verdict.sentence.startswith(
        "Both templates drop the tools, the reasoning of message 3 and the tool call of message 3."
    )
    assert spans(found, "a", lambda each: each.ids == DROPPED) == [
        "look_up",
        "I must ask.",
        "look_up",
        "Lima",
    ]
    assert "A's template does not read “enable_thinking”." in found.notes
    qwen = compared(json.dumps(ROW), a=published("qwen3"), second=GPT2)
    assert qwen.verdict.sentence.startswith(
        "SmolLM2-135M-Instruct's template drops the reasoning of messages 3 and 5."
    )
    assert qwen.verdict.tone == "" and qwen.notes == (
        "B has no chat template, so it gets the words as plain text.",
    )


def test_only_the_markers_that_an_edit_changes_differ():
    found = compared("User: Hi\nAssistant: Hello", a=CHATML, b=CHATML.replace("<|im_end|>", "<|endoftext|>"))
    edges = found.alignment.b_edges
    differing = [
        found.lanes["b"].encoding.ids[edges[at] : edges[at + 1]].tolist()
        for at in np.flatnonzero(found.alignment.kinds == SPLIT)
    ]
    assert differing == [[0], [0]]


def test_a_message_that_the_template_moves_leaves_the_others_aligned():
    moved = "{% for m in messages[1:] %}[{{ m.content }}]{% endfor %}{{ messages[0].content }}"
    found = compared("System: Be brief.\nUser: Hi\nAssistant: Hello", a=moved)
    assert spans(found, "a", lambda each: ~each.inserted) == ["Hi", "Hello"]
    assert not found.conversation.uses["a"].dropped


@pytest.mark.parametrize("ascii_only", [True, False])
def test_every_character_leads_back_into_the_json(ascii_only):
    source = json.dumps(ROW, ensure_ascii=ascii_only, indent=1)
    conversation = compared(source).conversation
    text, origins = conversation.text, conversation.origins
    assert text.split("\n")[:3] == ["Be brief.", "look_up\tuser", "I must ask.\tlook_up\tLima"]
    for word, key in (("user", "content"), ("\n</think>\n\nIt is warm 🦜", "content"), ("look_up", "name")):
        start = text.index(word)
        assert json.loads(f'"{source[origins[start] : origins[start + len(word)]]}"') == word
        assert source[: origins[start]].rsplit("\n", 1)[1].strip().startswith(f'"{key}"')
    assert origins[text.index("look_up")] > source.index('"tools"') > origins[text.rindex("look_up")]


def test_json_strings_have_their_paths():
    text = '{"a\\"": [{}, "x,]", {"b": "\\\\"}], "c": "y"}'
    assert [each[:2] for each in json_strings(text)] == [
        (('a"', 1), "x,]"),
        (('a"', 2, "b"), "\\"),
        (("c",), "y"),
    ]


@pytest.mark.parametrize(
    ("template", "failure"),
    [
        ("a\n{% if %}", "fails in line 2: Expected an expression"),
        ("a\nb\n{{ messages[0].nothing.more }}", "fails in line 3: 'dict object' has no attribute 'nothing'"),
        ("{{ raise_exception('Roles must alternate') }}", "fails in line 1: Roles must alternate."),
        ("", "fails: it is empty."),
    ],
)
def test_a_failing_template_leaves_the_other_lane(template, failure):
    found = compared("Hi", a=template)
    assert list(found.lanes) == ["b"] and found.verdict.sentence.startswith(f"A's template {failure}")
    with pytest.raises(InputError, match=failure):
        compare_tokenizers(*[model_folder(SMOL_INSTRUCT)] * 2, "Hi", templates={"a": template, "b": template})


def test_the_command_takes_messages(cli, tmp_path):
    smol, path, report = model_folder(SMOL_INSTRUCT), tmp_path / "rows.jsonl", tmp_path / "report.html"
    sharegpt = {
        "conversations": [{"from": "human", "value": "Hi"}],
        "system": "Be brief.",
        "enable_thinking": True,
    }
    path.write_text(f"{json.dumps(sharegpt)}\n{json.dumps(ROW)}\n")
    result = cli("compare", smol, smol, "--messages", path, "--json", "--report", report).json
    turns = "system\nBe brief.<|im_end|>\n", "user\nHi<|im_end|>\n", "assistant\n"
    assert result["a"]["rendered"] == "".join(f"<|im_start|>{turn}" for turn in turns)
    assert result["transcript"] == "Be brief.\nHi"
    assert "first row" in result["notes"][0] and "“enable_thinking”" in result["notes"][1]
    assert "Only the first row" in report.read_text("utf-8")
    broken = cli("compare", smol, smol, "--chat-template", "--text", '[{"role": "user", ')
    assert broken.code == 2 and "not valid JSON" in broken.err
    assert cli("compare", smol, smol).code == 2


def test_messages_as_python_prints_them_and_both_lanes_start_together():
    row = ROW | {"messages": ROW["messages"][1:]}
    printed, as_json = (compared(text, b=published("qwen2_5")) for text in (repr(row), json.dumps(row)))
    assert printed.lanes["b"].encoding.ids.tolist() == as_json.lanes["b"].encoding.ids.tolist()
    assert (printed.alignment.a_edges[1], printed.alignment.b_edges[1]) == (1, 1)  # though A drops the tools
