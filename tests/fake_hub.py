"""A Hub on the loopback interface that serves folders, counts what it sends, and can misbehave."""

import hashlib
import json
import re
import socket
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import huggingface_hub.hf_api
import pytest

# It reads the environment once, on import, and other tests need it to have read the real one.
from huggingface_hub import constants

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
        self.earlier = {}  # commit: the repositories as they were
        self.redirect_to = None  # another FakeHub, which then serves the files
        self.drop_after = None  # bytes of each answer
        self.stall_after = None  # bytes; it goes on when `resume` is set
        self.resume = threading.Event()
        self.answer = lambda request: None  # or a status, headers and body to send instead
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def push(self, repo, folder):
        self.earlier[self.commit] = dict(self.repos)
        self.commit = hashlib.sha1(self.commit.encode()).hexdigest()
        self.repos[repo] = folder

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""

    def close(self):
        self.resume.set()
        self.shutdown()
        self.server_close()


def _blob(data):
    return hashlib.sha1(data).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        request = SimpleNamespace(
            path=path, method=self.command, headers=self.headers, is_file="/resolve/" in path
        )
        hub.requests.append(request)
        if answer := hub.answer(request):
            return self._send(*answer)
        match = re.fullmatch(
            r"/(?:api/models/)?([^/]+/[^/]+)(?:/(revision|resolve|tree)/([^/]+)/?(.*))?", path
        )
        repo, verb, revision, name = (part and unquote(part) for part in match.groups())
        if repo not in hub.repos:
            return self._send(401, {"X-Error-Code": "RepoNotFound"})
        if revision not in (None, "main", "refs/pr/1", hub.commit, *hub.earlier):
            return self._send(404, {"X-Error-Code": "RevisionNotFound"})
        commit = revision if revision in hub.earlier else hub.commit
        folder = hub.earlier.get(commit, hub.repos)[repo]
        if verb != "resolve":
            return self._list(repo, folder, commit, verb, name)
        if not (folder / name).is_file():
            return self._send(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        data = (folder / name).read_bytes()
        if hub.redirect_to:
            linked = {"X-Repo-Commit": commit, "X-Linked-Etag": _blob(data), "X-Linked-Size": len(data)}
            return self._send(302, {"Location": hub.redirect_to.url + self.path} | linked)
        return self._send_file(data, commit)

    do_HEAD = do_GET

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.do_GET()

    def _list(self, repo, folder, commit, verb, below):
        files = {
            path.relative_to(folder).as_posix(): path.read_bytes()
            for path in folder.rglob("*")
            if path.is_file()
        }
        if verb == "tree":
            answer = [
                {"type": "file", "path": name, "size": len(data), "oid": _blob(data)}
                for name, data in files.items()
                if name.startswith(below)
            ]
        else:
            answer = {"id": repo, "sha": commit, "siblings": [{"rfilename": name} for name in files]}
        self._send(200, {}, json.dumps(answer).encode())

    def _send_file(self, data, commit):
        hub, status = self.server, 200
        headers = {"X-Repo-Commit": commit, "ETag": f'"{_blob(data)}"'}
        if not hub.ignores_ranges and (
            span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")
        ):
            first, last = int(span[1]), int(span[2] or len(data) - 1)
            status, headers["Content-Range"] = 206, f"bytes {first}-{last}/{len(data)}"
            data = data[first : last + 1]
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
        if self.command != "HEAD":
            self.wfile.write(body)


def forget_opened():
    """As if the program had been started again."""
    from tokenloupe.formats import loading
    from tokenloupe.formats.hub import revisions

    revisions._answers.clear()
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
    for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"):  # loading certificates would take most of a test
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("TOKENLOUPE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    # What the library would have made of these variables.
    for name, value in {
        "ENDPOINT": server.url,
        "HUGGINGFACE_CO_URL_TEMPLATE": server.url + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "hf" / "hub"),
        "HF_TOKEN_PATH": str(tmp_path / "hf" / "token"),
        "HF_STORED_TOKENS_PATH": str(tmp_path / "hf" / "stored_tokens"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": False,
        "HF_HUB_DISABLE_TELEMETRY": True,
    }.items():
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", server.url)
    # Nobody pauses between attempts.
    hurried = SimpleNamespace(**vars(time) | {"sleep": lambda seconds: None})
    for module in ("utils._http", "file_download"):
        monkeypatch.setattr(f"huggingface_hub.{module}.time", hurried)
    monkeypatch.setattr("tokenloupe.formats.hub.ranges._PAUSE", 0.001)
    huggingface_hub.close_session()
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
    huggingface_hub.close_session()
    forget_opened()
    assert not elsewhere
