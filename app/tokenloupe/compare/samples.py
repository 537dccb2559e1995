"""Example texts, model-written, and what the first start shows."""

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
FIRST_SOURCES = {
    "a": "openai-community/gpt2",
    "b": "google-bert/bert-base-cased",
    "model": "distilbert/distilgpt2",
}
BUILT_IN_SOURCES = {"a": "example:model", "b": "example:other-tokenizer", "model": "example:model"}


def sample_text(title: str) -> str:
    return (ROOT / "samples" / f"{SAMPLES[title]}.txt").read_text(encoding="utf-8")
