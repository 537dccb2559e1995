"""The Embeddings page: the whole matrix and both whole vocabularies."""

from tokenloupe.gui.pages.embeddings.page import EmbeddingsPage

__all__ = ["EmbeddingsPage"]
