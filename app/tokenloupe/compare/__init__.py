"""Two tokenizers and a model, side by side."""
