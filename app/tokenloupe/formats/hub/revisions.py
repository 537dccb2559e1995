"""Which commit a revision names: the Hub's answer, or the cached one when the Hub cannot be asked."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokenloupe.core import downloads, progress
from tokenloupe.core.downloads import Commit
from tokenloupe.core.errors import InputError
from tokenloupe.core.notes import note
from tokenloupe.formats.atomic import write_text
from tokenloupe.formats.hub.cache import SHA, Snapshot, cache_variables, read_reference, references
from tokenloupe.formats.hub.waiting import Task, Unreachable, offline_switch, require_network, run_tasks

# In seconds: how long to wait with a cached commit and without, and how long an answer or a failure holds.
_SHORT_PATIENCE = 5
_LONG_PATIENCE = 60
_ANSWER_HOLDS = 10
_FAILURE_HOLDS = 60
_answers: dict[object, tuple[float, Commit]] = {}


def resolve(repo: str, revision: str) -> Commit:
    """The commit that this piece of work reads. It is named in the work's notes."""
    commit = downloads.commit_in_use(repo, revision) or _current(repo, revision)
    downloads.keep_commit(commit)
    note(commit.sentence)
    return commit


def _current(repo: str, revision: str) -> Commit:
    cached = _cached(repo, revision)
    if cached and cached.is_settled:
        return cached
    if cached and (switch := offline_switch()):
        return replace(cached, doubt=f"{switch} is set")
    if downloads.is_window_job():
        # The window asks once for all its workers, with `refresh`. Only a missing listing is worth a wait.
        is_enough = cached and (cached.is_listed or cached.doubt or not downloads.may_download())
        return cached if cached and is_enough else _ask_or_use(repo, revision, cached)
    key = (repo, revision, cache_variables())
    until, commit = _answers.get(key, (0, None))
    if commit is None or time.monotonic() > until or commit != cached:
        commit = _ask_or_use(repo, revision, cached)
        _answers[key] = time.monotonic() + (_FAILURE_HOLDS if commit.doubt else _ANSWER_HOLDS), commit
    return commit


def refresh(commits: Iterable[Commit]) -> None:
    """The window's job of asking for the newest commits. Its other workers read the answers from disk."""
    for commit in commits:
        _ask_or_use(commit.repo, commit.revision, _cached(commit.repo, commit.revision) or commit)


def _cached(repo: str, revision: str) -> Commit | None:
    sha, doubt = read_reference(repo, revision)
    if sha is None:
        return None
    snapshot = Snapshot.of(repo, sha)
    is_listed = any(map(Path.is_file, snapshot.listings))
    return Commit(repo, revision, sha, is_listed, doubt) if is_listed or snapshot.files.is_dir() else None


def _ask_or_use(repo: str, revision: str, cached: Commit | None) -> Commit:
    if cached is None:
        return ask(repo, revision)
    try:
        return ask(repo, revision, float(os.environ.get("HF_HUB_ETAG_TIMEOUT") or _SHORT_PATIENCE))
    except InputError as error:
        why = (
            "cannot be reached"
            if isinstance(error, Unreachable)
            else f"refused to name the newest ({error.cause.rstrip('.')})"
        )
        return _remember(replace(cached, doubt=f"the Hub {why}"))


def ask(repo: str, revision: str, patience: float = _LONG_PATIENCE) -> Commit:
    """Ask the Hub for the commit, and for its files unless they are known, and remember both."""
    require_network(repo)
    from tokenloupe.formats.hub import client

    def wait(call: Task, seconds: float) -> Any:
        return run_tasks(repo, [call], lambda: progress.report(f"Looking up {repo} on the Hub"), seconds)

    is_commit = SHA.fullmatch(revision)
    sha = revision if is_commit else wait(lambda _: client.fetch_sha(repo, revision, patience + 1), patience)
    if (snapshot := Snapshot.of(repo, sha)).listing() is None:
        # Once the Hub has answered, a long list is worth waiting for.
        listing = wait(lambda _: client.fetch_listing(repo, sha), patience if is_commit else _LONG_PATIENCE)
        snapshot.save_listing(listing)
    return _remember(Commit(repo, revision, sha, True))


def _remember(commit: Commit) -> Commit:
    with suppress(InputError):  # a cache that cannot be written can still be read
        write_text(references(commit.repo, commit.revision)[1], f"{commit.sha}\n{commit.doubt}", sync=False)
    return commit
