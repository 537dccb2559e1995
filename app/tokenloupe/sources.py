"""Tokenizers A and B and the model, as values that a job can open, and a summary of each."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tokenloupe.core.display import show_text
from tokenloupe.core.downloads import Commit, Commits, same_commits
from tokenloupe.core.errors import Choice, InputError
from tokenloupe.core.names import short_names
from tokenloupe.core.roles import ModelKind
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
from tokenloupe.formats.location import Folder, locate

Loader = Literal["files", "transformers"]
Side = Literal["a", "b"]
SIDES: tuple[Side, ...] = ("a", "b")


@dataclass(frozen=True)
class TokenizerSource:
    source: str
    loader: Loader = "files"

    def open(self) -> Tokenizer:
        if self.loader == "files":
            return load_tokenizer(self.source)
        from tokenloupe.inference.auto_tokenizer import load_auto_tokenizer

        return load_auto_tokenizer(self.source)


@dataclass(frozen=True)
class Setup:
    """Any subset works."""

    a: TokenizerSource | None = None
    b: TokenizerSource | None = None
    model: str | None = None

    @property
    def tokenizers(self) -> dict[Side, TokenizerSource]:
        return {side: source for side, source in zip(SIDES, (self.a, self.b), strict=True) if source}

    @property
    def names(self) -> dict[Side, str]:
        """What verdicts call the tokenizers. The same one twice is "A" and "B"."""
        chosen = self.tokenizers
        names = dict(zip(chosen, short_names([each.source for each in chosen.values()]), strict=True))
        if len(set(names.values())) == len(names):
            return {side: show_text(name) for side, name in names.items()}
        if len({each.loader for each in chosen.values()}) == 1:
            return {side: side.upper() for side in chosen}
        return {
            side: show_text(names[side]) + " via transformers" * (each.loader == "transformers")
            for side, each in chosen.items()
        }


@dataclass(frozen=True)
class Summary:
    headline: str
    file_format: str
    revision: str | None
    files: tuple[Path, ...]
    notes: tuple[str, ...]
    alternatives: tuple[Choice, ...]
    commits: tuple[Commit, ...]  # all that it was read from: an adapter has its base's too


@dataclass(frozen=True)
class TokenizerSummary(Summary):
    size: int
    has_chat_template: bool


@dataclass(frozen=True)
class ModelSummary(Summary):
    rows: int
    width: int
    kind: ModelKind
    has_head: bool
    tied: bool


def describe_tokenizer(source: TokenizerSource) -> TokenizerSummary:
    with same_commits() as commits:
        tokenizer = source.open()
    return TokenizerSummary(
        f"{tokenizer.size:,} tokens · {tokenizer.family}",
        tokenizer.file_format,
        _revision(source.source, commits),
        tokenizer.files,
        _doubts(commits) + tokenizer.notes,
        tokenizer.alternatives,
        tuple(commits.values()),
        tokenizer.size,
        tokenizer.chat_template is not None,
    )


def describe_model(source: str) -> ModelSummary:
    with same_commits() as commits:
        checkpoint = load_checkpoint(source)
    rows, width = checkpoint.embedding.shape
    head = "tied head" if checkpoint.tied else "untied head" if checkpoint.roles.head else "no head"
    return ModelSummary(
        f"{rows:,} × {width:,} · {checkpoint.embedding.dtype} · {head}",
        checkpoint.file_format,
        _revision(source, commits),
        checkpoint.files,
        _doubts(commits) + checkpoint.notes,
        checkpoint.alternatives,
        tuple(commits.values()),
        rows,
        width,
        checkpoint.kind,
        checkpoint.tied or checkpoint.roles.head is not None,
        checkpoint.tied,
    )


def _revision(source: str, commits: Commits) -> str | None:
    """The source's own commit is the first to be read. A local adapter has only its base's."""
    is_on_hub = commits and not isinstance(locate(source), Folder)
    return next(iter(commits.values())).sha if is_on_hub else None


def _doubts(commits: Commits) -> tuple[str, ...]:
    return tuple(commit.sentence for commit in commits.values() if commit.may_be_old)


def holds_weights(source: str) -> bool:
    """Whether a source is better opened as the model. What opens as neither fails on the model's card."""
    with suppress(InputError):
        tokenizer = load_tokenizer(source)
        if locate(source).chosen == tokenizer.files[0].name and tokenizer.file_format != "GGUF":
            return False
        with suppress(InputError):
            return bool(load_checkpoint(source).roles.embeddings)
        return any(name.endswith((".safetensors", ".bin")) for name in locate(source).names())
    return True
