"""What one piece of work may ask of the network, and which Hub commits it reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Commit:
    """What a revision of a Hub repository names. A change in `doubt` alone changes no file."""

    repo: str
    revision: str  # a branch, a tag or a commit
    sha: str
    is_listed: bool  # whether the list of its files is on this machine
    doubt: str = field(default="", compare=False)  # why the Hub could not be asked

    @property
    def is_settled(self) -> bool:
        """Whether the Hub has nothing more to tell."""
        return self.is_listed and self.revision == self.sha

    @property
    def may_be_old(self) -> bool:
        return bool(self.doubt) and self.revision != self.sha

    @property
    def sentence(self) -> str:
        if self.may_be_old:
            return f"{self.repo} was read at its cached commit {self.sha[:7]}, because {self.doubt}."
        return f"{self.repo} was read at commit {self.sha[:7]}."


Commits = dict[tuple[str, str], Commit]  # by repository and revision

_allowed: ContextVar[bool | None] = ContextVar("downloads allowed", default=None)
_commits: ContextVar[tuple[Commits, ...]] = ContextVar("Hub commits", default=())


class DownloadNeeded(BaseException):
    """The job must run again where downloads are allowed. Not an `Exception`, so that it always gets out."""


@contextmanager
def downloads_allowed(allowed: bool) -> Iterator[None]:
    """Run one of the window's jobs. The worker that answers typing refuses downloads."""
    token = _allowed.set(allowed)
    try:
        with same_commits():
            yield
    finally:
        _allowed.reset(token)


def is_window_job() -> bool:
    return _allowed.get() is not None


def may_download() -> bool:
    return _allowed.get() is not False


def before_network_request() -> None:
    if not may_download():
        raise DownloadNeeded


@contextmanager
def same_commits() -> Iterator[Commits]:
    """In this block a Hub model stays at one commit, whatever is pushed. It fills with those that are read.

    Put it around each piece of work; it is a decorator too. Blocks nest, and the outermost decides.
    """
    commits: Commits = {}
    token = _commits.set((*_commits.get(), commits))
    try:
        yield commits
    finally:
        _commits.reset(token)


def commit_in_use(repo: str, revision: str) -> Commit | None:
    blocks = _commits.get()
    return blocks[0].get((repo, revision)) if blocks else None


def keep_commit(commit: Commit) -> None:
    for commits in _commits.get():
        commits[commit.repo, commit.revision] = commit
