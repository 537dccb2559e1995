"""Requests to the Hub, and what each way of failing means to the user."""

import json
import re
import threading
from contextlib import suppress
from functools import cache
from typing import Any
from urllib.parse import quote, urlsplit

import requests

from tokenloupe.core.errors import Cancelled, InputError, blame
from tokenloupe.formats.checkpoints.names import stays_inside
from tokenloupe.formats.hub import settings
from tokenloupe.formats.hub.cache import COMMIT, Entry, Listing

ATTEMPTS = 4
FIRST_PAUSE = 0.5  # seconds; it doubles with each attempt
_LONGEST_PAUSE = 20
_CONNECT_TIMEOUT = 8
_MAX_LISTING_BYTES = 50_000_000
_LOG_IN = "set HF_TOKEN or run `hf auth login`"
CHECK_ENDPOINT = "Check HF_ENDPOINT, and whether a proxy or a sign-in page is in the way."


class Unreachable(InputError):
    """No answer came at all."""


@cache
def _session() -> requests.Session:
    session = requests.Session()
    # Ranges and sizes count stored bytes, so nothing may be compressed on the way.
    session.headers.update({"User-Agent": "tokenloupe", "Accept-Encoding": "identity"})
    return session


def host() -> str:
    return urlsplit(settings.endpoint()).netloc.rpartition("@")[2] or settings.endpoint()


def pause(seconds: float, stop: threading.Event) -> None:
    if stop.wait(seconds):
        raise Cancelled


def request(
    subject: str, path: str, stop: threading.Event, headers: dict[str, str] | None = None, method: str = "GET"
) -> requests.Response:
    """A successful response whose body is still to be read. A busy server is asked again."""
    attempt = 0
    while (response := _send(subject, path, headers, method)).status_code not in (200, 206):
        response.close()
        wait = _asked_wait(response) or FIRST_PAUSE * 2**attempt
        attempt += 1
        is_busy = response.status_code in (408, 429, 500, 502, 503, 504)
        if not is_busy or attempt == ATTEMPTS or wait > _LONGEST_PAUSE:
            raise InputError(subject, *_explain(response, path))
        pause(wait, stop)
    return response


def _send(subject: str, path: str, headers: dict[str, str] | None, method: str) -> requests.Response:
    token = settings.token()
    if token and not (token.isascii() and token.isprintable()):
        raise InputError(subject, "The access token has characters that no token has.", "Copy it again.")

    def authorise(prepared: Any) -> Any:
        # requests drops this header when a redirect leads to another host or port.
        prepared.headers["Authorization"] = f"Bearer {token}"
        return prepared

    try:
        return _session().request(
            method,
            f"{settings.endpoint()}/{path}",
            headers=headers,
            auth=authorise if token else None,
            stream=True,
            timeout=(_CONNECT_TIMEOUT, settings.read_timeout()),
        )
    except requests.exceptions.SSLError as error:
        fix = "Behind a company proxy, set REQUESTS_CA_BUNDLE to its certificate."
        raise Unreachable(subject, f"No secure connection to {host()} could be made.", fix) from error
    except (requests.ConnectionError, requests.Timeout) as error:
        cause = f"It is not on this machine, and {host()} cannot be reached."
        fix = "Check the network and try again, or choose a folder or a model that is already downloaded."
        raise Unreachable(subject, cause, fix) from error
    except (OSError, ValueError) as error:
        cause = f"The request to {host()} failed ({type(error).__name__})."
        raise InputError(subject, cause, CHECK_ENDPOINT) from error


def _asked_wait(response: requests.Response) -> int:
    asked = re.fullmatch(r"(\d{1,9})", response.headers.get("Retry-After", ""), re.ASCII)
    if not asked and response.status_code == 429:
        asked = re.search(r"\bt=(\d{1,9})", response.headers.get("RateLimit", ""), re.ASCII)
    return int(asked[1]) if asked else 0


def _explain(response: requests.Response, path: str) -> tuple[str, str]:
    status, code = response.status_code, response.headers.get("X-Error-Code")
    is_listing, has_token = path.startswith("api/"), settings.token() is not None
    if code == "RevisionNotFound":
        return "The Hub has no such revision of it.", "Check the branch, tag or commit after the @."
    if code == "GatedRepo" or (status in (401, 403) and not is_listing and code != "RepoNotFound"):
        repo = re.split("/resolve/|/revision/", path.removeprefix("api/models/"))[0]
        page = f"{host()}/{repo}"
        if has_token and status == 403:
            return "It is gated, and your account has no access.", f"Ask for access at {page}."
        cause = "It is gated, and your token was refused." if has_token else "It is gated."
        return cause, f"Accept its terms at {page}, then {_LOG_IN}."
    if status == 401 and has_token and code != "RepoNotFound":
        return "The Hub refused your access token.", f"Make a new one, then {_LOG_IN}."
    if status == 403:
        return f"{host()} refuses access to it (403).", f"Check the ID. If it is private or gated, {_LOG_IN}."
    if status in (401, 404) and (is_listing or code == "RepoNotFound"):
        private = "check that your token may read it" if has_token else _LOG_IN
        cause = "There is no such folder here, and no such model on the Hub."
        return cause, f"Check the spelling. If the model is private, {private}."
    if status == 404:
        return (
            f"{host()} lists this file but does not have it (404).",
            "Try again later, or check HF_ENDPOINT.",
        )
    if status == 429:
        when = f"in {wait:,} seconds" if (wait := _asked_wait(response)) else "in a few minutes"
        higher = "" if has_token else f" For a higher limit, {_LOG_IN}."
        return "The Hub is limiting your requests (429).", f"Try again {when}.{higher}"
    return f"{host()} answered with error {status}.", "Try again later."


def fetch_listing(subject: str, repo: str, revision: str, stop: threading.Event) -> tuple[str, Listing]:
    """The commit that a revision names, and its files."""
    path = f"api/models/{repo}/revision/{quote(revision, safe='')}?blobs=true"
    cause = f"{host()} did not answer with a list of files"
    with request(subject, path, stop) as response, blame(subject, cause, CHECK_ENDPOINT):
        answer = json.loads(response.raw.read(_MAX_LISTING_BYTES, decode_content=True))
        if not COMMIT.fullmatch(answer["sha"]):
            raise ValueError("it names no commit")
        files = (file for file in answer["siblings"] if stays_inside(file["rfilename"]))
        return answer["sha"], {file["rfilename"]: _entry(file) for file in files}


def _entry(file: dict[str, Any]) -> Entry:
    size = file.get("size")
    return Entry(size if type(size) is int and size >= 0 else None, (file.get("lfs") or {}).get("sha256"))


def fetch_size(subject: str, path: str, stop: threading.Event) -> int:
    """For a mirror whose listings have no sizes."""
    with request(subject, path, stop, method="HEAD") as response, suppress(KeyError, ValueError):
        return int(response.headers.get("X-Linked-Size") or response.headers["Content-Length"])
    raise InputError(subject, f"{host()} does not say how large it is.", CHECK_ENDPOINT)
