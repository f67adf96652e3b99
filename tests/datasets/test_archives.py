import os
import tarfile

import pytest

from archives import noise, write_archive
from sampan.datasets import archives
from sampan.datasets.archives import read_named, unpack
from sampan.datasets.download import cache_folder


def files_in(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize("name", ["a.tar", "a.tgz", "a.zip"])
def test_members_are_found_by_the_end_of_their_name(tmp_path, name):
    members = {"./top/a/x": "1", "top/._y": "junk", "top/y": "2", "top/ay": "3"}
    path = str(write_archive(tmp_path / name, members))
    assert read_named(path, "y", "a/x") == [b"2", b"1"]
    with pytest.raises(ValueError, match="expected one z in the archive, but found 0"):
        read_named(path, "z")


@pytest.mark.parametrize("name", ["a.tar", "a.zip"])
@pytest.mark.parametrize("member", ["../escaped", "a/../../escaped", "{folder}/escaped"])
def test_a_member_cannot_be_written_outside_the_folder(tmp_path, name, member):
    path = write_archive(tmp_path / name, {"fine": "1", member.format(folder=tmp_path): "2"})
    with pytest.raises(ValueError, match="leads outside the archive"):
        unpack(str(path))
    assert list(tmp_path.iterdir()) == [path]
    assert not any(files_in(cache_folder()).values())


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE])
def test_links_are_neither_made_nor_written_through(tmp_path, kind):
    (tmp_path / "outside").mkdir()
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = kind, str(tmp_path / "outside")
        archive.addfile(link)
        archive.addfile(tarfile.TarInfo("link/file"))
    assert files_in(unpack(str(tmp_path / "a.tar"))) == {"link/file": b""}
    assert files_in(tmp_path / "outside") == {}


def test_an_archive_is_unpacked_once_and_again_when_it_changes(tmp_path):
    path = str(write_archive(tmp_path / "a.tar", {"x": "1"}))
    (unpack(path) / "mark").touch()
    assert files_in(unpack(path)) == {"x": b"1", "mark": b""}
    write_archive(tmp_path / "a.tar", {"x": "2"})
    os.utime(path, (0, 0))
    assert files_in(unpack(path)) == {"x": b"2"}


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("a.tar", lambda data: data[:4608]),
        ("a.tar", lambda data: data[:4608] + b"?" * 512 + data[5120:]),
        ("a.tgz", lambda data: data[:-500]),
        ("a.tgz", lambda data: data[:-8] + bytes(8)),
        ("a.zip", lambda data: data[:-50]),
        ("a.tgz", lambda data: b"<html>Sign in</html>"),
    ],
)
def test_a_damaged_archive_is_never_read_in_part(tmp_path, name, damage):
    members = {"x": noise(0, 3072).tobytes(), "y": noise(1, 3072).tobytes()}
    path = write_archive(tmp_path / name, {"w": "1"} | members)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match="damaged, cut short or something else"):
        read_named(str(path), "w")


@pytest.mark.parametrize(("limit", "size"), [("MEMBER_LIMIT", 99), ("TOTAL_LIMIT", 199)])
def test_an_archive_past_the_limits_is_refused(tmp_path, monkeypatch, limit, size):
    monkeypatch.setattr(archives, limit, size)
    with pytest.raises(ValueError, match="past the limit"):
        unpack(str(write_archive(tmp_path / "a.zip", {"x": bytes(100), "y": bytes(100)})))
