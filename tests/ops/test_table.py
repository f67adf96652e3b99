"""Every row of the op table, at every size, type and layout, eager and planned."""

import contextlib
from itertools import chain

import numpy as np
import pytest

import sampan
from op_table import REFUSALS, ROWS
from op_table_rows import FLOATS, SIZES, WIDE, Data
from sampan.autograd.gradients import gradient_or_zeros

WITHOUT_SECOND_DERIVATIVE = {"ctc", "rnnt"}
TOLERANCES = {"float64": 1e-12, "float32": 1e-5, "float16": 4e-3, "bfloat16": 3e-2}


def rows(condition=lambda row: True):
    return pytest.mark.parametrize("row", [row for row in ROWS if condition(row)], ids=str)


def has_data(row):
    return any(isinstance(operand, Data) for operand in row.operands)


def has_gradients(row):
    wanted = any(getattr(operand, "differentiable", False) for operand in row.operands)
    results = row.expect(row.draw("small", "float64"))
    return wanted and "float64" in row.dtypes and results[0].dtype.kind == "f"


def assert_close(actual, expected, dtype, context):
    """Errors count against the element, or the typical element where terms have cancelled."""
    if dtype not in FLOATS:
        np.testing.assert_array_equal(actual, expected, context, strict=True)
        return
    finite = np.abs(expected[np.isfinite(expected)])
    tolerance = TOLERANCES[dtype]
    scale = max(finite.mean() if finite.size else 0, 1 / max(finite.size, 1))
    assert actual.shape == expected.shape, context
    np.testing.assert_allclose(actual, expected, tolerance, tolerance * scale, err_msg=context)


def expected_results(row, arrays, dtype):
    """Return each result of the reference, and the name of the type that it should have."""
    results = row.expect(arrays)
    if dtype not in FLOATS and any(result.dtype.kind == "f" for result in results):
        # NumPy would compute on narrow integers in half precision.
        floats = row.expect([array.astype("float64") for array in arrays])
        results = [b if a.dtype.kind == "f" else a for a, b in zip(results, floats, strict=True)]
    for result in results:
        if result.dtype.kind == "f":
            yield result, row.gives or (dtype if dtype in FLOATS else "float32")
        else:
            result = result.astype("int64") if result.dtype == "uint64" else result
            yield result, result.dtype.name


def check_values(row, arrays, dtype, context, lay_out=sampan.to_tensor):
    results = row.call(row.tensors(arrays, dtype, lay_out))
    for result, (expected, name) in zip(results, expected_results(row, arrays, dtype), strict=True):
        assert result.dtype.name == name, context
        assert_close(result.numpy(), expected, name, context)


def weights_for(result):
    """Uneven weights that every float type holds exactly."""
    return (np.arange(result.size) * 7 % 11 - 4).reshape(result.shape) / 4


def backward(row, tensors, weighted=True):
    """Return the results, then the gradients of their weighted sum."""
    results = row.call(tensors)
    terms = [
        (result * sampan.to_tensor(weights_for(result), result.dtype) if weighted else result).sum()
        for result in results
        if not result.stop_gradient
    ]
    if terms:
        sum(terms).backward()
    leaves = [tensor for tensor in tensors if not tensor.stop_gradient]
    return results, [sampan.zeros_like(leaf) if leaf.grad is None else leaf.grad for leaf in leaves]


def check_gradients_agree(row, arrays, dtype, context, lay_out=sampan.to_tensor, weighted=True):
    """Compare with contiguous float64, which finite differences vouch for."""
    _, expected = backward(row, row.tensors(arrays, "float64"), weighted)
    _, gradients = backward(row, row.tensors(arrays, dtype, lay_out), weighted)
    for gradient, exact in zip(gradients, expected, strict=True):
        assert gradient.dtype.name == dtype
        assert_close(gradient.numpy(), exact.numpy(), dtype, context)


@rows()
def test_values_match_the_reference_in_every_type_and_size(row):
    for size in SIZES:
        for dtype in row.dtypes:
            check_values(row, row.draw(size, dtype), dtype, f"{size} {dtype}")


@rows(has_gradients)
def test_gradients_match_finite_differences_of_the_reference(row):
    generator = np.random.default_rng(0)
    step = 2**-27
    for size in SIZES:
        arrays = row.draw(size, "float64")
        tensors = row.tensors(arrays, "float64")
        _, gradients = backward(row, tensors)
        leaves = [i for i, tensor in enumerate(tensors) if not tensor.stop_gradient]
        for i, gradient in zip(leaves, gradients, strict=True):
            assert gradient.shape == tensors[i].shape
            if gradient.size == 0:
                continue
            # A wrong element shows in the slope along almost any direction.
            for direction in generator.normal(size=(2, *arrays[i].shape)):
                above, below = (
                    row.expect([*arrays[:i], arrays[i] + change * direction, *arrays[i + 1 :]])
                    for change in (step, -step)
                )
                slope = sum(
                    np.sum((a - b) * weights_for(a)) / (2 * step)
                    for a, b in zip(above, below, strict=True)
                    if a.dtype.kind == "f"
                )
                terms = gradient.numpy() * direction
                tolerance = 1e-5 * max(np.linalg.norm(terms), 1)
                np.testing.assert_allclose(terms.sum(), slope, 0, tolerance, True, f"{size} {i}")


def weighted_gradients(row, arrays):
    """Return the leaves and, with history, the gradients of a sum that is not linear."""
    tensors = row.tensors(arrays, "float64")
    leaves = [tensor for tensor in tensors if not tensor.stop_gradient]
    results = [result for result in row.call(tensors) if not result.stop_gradient]
    seeds = [sampan.to_tensor(weights_for(y), y.dtype) + y.tanh() for y in results]
    return leaves, gradient_or_zeros(results, leaves, seeds, True) if results else []


@pytest.mark.slow
@rows(has_gradients)
def test_second_derivatives_match_finite_differences_or_raise(row):
    generator = np.random.default_rng(0)
    step = 2**-24
    arrays = row.draw("small", "float64")
    directions = [
        generator.normal(size=array.shape) if getattr(operand, "differentiable", False) else None
        for operand, array in zip(row.operands, arrays, strict=True)
    ]

    def moved(by):
        return [a if d is None else a + by * d for a, d in zip(arrays, directions, strict=True)]

    leaves, gradients = weighted_gradients(row, arrays)
    if not gradients:
        return
    seeds = [sampan.to_tensor(each) for each in directions if each is not None]
    if row.function.__name__ in WITHOUT_SECOND_DERIVATIVE:
        with pytest.raises(RuntimeError, match=r"no gradient rule|no second derivative"):
            gradient_or_zeros(gradients, leaves, seeds, False)
        return
    above, below = (weighted_gradients(row, moved(by))[1] for by in (step, -step))
    for ours, a, b in zip(
        gradient_or_zeros(gradients, leaves, seeds, False), above, below, strict=True
    ):
        slopes = (a.numpy() - b.numpy()) / (2 * step)
        np.testing.assert_allclose(ours.numpy(), slopes, 1e-4, 1e-5 * np.abs(slopes).max(initial=1))


@rows(has_gradients)
def test_gradients_in_narrower_floats_match_float64(row):
    for dtype in row.among(FLOATS[1:]):
        for size in SIZES if dtype == "float32" else ["small", "empty"]:
            check_gradients_agree(row, row.draw(size, dtype), dtype, f"{size} {dtype}")


def permuted(order_of):
    def lay_out(array, dtype):
        order = order_of(list(range(array.ndim)))
        return sampan.to_tensor(array.transpose(order), dtype).transpose(np.argsort(order).tolist())

    return lay_out


def stepped(array, dtype):
    inside = (slice(1, None, 2),) * min(array.ndim, 2)
    index = (*inside[:1], ..., *inside[1:])
    shape = np.array(array.shape, int)
    shape[[0, -1][: len(inside)]] *= 2
    whole = np.full(shape, np.nan if array.dtype.kind == "f" else 99, array.dtype)
    whole[index] = array
    return sampan.to_tensor(whole, dtype)[index]


def reversed_(array, dtype):
    return sampan.to_tensor(np.flip(array), dtype)[(slice(None, None, -1),) * array.ndim]


def offset(array, dtype):
    return sampan.to_tensor(np.stack([np.zeros_like(array), array]), dtype)[1]


LAYOUTS = {
    "transposed": permuted(lambda axes: axes[::-1]),
    "channels-last": permuted(lambda axes: axes[:1] + axes[2:] + axes[1:2]),
    "stepped": stepped,
    "reversed": reversed_,
    "offset": offset,
}


@rows(lambda row: row.operands)
def test_memory_layout_does_not_matter(row):
    differentiable = has_gradients(row)
    for size, dtype in ("small", row.dtypes[0]), ("small", row.dtypes[-1]), ("large", "float32"):
        arrays = row.draw(size, dtype)
        for name, lay_out in LAYOUTS.items():
            check_values(row, arrays, dtype, f"{name} {size} {dtype}", lay_out)
            if differentiable and dtype in WIDE:
                check_gradients_agree(row, arrays, dtype, f"{name} {size} {dtype}", lay_out)


@rows(lambda row: row.operands)
def test_broadcast_operands_and_gradients_act_as_their_copies(row):
    for axis in 0, -1:

        def first_slice(array, axis=axis):
            return array.take([0], axis) if array.ndim > 1 else array

        def lay_out(array, dtype):
            return sampan.to_tensor(first_slice(array), dtype).broadcast_to(array.shape)

        # With float32's digits, the reference's mean of equal values is exact.
        arrays = [np.broadcast_to(first_slice(a), a.shape) for a in row.draw("small", "float32")]
        for dtype in row.among(WIDE):
            check_values(row, arrays, dtype, f"axis {axis} {dtype}", lay_out)
            if has_gradients(row) and dtype == "float64":
                check_gradients_agree(row, arrays, dtype, f"axis {axis}", lay_out, weighted=False)


@rows(has_data)
def test_nan_infinity_and_zero_follow_the_reference(row):
    generator = np.random.default_rng(0)
    for dtype in row.among(FLOATS):
        for share in 0.02, 0.1, 0.6, 0.6:
            arrays = row.draw("small", dtype)
            for operand, array in zip(row.operands, arrays, strict=True):
                if isinstance(operand, Data) and not operand.finite:
                    odd = generator.choice([np.nan, np.inf, -np.inf, 0.0, -0.0], array.shape)
                    np.copyto(array, odd, where=generator.random(array.shape) < share)
            check_values(row, arrays, dtype, f"{dtype} {share}")


@rows()
def test_planned_values_and_gradients_are_the_eager_ones(row):
    narrow = [("small", dtype) for dtype in row.dtypes if dtype != "float32"]
    for size, dtype in [*((size, "float32") for size in SIZES), *narrow]:
        arrays = row.draw(size, dtype)
        eager = backward(row, row.tensors(arrays, dtype))
        # The second step finds its plan in the cache, and the arena as the first left it.
        for _ in range(2):
            tensors = row.tensors(arrays, dtype)
            with sampan.step():
                planned = backward(row, tensors)
            for ours, theirs in zip(chain(*planned), chain(*eager), strict=True):
                assert ours.dtype == theirs.dtype
                np.testing.assert_array_equal(ours.numpy(), theirs.numpy(), f"{size} {dtype}")


@rows(lambda row: len(row.operands) > 1 and row.function.__module__.startswith("sampan"))
def test_operands_that_do_not_fit_are_refused_with_their_shapes(row):
    arrays = row.draw("small", "float32")
    misfit = np.zeros([9] * 5, arrays[1].dtype)
    tensors = row.tensors([arrays[0], misfit, *arrays[2:]], "float32")
    if arrays[0].ndim == 0:
        assert row.call(tensors)[0].shape == [9] * 5
        return
    with pytest.raises(ValueError, match=r"^\w+: .*\[9, 9, 9, 9, 9\]"):
        row.call(tensors)


@pytest.mark.parametrize("scope", [contextlib.nullcontext, sampan.step], ids=["eager", "planned"])
@pytest.mark.parametrize("refusal", REFUSALS, ids=str)
def test_errors_name_the_op_and_the_shapes(refusal, scope):
    with pytest.raises(refusal.error) as raised, scope():
        refusal.call()
    message = str(raised.value)
    assert message.startswith(f"{refusal.op}: ")
    assert refusal.phrase in message
    assert all(str(shape) in message for shape, _ in refusal.operands[:1])
    assert (sampan.ones([2]) + 1).tolist() == [2, 2]
