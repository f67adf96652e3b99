"""Norms of single samples, and weights in other forms."""

import copy
import pickle

import numpy as np
import pytest

import sampan
from sampan import nn
from sampan.nn import functional as F


@pytest.mark.parametrize("shape", [(4, 8, 1, 1), (2, 8, 3, 5), (1, 4, 300, 200)])
def test_norms_keep_their_digits_when_the_mean_dwarfs_the_deviation(shape):
    generator = np.random.default_rng(0)
    values = np.float32(1000 + generator.normal(size=shape))
    seed = np.float32(generator.normal(size=shape))
    for groups, norm in (
        (1, lambda x: F.layer_norm(x, shape[1:])),
        (2, lambda x: F.group_norm(x, 2)),
    ):
        x = sampan.to_tensor(values, stop_gradient=False)
        result = norm(x)
        result.backward(sampan.to_tensor(seed))
        rows, g = (np.float64(each).reshape(shape[0], groups, -1) for each in (values, seed))
        deviation = np.sqrt(rows.var(2, keepdims=True) + 1e-5)
        unit = (rows - rows.mean(2, keepdims=True)) / deviation
        slope = (g * unit).mean(2, keepdims=True)
        gradient = (g - g.mean(2, keepdims=True) - unit * slope) / deviation
        np.testing.assert_allclose(result.numpy(), unit.reshape(shape), atol=5e-6)
        np.testing.assert_allclose(x.grad.numpy(), gradient.reshape(shape), atol=1e-5)


@pytest.mark.parametrize(
    "norm",
    [
        lambda x, w: F.layer_norm(x, 4, w, w * 2),
        lambda x, w: F.rms_norm(x, 4, w),
        lambda x, w: F.group_norm(x, 2, 0.5, w, w * 2),
    ],
)
def test_norms_have_second_derivatives(norm):
    sampan.seed(0)
    point = [sampan.randn(shape, "float64") for shape in ([2, 4, 4], [4])]
    direction = [sampan.randn(each.shape, "float64") for each in point]

    def slopes(change, create_graph=False):
        moved = [nn.Parameter(a + change * b) for a, b in zip(point, direction, strict=True)]
        return moved, sampan.grad(norm(*moved).sin().sum(), moved, create_graph=create_graph)

    leaves, first = slopes(0, create_graph=True)
    second = sampan.grad(first, leaves, direction)
    for exact, above, below in zip(second, slopes(1e-6)[1], slopes(-1e-6)[1], strict=True):
        np.testing.assert_allclose(exact.numpy(), (above - below).numpy() / 2e-6, atol=1e-6)


def test_group_norm_keeps_images_channels_last_and_half_inputs_half():
    x = sampan.randn([2, 3, 5, 4]).transpose([0, 3, 1, 2]).astype("bfloat16")
    result = nn.GroupNorm(2, 4)(x)
    assert (result.strides, result.dtype) == (x.strides, x.dtype)


def test_instance_norm_is_affine_without_statistics_and_layer_norm_is_flat():
    assert list(nn.InstanceNorm2D(3).state_dict()) == ["scale", "bias"]
    assert nn.LayerNorm([2, 3]).weight.shape == [6]
    assert nn.LayerNorm(3, 1e-5, False, False).parameters() == []


def test_instance_norm_moves_and_uses_running_statistics_that_it_is_given():
    x = sampan.to_tensor([[[0.0, 4.0]], [[2.0, 6.0]]])
    mean, variance = sampan.zeros([1]), sampan.ones([1])
    F.instance_norm(x, mean, variance, momentum=0.0)
    assert (mean.item(), variance.item()) == (3, 4)
    result = F.instance_norm(x, mean, variance, use_input_stats=False, eps=0)
    assert result.flatten().tolist() == [-1.5, 0.5, -0.5, 1.5]


def test_the_older_batch_norm_takes_any_rank_and_an_activation():
    norm = nn.BatchNorm(3, "relu")
    assert all(norm(sampan.randn([4, 3, 2, 2, 2][:rank])).min() == 0 for rank in range(2, 6))
    fixed = nn.BatchNorm(3, is_test=True)
    fixed(sampan.randn([4, 3]))
    assert fixed._mean.tolist() == [0, 0, 0]


def test_converting_to_sync_batch_norm_keeps_the_parameters_and_the_results():
    net, x = nn.Sequential(nn.Sequential(nn.BatchNorm2D(2, 0.5))), sampan.randn([2, 2, 3, 3])
    weight, expected = net[0][0].weight, net(x).tolist()
    net = nn.SyncBatchNorm.convert_sync_batchnorm(net)
    assert type(net[0][0]) is nn.SyncBatchNorm
    assert net[0][0].weight is weight
    assert net(x).tolist() == expected


def test_spectral_norm_converges_over_calls_in_training_only():
    sampan.seed(0)
    weight, norm, layer = sampan.randn([3, 5]), nn.SpectralNorm([3, 5]), nn.Linear(3, 5)
    nn.utils.spectral_norm(layer)
    for _ in range(60):
        result = norm(weight)
        layer(sampan.ones([3]))
    for matrix in result, layer.weight:
        assert np.linalg.norm(matrix.numpy(), 2) == pytest.approx(1, abs=1e-4)
    before = norm.weight_u.tolist()
    norm.eval()(sampan.randn([3, 5]))
    assert norm.weight_u.tolist() == before


@pytest.mark.parametrize("wrap", [nn.utils.weight_norm, nn.utils.spectral_norm])
def test_reparametrised_layers_train_in_steps_and_can_be_copied(wrap):
    sampan.seed(0)
    layer, x = wrap(nn.Linear(4, 3)), sampan.randn([8, 4])
    optimizer = sampan.optimizer.SGD(0.1, layer.parameters())
    losses = []
    for _ in range(8):
        with sampan.step():
            # A discriminator is called twice before the backward pass.
            losses.append((layer(x) - 1).square().mean() + (layer(-x) - 1).square().mean())
            losses[-1].backward()
            optimizer.step()
            optimizer.clear_grad()
    assert losses[-1] < losses[0] / 2
    layer.eval()
    for twin in copy.deepcopy(layer), pickle.loads(pickle.dumps(layer)):
        assert twin(x).tolist() == layer(x).tolist()


def test_weight_norm_comes_off_with_the_current_values():
    layer, x = nn.Linear(4, 3, sampan.ParamAttr(learning_rate=0.5), False), sampan.randn([2, 4])
    expected = 2 * layer(x).numpy()
    nn.utils.weight_norm(layer)
    layer.weight_g.set_value(layer.weight_g * 2)
    nn.utils.remove_weight_norm(layer)
    np.testing.assert_allclose(layer(x).numpy(), expected, atol=1e-5)
    assert [p.optimize_attr for p in layer.parameters()] == [{"learning_rate": 0.5}]
    with pytest.raises(ValueError, match="no weight norm"):
        nn.utils.remove_weight_norm(layer)


def test_parameters_go_to_a_vector_and_back():
    parameters = nn.Linear(2, 3).parameters()
    nn.utils.vector_to_parameters(sampan.arange(9.0), parameters)
    assert nn.utils.parameters_to_vector(parameters).tolist() == list(range(9))
    with pytest.raises(ValueError, match="hold 9 values"):
        nn.utils.vector_to_parameters(sampan.arange(8.0), parameters)


@pytest.mark.parametrize(
    ("layer", "shape", "shared"),
    [
        (nn.Dropout2D(), [8, 8, 2, 3], (2, 3)),
        (nn.Dropout3D(0.5, "NDHWC"), [8, 2, 2, 3, 8], (1, 2, 3)),
        (nn.FeatureAlphaDropout(), [8, 8, 3], 2),
    ],
)
def test_channels_are_dropped_whole_and_only_in_training(layer, shape, shared):
    sampan.seed(0)
    result = layer(sampan.ones(shape)).numpy()
    assert not np.ptp(result, shared).any()
    assert len(np.unique(result)) == 2
    assert (layer.eval()(sampan.ones(shape)) == 1).all()


def test_dropout_in_place_changes_its_input():
    x = sampan.ones([4])
    assert nn.Dropout(1.0, inplace=True)(x) is x
    assert x.tolist() == [0] * 4
