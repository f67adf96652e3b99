import os
import pickle

import numpy as np
import pytest
from PIL import Image

from sampan.datasets.image_datasets import FileImages
from sampan.vision import transforms as T


def write(path, size, seed=0):
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (*size, 3), np.uint8)).save(path)


@pytest.fixture
def paths(tmp_path, monkeypatch):
    monkeypatch.setenv("SAMPAN_CACHE", str(tmp_path / "cache"))
    write(tmp_path / "large.bmp", (40, 60))
    write(tmp_path / "small.bmp", (10, 70))
    return [tmp_path / "large.bmp", tmp_path / "small.bmp"]


def cached(paths, **options):
    return FileImages(paths, None).cache(20, **options)


def assert_holds(dataset, paths):
    shrunk = Image.open(paths[0]).resize((30, 20), Image.Resampling.BILINEAR)
    np.testing.assert_array_equal(dataset[0][0], shrunk)
    np.testing.assert_array_equal(dataset[1][0], Image.open(paths[1]))


def test_holds_large_images_shrunk_and_small_ones_whole(paths):
    assert_holds(cached(paths), paths)


def test_is_built_once_and_needs_no_source_afterwards(paths, tmp_path):
    expected = np.asarray(cached(paths)[0][0])
    (file,) = (tmp_path / "cache").rglob("*.bin")
    built = file.stat().st_ino
    dataset = cached(paths)
    paths[0].unlink()
    assert file.stat().st_ino == built
    np.testing.assert_array_equal(dataset[0][0], expected)


def test_is_rebuilt_when_a_source_changes_but_keeps_its_size_and_date(paths):
    cached(paths)
    before = paths[0].stat()
    while paths[0].stat().st_ctime_ns == before.st_ctime_ns:
        write(paths[0], (40, 60), seed=1)
        os.utime(paths[0], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_holds(cached(paths), paths)


@pytest.mark.parametrize("length", [0, 70, 500])
def test_a_cut_cache_is_rebuilt(paths, tmp_path, length):
    cached(paths, path=tmp_path / "mine")
    os.truncate(tmp_path / "mine", length)
    assert_holds(cached(paths, path=tmp_path / "mine"), paths)


def test_another_file_is_never_overwritten(paths):
    before = paths[1].read_bytes()
    with pytest.raises(FileExistsError, match="not an image cache"):
        cached(paths, path=paths[1])
    assert paths[1].read_bytes() == before


def test_a_pickle_refers_to_the_file_and_notices_a_rebuild(paths, tmp_path):
    pickled = pickle.dumps(cached(paths, path=tmp_path / "mine"))
    assert len(pickled) < 3 * 20 * 30
    assert_holds(pickle.loads(pickled), paths)
    cached(paths[::-1], path=tmp_path / "mine")
    with pytest.raises(RuntimeError, match="rebuilt for other files"):
        pickle.loads(pickled)


def test_a_crop_larger_than_the_shrunk_images_is_refused(paths):
    with pytest.raises(ValueError, match="raise short_side"):
        FileImages(paths, None, T.Compose([T.CenterCrop(30), T.ToTensor()])).cache(20)
