"""Downloads, from a server that the tests run on this machine."""

import gzip
import hashlib
import os
import struct
import subprocess
import sys

import pytest

from sampan.datasets import MNIST, download

IMAGES, LABELS = "t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz"
FILES = {
    IMAGES: gzip.compress(struct.pack(">4I", 2051, 2, 28, 28) + bytes(2 * 784)),
    LABELS: gzip.compress(struct.pack(">2I", 2049, 2) + bytes([4, 2])),
}
RANK = """
import sys
from sampan.datasets import download
download._QUIET_WAIT_SECONDS, download._STALL_SECONDS = 0, 600
print(download.fetch(*sys.argv[1:]).read_bytes().hex())
"""


@pytest.fixture(autouse=True)
def source(server, monkeypatch):
    monkeypatch.setattr(download, "_RETRIES", 0)
    server.publish("mnist/test-labels", FILES[LABELS])
    return server.publish("mnist/test-images", FILES[IMAGES])


@pytest.fixture
def cache():
    return download.cache_folder() / "dataset" / "mnist"


@pytest.fixture
def start_rank(source):
    processes = []

    def start():
        command = [sys.executable, "-P", "-c", RANK, *source]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        processes.append(subprocess.Popen(command, text=True, **pipes))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.suffix != ".lock"}


def test_files_are_downloaded_once_and_then_read_from_the_cache(server, cache):
    for allowed in (True, True, False):
        assert MNIST(mode="test", download=allowed).labels.tolist() == [[4], [2]]
    assert server.requests == [IMAGES, LABELS]
    assert contents(cache) == FILES


def test_only_the_file_without_a_path_is_downloaded(server, tmp_path):
    (tmp_path / "mine").write_bytes(struct.pack(">2I", 2049, 2) + bytes([1, 1]))
    assert MNIST(label_path=tmp_path / "mine", mode="test").labels.tolist() == [[1], [1]]
    assert server.requests == [IMAGES]


@pytest.mark.parametrize("fault", ["cut", "stall", "html", "busy"])
def test_a_failed_download_leaves_nothing_and_the_next_recovers(server, cache, fault, monkeypatch):
    server.faults.append(fault)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="Could not download"):
        patch.setattr(download, "_STALL_SECONDS", 0.2 if fault == "stall" else 30)
        MNIST(mode="test")
    assert contents(cache) == {}
    assert len(MNIST(mode="test")) == 2


@pytest.mark.parametrize("fault", ["cut", "busy"])
def test_a_passing_fault_is_retried(server, monkeypatch, fault):
    monkeypatch.setattr(download, "_RETRIES", 1)
    server.faults.append(fault)
    assert len(MNIST(mode="test")) == 2
    assert server.requests == [IMAGES, IMAGES, LABELS]


def test_a_damaged_file_in_the_cache_is_reported_or_replaced(cache):
    cache.mkdir(parents=True)
    (cache / IMAGES).write_bytes(b"damaged")
    with pytest.raises(FileNotFoundError, match=hashlib.md5(b"damaged").hexdigest()):
        MNIST(mode="test", download=False)
    assert len(MNIST(mode="test")) == 2


@pytest.mark.parametrize("allowed", [True, False])
def test_offline_the_error_says_how_to_get_the_file_by_hand(server, source, cache, allowed):
    server.shutdown()
    server.server_close()
    with pytest.raises(OSError) as caught:
        MNIST(mode="test", download=allowed)
    for fact in (source.url, source.md5, str(cache / IMAGES)):
        assert fact in str(caught.value)


def test_the_cache_is_in_the_home_folder_by_default(monkeypatch, tmp_path):
    monkeypatch.delenv("SAMPAN_CACHE")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert download.cache_folder() == tmp_path / ".cache" / "sampan"


def test_others_who_share_the_cache_can_read_a_download(source):
    previous = os.umask(0o022)
    try:
        assert download.fetch(*source).stat().st_mode & 0o777 == 0o644
    finally:
        os.umask(previous)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_is_drawn_on_a_terminal_and_not_in_a_log(source, capsys, monkeypatch, is_terminal):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    download.fetch(*source)
    assert ("%|" in capsys.readouterr().err) == is_terminal


@pytest.mark.parametrize("killed", [False, True])
def test_eight_processes_share_one_transfer_or_take_it_over(server, cache, start_rank, killed):
    server.faults.append("stall")
    first = start_rank()
    assert server.stalled.wait(120)
    ranks = [start_rank() for _ in range(7)]
    for rank in ranks:
        assert "Waiting for another process" in rank.stderr.readline()
    assert not (cache / IMAGES).exists()
    if killed:
        first.kill()
    else:
        ranks.append(first)
        server.resumed.set()
    assert {rank.communicate(timeout=120)[0].strip() for rank in ranks} == {FILES[IMAGES].hex()}
    assert server.requests == [IMAGES] * (1 + killed)
    assert contents(cache) == {IMAGES: FILES[IMAGES]}


def test_a_missing_file_is_reported_to_all_eight_processes(server, source, start_rank):
    server.files.clear()
    for rank in [start_rank() for _ in range(8)]:
        error = rank.communicate(timeout=120)[1]
        assert rank.returncode == 1
        assert "404 Client Error" in error
        assert source.md5 in error
    assert len(server.requests) == 8
