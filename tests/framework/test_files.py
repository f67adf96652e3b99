import errno
import io
import os
import pickle
import resource
import signal
import tracemalloc

import numpy as np
import pytest
import safetensors
import safetensors.numpy

import sampan as paddle
from sampan.framework import paddle_format
from sampan.framework.files import is_plain


def round_trip(value, protocol=None, **options):
    file = io.BytesIO()
    paddle.save(value, file, protocol)
    return paddle.load(io.BytesIO(file.getvalue()), **options)


@pytest.mark.parametrize("protocol", [None, 2, 3, 4])
@pytest.mark.parametrize("dtype", paddle.dtype)
def test_tensors_keep_their_type_and_values(dtype, protocol):
    matrix = paddle.to_tensor([[0, 1.5, 100], [3, 0, 7.25]], dtype)
    state = {"matrix": matrix.T, "number": matrix[0, 1], "empty": matrix[:0]}
    for loaded in round_trip(state, protocol), round_trip([state, 1], protocol)[0]:
        assert list(loaded) == list(state)
        for key, tensor in state.items():
            assert loaded[key].dtype == dtype
            np.testing.assert_array_equal(loaded[key].numpy(), tensor.numpy(), strict=True)


@pytest.mark.parametrize("protocol", [None, 2, 4])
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
    assert not is_plain(value)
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
    later = safetensors.numpy.save({}, {"sampan.version": "2"})
    with pytest.raises(ValueError, match="version 2; upgrade"):
        paddle.load(io.BytesIO(later))


def saved(value, protocol=None):
    file = io.BytesIO()
    paddle.save(value, file, protocol)
    return file.getvalue()


AWKWARD = {
    "z": [2**64, -(2**20000), 2**63, float("nan"), float("-inf"), -0.0, 1e-320, 1.0, 1, True],
    3: ["\ud83d\ude00", "\udcff", "😀", "", "tensor", b"", (), [], {}, ["tuple"]],
    "3": [np.float64(0.1), np.bool_(True), np.uint64(2**64 - 1), np.str_("a"), np.str_("")],
    "a.b": np.arange(6).reshape(2, 3).T,
    "a": {"b": np.array(["x", "猫猫"]), "\udc80": np.array(1 + 2j), None: np.zeros((0, 2), "S3")},
    "__metadata__": np.array([1.5, 2], ">f4"),
}


def assert_same(got, expected):
    assert type(got) is type(expected)
    if isinstance(expected, dict):
        assert_same(list(got.items()), list(expected.items()))
    elif isinstance(expected, list | tuple):
        for pair in zip(got, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray):
        assert got.flags.writeable
        np.testing.assert_array_equal(got, expected, strict=True)
    else:
        assert repr(got) == repr(expected) if isinstance(got, float) else got == expected


@pytest.mark.parametrize("protocol", [None, 2, 4])
def test_awkward_data_is_exact_and_in_order(protocol):
    assert is_plain(AWKWARD)
    assert_same(round_trip(AWKWARD, protocol), AWKWARD)


def test_the_safetensors_package_reads_our_files(tmp_path):
    weight = paddle.arange(6).reshape([2, 3])
    state = {dtype.name: weight.astype(dtype).T for dtype in paddle.dtype}
    state["tied"] = state["float32"]
    paddle.save(state, tmp_path / "weights")
    entries = dict(safetensors.deserialize((tmp_path / "weights").read_bytes()))
    assert entries.keys() == state.keys()
    assert entries["bfloat16"]["dtype"] == "BF16"
    assert bytes(entries["bfloat16"]["data"]).hex() == "00004040803f80400040a040"
    with safetensors.safe_open(tmp_path / "weights", "np") as file:
        for key in state.keys() - {"bfloat16"}:
            np.testing.assert_array_equal(file.get_tensor(key), state[key].numpy(), strict=True)
    assert "a.b" in safetensors.numpy.load(saved(AWKWARD))


def test_files_of_the_safetensors_package_load():
    arrays = {name: np.arange(6).astype(name).reshape(3, 2) for name in ("int8", "float16", "bool")}
    arrays |= {"empty": np.zeros((0, 3)), "number": np.array(2.5)}
    loaded = paddle.load(io.BytesIO(safetensors.numpy.save(arrays, {"format": "pt"})))
    assert loaded.keys() == arrays.keys()
    for key, array in arrays.items():
        np.testing.assert_array_equal(loaded[key].numpy(), array, strict=True)


def test_the_name_chooses_the_format_and_the_content_tells_it(tmp_path):
    for name, is_pickle in ("a.pdparams", True), ("a.pdopt", True), ("a.pd", False):
        paddle.save({"w": paddle.ones([2])}, tmp_path / name)
        assert (b"StructuredToParameterName" in (tmp_path / name).read_bytes()) == is_pickle
        renamed = (tmp_path / name).rename(tmp_path / "b.safetensors")
        assert paddle.load(renamed)["w"].tolist() == [1, 1]
    with pytest.raises(ValueError, match="protocol asks for a pickle"):
        paddle.save(1, tmp_path / "b.safetensors", protocol=4)


def test_no_flipped_bit_or_cut_changes_what_is_loaded():
    value = {"w": np.arange(3, dtype="int32"), "nested": [1.5, "text", b"ab"]}
    data = saved(value)
    for position in range(len(data)):
        with pytest.raises(ValueError, match="the data is not a whole file"):
            paddle.load(io.BytesIO(data[:position]))
        for bit in range(8):
            damaged = bytearray(data)
            damaged[position] ^= 1 << bit
            with pytest.raises(ValueError, match="load: the data"):
                paddle.load(io.BytesIO(damaged))


def test_damage_to_our_pickles_is_noticed():
    data = saved({"w": paddle.ones([4])}, protocol=4)
    with pytest.raises(ValueError, match="checksum"):
        paddle.load(io.BytesIO(data.replace(b"\x80\x3f", b"\x81\x3f", 1)))


@pytest.mark.parametrize("protocol", [None, 2])
def test_several_objects_share_a_stream(protocol):
    stream = io.BytesIO(saved([1], protocol) + saved({"w": paddle.ones([1])}, protocol))
    assert paddle.load(stream) == [1]
    assert paddle.load(stream)["w"].tolist() == [1]


@pytest.mark.parametrize("name", ["big", "big.pdparams"])
def test_saving_copies_few_tensors_at_a_time(tmp_path, name):
    state = {str(i): paddle.full([250_000], i) for i in range(20)}
    tracemalloc.start()
    paddle.save(state, tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6


def test_a_write_that_fails_midway_keeps_the_old_file(tmp_path):
    paddle.save(1, tmp_path / "weights")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large.*weights"):
            paddle.save(paddle.ones([10_000]), tmp_path / "weights")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert [paddle.load(path) for path in tmp_path.iterdir()] == [1]


@pytest.mark.skipif(os.geteuid() == 0, reason="root can write anywhere")
@pytest.mark.parametrize("locked", [".", "weights"])
def test_a_read_only_place_is_named(tmp_path, locked):
    paddle.save(1, tmp_path / "weights")
    (tmp_path / locked).chmod(0o500)
    with pytest.raises(PermissionError, match="weights"):
        paddle.save(2, tmp_path / "weights")
    assert [paddle.load(path) for path in tmp_path.iterdir()] == [1]


def test_the_file_and_each_new_folder_reach_the_disk(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    paddle.save(1, tmp_path / "new/file")
    assert synced == [(tmp_path / name).stat().st_ino for name in ("new/file", "new", ".")]


def test_old_protocols_hold_big_tensors_in_pieces(monkeypatch):
    monkeypatch.setattr(paddle_format, "_PIECE_BYTES", 32)
    weight = paddle.arange(10).reshape([2, 5])
    data = saved({"w": weight}, protocol=2)
    raw = pickle.loads(data)
    slices = ["w@@.0", "w@@.1", "w@@.2"]
    assert raw["UnpackBigParamInfor@@"] == {"w": {"OriginShape": (2, 5), "slices": slices}}
    assert raw["w@@.2"].tolist() == [8, 9]
    assert paddle.load(io.BytesIO(data))["w"].tolist() == weight.tolist()


def test_eval_is_accepted_only_as_paddle_uses_it(tmp_path):
    class Evaluates:
        def __init__(self, text):
            self.text = text

        def __reduce__(self):
            return eval, (self.text, {"data": np.arange(2.0)})

    assert paddle.load(io.BytesIO(pickle.dumps([Evaluates("data")])))[0].tolist() == [0, 1]
    marker = tmp_path / "marker"
    with pytest.raises(ValueError, match="eval, and loading runs no code"):
        paddle.load(io.BytesIO(pickle.dumps(Evaluates(f"open({str(marker)!r}, 'w')"))))
    assert not marker.exists()


def test_arrays_of_objects_are_refused():
    with pytest.raises(ValueError, match="not plain data"):
        paddle.load(io.BytesIO(pickle.dumps(np.array([None]))))


def test_mistakes_are_explained(tmp_path):
    with pytest.raises(TypeError, match=r"the set at \['a'\]\[1\]"):
        paddle.save({"a": [0, {1}]}, tmp_path / "file")
    with pytest.raises(TypeError, match="the path is a dict"):
        paddle.save("file", {})
    np.savez(tmp_path / "arrays.npz", a=1)
    with pytest.raises(ValueError, match="zip archive"):
        paddle.load(tmp_path / "arrays.npz")
