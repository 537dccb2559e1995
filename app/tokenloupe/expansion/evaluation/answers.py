"""Asking the written model and its original about each new term."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from tokenloupe.expansion.corpus import general_text
from tokenloupe.expansion.edit import Form
from tokenloupe.expansion.initialisers import follows_meaning
from tokenloupe.expansion.meaning.budget import asking_pace
from tokenloupe.expansion.meaning.examiner import Examiner
from tokenloupe.expansion.meaning.prompts import Subject
from tokenloupe.expansion.meaning.relatives import common_words, relatives_among
from tokenloupe.expansion.meaning.results import Meaning
from tokenloupe.expansion.pair import Pair
from tokenloupe.expansion.passages import passages_by_token
from tokenloupe.inference.mapped import widened_once
from tokenloupe.inference.network import running


def ask_about_terms(
    pair: Pair, expanded: Any, documents: Sequence[str], uses: Counter[int], minutes: float
) -> tuple[Meaning, ...]:
    """The most used first, for as long as the budget lasts. The others are `untried`."""
    subjects = sorted(_subjects(pair, documents), key=lambda each: -sum(uses[i] for i in each.forms.values()))
    found = {subject.term: Meaning(subject.term, "untried") for subject in subjects}
    first_pieces = {i: pieces[0] for i in pair.new_ids if (pieces := pair.pieces(i))}
    pace = asking_pace(pair.before)
    for batch in pace.batches(subjects, 60 * minutes):
        with running(pair.base) as original, widened_once(original):
            examiner = Examiner(original, pair.old, pair.new, pair.before.kind, first_pieces)
            found |= {meaning.term: meaning for meaning in examiner.mark(expanded, examiner.set_exams(batch))}
    return tuple(found.values())


def _subjects(pair: Pair, documents: Sequence[str]) -> list[Subject]:
    """The manifest's terms, and every other new token that is not a marker, whatever tool added it."""
    records = {token.id: token for batch in pair.batches for token in batch.tokens}
    recorded = {record.id: record.form for batch in pair.batches for record in batch.forms}
    methods = {token.term: token.method for token in records.values() if token.role == "term"}
    terms = {term.text.strip(): term for batch in pair.batches for term in batch.terms}
    described = {text for text, term in terms.items() if follows_meaning(term, methods.get(text, ""))}
    forms: dict[str, dict[Form, int]] = {}
    for i in sorted(pair.new_ids, key=lambda i: i in records and records[i].role != "term"):
        if i in pair.new.special_ids or (i in records and i not in recorded):
            continue
        if (form := recorded.get(i) or Form.parse(pair.new.text(i) or "")).text:
            forms.setdefault(records[i].term if i in records else form.text, {})[form] = i
    passages = passages_by_token(documents[:2000], pair.new, pair.old.size, 1, 0)
    words = common_words([*general_text(), *documents]) if pair.before.kind == "decoder" else []
    relatives = relatives_among(words, pair.new, {i: record.term for i, record in records.items()})
    return [
        Subject(
            term, own, term in described, passages.get(next(iter(own.values())), ()), relatives.get(term, {})
        )
        for term, own in forms.items()
    ]
