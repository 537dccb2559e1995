"""Guided examples: a few sentences per step, over the real pages and live results."""

TOUR_TITLES = ("Debug a broken fine-tune", "Compare tokenizer families", "Expand a vocabulary")
