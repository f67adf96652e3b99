"""Choosing a device, moving between devices, and what must not start the GPU."""

import copy
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sampan as paddle
from sampan import metric, nn
from sampan.device import cuda

CPU, GPU = paddle.CPUPlace(), paddle.CUDAPlace(0)


def run(*arguments, **variables):
    inherited = {name: value for name, value in os.environ.items() if name != "SAMPAN_DEVICE"}
    command = [sys.executable, "-P", *arguments]
    return subprocess.run(command, env=inherited | variables, capture_output=True, text=True)


def test_devices_have_paddles_names(gpu):
    assert paddle.get_device() == "gpu:0" and paddle.is_compiled_with_cuda()
    assert repr(paddle.zeros([1]).place) == "Place(gpu:0)"
    assert paddle.set_device(CPU) == CPU and paddle.zeros([1]).place.is_cpu_place()
    assert paddle.set_device("gpu:0") == GPU and paddle.zeros([1]).place.is_gpu_place()


@pytest.mark.parametrize(
    ("device", "error"), [("tpu", ValueError), ("gpu:99", ValueError), (0, TypeError)]
)
def test_a_wrong_device_changes_nothing(gpu, device, error):
    with pytest.raises(error, match=str(device)):
        paddle.set_device(device)
    assert paddle.get_device() == "gpu:0"


def test_a_tensor_moves_with_its_gradient(gpu):
    x = paddle.to_tensor([1.0, 2.0], place="cpu", stop_gradient=False)
    y = x.cuda()
    assert (x.place, y.place) == (CPU, GPU) and y.cuda() is y and x.cpu() is x
    (y * y).cpu().sum().backward()
    assert x.grad.place == CPU and x.grad.tolist() == [2, 4]
    half = x.to("gpu", "float16")
    assert (half.place, half.dtype) == (x.to(half).place, x.to(half).dtype) == (GPU, paddle.float16)
    assert x.to("float64").place == CPU and paddle.to_tensor(x).place == GPU


@pytest.mark.parametrize(("default", "place"), [("gpu", CPU), ("cpu", GPU)])
def test_new_tensors_are_made_beside_their_operands(gpu, default, place):
    paddle.set_device(default)
    values = np.arange(6, dtype=np.float32).reshape(2, 3)
    x = paddle.to_tensor(values, place=place)
    results = [
        paddle.zeros_like(x),
        paddle.normal(x),
        copy.deepcopy(x),
        x + values,
        x[[1, 0], [2, 1]],
        x[x > 2],
        metric.accuracy(x, paddle.to_tensor([2, 0], place=place), 2),
    ]
    assert [result.place for result in results] == [place] * len(results)
    x[[0], [1]] = 9
    assert x.place == place and x.tolist() == [[0, 9, 2], [3, 4, 5]]


def test_a_layer_takes_its_gradients_and_optimizer_along(gpu):
    def train(devices):
        paddle.set_device("cpu")
        paddle.seed(0)
        layer = nn.Linear(3, 2)
        weight, optimizer = layer.weight, paddle.optimizer.Adam(0.1, parameters=layer.parameters())
        for device in devices:
            layer(paddle.ones([4, 3])).square().sum().backward()
            assert layer.to(device).weight is weight and weight.grad.place == weight.place
            optimizer.step()
            optimizer.clear_grad()
            assert optimizer.state_dict()[f"{weight.name}_moment1_0"].place == weight.place
        return weight.numpy()

    assert_allclose(train([CPU, GPU, GPU, CPU]), train([CPU] * 4), atol=1e-5)


def test_a_layer_that_does_not_fit_stays_whole(gpu):
    paddle.set_device("cpu")
    network = nn.Sequential(nn.Linear(2, 2), nn.Linear(1024, 1024))
    paddle.set_device("gpu")
    paddle.runtime.set_memory_limit(cuda.memory_allocated() + 2**20)
    try:
        with pytest.raises(MemoryError):
            network.to("gpu")
    finally:
        paddle.runtime.set_memory_limit(None)
    assert {parameter.place for parameter in network.parameters()} == {CPU}


def test_files_and_pickles_name_no_device(gpu, tmp_path):
    values = np.arange(4, dtype=np.float32)
    for name, place in (("cpu", CPU), ("gpu", GPU)):
        paddle.save({"x": paddle.to_tensor(values, place=place)}, tmp_path / name)
    assert (tmp_path / "cpu").read_bytes() == (tmp_path / "gpu").read_bytes()
    pickled = pickle.dumps(paddle.to_tensor(values))
    for place in (CPU, GPU):
        paddle.set_device(place)
        for tensor in (paddle.load(tmp_path / "gpu")["x"], pickle.loads(pickled)):
            assert tensor.place == place
            assert_array_equal(tensor, values)


def fit(device, **options):
    generator = np.random.default_rng(0)
    data = generator.standard_normal((24, 3)), generator.standard_normal((24, 1))
    paddle.seed(0)
    model = paddle.Model(nn.Linear(3, 1).to(device))
    optimizer = paddle.optimizer.Adam(0.1, parameters=model.parameters())
    model.prepare(optimizer, nn.MSELoss(), metric.MAE())
    model.fit(data, data, batch_size=4, verbose=0, **options)
    return model


@pytest.mark.parametrize("devices", [("cpu", "gpu"), ("gpu", "cpu")])
def test_a_run_resumes_on_the_other_device(gpu, tmp_path, devices):
    paddle.set_device("cpu")
    fit(devices[0], num_iters=4, save_dir=tmp_path)
    resumed = fit(devices[1], num_iters=9, save_dir=tmp_path, resume=True)
    whole = fit("cpu", num_iters=9)
    assert_allclose(resumed.network.weight, whole.network.weight, atol=1e-5)
    assert_allclose(resumed.history["mae"][-1], whole.history["mae"][-1], atol=1e-5)


def test_a_model_on_the_host_leaves_the_default_gpu_alone(stand_in):
    model, batch = fit("cpu"), np.ones((2, 3), np.float32)
    before = stand_in.count("launches"), stand_in.count("uploads")
    model.fit((batch, batch[:, :1]), verbose=0)
    model.train_batch(batch, batch[:, :1])
    model.predict(batch, verbose=0)
    list(model.predict_batches([[batch]]))
    model.summary((1, 3))
    assert (stand_in.count("launches"), stand_in.count("uploads")) == before


def test_metrics_take_batches_without_waiting(stand_in):
    generator = np.random.default_rng(0)
    scores, labels = generator.random((3, 8, 3), np.float32), generator.integers(0, 3, (3, 8))

    def measure(place):
        worst = metric.FunctionMetric(lambda output, label: output.max(), "worst")
        metrics = [metric.Auc(), metric.ConfusionMatrix(), worst]
        waits = stand_in.count("downloads")
        for batch in zip(scores, labels, strict=True):
            tensors = [paddle.to_tensor(part, place=place) for part in batch]
            for each in metrics:
                each.record(*tensors)
            tensors[0].zero_()
        assert stand_in.count("downloads") == waits
        for each in metrics:
            state = each.state_dict()
            each.reset()
            each.set_state_dict(state)
        return [each.accumulate() for each in metrics]

    np.testing.assert_equal(measure(GPU), measure(CPU))


def test_memory_is_counted(gpu):
    paddle.runtime.clear_caches()
    cuda.reset_max_memory_allocated()
    before = cuda.memory_allocated()
    x = paddle.to_tensor(np.zeros(2**20, np.uint8))
    assert cuda.memory_allocated() == before + 2**20
    del x
    assert cuda.max_memory_allocated() == cuda.memory_reserved("gpu:0") == before + 2**20
    cuda.empty_cache()
    assert cuda.memory_reserved() == cuda.memory_allocated(0) == before


def test_asking_about_gpus_makes_no_context(gpu):
    program = """
import ctypes, sampan
from sampan.device import cuda
assert sampan.get_device() == "gpu:0" and cuda.device_count() > 0
assert cuda.get_device_capability() >= (8, 0) and cuda.get_device_name()
cuda.synchronize(), cuda.empty_cache(), cuda.memory_allocated(), sampan.set_device("gpu")
sampan.metric.Accuracy(), sampan.to_tensor([1], place="cpu") + [1]
assert not sampan._engine.has_gpu_context()
sampan.to_tensor([1])
assert sampan._engine.has_gpu_context()
"""
    result = run("-c", program)
    assert (result.returncode, result.stderr) == (0, "")


def test_the_doctor_names_the_gpu_and_the_libraries(gpu):
    result = run("-m", "sampan", "doctor")
    assert result.returncode == 0
    assert cuda.get_device_name() in result.stdout and "libcudnn.so.9" in result.stdout
    assert result.stdout.split()[-2:] == ["Device", "gpu:0"]


def test_libraries_come_from_wheels_and_a_missing_one_is_announced(stand_in, tmp_path):
    ours = paddle._engine.find_library(0).parent
    if (
        subprocess.run(
            [sys.executable, "-c", "import ctypes; ctypes.CDLL('libcudnn.so.9')"],
            capture_output=True,
        ).returncode
        == 0
    ):
        pytest.skip("the system has cuDNN")
    for name in ("libcuda.so.1", "libnvrtc.so.13", "libcublasLt.so.13"):
        (tmp_path / name).symlink_to(ours / name)
    variables = {"SAMPAN_CUDA_PATH": str(tmp_path), "PYTHONPATH": str(tmp_path)}
    program = "import sampan; sampan.ones([1]); sampan.ones([1]); print(sampan.get_device())"

    result = run("-W", "always", "-c", program, **variables)
    assert result.stdout == "cpu\n"
    assert result.stderr.count("sampan doctor") == 1 and "libcudnn.so.9" in result.stderr
    assert run("-c", program, **variables, SAMPAN_DEVICE="cpu").stderr == ""
    assert (
        "No GPU is used, since a CUDA library" in run("-m", "sampan", "doctor", **variables).stdout
    )

    wheel = tmp_path / "nvidia" / "cudnn" / "lib"
    wheel.mkdir(parents=True)
    (wheel / "libcudnn.so.9").symlink_to(ours / "libcudnn.so.9")
    assert run("-c", "import sampan; print(sampan.get_device())", **variables).stdout == "gpu:0\n"
