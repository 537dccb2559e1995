"""Reshaping a whole vocabulary: adding a language, dropping what is unused, taking another tokenizer."""
