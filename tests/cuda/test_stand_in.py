"""The stand-in shows the mistakes that a GPU would punish, or might let pass."""

import signal
import subprocess
import sys
from ctypes import addressof, byref, c_char_p, c_size_t, c_void_p

import numpy as np
import pytest

import gpus
import sampan

SOURCE = """#include "engine/cuda/kernels/common.cuh"
namespace sampan::cuda {
struct Parameters { int* data; };
inline void body(const Parameters& parameters) {
  int* data = parameters.data;
  const int t = threadIdx.x;
  %s
}
SAMPAN_KERNEL(kernel, 64, 1, body)
}
"""
THREAD_LOCAL, NON_BLOCKING, SET_DEPENDENCIES = 1, 1, 1


class Driver:
    """A stream, and 64 integers on the device."""

    def __init__(self, library):
        self.library = library
        sampan.to_tensor([1]).numpy()  # Gives this thread the context.
        self.stream = self.make("cuStreamCreate", NON_BLOCKING)
        self.data = self.make("cuMemAlloc_v2", c_size_t(256))

    def call(self, name, *arguments):
        if status := getattr(self.library, name)(*arguments):
            meaning = c_char_p()
            self.library.cuGetErrorString(status, byref(meaning))
            raise RuntimeError(meaning.value.decode())

    def make(self, name, *arguments):
        handle = c_void_p()
        self.call(name, byref(handle), *arguments)
        return handle

    def launch(self, body, blocks=1, size=8):
        code, log = gpus.compile_kernel(self.library, SOURCE % body)
        assert code, log
        kernel = self.make("cuModuleGetFunction", self.make("cuModuleLoadData", code), b"kernel")
        size = c_size_t(size)
        packed = (c_void_p * 5)(1, addressof(self.data), 2, addressof(size), 0)
        self.call("cuLaunchKernel", kernel, blocks, 1, 1, 64, 1, 1, 0, self.stream, None, packed)

    def read(self, stream=None):
        values = np.zeros(64, "int32")
        arguments = c_void_p(values.ctypes.data), self.data, c_size_t(256), stream or self.stream
        self.call("cuMemcpyDtoHAsync_v2", *arguments)
        return values.tolist()


@pytest.fixture
def driver(stand_in):
    return Driver(stand_in.library)


def test_barriers_and_shuffles_pass_values_between_threads(driver):
    driver.launch("data[t] = exchange(t, 5) + reduce_block(t, [](int a, int b) { return a + b; });")
    assert driver.read() == [(t ^ 5) + sum(range(64)) for t in range(64)]


def test_a_missing_barrier_reads_poison(driver):
    driver.launch("__shared__ int s[64]; s[t] = t; if (s[63 - t] < 0) data[blockIdx.x] = 1;", 64)
    assert driver.read() == [1] * 64


def test_blocks_run_in_no_fixed_order(driver):
    driver.launch("if (t == 0) data[++data[63]] = blockIdx.x;", 20)
    order = driver.read()[:20]
    assert order != sorted(order) == list(range(20))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("if (t < 40) __syncthreads();", "reaches the barrier on line 7"),
        ("if (t != 3) exchange(t, 1);", "not those of its mask"),
        ("store(data, load<4>(data + 6));", "misaligned address at engine/cuda/kernels/common"),
        ("__shared__ int s[32]; s[t] = t; data[t] = s[0];", "beyond its array at kernel.cu:7"),
    ],
)
def test_what_a_gpu_leaves_undefined_fails_the_next_wait(driver, body, message):
    driver.launch(body)
    with pytest.raises(RuntimeError, match=message):
        driver.read()
    driver.launch("data[t] = exchange(t, 0);")
    assert driver.read() == list(range(64))


def test_parameters_of_another_size_are_refused(driver):
    with pytest.raises(RuntimeError, match="takes 8 bytes of parameters, not 4"):
        driver.launch("", size=4)


def test_work_is_not_done_until_something_waits_for_it(driver):
    other, event = driver.make("cuStreamCreate", NON_BLOCKING), driver.make("cuEventCreate", 0)
    driver.launch("data[t] = 1;")
    driver.call("cuEventRecord", event, driver.stream)
    driver.launch("data[t] = 2;")
    assert driver.read(other) == [-1] * 64
    driver.call("cuStreamWaitEvent", other, event, 0)
    assert driver.read(other) == [1] * 64
    assert driver.read() == [2] * 64


def test_nodes_without_an_edge_run_in_either_order(driver):
    def results(has_edge):
        driver.call("cuStreamBeginCapture_v2", driver.stream, THREAD_LOCAL)
        driver.launch("data[t] = 1;")
        status, nodes = c_void_p(), c_void_p()
        info = driver.stream, byref(status), None, None, byref(nodes), None, None
        driver.call("cuStreamGetCaptureInfo_v3", *info)
        ends = (c_void_p * 2)(c_void_p.from_address(nodes.value).value)
        update = "cuStreamUpdateCaptureDependencies_v2", driver.stream, ends, None
        driver.call(*update, c_size_t(has_edge), SET_DEPENDENCIES)
        driver.launch("data[t] = 2;")
        driver.call("cuStreamGetCaptureInfo_v3", *info)
        ends[1] = c_void_p.from_address(nodes.value).value
        driver.call(*update, c_size_t(2), SET_DEPENDENCIES)
        graph = c_void_p()
        driver.call("cuStreamEndCapture", driver.stream, byref(graph))
        ready = driver.make("cuGraphInstantiateWithFlags", graph, c_size_t(0))
        for _ in range(200):
            driver.call("cuGraphLaunch", ready, driver.stream)
            yield driver.read()[0]

    assert set(results(has_edge=True)) == {2}
    assert set(results(has_edge=False)) == {1, 2}


def test_an_allocation_spoils_a_capture(driver):
    driver.call("cuStreamBeginCapture_v2", driver.stream, THREAD_LOCAL)
    with pytest.raises(RuntimeError, match="not permitted during a capture"):
        driver.make("cuMemAlloc_v2", c_size_t(8))
    with pytest.raises(RuntimeError, match="the capture has failed"):
        driver.call("cuStreamEndCapture", driver.stream, byref(c_void_p()))


def test_the_host_cannot_read_device_memory(stand_in):
    code = """
import ctypes, gpus, resource, sampan
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
sampan.to_tensor([1], place="gpu").numpy()
data = ctypes.c_void_p()
assert gpus.StandIn().library.cuMemAlloc_v2(ctypes.byref(data), ctypes.c_size_t(8)) == 0
print("allocated", flush=True)
ctypes.string_at(data, 8)
"""
    process = subprocess.run(
        [sys.executable, "-c", code], cwd=gpus.ROOT / "tests/support", capture_output=True
    )
    assert (process.stdout, process.returncode) == (b"allocated\n", -signal.SIGSEGV)
