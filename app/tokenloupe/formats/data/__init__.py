"""Corpora, training data and term lists, streamed from the files that people really have."""

from tokenloupe.formats.data.preview import Preview, preview_data
from tokenloupe.formats.data.reader import DataReader, decoder_of, read_documents
from tokenloupe.formats.data.rows import DataSource, Row

__all__ = ["DataReader", "DataSource", "Preview", "Row", "decoder_of", "preview_data", "read_documents"]
