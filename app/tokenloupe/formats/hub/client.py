"""Every call of huggingface_hub, and what each way of failing means to the user. Import it late."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from huggingface_hub import HfApi, RepoFile, constants, errors, get_token, hf_hub_download, hf_hub_url
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, http_stream_backoff, httpx, tqdm

from tokenloupe.core.errors import InputError, blame
from tokenloupe.formats.hub.cache import SHA, Entry, Listing, Snapshot, shared_directory
from tokenloupe.formats.hub.waiting import Unreachable

_LOG_IN = "set HF_TOKEN or run `hf auth login`"

# Behind a proxy this is often the variable that is set, and httpx reads only the other.
if os.path.isfile(bundle := os.environ.get("REQUESTS_CA_BUNDLE", "")):  # noqa: PTH113 - it never raises
    os.environ.setdefault("SSL_CERT_FILE", bundle)


def fetch_sha(repo: str, revision: str, timeout: float) -> str:
    with explained(repo, repo):
        sha = HfApi().model_info(repo, revision=revision, expand=["sha"], timeout=timeout).sha or ""
        if not SHA.fullmatch(sha):
            raise ValueError("it names no commit")
        return sha


def fetch_listing(repo: str, sha: str) -> Listing:
    with explained(repo, repo):
        tree = HfApi().list_repo_tree(repo, revision=sha, recursive=True)
        files = (file for file in tree if isinstance(file, RepoFile))
        return {file.path: Entry(file.size, file.lfs.sha256 if file.lfs else file.blob_id) for file in files}


def fetch_file(snapshot: Snapshot, name: str, count: Callable[[float], None]) -> None:
    """Into Hugging Face's cache. `count` is told of the bytes as they come, and raises to stop them."""

    class Counter(tqdm):
        def __init__(self, **_: Any) -> None:
            super().__init__(disable=True)

        def update(self, n: float | None = 1) -> None:
            count(n or 0)

        # With these two, Xet makes no second bar for its compressed bytes.
        update_transfer = set_transfer_postfix_str = staticmethod(lambda *_, **__: None)

    repo = snapshot.repo
    with explained(f"{repo}/{name}", repo):
        hf_hub_download(repo, name, revision=snapshot.sha, cache_dir=shared_directory(), tqdm_class=Counter)


def abandon_files(snapshot: Snapshot, begun: list[Entry]) -> None:
    """Do what the library does on Ctrl+C. Its threads may not get to it before the program ends."""
    from huggingface_hub.utils._xet import abort_xet_session

    abort_xet_session()
    for draft in (draft for entry in begun for draft in snapshot.blobs.glob(f"{entry.blob}.*.incomplete")):
        with suppress(OSError):
            draft.unlink()


def fetch_range(snapshot: Snapshot, name: str, size: int, start: int, end: int) -> Iterator[bytes]:
    """The bytes, until the connection drops. httpx keeps the token from any host that it is sent on to."""
    url = hf_hub_url(snapshot.repo, name, revision=snapshot.sha)
    # Ranges count stored bytes, so nothing may be compressed on the way.
    headers = build_hf_headers() | {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
    options: dict[str, Any] = {"timeout": constants.HF_HUB_DOWNLOAD_TIMEOUT, "retry_on_exceptions": ()}
    dropped = suppress(httpx.ReadError, httpx.ReadTimeout, httpx.RemoteProtocolError)
    with dropped, http_stream_backoff("GET", url, headers=headers, **options) as response:
        hf_raise_for_status(response)
        sent = response.headers
        is_range = re.fullmatch(rf"bytes {start}-\d+/({size}|\*)", sent.get("Content-Range", ""))
        if not is_range and sent.get("Content-Length") != str(size):
            raise ValueError("something other than this file was sent")
        position = start if is_range else 0  # a server that ignores ranges sends the file from its start
        for chunk in response.iter_bytes():
            yield chunk[max(0, start - position) : max(0, end - position)]
            position += len(chunk)
            if position >= end and not is_range:
                return


@contextmanager
def explained(subject: str, repo: str) -> Iterator[None]:
    host = urlsplit(constants.ENDPOINT).netloc.rpartition("@")[2]
    fix = "Check the network and HF_ENDPOINT, and whether a proxy or a sign-in page is in the way."
    with blame(subject, f"It could not be downloaded from {host}", fix):
        try:
            yield
        except Exception as raised:
            error = raised.__cause__ if isinstance(raised, errors.LocalEntryNotFoundError) else raised
            if not (words := _explain(error, host, repo)):
                raise
            kind = Unreachable if isinstance(error, httpx.TransportError) else InputError
            raise kind(subject, *words) from raised


def _explain(error: BaseException | None, host: str, repo: str) -> tuple[str, str] | None:
    status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
    match error:
        case errors.GatedRepoError() if status == 403:
            return "It is gated, and your account has no access.", f"Ask for access at {host}/{repo}."
        case errors.GatedRepoError():
            return "It is gated.", f"Accept its terms at {host}/{repo}, then {_LOG_IN}."
        case errors.RevisionNotFoundError():
            return "The Hub has no such revision of it.", "Check the branch, tag or commit after the @."
        case _ if status == 401 and not isinstance(error, errors.RepositoryNotFoundError) and get_token():
            return "The Hub refused your access token.", f"Make a new one, then {_LOG_IN}."
        case errors.HfHubHTTPError() if status == 404 and "/resolve/" in error.response.url.path:
            return f"{host} lists this file but does not have it (404).", "Try again later."
        case _ if status in (401, 404) or isinstance(error, errors.HFValidationError):
            cause = "There is no such folder here, and no such model on the Hub."
            return cause, f"Check the spelling. If it is private, {_LOG_IN} with a token that may read it."
        case errors.HfHubHTTPError():
            said = (error.server_message or error.response.reason_phrase).partition("\n")[0][:200].rstrip(".")
            fix = "Check the ID, your token and any proxy." if status == 403 else "Try again later."
            return f"{host} answered with error {status} ({said}).", fix
        case UnicodeEncodeError() | httpx.LocalProtocolError():  # their messages would quote it
            return "The access token has characters that no token has.", "Copy it again."
        case httpx.TransportError() if "SSL" in str(error):
            return f"No secure connection to {host} could be made.", "Behind a proxy, set SSL_CERT_FILE."
        case httpx.TransportError():
            fix = "Check the network and try again, or choose a folder or a model that is already downloaded."
            return f"It is not on this machine, and {host} cannot be reached.", fix
        case OSError() if error.errno:
            return f"It cannot be saved ({error.strerror}).", "Free some space, or move the caches."
    return None
