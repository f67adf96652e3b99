"""Sharing memory with other libraries, on both devices."""

import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sampan as paddle
from sampan.device import cuda

VIEWS = [np.s_[...], np.s_[1:, ::2], np.s_[::-1, 1], np.s_[:0], np.s_[1, 1, ...]]


class Foreign:
    """Hides a tensor, so that it goes through the protocol."""

    def __init__(self, tensor):
        self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int8", "int16", "int64", "float16", "float64"])
def test_numpy_shares_both_ways(dtype, view):
    array = (np.arange(12) % 5).reshape(3, 4).astype(dtype)[view]
    tensor = paddle.from_dlpack(array)
    assert tensor.dtype.name == dtype
    assert_array_equal(tensor.clone(), array, strict=True)
    back = np.from_dlpack(tensor)
    tensor.fill_(1)
    assert (array == 1).all() and (back == 1).all() and back.shape == array.shape


def test_memory_lives_as_long_as_its_borrower():
    array = np.arange(4.0)
    alive, tensor = weakref.ref(array), paddle.from_dlpack(array)[1:]
    del array
    assert alive() is not None
    del tensor
    assert alive() is None

    gc.collect()
    before = paddle.runtime.memory()["allocated"]
    array, unused = np.from_dlpack(paddle.ones([1024])), paddle.to_dlpack(paddle.ones([1024]))
    assert paddle.runtime.memory()["allocated"] == before + 8192 and array.sum() == 1024
    del array, unused
    assert paddle.runtime.memory()["allocated"] == before


def test_a_step_runs_before_its_values_are_lent_and_writes_borrowed_memory():
    array = np.zeros(3, np.float32)
    with paddle.step():
        assert np.from_dlpack(paddle.ones([3]) * 2).tolist() == [2, 2, 2]
        paddle.from_dlpack(array).add_(1)
    assert array.tolist() == [1, 1, 1]


def test_what_cannot_be_shared_is_copied_or_refused():
    array = np.zeros(3)
    paddle.from_dlpack(array, copy=True).fill_(1)
    array.flags.writeable = False
    paddle.from_dlpack(array).fill_(1)
    assert not array.any()
    with pytest.raises(BufferError, match="read-only"):
        paddle.from_dlpack(array, copy=False)
    with pytest.raises(TypeError, match="32 bits"):
        paddle.from_dlpack(np.zeros(3, np.uint32))
    with pytest.raises(BufferError, match="detach"):
        np.from_dlpack(paddle.to_tensor([1.0], stop_gradient=False))
    capsule = paddle.utils.dlpack.to_dlpack(paddle.ones([2], "bfloat16"))
    assert paddle.from_dlpack(capsule).dtype == paddle.bfloat16
    with pytest.raises(TypeError, match="not been used"):
        paddle.from_dlpack(capsule)


@pytest.mark.parametrize("view", [*VIEWS[:4], np.s_[0, 1:]])
def test_the_gpu_shares_at_any_offset(gpu, view):
    values = np.arange(36, dtype=np.float32).reshape(4, 9)
    whole = paddle.to_tensor(values)
    allocated = cuda.memory_allocated()
    shared = paddle.from_dlpack(Foreign(whole[view]))
    assert shared.__dlpack_device__() == (2, 0)
    assert shared.size == 0 or cuda.memory_allocated() == allocated
    shared.add_(100)
    values[view] += 100
    assert_array_equal(whole, values)


def test_repeated_steps_write_neighbouring_imports_without_loss(gpu):
    square = paddle.ones([4, 4])
    tables = [paddle.zeros([4, 2]) for _ in range(8)]
    for table in tables:
        left, right = (paddle.from_dlpack(table[:, i].__dlpack__()) for i in range(2))
        with paddle.step():
            left.add_((square @ square).sum(0))
            right.add_((square @ square @ square).sum(1))
    assert_array_equal([table.numpy() for table in tables], np.tile([16, 64], (8, 4, 1)))


def test_the_gpu_lends_to_the_host_only_by_copying(gpu):
    x = paddle.to_tensor([1.0, 2.0])
    assert paddle.from_dlpack(x.__dlpack__(dl_device=(1, 0))).place.is_cpu_place()
    assert paddle.from_dlpack(paddle.to_dlpack(x)).tolist() == [1, 2]
    assert paddle.from_dlpack(np.ones(2), device="gpu").place.is_gpu_place()
    with pytest.raises(BufferError, match="copy=False"):
        x.__dlpack__(dl_device=(1, 0), copy=False)
    with pytest.raises(ValueError, match="stream"):
        x.__dlpack__(stream=0)


def test_pytorch_shares_in_the_order_of_the_streams(real_gpu):
    torch = pytest.importorskip("torch")
    for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
        with torch.cuda.stream(stream):
            theirs = torch.zeros(2**26, device="cuda")
            for _ in range(50):
                theirs += 1
            ours = paddle.from_dlpack(theirs[1:])
            for _ in range(50):
                ours.add_(1)
            back = torch.from_dlpack(ours)
            assert back.data_ptr() == theirs[1:].data_ptr()
            assert (back.min().item(), back.max().item(), theirs[0].item()) == (100, 100, 50)
