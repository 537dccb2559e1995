"""GGUF, llama.cpp's format: metadata, a vocabulary and tensors in one file."""

from tokenloupe.formats.gguf.choosing import choose_gguf
from tokenloupe.formats.gguf.header import GgufFile, is_gguf, read_gguf

__all__ = ["GgufFile", "choose_gguf", "is_gguf", "read_gguf"]
