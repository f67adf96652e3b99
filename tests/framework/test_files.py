import errno
import io
import os
import pickle

import numpy as np
import pytest

import sampan as paddle


def round_trip(value, protocol=4, **options):
    file = io.BytesIO()
    paddle.save(value, file, protocol)
    return paddle.load(io.BytesIO(file.getvalue()), **options)


@pytest.mark.parametrize("protocol", [2, 3, 4])
@pytest.mark.parametrize("dtype", paddle.dtype)
def test_tensors_keep_their_type_and_values(dtype, protocol):
    matrix = paddle.to_tensor([[0, 1.5, 100], [3, 0, 7.25]], dtype)
    state = {"matrix": matrix.T, "number": matrix[0, 1], "empty": matrix[:0]}
    for loaded in round_trip(state, protocol), round_trip([state, 1], protocol)[0]:
        assert list(loaded) == list(state)
        for key, tensor in state.items():
            assert loaded[key].dtype == dtype
            np.testing.assert_array_equal(loaded[key].numpy(), tensor.numpy(), strict=True)


@pytest.mark.parametrize("protocol", [2, 4])
def test_plain_data_comes_back_as_it_was(protocol):
    plain = {"epoch": 3, "best": np.float32(0.5), "names": ("猫", b"\xff"), (1, 2): [None, True]}
    array = np.array([1, 60_000], np.uint16)
    loaded = round_trip({**plain, "array": array, "pair": ("label", array)}, protocol)
    np.testing.assert_array_equal(loaded.pop("array"), array, strict=True)
    np.testing.assert_array_equal(loaded.pop("pair")[1], array, strict=True)
    assert loaded == plain


def test_return_numpy_gives_arrays():
    assert type(round_trip({"w": paddle.ones([2])}, return_numpy=True)["w"]) is np.ndarray


@pytest.mark.parametrize("value", [paddle.nn.ReLU(), {"a": {1}}, np.array([None])])
def test_what_could_not_be_loaded_is_not_saved(tmp_path, value):
    paddle.save(1, tmp_path / "file")
    with pytest.raises(TypeError, match="without running code"):
        paddle.save(value, tmp_path / "file")
    assert [paddle.load(path) for path in tmp_path.iterdir()] == [1]


def test_a_full_disk_keeps_the_old_file(tmp_path, monkeypatch):
    def refuse(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    paddle.save(1, tmp_path / "weights")
    monkeypatch.setattr(os, "fsync", refuse)
    with pytest.raises(OSError, match="No space left.*weights"):
        paddle.save(2, tmp_path / "weights")
    assert [paddle.load(path) for path in tmp_path.iterdir()] == [1]


def test_loading_runs_no_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "marker"),)

    with pytest.raises(ValueError, match="mkdir, and loading runs no code"):
        paddle.load(io.BytesIO(pickle.dumps(MakesAFolder())))
    assert not (tmp_path / "marker").exists()


@pytest.mark.parametrize("length", [0, 100])
def test_a_cut_file_is_named(tmp_path, length):
    paddle.save({"w": paddle.ones([100])}, tmp_path / "cut")
    os.truncate(tmp_path / "cut", length)
    with pytest.raises(ValueError, match="cut is not a whole file"):
        paddle.load(tmp_path / "cut")


def test_a_later_format_is_refused():
    with pytest.raises(ValueError, match="version 2; upgrade"):
        paddle.load(io.BytesIO(pickle.dumps({}) + pickle.dumps({"sampan_format": 2})))
