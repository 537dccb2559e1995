"""Proving an expansion: training, evaluation, review, history and undoing."""
