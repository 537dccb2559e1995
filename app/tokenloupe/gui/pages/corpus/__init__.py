"""The Corpus page: tokenizers measured on a body of text."""

from tokenloupe.gui.pages.corpus.page import CorpusPage

__all__ = ["CorpusPage"]
