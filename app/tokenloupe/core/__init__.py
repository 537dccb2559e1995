"""Tokenizers, alignment, matrices and fit: no Qt, no torch, no file formats."""
