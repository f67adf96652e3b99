"""A tensor as a Python object: printing, operators with arrays, and its own properties."""

import operator

import numpy as np
import pytest

import sampan


def values_of(x):
    return "\n".join(line[7:] for line in repr(x).splitlines()[1:])[:-1]


@pytest.fixture
def print_options():
    yield sampan.set_printoptions
    sampan.set_printoptions(8, 1000, 3, False, 80)


def test_values_are_printed_in_columns():
    assert values_of(sampan.to_tensor([[1, -20], [300, 4]])) == "[[ 1 , -20],\n [300,  4 ]]"
    assert values_of(sampan.to_tensor([np.nan, 2, 0.5])) == "[nan       , 2.        , 0.50000000]"
    assert (f"{sampan.to_tensor(1.5)}", f"{sampan.to_tensor([1.5]):.2f}") == ("1.5", "1.50")


def test_a_huge_tensor_prints_without_a_copy(print_options):
    print_options(edgeitems=1)
    huge = sampan.ones([1], "int8").broadcast_to([10**6, 10**6])
    assert values_of(huge) == "[[1, ..., 1],\n ...,\n [1, ..., 1]]"


def test_print_options(print_options):
    print_options(precision=1, sci_mode=True, linewidth=25)
    assert values_of(sampan.to_tensor([1.0, 20, 300])) == "[1.0e+00, 2.0e+01,\n 3.0e+02]"
    with pytest.raises(ValueError, match="precision"):
        print_options(precision=-1)


OPERATORS = "add sub mul truediv floordiv mod pow lt le gt ge eq ne and_ or_ xor lshift rshift"


@pytest.mark.parametrize("name", [*OPERATORS.split(), "matmul"])
def test_numpy_on_the_left_of_an_operator_gives_a_tensor(name):
    apply, dtype = getattr(operator, name), "float64" if name in ("matmul", "truediv") else "int64"
    array = np.array([[1, 2], [3, 5]], dtype)
    for left in [array.T] if name == "matmul" else [array.T, array[1, 0]]:
        result = apply(left, sampan.to_tensor(array))
        assert isinstance(result, sampan.Tensor)
        np.testing.assert_array_equal(result.numpy(), apply(left, array), strict=True)


def test_properties_describe_the_memory():
    x = sampan.zeros([2, 3, 4], "int16")[1]
    assert (x.offset, x.element_size(), x.stride(0), x.mT.stride()) == (24, 2, 4, [1, 4])
    assert (x.inplace_version + 1, 0 in x, 1 in x) == (x.zero_().inplace_version, True, False)
    assert (x.is_integer(), x.is_floating_point(), sampan.is_complex(x)) == (True, False, False)
    assert sampan.Size(x.shape) == (3, 4) and sampan.Size(x.shape).numel() == 12


def test_a_parameter_can_swap_its_data_and_stay_itself():
    layer = sampan.nn.Linear(1, 1)
    y, kept = layer(sampan.ones([1])), layer.bias.data
    layer.bias.data = sampan.full([1], 7)
    y.backward()
    assert (layer.bias.item(), kept.item(), layer.bias.gradient().tolist()) == (7, 0, [1])
    with pytest.raises(ValueError, match="shape"):
        layer.bias.data = sampan.ones([2])


def test_copy_takes_values_without_their_history():
    x, source = sampan.ones([2]).requires_grad_(), sampan.full([2], 5, "float64").requires_grad_()
    ((x * 2).copy_(source) + x.copy_(source * 2)).backward()
    assert (x.tolist(), x.grad.tolist(), source.grad) == ([10, 10], [1, 1], None)
    assert x.detach_().apply_(lambda x: x + 1).tolist() == [11, 11]


def test_constructors_choose_types_and_share_memory_as_they_say():
    array = np.zeros(2)
    shared, copied = sampan.from_numpy(array), sampan.Tensor(array)
    array[0] = 1
    assert (shared.tolist(), copied.tolist(), copied.dtype) == ([1, 0], [0, 0], sampan.float64)
    assert (sampan.Tensor([1]).dtype, sampan.LongTensor(2, 3).shape) == (sampan.float32, [2, 3])
    assert sampan.asarray(shared) is shared
    with pytest.raises(ValueError, match="copy"):
        sampan.asarray(shared, dtype="int8", copy=False)


def test_settings_are_truthful():
    sampan.disable_static()
    sampan.set_flags({"FLAGS_cudnn_deterministic": True})
    for flags in {"FLAGS_check_nan_inf": True}, {"FLAGS_unknown": 1}:
        with pytest.raises(ValueError, match="FLAGS_"):
            sampan.set_flags(flags)
    with pytest.raises(NotImplementedError, match="dynamic"):
        sampan.enable_static()
    with sampan.autocast("cpu", "bfloat16"):
        assert (sampan.is_autocast_enabled(), sampan.get_autocast_dtype()) == (True, "bfloat16")
    assert sampan.in_dynamic_mode() and not sampan.is_autocast_enabled()
    assert list(sampan.batch(lambda: range(5), 2, drop_last=True)()) == [[0, 1], [2, 3]]
