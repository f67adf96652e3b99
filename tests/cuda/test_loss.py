"""Cross-entropy and the check for finite values on the GPU, against NumPy in float64."""

import numpy as np
import pytest

import sampan
from sampan import _engine

TOLERANCES = {"float64": 1e-12, "float32": 2e-5, "float16": 2e-3, "bfloat16": 2e-2}


def wide(tensor):
    return tensor.cpu().astype("float64").numpy()


def on_gpu(values, dtype):
    return sampan.to_tensor(values, place="cpu").astype(dtype).cuda()


def check_cross_entropy(rows, classes, dtype, centre=0):
    generator = np.random.default_rng(classes)
    values = generator.normal(centre, 3, (rows, classes))
    labels = generator.integers(0, classes, rows)
    values[0, : labels[0]] = -np.inf
    labels[1::5] = -100
    logits = on_gpu(values, dtype)
    logits.stop_gradient = False
    class_weight = on_gpu(generator.uniform(0.5, 2, classes), dtype)
    incoming = on_gpu(generator.uniform(-1, 1, rows), dtype)
    losses, weights = _engine.cross_entropy(logits, sampan.to_tensor(labels), class_weight, -100)
    losses.backward(incoming)

    places = np.arange(rows), labels.clip(0)
    expected_weights = wide(class_weight)[places[1]] * (labels >= 0)
    shifted = wide(logits) - wide(logits).max(1, keepdims=True)
    sums = np.exp(shifted).sum(1)
    gradient = np.exp(shifted) / sums[:, None]
    gradient[places] -= 1
    gradient *= (wide(incoming) * expected_weights)[:, None]
    tolerance = TOLERANCES[dtype]
    np.testing.assert_array_equal(wide(weights), expected_weights)
    expected = (np.log(sums) - shifted[places]) * expected_weights
    np.testing.assert_allclose(wide(losses), expected, tolerance, tolerance / 10)
    np.testing.assert_allclose(wide(logits.grad), gradient, tolerance, min(tolerance, 5e-7))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(("rows", "classes"), [(3, 1), (300, 10), (70, 101), (9, 1000), (9, 4099)])
def test_cross_entropy_and_its_gradient(gpu, rows, classes, dtype):
    check_cross_entropy(rows, classes, dtype)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", TOLERANCES)
def test_cross_entropy_of_long_rows(gpu, dtype):
    check_cross_entropy(3, 50257, dtype)


def test_large_logits_lose_no_precision(gpu):
    check_cross_entropy(8, 10, "float32", centre=1e5)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    ("rows", "classes"), [(256, 1000), (4096, 1000), (300_000, 21), (128, 50257)]
)
def test_cross_entropy_at_real_sizes(real_gpu, rows, classes, dtype):
    check_cross_entropy(rows, classes, dtype)


def test_strided_logits_and_narrow_labels_give_the_cpus_gradient(gpu):
    values = np.random.default_rng(0).standard_normal((7, 40)).astype("float32")

    def gradient(place):
        logits = sampan.to_tensor(values, place=place, stop_gradient=False)
        labels = sampan.to_tensor(np.arange(40) % 7, "int32", place=place)
        sampan.nn.functional.cross_entropy(logits.transpose([1, 0]), labels).backward()
        return logits.grad.numpy()

    np.testing.assert_allclose(gradient("gpu"), gradient("cpu"), 1e-5, 1e-8)


@pytest.mark.parametrize("row", [[0, np.nan, 1], [0, np.inf, 1], [-np.inf] * 3])
def test_a_row_without_a_softmax_has_a_nan_loss(gpu, row):
    logits = sampan.to_tensor([row, [0, 0, 0]], "float32")
    losses, _ = _engine.cross_entropy(logits, sampan.to_tensor([0, 0]), None, -100)
    np.testing.assert_allclose(losses.numpy(), [np.nan, np.log(3)], 1e-6)


def test_the_error_names_the_first_bad_label(gpu):
    labels = np.zeros(2000, "int64")
    labels[3] = -100
    labels[701:] = np.arange(11, 1310)
    with pytest.raises(ValueError, match="label 11 is out of range"):
        _engine.cross_entropy(sampan.zeros([2000, 10]), sampan.to_tensor(labels), None, -100)[
            0
        ].numpy()


def require_finite(arrays):
    types = list(TOLERANCES)
    tensors = [on_gpu(array, types[i % 4]) for i, array in enumerate(arrays)]
    for tensor in tensors:
        tensor.stop_gradient = False
    _engine.require_finite_parameters(tensors)
    sampan.device.cuda.synchronize()


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinite")])
@pytest.mark.parametrize(
    ("tensor", "place"), [(0, 0), (1, -1), (2, 17000), (3, -1), (3, 9), (149, 1)]
)
def test_one_bad_value_among_many_tensors_is_found(gpu, tensor, place, value, word):
    arrays = [np.full(size, 6e4) for size in [20001] * 4 + [0] + [3] * 146]
    if tensor == 0:
        require_finite(arrays)
    arrays[tensor][place] = value
    # Only the first bad tensor counts.
    arrays[-1][0] = np.nan if word == "infinite" else np.inf
    with pytest.raises(FloatingPointError, match=f"weight is {word}"):
        require_finite(arrays)
