"""Conventions of Paddle's layers that someone who knows PyTorch would not expect."""

import re

import numpy as np
import pytest

import sampan
from sampan import nn
from sampan.nn import functional as F


def test_a_linear_weight_is_inputs_by_outputs_and_its_attribute_comes_third():
    layer = nn.Linear(2, 3, nn.initializer.Assign([[1, 2, 3], [4, 5, 6]]), bias_attr=False)
    x = sampan.to_tensor([1.0, 10.0])
    assert layer(x).tolist() == F.linear(x, layer.weight).tolist() == [41, 52, 63]
    assert layer.bias is None and list(layer.state_dict()) == ["weight"]


def test_embeddings_and_transposed_convolutions_start_xavier_uniform():
    sampan.seed(0)
    table, transposed = nn.Embedding(100, 200), nn.Conv2DTranspose(20, 30, 3)
    for weight, fans in (table.weight, 300), (transposed.weight, 50 * 9):
        assert weight.abs().max().item() == pytest.approx((6 / fans) ** 0.5, 0.01)
    assert not transposed.bias.any()


def test_four_paddings_are_top_bottom_left_and_right():
    one = sampan.ones([1, 1, 1, 1])
    assert F.conv2d(one, one, padding=[1, 0, 0, 2])[0, 0].tolist() == [[0, 0, 0], [1, 0, 0]]


def test_padding_may_be_same_or_valid():
    x = sampan.ones([1, 1, 5, 6])
    assert nn.Conv2D(1, 1, 3, 2, "SAME")(x).shape == [1, 1, 3, 3]
    assert nn.Conv2D(1, 1, 3, 2, "VALID")(x).shape == [1, 1, 2, 2]


def test_batch_norm_takes_the_old_values_share_before_epsilon():
    x = sampan.to_tensor([[9.0], [11.0]])
    usual, given = nn.BatchNorm1D(1), nn.BatchNorm1D(1, 0.5, 3.0)
    usual(x)
    assert given(x).tolist() == [[-0.5], [0.5]]
    assert (usual._mean.item(), given._mean.item()) == pytest.approx((1, 5))


def test_batch_norms_statistics_are_frozen_parameters_without_a_counter():
    layer = nn.BatchNorm2D(2)
    assert list(layer.state_dict()) == ["weight", "bias", "_mean", "_variance"]
    assert [each.trainable for each in layer.parameters()] == [True, True, False, False]
    assert layer.buffers() == []


def test_max_pooling_takes_return_mask_where_pytorch_takes_dilation():
    values, mask = nn.MaxPool2D(2, 2, 0, True)(sampan.to_tensor([[[[1.0, 2.0], [4.0, 3.0]]]]))
    assert (values.item(), mask.item()) == (4, 2)


def test_dropout_takes_an_axis_before_training():
    sampan.seed(0)
    rows = F.dropout(sampan.ones([64, 3]), 0.5, 0).tolist()
    assert set(map(tuple, rows)) == {(0, 0, 0), (2, 2, 2)}


def test_cross_entropy_has_classes_last_and_keeps_the_labels_shape():
    scores = sampan.to_tensor([[[0.25, 0.75]] * 3])
    for shape in [1, 3], [1, 3, 1]:
        losses = F.cross_entropy(scores.log(), sampan.zeros(shape, "int64"), reduction="none")
        np.testing.assert_allclose(losses, np.full(shape, np.log(4), "float32"), 1e-6, strict=True)


def test_cross_entropy_takes_soft_labels_and_probabilities_when_told():
    shares, label = sampan.to_tensor([[0.25, 0.75]]), sampan.to_tensor([[1.0, 0.0]])
    loss = F.cross_entropy(shares, label, soft_label=True, use_softmax=False)
    assert loss.item() == pytest.approx(np.log(4))
    with pytest.raises((ValueError, TypeError), match="cross_entropy"):
        F.cross_entropy(shares, label)


def test_a_parameter_has_a_name_of_its_own_beside_its_key():
    first, second = nn.Linear(1, 1), nn.Linear(1, 1)
    assert re.fullmatch(r"linear_\d+\.w_0", first.weight.name)
    assert first.bias.name == first.weight.name.replace("w_0", "b_0")
    assert first.weight.name != second.weight.name


def test_set_dict_and_load_dict_load_a_state_too():
    for name in "set_dict", "load_dict":
        layer = nn.Linear(1, 1, bias_attr=False)
        assert getattr(layer, name)({"weight": np.float32([[3]])}) == ([], [])
        assert layer.weight.item() == 3
