"""Downloads, from a server that the tests run on this machine."""

import gzip
import hashlib
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sampan.datasets import MNIST, download

IMAGES, LABELS = "t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz"
FILES = {
    IMAGES: gzip.compress(struct.pack(">4I", 2051, 2, 28, 28) + bytes(2 * 784)),
    LABELS: gzip.compress(struct.pack(">2I", 2049, 2) + bytes([4, 2])),
}
MD5 = {name: hashlib.md5(content).hexdigest() for name, content in FILES.items()}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.lstrip("/")
        self.server.requests.append(name)
        fault = self.server.faults.pop(0) if self.server.faults else None
        body = b"<html>Sign in</html>" if fault == "html" else FILES[name]
        self.send_response(404 if fault == "missing" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:10] if fault in ("cut", "stall") else body)
        if fault == "stall":
            self.server.finished.wait()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.faults, server.finished = [], [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(MNIST, "_URL", server.url)
        monkeypatch.setattr(MNIST, "_MD5", {"test": (MD5[IMAGES], MD5[LABELS])})
        monkeypatch.setattr(download, "_RETRIES", 0)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.finished.set()
        server.shutdown()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SAMPAN_CACHE", str(tmp_path))
    return tmp_path / "dataset" / "mnist"


def test_files_are_downloaded_once_and_then_read_from_the_cache(server, cache):
    for allowed in (True, True, False):
        assert MNIST(mode="test", download=allowed).labels.tolist() == [[4], [2]]
    assert server.requests == [IMAGES, LABELS]
    assert {file.name: file.read_bytes() for file in cache.iterdir()} == FILES


def test_only_the_file_without_a_path_is_downloaded(server, tmp_path):
    (tmp_path / "mine").write_bytes(struct.pack(">2I", 2049, 2) + bytes([1, 1]))
    assert MNIST(label_path=tmp_path / "mine", mode="test").labels.tolist() == [[1], [1]]
    assert server.requests == [IMAGES]


@pytest.mark.parametrize("fault", ["cut", "stall", "html", "missing"])
def test_a_failed_download_leaves_nothing_and_the_next_recovers(server, cache, fault, monkeypatch):
    server.faults.append(fault)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="Could not download"):
        patch.setattr(download, "_STALL_SECONDS", 0.2 if fault == "stall" else 30)
        MNIST(mode="test")
    assert list(cache.iterdir()) == []
    assert len(MNIST(mode="test")) == 2


def test_a_passing_fault_is_retried(server, monkeypatch):
    monkeypatch.setattr(download, "_RETRIES", 1)
    server.faults.append("cut")
    assert len(MNIST(mode="test")) == 2
    assert server.requests == [IMAGES, IMAGES, LABELS]


def test_a_damaged_file_in_the_cache_is_reported_or_replaced(server, cache):
    cache.mkdir(parents=True)
    (cache / IMAGES).write_bytes(b"damaged")
    with pytest.raises(FileNotFoundError, match=hashlib.md5(b"damaged").hexdigest()):
        MNIST(mode="test", download=False)
    assert len(MNIST(mode="test")) == 2


@pytest.mark.parametrize("allowed", [True, False])
def test_offline_the_error_says_how_to_get_the_file_by_hand(server, cache, allowed):
    server.shutdown()
    server.server_close()
    with pytest.raises(OSError) as caught:
        MNIST(mode="test", download=allowed)
    for fact in (server.url + IMAGES, MD5[IMAGES], str(cache / IMAGES)):
        assert fact in str(caught.value)


def test_the_cache_is_in_the_home_folder_by_default(monkeypatch, tmp_path):
    monkeypatch.delenv("SAMPAN_CACHE")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert download.cache_folder() == tmp_path / ".cache" / "sampan"
