"""A Hub on the loopback interface that serves folders, counts what it sends, and can misbehave."""

import hashlib
import json
import re
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

# It reads the environment once, on import, and other tests need it to have read the real one.
import huggingface_hub.constants  # noqa: F401
import pytest

COMMIT = "ab" * 20


class FakeHub(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos = {}  # ID: folder
        self.commit = COMMIT
        self.requests = []
        self.sent = 0  # bytes of files
        self.ignores_ranges = False
        self.lists_sizes = True
        self.redirect_to = None  # another FakeHub, which then serves the files
        self.drop_after = None  # bytes of each answer
        self.stall_after = None  # bytes; it goes on when `resume` is set
        self.resume = threading.Event()
        self.answer = lambda request: None  # or a status, headers and body to send instead
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""

    def close(self):
        self.resume.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        request = SimpleNamespace(path=path, headers=self.headers, is_file="/resolve/" in path)
        hub.requests.append(request)
        if answer := hub.answer(request):
            return self._send(*answer)
        match = re.fullmatch(
            r"/(?:api/models/)?([^/]+/[^/]+)(?:/(revision|resolve|tree)/([^/]+)/?(.*))?", path
        )
        repo, verb, revision, name = match.groups()
        if repo not in hub.repos:
            return self._send(401, {"X-Error-Code": "RepoNotFound"})
        if revision not in (None, "main", hub.commit):
            return self._send(404, {"X-Error-Code": "RevisionNotFound"})
        if verb != "resolve":
            return self._list(repo, verb, name)
        if not (hub.repos[repo] / name).is_file():
            return self._send(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": hub.commit})
        if hub.redirect_to:
            return self._send(302, {"Location": hub.redirect_to.url + self.path})
        return self._send_file((hub.repos[repo] / name).read_bytes())

    do_HEAD = do_GET

    def _list(self, repo, verb, below):
        folder = self.server.repos[repo]
        files = {
            path.relative_to(folder).as_posix(): path.read_bytes()
            for path in folder.rglob("*")
            if path.is_file()
        }
        if verb == "tree":
            answer = [
                {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
                for name, data in files.items()
                if name.startswith(below)
            ]
        else:
            siblings = [{"rfilename": name} for name in files]
            for sibling, data in zip(siblings, files.values(), strict=True):
                if self.server.lists_sizes:
                    lfs = {"sha256": hashlib.sha256(data).hexdigest(), "size": len(data), "pointerSize": 130}
                    sibling |= {"size": len(data), "lfs": lfs}
            answer = {"id": repo, "sha": self.server.commit, "siblings": siblings}
        self._send(200, {}, json.dumps(answer).encode())

    def _send_file(self, data):
        hub, status = self.server, 200
        headers = {"X-Repo-Commit": hub.commit, "ETag": f'"{hashlib.sha1(data).hexdigest()}"'}
        if not hub.ignores_ranges and (
            span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        ):
            status, headers["Content-Range"] = 206, f"bytes {span[1]}-{span[2]}/{len(data)}"
            data = data[int(span[1]) : int(span[2]) + 1]
        self._send(status, headers | {"Content-Length": len(data)})
        data = data[: hub.drop_after] if self.command == "GET" else b""
        hub.sent += len(data)
        with suppress(OSError):
            self.wfile.write(data[: hub.stall_after])
            if hub.stall_after is not None and len(data) > hub.stall_after:
                hub.resume.wait(60)
                self.wfile.write(data[hub.stall_after :])

    def _send(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)


def forget_opened():
    """As if the program had been started again."""
    from tokenloupe.formats import loading

    for opener in (loading._checkpoints, loading._tokenizers):
        opener._kept.clear()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A fake Hub, with both caches empty and no token."""
    server = FakeHub()
    for name in ("TOKEN", "TOKEN_PATH", "HUB_CACHE", "HUB_OFFLINE", "HUB_DISABLE_IMPLICIT_TOKEN"):
        monkeypatch.delenv(f"HF_{name}", raising=False)
    for name in ("HUGGING_FACE_HUB_TOKEN", "HUGGINGFACE_HUB_CACHE", "TRANSFORMERS_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("TOKENLOUPE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr("tokenloupe.formats.hub.client.FIRST_PAUSE", 0.001)
    elsewhere, resolve = [], socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        if host != "127.0.0.1":
            elsewhere.append(host)
            raise socket.gaierror(f"{host} is not the fake Hub")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    forget_opened()
    yield server
    server.close()
    forget_opened()
    assert not elsewhere
