"""Rendering and answers' spans on published templates, against transformers."""

import json
import re

import pytest
import transformers
from tokenizers import Tokenizer as Backend
from tokenizers import decoders, models, pre_tokenizers

from conversation_cases import ASKED, REPLY, ROWS, TEMPLATES, TOOL, template
from tokenloupe.conversation.render import render_chat
from tokenloupe.conversation.samples import chat_sample
from tokenloupe.core.chat import Chat
from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.data.chats import parse_chat
from tokenloupe.formats.loading import load_tokenizer

CHATS = {
    name: parse_chat(json.dumps(row))
    for name, row in ROWS.items()
    if row.keys() & {"messages", "completion"} and "text" not in name
}
_MARKER = re.compile(r"<[|｜][^\s<>'\"]{1,40}[|｜]>|<(?:start|end)_of_\w+>")


def both(source):
    """Bytes, and the template's markers as special tokens: ours, and transformers'."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Backend(models.BPE({piece: at for at, piece in enumerate(alphabet)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(sorted({"<s>", "</s>", *_MARKER.findall(source)}))
    config = {"bos_token": "<s>", "eos_token": "</s>", "chat_template": source}
    return Tokenizer("ours", backend.to_str(), config=config), transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, **config
    )


def applied(theirs, chat, **options):
    return theirs.apply_chat_template(list(chat.messages), tools=chat.tools, **chat.arguments, **options)


def test_every_family_of_trl_renders_as_in_transformers():
    rendered = 0
    for path in sorted(TEMPLATES.glob("*.jinja")):
        if re.search(r"_training|_v\d", path.stem):
            continue
        ours, theirs = both(path.read_text(encoding="utf-8"))
        for name, chat in CHATS.items():
            try:
                expected = applied(theirs, chat, tokenize=False, add_generation_prompt=True)
            except Exception:
                with pytest.raises(InputError):
                    render_chat(ours, chat, True)
            else:
                assert render_chat(ours, chat, True) == expected, (path.stem, name)
                rendered += 1
    assert rendered > 200


@pytest.mark.parametrize("family", ["qwen2_5", "qwen3", "llama3", "gptoss", "smollm2"])
@pytest.mark.parametrize("shape", ["chat", "tools", "call last", "reasoning"])
def test_answers_are_found_where_the_template_marks_them(family, shape):
    ours, theirs = both(template(f"{family}_training"))
    marked = applied(theirs, CHATS[shape], return_assistant_tokens_mask=True)
    expected = [item for item, bit in zip(marked["input_ids"], marked["assistant_masks"], strict=True) if bit]
    sample = chat_sample(ours, CHATS[shape])
    assert "".join(ours.decode(sample.ids[sample.loss]).split()) == "".join(ours.decode(expected).split())


def test_named_and_processor_templates_are_chosen_as_transformers_chooses(tmp_path):
    _, theirs = both("plain")
    theirs.chat_template = {"default": "plain", "tool_use": "tools: {{ tools | length }}"}
    theirs.save_pretrained(tmp_path)
    for chat in (Chat((ASKED, REPLY)), Chat((ASKED, REPLY), [TOOL])):
        expected = applied(transformers.AutoTokenizer.from_pretrained(tmp_path), chat, tokenize=False)
        assert render_chat(load_tokenizer(tmp_path), chat) == expected
    assert expected == "tools: 1"

    folder = tmp_path / "multimodal"
    both("the tokenizer's")[1].save_pretrained(folder)
    (folder / "chat_template.json").write_text('{"chat_template": "the processor\'s"}')
    assert load_tokenizer(folder).chat_template == "the tokenizer's"
    (folder / "processor_config.json").write_text("{}")
    chosen = transformers.ProcessorMixin.get_processor_dict(folder)[0]["chat_template"]
    assert load_tokenizer(folder).chat_template == chosen == "the processor's"


@pytest.mark.parametrize(("family", "end"), [("idefics3", "<end_of_utterance>"), ("llava_next", "</s>")])
def test_a_template_that_takes_only_parts_gets_them(family, end):
    ours, _ = both(template(family))
    sample = chat_sample(ours, Chat((ASKED, REPLY)))
    assert ours.decode(sample.ids[sample.loss]).strip() == f"Not very.{end}"
