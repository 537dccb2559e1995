"""Example texts, model-written, and what the first start shows."""

from functools import cache

from tokenloupe.core.chat import Chat
from tokenloupe_resources import ROOT

SAMPLES = {
    "Prose": "prose",
    "Code": "code",
    "Numbers": "numbers",
    "Emoji": "emoji",
    "Several scripts": "scripts",
    "Medical terms": "medical",
    "A chat": "chat",
}
_CITY = {"type": "object", "properties": {"city": {"type": "string", "description": "Its name"}}}
_TOOL = {"name": "get_weather", "description": "The weather now", "parameters": _CITY}
_CALL = {
    "id": "call00001",
    "type": "function",
    "function": {"name": "get_weather", "arguments": {"city": "Lima"}},
}
TOOL_CHAT = Chat(
    (
        {"role": "user", "content": "How warm is it in Lima?"},
        {
            "role": "assistant",
            "content": "",
            "reasoning_content": "I must look it up.",
            "tool_calls": [_CALL],
        },
        {"role": "tool", "tool_call_id": "call00001", "content": "19 °C"},
        {"role": "assistant", "content": "It is 19 °C."},
    ),
    [{"type": "function", "function": _TOOL}],
)
# A wrong tokenizer fetches arbitrary rows. After changing any text, run tests/test_example_texts.py.
DEBUGGING_TEXT = "The doctors said on Friday that the new hospital"
EXPANDING_TEXT = "Her pyelonephritis is gone, and she takes metformin."
GPT2_IDS = "tensor([[464, 10496, 1287, 5716, 262, 3871, 11, 290, 262, 7519, 531, 13]], device='cuda:0')"
FIRST_SOURCES = {
    "a": "openai-community/gpt2",
    "b": "google-bert/bert-base-cased",
    "model": "distilbert/distilgpt2",
}
BUILT_IN_SOURCES = {"a": "example:model", "b": "example:other-tokenizer", "model": "example:model"}


def is_sample_text(text: str) -> bool:
    """Whether it is one of ours, so that quoting it gives away nothing of the user's."""
    return text in (DEBUGGING_TEXT, EXPANDING_TEXT, *map(sample_text, SAMPLES))


@cache
def sample_text(title: str) -> str:
    return (ROOT / "samples" / f"{SAMPLES[title]}.txt").read_text(encoding="utf-8")
