"""Whole vocabularies and whole matrices: overlap, families, maps and under-trained tokens."""
