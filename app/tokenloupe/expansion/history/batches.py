"""The chain of expansions that a model has had, from its manifest alone."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tokenloupe.core import progress
from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.core.wording import count
from tokenloupe.expansion import hashes
from tokenloupe.expansion.corpus import general_text
from tokenloupe.expansion.manifest import MANIFEST_NAME, Batch, Decision, batches_of, since_renumbering
from tokenloupe.expansion.recipe import Way
from tokenloupe.expansion.undo import undo_name
from tokenloupe.expansion.verify import changed_files, changed_new_rows, changed_old_rows
from tokenloupe.formats.checkpoints.adapter import AdapterCheckpoint
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
from tokenloupe.formats.writer import local_checkpoint, model_folder


@dataclass(frozen=True)
class Retokenized:
    id: int
    label: str
    before: tuple[str, ...]
    role: str  # term, variant, helper, or "other word" for everyday words that change too
    decision: Decision | None


@dataclass(frozen=True)
class Entry:
    number: int  # from 1
    created: str
    source: str
    terms: int
    rows: int
    method: str
    seed: int
    data: str | None
    is_trained: bool
    rejected: tuple[str, ...]
    retokenized: tuple[Retokenized, ...]
    changed_files: tuple[str, ...]  # that no longer match their hashes
    changed_tensors: tuple[str, ...]
    way: Way = "terms"
    tokens_before: int = 0
    tokens_after: int = 0

    @property
    def summary(self) -> str:
        sizes = f"{self.tokens_before:,} → {self.tokens_after:,} tokens"
        return {
            "terms": f"Added {count(self.terms, 'term')}",
            "language": "Added a language",
            "prune": f"Pruned, {sizes}",
            "transplant": f"Another tokenizer, {sizes}",
        }[self.way]

    @property
    def is_intact(self) -> bool:
        return not self.changed_files and not self.changed_tensors

    @property
    def start(self) -> str:
        return (self.method + ", then trained" * self.is_trained) * bool(self.rows)

    @property
    def status(self) -> str:
        tensors = [count(len(self.changed_tensors), "tensor")] if self.changed_tensors else []
        return "✓ All match" if self.is_intact else f"! Changed: {', '.join([*tensors, *self.changed_files])}"


@dataclass(frozen=True)
class History:
    model: str  # for an adapter, its base
    entries: tuple[Entry, ...]  # oldest first


def checked_batches(model: str) -> tuple[Batch, ...]:
    """The batches, if they agree with each other and with the vocabulary."""
    batches = batches_of(model)
    tokenizer = load_tokenizer(model) if batches else None
    standing = since_renumbering(batches)
    for number, batch in enumerate(standing, len(batches) - len(standing) + 1):
        assert tokenizer is not None
        start, end = batch.tokens_before, batch.tokens_after
        later = batches[number] if number < len(batches) else None
        pieces = [(token.id, token.piece) for token in batch.tokens]
        formerly = {i: piece for each in batches[number - 1 :] for i, piece in each.renamed.items()}
        sizes = [(grown.rows_before, grown.rows_after) for grown in batch.grown_tensors.values()]
        is_sound = (
            0 < end <= batch.rows_after
            and (batch.rows_before, batch.rows_after) in sizes
            and batch.undo == undo_name(number)
            and (later is None or later.tokens_before >= end)
        )
        if record := batch.renumbering:
            is_sound = (
                is_sound
                and not batch.tokens
                and all(-1 <= old < start for old in record.origins)
                and hashes.vocabulary_hash(tokenizer, end, formerly) == record.vocabulary
            )
        else:
            is_sound = (
                is_sound
                and 0 < start <= end
                and all(0 < before <= after for before, after in sizes)
                and batch.padding_overwritten == tuple(range(start, min(batch.rows_before, end)))
                and {form.id for form in batch.forms} <= {token.id for token in batch.tokens}
                and pieces == [(i, tokenizer.piece(i)) for i in (*range(start, end), *batch.renamed)]
                and all(isinstance(i, int) and 0 <= i < start for t in batch.tokens for i in t.old_ids)
                and hashes.vocabulary_hash(tokenizer, start, formerly) == batch.source.vocabulary
            )
        if not is_sound:
            cause = f"Batch {number} does not describe this model: the manifest or the tokenizer was edited."
            fix = "Restore them as tokenloupe wrote them. Nothing was changed."
            raise InputError(model_folder(model) / MANIFEST_NAME, cause, fix)
    return batches


def read_history(model: str) -> History:
    if isinstance(checkpoint := load_checkpoint(model), AdapterCheckpoint):
        model = checkpoint.base.name
    if not (batches := checked_batches(model)):
        return History(model, ())
    checkpoint, tokenizer = local_checkpoint(model), load_tokenizer(model)
    found, entries = other_hashes(checkpoint, batches), []
    for number, batch in enumerate(batches, 1):
        progress.report("Checking the hashes", number - 1, len(batches))
        later = batches[number:]
        tensors = [name for name, digest in batch.other_tensors.items() if found.get(name) != digest]
        is_standing = not any(each.renumbering for each in later)
        # Later batches that wrote to its old rows, or moved them, vouch for them.
        if is_standing and not any(each.renamed for each in later):
            tensors += changed_old_rows(checkpoint, batch)
        tensors += [] if later else changed_new_rows(checkpoint, batch)
        entries.append(
            Entry(
                number,
                batch.created,
                batch.source.name,
                sum(token.role == "term" for token in batch.tokens),
                len(batch.new_ids),
                batch.method,
                batch.seed,
                batch.data,
                "training" in batch.extras,
                tuple(term for term, decision in batch.decisions.items() if decision.verdict == "rejected"),
                tuple(_retokenized(batch, tokenizer) if is_standing else ()),
                changed_files(model, batch, later),
                tuple(dict.fromkeys(tensors)),
                batch.way,
                batch.tokens_before,
                batch.tokens_after,
            )
        )
    return History(model, tuple(entries))


def other_hashes(checkpoint: Checkpoint, batches: Sequence[Batch]) -> dict[str, str]:
    return hashes.tensor_hashes(
        checkpoint, {n for b in batches for n in b.other_tensors if n in checkpoint.tensors}
    )


def _retokenized(batch: Batch, tokenizer: Tokenizer) -> Iterator[Retokenized]:
    def labels(ids: Sequence[int]) -> tuple[str, ...]:
        return tuple(map(tokenizer.label, ids))

    tokens = {token.id: token for token in batch.tokens}
    words = list(Counter(" " + word.strip(".,;:!?\"'()") for text in general_text() for word in text.split()))
    for ids in tokenizer.encode_ids(words):
        if len(ids) > 1 and (own := [i for i in ids if i in tokens]):
            before = [piece for i in ids for piece in (tokens[i].old_ids if i in tokens else (i,))]
            yield Retokenized(own[0], " ".join(labels(ids)), labels(before), "other word", None)
    for token in sorted(batch.tokens, key=lambda token: token.role == "helper"):
        decision = batch.decisions.get(token.term) if token.role == "term" else None
        yield Retokenized(token.id, tokenizer.label(token.id), labels(token.old_ids), token.role, decision)
