import pytest
from tokenizers import Tokenizer as Backend
from tokenizers.models import BPE

from real import SMOL_INSTRUCT, model_folder
from tokenloupe.api.compare import compare_tokenizers
from tokenloupe.conversation import sandbox
from tokenloupe.conversation.render import render_chat
from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer


def test_ids_equal_transformers_and_offsets_point_into_the_text():
    from transformers import AutoTokenizer

    folder, text = model_folder(SMOL_INSTRUCT), "User: user\nAssistant: Hello there.\nUser: Bye"
    messages = [
        {"role": role, "content": content}
        for role, content in (("user", "user"), ("assistant", "Hello there."), ("user", "Bye"))
    ]
    expected = AutoTokenizer.from_pretrained(folder).apply_chat_template(messages, add_generation_prompt=True)
    tokens = compare_tokenizers(folder, folder, text, chat_template=True).a.tokens
    assert [token.id for token in tokens] == expected["input_ids"]
    assert "".join(text[token.start : token.end] for token in tokens) == "userHello there.Bye"


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "seconds"),
        ("{{ 'x' * 10**10 }}", "too much"),
        ("{{ 'x' | center(2000000000) }}", "too much"),
        ("{{ 9 ** 99999999 }}", "too much"),
        (
            "{% set n = namespace(s='x') %}{% for _ in range(60) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
            "too much",
        ),
        ("{% for _ in range(99999) %}{{ 'x' * 9999 }}{% endfor %}", "too much"),
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{% if %}", "Expected"),
    ],
)
def test_a_runaway_template_is_stopped_with_the_cause(template, cause, monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_TEMPLATE_SECONDS", 0.3)
    tokenizer = Tokenizer("mine", Backend(BPE()).to_str(), config={"chat_template": template})
    with pytest.raises(InputError, match=cause):
        render_chat(tokenizer, [{"role": "user", "content": "hi"}])
