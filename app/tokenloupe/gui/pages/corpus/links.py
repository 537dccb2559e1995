"""How the tabs lead elsewhere. A tokenizer is given by its place in the list."""

from collections.abc import Callable

Inspect = Callable[[int, int], object]  # a tokenizer and an ID, for the side panel
OpenOnCompare = Callable[[str, tuple[int, ...]], object]  # a text, and one or two tokenizers
