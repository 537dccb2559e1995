"""Rows for tokens that have none, or none that learnt anything, by the initialisers that Expand has."""

from collections.abc import Collection

from tokenloupe.checks.vocabularies import added_entries, rebuilt
from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.special_ids import is_control
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.expansion.edit import Edit, NewToken
from tokenloupe.expansion.old_rows import old_rows
from tokenloupe.expansion.plan import Plan
from tokenloupe.expansion.recipe import Recipe, Term


def starting_plan(checkpoint: Checkpoint, tokenizer: Tokenizer, ids: Collection[int], method: str) -> Plan:
    """The plan that Expand would make to add these tokens to a model that lacks them."""
    kept = [entry for entry in added_entries(tokenizer) if entry["special"] or entry["id"] not in ids]
    base, plain = (rebuilt(tokenizer, {"added_tokens": entries}) for entries in (kept, []))
    size, tokens, terms, seen = old_rows(checkpoint, base).size, [], [], set()

    def pieces(texts: list[str]) -> tuple[int, ...]:
        found = [i for split in plain.encode_ids(texts) for i in split]
        return tuple(found) if all(i < size and i not in ids for i in found) else ()

    for token_id in sorted(ids):
        piece, text = tokenizer.piece(token_id) or "", tokenizer.text(token_id) or ""
        # A token of the vocabulary itself is reached by its text, so that is cut in two, or into letters.
        halves = ([text[:at], text[at:]] for at in range(len(text) - 1, 0, -1))
        splits = (pieces(parts) for parts in ([text], *halves, list(text)))
        old_ids = next(filter(None, splits), (size // 2,))
        # A marker gets a direction of its own, which a word needs too if it would be another's twin.
        is_marker = is_control(tokenizer, token_id) or len(old_ids) == 1 or old_ids in seen
        seen.add(old_ids)
        name = text.strip() if text.strip() and not is_marker else piece.strip() or f"<{token_id}>"
        terms.append(Term(name, "special" if is_marker else "word"))
        tokens.append(NewToken(token_id, piece, tokenizer.label(token_id), "term", name, old_ids))
    edit = Edit(base, tokenizer, tuple(tokens), {}, (), {}, ())
    return Plan(Recipe(checkpoint.name, tuple(terms), method), checkpoint, edit)
