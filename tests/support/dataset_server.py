"""A server on this machine that stands in for the hosts of the datasets."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sampan.datasets.sources import SOURCES


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.lstrip("/")
        self.server.requests.append(name)
        fault = self.server.faults.pop(0) if self.server.faults else None
        body = b"<html>Sign in</html>" if fault == "html" else self.server.files.get(name)
        self.send_response(404 if body is None else 503 if fault == "busy" else 200)
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        if body is not None:
            self.wfile.write(body[:10])
            if fault == "stall":
                self.server.stalled.set()
                self.server.resumed.wait()
            if fault != "cut":
                self.wfile.write(body[10:])

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    """`faults` says what goes wrong with the next requests: 'cut', 'stall', 'html' or 'busy'."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.requests, self.faults = {}, [], []
        self.stalled, self.resumed = threading.Event(), threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/"

    def publish(self, role, content):
        """Serve `content` as the entry `role` of SOURCES, and return that entry."""
        SOURCES[role] = SOURCES[role]._replace(md5=hashlib.md5(content).hexdigest())
        self.files[SOURCES[role].url.removeprefix(self.url)] = content
        return SOURCES[role]

    def handle_error(self, request, address):
        """Clients hang up, or are killed, on purpose."""


@pytest.fixture(autouse=True)
def server(tmp_path_factory, monkeypatch):
    """Every source points here, so that no test can reach a real host or the user's cache."""
    monkeypatch.setenv("SAMPAN_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Server() as server:
        for role, source in SOURCES.items():
            url = server.url + source.url.rpartition("/")[2]
            monkeypatch.setitem(SOURCES, role, source._replace(url=url))
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        yield server
        server.resumed.set()
        server.shutdown()
