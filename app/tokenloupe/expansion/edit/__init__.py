"""Editing a tokenizer so that terms become single tokens and nothing else moves."""

from tokenloupe.expansion.edit.draft import VocabularyEdit
from tokenloupe.expansion.edit.editor import Edit, NewToken, edit_tokenizer, own_form, problem_with
from tokenloupe.expansion.edit.forms import Form, Refused
from tokenloupe.expansion.edit.guarantees import broken_guarantees

__all__ = [
    "Edit",
    "Form",
    "NewToken",
    "Refused",
    "VocabularyEdit",
    "broken_guarantees",
    "edit_tokenizer",
    "own_form",
    "problem_with",
]
