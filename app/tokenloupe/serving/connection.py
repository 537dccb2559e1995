"""JSON requests to the address that the user typed, and to no other: no proxy, and no redirect."""

import http.client
import json
from contextlib import closing, suppress
from typing import Any
from urllib.parse import urlsplit

from tokenloupe.core import progress
from tokenloupe.core.display import shorten
from tokenloupe.core.errors import InputError, blame
from tokenloupe.formats.hub.waiting import Unreachable, run_tasks

_EXAMPLE = "Type it as the server prints it, such as localhost:11434 for Ollama."
_CONNECT_SECONDS = 10
_ANSWER_SECONDS = 300  # Ollama loads the model first
_MOST_BYTES = 50_000_000


class Refused(InputError):
    """The server answered with an error."""


class Connection:
    def __init__(self, address: str) -> None:
        address = address.strip()
        with blame(address, "It is not an address", _EXAMPLE):
            self._url = urlsplit(address if "://" in address else f"http://{address}")
            self._port = self._url.port
        if "@" in address:  # the subject leaves it out, as it would go into reports
            raise InputError("The server's address", "It holds a name or a password.", "Leave those out.")
        if self._url.scheme not in ("http", "https") or not self._url.hostname:
            raise InputError(address or "The server", "It is not an HTTP address.", _EXAMPLE)
        self.name = self._url.netloc
        # Clients are usually given the address of the OpenAI API, below the server's own.
        self._root = self._url.path.rstrip("/").partition("/v1")[0].removesuffix("/api")

    def ask(self, path: str, body: object = None) -> dict[str, Any]:
        """A GET, or with a body a POST. Raises `Refused` or `Unreachable`."""
        status, raw = run_tasks(
            self.name,
            [lambda _: self._exchange(path, body)],
            lambda: progress.report(f"Asking {self.name}"),
        )
        if 300 <= status < 400:
            fix = "Type the server's own address."
            raise Unreachable(self.name, "It redirects to another address, which is not followed.", fix)
        if status in (401, 403):
            fix = "Ask one that runs without an API key: tokenloupe sends none."
            raise Unreachable(self.name, f"It refuses to answer (HTTP {status}).", fix)
        answer = None
        with suppress(ValueError, RecursionError):
            answer = json.loads(raw)
        if not isinstance(answer, dict):
            raise Refused(self.name, f"{path} answers with no JSON (HTTP {status}).", _EXAMPLE)
        if status != 200:
            error = answer.get("error", answer)
            message = error.get("message", f"HTTP {status}") if isinstance(error, dict) else error
            cause = f"It answers “{shorten(' '.join(str(message).split()), 200)}”."
            raise (Unreachable if status == 503 else Refused)(self.name, cause, "See the server's log.")
        return answer

    def _exchange(self, path: str, body: object) -> tuple[int, bytes]:
        kind = http.client.HTTPSConnection if self._url.scheme == "https" else http.client.HTTPConnection
        data = None if body is None else json.dumps(body).encode()
        try:
            port = self._port or kind.default_port
            with closing(kind(self._url.hostname or "", port, timeout=_CONNECT_SECONDS)) as link:
                link.connect()
                link.sock.settimeout(_CONNECT_SECONDS if data is None else _ANSWER_SECONDS)
                method = "GET" if data is None else "POST"
                link.request(method, self._root + path, data, {"Content-Type": "application/json"})
                response = link.getresponse()
                return response.status, response.read(_MOST_BYTES)
        except OSError as error:
            cause = f"No server answers there ({error.strerror or error})."
            raise Unreachable(self.name, cause, "Start it, or check the address and the port.") from error
        except (http.client.HTTPException, ValueError) as error:
            raise Unreachable(self.name, "It is no HTTP server, or no valid address.", _EXAMPLE) from error
