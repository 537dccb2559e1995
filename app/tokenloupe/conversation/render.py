"""A conversation as the text that `apply_chat_template` gives."""

from collections.abc import Sequence
from functools import lru_cache

from tokenloupe.conversation.sandbox import Rendering, run_template
from tokenloupe.core.chat import REASONING_FIELDS, Chat, Message
from tokenloupe.core.errors import InputError, blame
from tokenloupe.core.limits import MAX_TEMPLATE_EXTRA_CHARS
from tokenloupe.core.tokenizer import Tokenizer


def render_chat(
    tokenizer: Tokenizer, chat: Chat | Sequence[Message], add_generation_prompt: bool = False
) -> str:
    """The template writes its own special tokens, so encode the text without the tokenizer's."""
    return render(
        tokenizer, chat if isinstance(chat, Chat) else Chat(tuple(chat)), add_generation_prompt
    ).text


def render(
    tokenizer: Tokenizer, chat: Chat, add_generation_prompt: bool = False, template: str | None = None
) -> Rendering:
    """As `render_chat`, with the spans that the template marks as generated. `template` replaces its own."""
    source = template or template_for(tokenizer, chat)
    variables = {
        **_named_tokens(tokenizer),
        "tools": chat.tools,
        "documents": None,
        **chat.arguments,
        "messages": [_normalised(message) for message in chat.messages],
        "add_generation_prompt": add_generation_prompt,
    }
    with blame(
        tokenizer.name, "Its chat template failed", "Check the template and the roles of the messages."
    ):
        return run_template(source, variables, 4 * len(str(chat)) + MAX_TEMPLATE_EXTRA_CHARS)


def template_for(tokenizer: Tokenizer, chat: Chat) -> str:
    source = (chat.tools and tokenizer.chat_templates.get("tool_use")) or tokenizer.chat_template
    if not source:
        raise InputError(
            tokenizer.name, "It has no chat template.", "Choose the model's chat or instruct version."
        )
    return source


@lru_cache(maxsize=4)
def _named_tokens(tokenizer: Tokenizer) -> dict[str, str]:
    """`bos_token` and the like, and a model's own, such as `image_token`."""
    extra = tokenizer.config.get("extra_special_tokens")
    named = {
        key: tokenizer.role_token(key.removesuffix("_token"))
        for key in tokenizer.config
        if key.endswith("_token")
    }
    named |= extra if isinstance(extra, dict) else {}
    return {key: token for key, token in named.items() if isinstance(token, str)}


def _normalised(message: Message) -> Message:
    """transformers drops empty keys, and gives the reasoning both of the names that templates look for."""
    present = {key: value for key, value in message.items() if value is not None}
    reasoning = next((present[key] for key in REASONING_FIELDS if key in present), None)
    return (
        present if reasoning is None else {"thinking": reasoning} | present | {"reasoning_content": reasoning}
    )
